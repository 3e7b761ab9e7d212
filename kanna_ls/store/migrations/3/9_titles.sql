-- Search reads the titles of all chats but those of runs, which are many and repeat their job's.
CREATE INDEX chats_with_own_title ON chats (updated_at, id)
    WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.run_label') IS NULL END;
