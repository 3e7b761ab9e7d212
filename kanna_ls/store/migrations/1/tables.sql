CREATE TABLE chats (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL,
    updated_at REAL NOT NULL,
    archived INTEGER NOT NULL,
    busy INTEGER NOT NULL,
    job_id TEXT,
    file TEXT,
    body TEXT NOT NULL
);
CREATE INDEX chats_by_age ON chats (updated_at, id);
CREATE INDEX chats_by_project ON chats (project, updated_at, id);
CREATE INDEX chats_busy ON chats (id) WHERE busy;
CREATE INDEX chats_by_job ON chats (job_id, archived) WHERE job_id IS NOT NULL;
CREATE UNIQUE INDEX chats_by_file ON chats (file) WHERE file IS NOT NULL;
CREATE TABLE deleted_chats (id TEXT PRIMARY KEY);

CREATE TABLE entries (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    chat_id TEXT NOT NULL,
    message_id TEXT,
    unfinished INTEGER NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX entries_by_chat ON entries (chat_id, seq);
CREATE INDEX entries_unfinished ON entries (seq) WHERE unfinished;
CREATE UNIQUE INDEX entries_by_message ON entries (chat_id, message_id)
    WHERE message_id IS NOT NULL;

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    chat_id TEXT NOT NULL,
    ended INTEGER NOT NULL,
    active INTEGER NOT NULL,
    wake_at REAL,
    body TEXT NOT NULL
);
CREATE INDEX jobs_by_chat ON jobs (chat_id);
CREATE INDEX jobs_by_wake ON jobs (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    job_id TEXT NOT NULL,
    tentative INTEGER NOT NULL,
    finished_at REAL,
    body TEXT NOT NULL
);
CREATE INDEX runs_by_job ON runs (job_id, seq);
CREATE INDEX runs_by_finish ON runs (finished_at);

CREATE TABLE projects (path TEXT PRIMARY KEY, trusted INTEGER, environment TEXT);
CREATE TABLE findings (job_id TEXT PRIMARY KEY, project TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE popups (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
