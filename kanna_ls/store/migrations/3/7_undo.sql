-- The turns under way in a checkout, so that one which a crash cuts off can be undone.
CREATE TABLE turn_journals (id TEXT PRIMARY KEY, body TEXT NOT NULL);

-- Finds the runs' sessions that are too old to keep.
DROP INDEX chats_archived_with_session;
CREATE INDEX chats_unanswered_with_session ON chats (job_id)
    WHERE job_id IS NOT NULL AND json_extract(body, '$.written_in') IS NULL
        AND json_extract(body, '$.session') IS NOT NULL;
