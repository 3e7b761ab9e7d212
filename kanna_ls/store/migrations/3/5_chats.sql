-- A Codex token of format 1 is `THREAD TOOLS ROSTER`, and TOOLS, a digest of 12 digits, is dropped.
-- No other token has this shape: a UUID, and then two such digests.
UPDATE chats SET body = json_set(body, '$.session', substr(token, 1, 37) || substr(token, 51))
FROM (
    SELECT id AS chat_id, CASE WHEN json_valid(body) THEN json_extract(body, '$.session') END AS token
    FROM chats
)
WHERE id = chat_id AND token GLOB '????????-????-????-????-???????????? ???????????? ????????????';

-- Finds the runs' sessions that are too old to keep.
DROP INDEX chats_archived_with_session;
CREATE INDEX chats_unanswered_with_session ON chats (job_id)
    WHERE job_id IS NOT NULL AND json_extract(body, '$.written_in') IS NULL
        AND json_extract(body, '$.session') IS NOT NULL;

-- Search reads the titles of all chats but those of runs, which are many and repeat their job's.
CREATE INDEX chats_with_own_title ON chats (updated_at, id)
    WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.run_label') IS NULL END;

-- What a user attached stays with their message, so that it can be sent again.
DROP TRIGGER attachments_used;
DROP TRIGGER attachments_orphaned;
DELETE FROM attachments WHERE entry_id NOT IN (SELECT id FROM entries);
CREATE TRIGGER attachments_used AFTER UPDATE ON entries
    WHEN new.kind = 'user' AND NOT new.unfinished AND json_extract(new.body, '$.origin') = 'run'
    BEGIN DELETE FROM attachments WHERE entry_id = new.id; END;
CREATE TRIGGER attachments_orphaned AFTER DELETE ON entries WHEN old.kind = 'user'
    BEGIN DELETE FROM attachments WHERE entry_id = old.id; END;
