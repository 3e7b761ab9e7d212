-- Entries get their kind, which picks their type, and their place in the order of reading.
ALTER TABLE entries ADD COLUMN kind TEXT NOT NULL DEFAULT '';
ALTER TABLE entries ADD COLUMN place INTEGER NOT NULL DEFAULT 0;
UPDATE entries SET kind = json_extract(body, '$.kind'), place = seq;

CREATE TEMP TABLE replies AS
    SELECT json_extract(body, '$.reply_to') AS message, seq, kind FROM entries
    WHERE json_extract(body, '$.reply_to') IS NOT NULL;
CREATE INDEX temp.replies_by_message ON replies (message);

-- The card of an invalid /cron line is written at once, so it does not show that a turn began.
CREATE TEMP TABLE messages AS
    SELECT id, seq, chat_id, json_extract(body, '$.state') AS state,
        (SELECT min(seq) FROM replies WHERE message = id AND kind != 'cronError') AS first_reply,
        (SELECT max(seq) FROM replies WHERE message = id) AS last_reply
    FROM entries WHERE kind = 'user';

-- A message that waited for an earlier turn moves down to its first answer. One that still
-- waits goes to the end: 1099511627776 is QUEUED_PLACE.
UPDATE entries SET place = moved.place FROM (
    SELECT seq, CASE
        WHEN state = 'queued' THEN seq + 1099511627776
        WHEN seq < max(last_reply) OVER (
            PARTITION BY chat_id ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) THEN first_reply
    END AS place FROM messages
) AS moved WHERE entries.seq = moved.seq AND moved.place IS NOT NULL;
UPDATE entries SET place = asked.place
    FROM replies JOIN entries AS asked ON asked.id = replies.message
    WHERE entries.seq = replies.seq;

-- A stopped turn always left a notice, so a cancelled message with no answer was withdrawn.
UPDATE entries SET body = json_set(body, '$.withdrawn', json('true'))
    WHERE seq IN (SELECT seq FROM messages WHERE state = 'cancelled' AND first_reply IS NULL);

CREATE INDEX entries_by_place ON entries (chat_id, place, seq);
CREATE INDEX entries_moved ON entries (place) WHERE place > seq;

CREATE TABLE turns (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    chat_id TEXT NOT NULL,
    run_id TEXT,
    running INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX turns_by_chat ON turns (chat_id, seq);
CREATE INDEX turns_by_run ON turns (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX turns_running ON turns (seq) WHERE running;

CREATE TEMP TABLE run_messages AS
    SELECT json_extract(body, '$.message_id') AS message, id FROM runs WHERE json_valid(body);
CREATE INDEX temp.run_messages_by_message ON run_messages (message);

-- Every message was a turn, but for those that never began and the /cron lines.
INSERT INTO turns (id, chat_id, run_id, running, body)
    SELECT turn_id, chat_id, run_id, state = 'running', json_object(
        'id', turn_id,
        'chat_id', chat_id,
        'origin', json_extract(body, '$.origin'),
        'state', state,
        'started_at', json_extract(body, '$.at'),
        'message_id', id,
        'job_id', json_extract(body, '$.job_id'),
        'run_id', run_id,
        'usage', json(coalesce(json_extract(body, '$.usage'), '{}'))
    ) FROM (
        SELECT messages.*, body, 'turn-' || substr(messages.id, 7) AS turn_id,
            (SELECT id FROM run_messages WHERE message = messages.id) AS run_id
        FROM messages JOIN entries USING (seq)
        WHERE state != 'queued' AND json_extract(body, '$.withdrawn') IS NULL AND NOT (
            json_extract(body, '$.origin') = 'user' AND json_extract(body, '$.prompt') IS NULL
            AND lower(ltrim(json_extract(body, '$.text'), char(32, 9, 10, 13))) || ' '
                GLOB '/cron[' || char(32, 9, 10, 13) || ']*'
        )
        ORDER BY place, seq
    );

DROP TABLE replies;
DROP TABLE messages;
DROP TABLE run_messages;

CREATE INDEX entries_errors ON entries (chat_id, seq) WHERE kind = 'error';

-- What goes with a message, from the send until the message is finished.
CREATE TABLE attachments (
    entry_id TEXT NOT NULL,
    label TEXT NOT NULL,
    media_type TEXT,
    content TEXT NOT NULL
);
CREATE INDEX attachments_by_entry ON attachments (entry_id);
CREATE TRIGGER attachments_used AFTER UPDATE ON entries
    WHEN new.kind = 'user' AND NOT new.unfinished
    BEGIN DELETE FROM attachments WHERE entry_id = new.id; END;
CREATE TRIGGER attachments_orphaned AFTER DELETE ON entries WHEN old.unfinished
    BEGIN DELETE FROM attachments WHERE entry_id = old.id; END;

-- Search. An answer is indexed once, when it is whole.
ALTER TABLE entries ADD COLUMN words TEXT AS (CASE
    WHEN kind = 'user' OR (kind IN ('assistant', 'notice', 'error') AND NOT unfinished)
        THEN json_extract(body, '$.text')
    WHEN kind = 'tool' AND NOT unfinished THEN json_extract(body, '$.text') || char(10)
        || substr(coalesce(json_extract(body, '$.tool.input'), ''), 1, 4000)
END);
CREATE VIRTUAL TABLE entry_words USING fts5 (
    words, content = entries, content_rowid = seq, columnsize = 0,
    tokenize = 'unicode61 remove_diacritics 2'
);
INSERT INTO entry_words (rowid, words) SELECT seq, words FROM entries WHERE words IS NOT NULL;
CREATE TRIGGER words_added AFTER INSERT ON entries WHEN new.words IS NOT NULL
    BEGIN INSERT INTO entry_words (rowid, words) VALUES (new.seq, new.words); END;
CREATE TRIGGER words_changed AFTER UPDATE ON entries WHEN old.words IS NOT new.words BEGIN
    INSERT INTO entry_words (entry_words, rowid, words)
        SELECT 'delete', old.seq, old.words WHERE old.words IS NOT NULL;
    INSERT INTO entry_words (rowid, words) SELECT new.seq, new.words WHERE new.words IS NOT NULL;
END;
CREATE TRIGGER words_deleted AFTER DELETE ON entries WHEN old.words IS NOT NULL BEGIN
    INSERT INTO entry_words (entry_words, rowid, words) VALUES ('delete', old.seq, old.words);
END;

-- A session dies when its chat lets go of it, whatever the cause. Its files are deleted later.
CREATE TABLE dead_sessions (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    chat_id TEXT NOT NULL,
    project TEXT NOT NULL,
    provider TEXT,
    token TEXT NOT NULL,
    folder TEXT
);
CREATE TRIGGER session_dropped AFTER UPDATE ON chats
    WHEN json_extract(old.body, '$.session') IS NOT NULL
        AND json_extract(new.body, '$.session') IS NULL
BEGIN
    INSERT INTO dead_sessions VALUES (
        NULL, old.id, old.project, json_extract(old.body, '$.session_provider'),
        json_extract(old.body, '$.session'), json_extract(old.body, '$.session_folder')
    );
END;
CREATE TRIGGER session_orphaned AFTER DELETE ON chats
    WHEN json_extract(old.body, '$.session') IS NOT NULL
BEGIN
    INSERT INTO dead_sessions VALUES (
        NULL, old.id, old.project, json_extract(old.body, '$.session_provider'),
        json_extract(old.body, '$.session'), json_extract(old.body, '$.session_folder')
    );
END;
CREATE INDEX chats_archived_with_session ON chats (id)
    WHERE archived AND job_id IS NOT NULL AND json_extract(body, '$.written_in') IS NULL
        AND json_extract(body, '$.session') IS NOT NULL;
