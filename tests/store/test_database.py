import asyncio
import queue
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from kanna_ls.events import POPUP_RAISED, Events
from kanna_ls.model.errors import StorageError, UserError
from kanna_ls.store import backup, errors, schema, wal
from kanna_ls.store import database as module
from kanna_ls.store.database import Database


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kanna.db"


@pytest.fixture
def popups():
    return []


@pytest.fixture
async def database(path, popups):
    events = Events()
    events.on(POPUP_RAISED, lambda popup: popups.append(popup.text))
    with closing(Database(path, events)) as opened:
        yield opened


@pytest.fixture
def stranger(database, path):
    """Another program, which holds the write lock."""
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield connection


def add(database, text):
    database.execute("INSERT INTO projects (path) VALUES (?)", text)


def contents(path):
    with closing(sqlite3.connect(path)) as connection:
        return [row[0] for row in connection.execute("SELECT path FROM projects ORDER BY rowid")]


async def test_a_full_disk_is_named(database):
    database.rows("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match=r"the disk is full\. Free some space") as caught:
        await database.write(lambda: add(database, "x" * 100_000))
    assert caught.value.kind == "full"


@pytest.mark.parametrize(
    "statement", ["SELECT no_such_column", "INSERT INTO projects (path) VALUES ('a'), ('a')"]
)
async def test_a_bug_is_no_disk_fault_and_is_not_retried(database, statement):
    with pytest.raises(sqlite3.Error):
        await database.write(lambda: database.execute(statement), forever=True)
    assert database.problem is None


async def test_a_short_lock_is_waited_out_in_order_and_in_silence(database, path, stranger, popups):
    writes = [database.write(lambda text=text: add(database, text)) for text in "abc"]
    waiting = asyncio.gather(*writes)
    await asyncio.sleep(0)
    assert not waiting.done()
    stranger.rollback()
    await waiting
    assert (contents(path), popups) == (["a", "b", "c"], [])


async def test_a_long_lock_is_named(database, stranger, popups, monkeypatch):
    monkeypatch.setattr(module, "LOCK_SECONDS", 0)
    with pytest.raises(StorageError, match=r"another program.*has locked it") as caught:
        await database.write(lambda: add(database, "a"))
    await asyncio.sleep(0)
    assert (caught.value.kind, popups) == ("locked", [caught.value.message])


async def test_work_that_has_committed_something_is_not_begun_again(database, path, stranger):
    async def work():
        add(database, "once")
        stranger.execute("BEGIN IMMEDIATE")
        add(database, "never")

    stranger.rollback()
    with pytest.raises(StorageError):
        await database.retry_if_locked(work)
    assert contents(path) == ["once"]


async def test_the_file_shrinks_after_a_deletion(database, path):
    add(database, "x" * 3_000_000)
    database.rows("PRAGMA wal_checkpoint")
    assert path.stat().st_size > 3_000_000
    database.execute("DELETE FROM projects")
    await database.shrink()
    database.rows("PRAGMA wal_checkpoint")
    assert path.stat().st_size < 500_000


async def test_a_backup_beside_a_writer_has_what_is_only_in_the_wal(database, path, tmp_path):
    add(database, "kept")
    backup.copy(path, target := tmp_path / "copy.db")
    assert (contents(target), target.stat().st_mode & 0o777) == (["kept"], 0o600)
    with pytest.raises(UserError, match="the database itself"):
        backup.copy(path, path)
    with pytest.raises(UserError, match="No such file"):
        backup.copy(path, tmp_path / "nowhere/copy.db")


async def test_a_plain_copy_after_a_kill_is_whole_once_settled(path, tmp_path):
    Database(path, Events()).close()
    write = "c.execute(\"INSERT INTO projects (path) VALUES ('kept')\"); c.commit()"
    script = f"import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); {write}; os._exit(0)"
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert contents(shutil.copyfile(path, tmp_path / "early.db")) == []
    backup.settle(path)
    assert contents(shutil.copyfile(path, tmp_path / "late.db")) == ["kept"]


async def test_a_migration_backs_up_first_and_a_failed_one_changes_nothing(
    path, tmp_path, monkeypatch
):
    with closing(Database(path, Events())) as database:
        add(database, "old")
    released, step = schema.FORMAT, "UPDATE projects SET path = 'new';"
    script = tmp_path / f"{released + 1}/step.sql"
    script.parent.mkdir()
    monkeypatch.setattr(schema, "_MIGRATIONS", tmp_path)
    monkeypatch.setattr(schema, "FORMAT", released + 1)

    script.write_text(f"{step} SELECT no_such_column;")
    with pytest.raises(UserError):
        Database(path, Events())
    assert contents(path) == ["old"]

    script.write_text(step)
    Database(path, Events()).close()
    assert contents(path) == ["new"]
    assert contents(tmp_path / f"kanna.db.format{released}.backup") == ["old"]


@pytest.fixture
async def syncing(database, monkeypatch):
    monkeypatch.setattr(module, "SYNC_DELAY_SECONDS", 0)
    task = asyncio.create_task(database.keep_durable())
    yield
    task.cancel()


async def test_a_commit_does_not_wait_for_a_checkpoint(database, path, syncing, monkeypatch):
    began, committed, waited = threading.Event(), threading.Event(), queue.Queue()
    checkpoint = wal.Wal._checkpoint

    def slow_checkpoint(self):
        began.set()
        waited.put(committed.wait(10))
        checkpoint(self)

    monkeypatch.setattr(wal.Wal, "_checkpoint", slow_checkpoint)
    add(database, "x" * wal.CHECKPOINT_BYTES)
    assert await asyncio.to_thread(began.wait, 60)
    add(database, "meanwhile")
    committed.set()
    assert await asyncio.to_thread(waited.get)
    assert contents(path)[1:] == ["meanwhile"]


async def test_commits_with_no_pause_keep_the_wal_bounded_and_lose_nothing(
    database, path, syncing, monkeypatch
):
    monkeypatch.setattr(wal, "MOST_BYTES", 2 * wal.CHECKPOINT_BYTES)
    written, restarts, size = [], 0, 0
    while restarts < 3:
        written.append(f"{len(written):>20000}")
        add(database, written[-1])
        await asyncio.sleep(0.001)
        before, size = size, path.with_name("kanna.db-wal").stat().st_size
        restarts += size < before
        assert len(written) < 10_000, "the WAL only grows"
    assert contents(path) == written
    assert database.value("PRAGMA integrity_check") == "ok"


def test_an_old_sqlite_is_not_taken_for_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs SQLite 3.35" in errors.check(tmp_path / "kanna.db")
    with pytest.raises(UserError, match=r"needs SQLite 3\.35"):
        Database(tmp_path / "kanna.db", Events())
