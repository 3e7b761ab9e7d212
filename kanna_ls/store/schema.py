"""The stored format. A release only ever appends to `MIGRATIONS`.

A row has the columns that queries need, and the whole object as JSON in `body`. A new field with
a default therefore needs no migration; a renamed or retyped one does.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from kanna_ls.model.errors import Refusal

MIGRATIONS = [
    """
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
    """,
]


def stored_version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise Refusal(
            "storage",
            f"{path} was written by a newer kanna-ls (format {version}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade kanna-ls. The file is untouched.",
        )
    return version


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Bring the database up to date, each step in a transaction, after backing it up."""
    version = stored_version(connection, path)
    if 0 < version < len(MIGRATIONS):
        backup = path.with_name(f"{path.name}.format{version}.backup")
        backup.touch(mode=0o600)
        with closing(sqlite3.connect(backup)) as copy:
            connection.backup(copy)
    for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
        with connection:
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number};")
