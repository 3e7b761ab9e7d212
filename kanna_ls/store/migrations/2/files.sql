-- One file may serve several projects, and has a chat in each.
DROP INDEX IF EXISTS chats_by_file;
CREATE UNIQUE INDEX chats_by_file ON chats (file, project) WHERE file IS NOT NULL;
