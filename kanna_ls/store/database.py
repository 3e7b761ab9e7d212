"""The connection and its transactions.

Statements run on the event loop, which is what makes a transaction atomic for every task. Each is
indexed and bounded, and a commit appends to the WAL. Syncs and checkpoints happen in a thread
(`Wal` says when a commit waits for one), but SQLite syncs the WAL's header in the first commit
after a checkpoint.
"""

import asyncio
import json
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

import cattrs

from kanna_ls.events import POPUP_RAISED, Event, Events, Subject
from kanna_ls.model.errors import StorageError, UserError
from kanna_ls.model.popup import Popup
from kanna_ls.store.backup import restore_files
from kanna_ls.store.errors import explain, kind_of
from kanna_ls.store.reserve import Reserve
from kanna_ls.store.schema import FORMAT, migrate, require_features, stored_version
from kanna_ls.store.wal import CHECKPOINT_BYTES, Wal

log = logging.getLogger(__name__)

Stored = TypeVar("Stored")

SYNC_DELAY_SECONDS = 0.5
RETRY_SECONDS = 2
# How long another program's lock is waited out, and how often it is tried.
LOCK_SECONDS = 10
LOCK_POLL_SECONDS = 0.05
SHRINK_PAGES = 256
# The system caches the file too.
CACHE_KIB = 512
# For `find_by_id`. Its one value is the start.
ID_STARTS_WITH = "id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 5"

_commits_of_task = ContextVar("commits_of_task", default=0)

_converter = cattrs.Converter(omit_if_default=True, detailed_validation=False)
_converter.register_unstructure_hook(date, lambda value: value.isoformat())
_converter.register_unstructure_hook(datetime, lambda value: value.isoformat())
_converter.register_structure_hook(date, lambda text, _: date.fromisoformat(text))
_converter.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))
_converter.register_structure_hook(str | bool, lambda value, _: value)
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def dump(value: object) -> str:
    return _to_json(_converter.unstructure(value))


def load(body: str | bytes, kind: type[Stored]) -> Stored:
    return _converter.structure(json.loads(body), kind)


def readable(body: str | bytes, kind: type[Stored]) -> Stored | None:
    """Load a row that may be damaged, where that must not hide the other rows."""
    try:
        return load(body, kind)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        log.error("A stored %s cannot be read: %s", kind.__name__, type(error).__name__)
        return None


class Database:
    def __init__(self, path: Path, events: Events) -> None:
        """Open and migrate. This blocks, so it comes before the host serves anyone."""
        require_features()
        self.path = path
        self.problem: str | None = None
        # Set when a write has found the disk full.
        self.disk_full = asyncio.Event()
        self._events = events
        self._depth = 0
        self._pending: dict[object, tuple[Event[Any], object]] = {}
        self._undo: list[Callable[[], object]] = []
        self._written = asyncio.Event()
        self.reserve = Reserve(path)
        self._wal = Wal(path)
        self._locked_since: float | None = None
        self._waiting_line = asyncio.Lock()
        try:
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=LOCK_SECONDS)
            stored_version(self._connection, path)
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                f"PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {CHECKPOINT_BYTES};"
                f"PRAGMA checkpoint_fullfsync = ON; PRAGMA cache_size = -{CACHE_KIB};"
            )
            migrate(self._connection, path)
            restore_files(self._connection, path)
            # From here on, waiting inside SQLite would hold up the event loop.
            self._connection.execute("PRAGMA busy_timeout = 0")
        except (sqlite3.Error, OSError) as error:
            raise explain(error, path) from error

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            if kind_of(error) is None:
                raise
            raise self._failure(error) from error

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def objects(self, kind: type[Stored], sql: str, *values: object) -> list[Stored]:
        return [load(row[0], kind) for row in self.rows(sql, *values)]

    def readable(self, kind: type[Stored], sql: str, *values: object) -> list[Stored]:
        """As `objects`, but without the rows that cannot be read."""
        return [it for (body,) in self.rows(sql, *values) if (it := readable(body, kind))]

    def execute(self, sql: str, *values: object) -> None:
        if self._depth:
            self.rows(sql, *values)
        else:
            with self.transaction():
                self.rows(sql, *values)

    def announce(self, event: Event[Subject], subject: Subject, key: str | None = None) -> None:
        """Publish after the commit. Of a transaction's events with one key, the last stands."""
        if not self._depth:
            self._events.publish((event, subject))
            return
        place = (event, key or object())
        self._pending.pop(place, None)
        self._pending[place] = (event, subject)

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Keep something in memory in step with the current transaction, if there is one."""
        if self._depth:
            self._undo.append(undo)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit all or nothing. An inner transaction joins the outer. Never `await` inside."""
        if self._depth:
            yield
            return
        with self._wal.writing:
            self.rows("BEGIN IMMEDIATE")
            self._depth, self._locked_since = 1, None
            try:
                yield
                self.rows("COMMIT")
            except BaseException:
                self._connection.rollback()
                for undo in reversed(self._undo):
                    undo()
                raise
            finally:
                events, self._pending, self._undo, self._depth = self._pending, {}, [], 0
        _commits_of_task.set(_commits_of_task.get() + 1)
        self._written.set()
        self._events.publish(*events.values())

    async def retry_if_locked(self, work: Callable[[], Awaitable[Stored]]) -> Stored:
        """Begin `work` again once a lock has gone, unless it has committed something already."""
        give_up_at = time.monotonic() + LOCK_SECONDS
        while True:
            commits = _commits_of_task.get()
            try:
                return await work()
            except StorageError as error:
                if error.kind != "locked" or _commits_of_task.get() != commits:
                    raise
            await self._until_unlocked(give_up_at)

    async def _until_unlocked(self, give_up_at: float) -> None:
        async with self._waiting_line:  # first come, first served
            while True:
                try:
                    with self.transaction():
                        return
                except StorageError as error:
                    if error.kind != "locked" or time.monotonic() > give_up_at:
                        raise
                await asyncio.sleep(LOCK_POLL_SECONDS)

    async def write(self, change: Callable[[], Stored], *, forever: bool = False) -> Stored:
        """Commit `change` in one transaction, waiting out a short lock. Raises `StorageError`.

        With `forever` it outlasts any storage error, as the record of a past event must.
        """

        async def commit() -> Stored:
            with self.transaction():
                return change()

        while True:
            try:
                return await self.retry_if_locked(commit)
            except StorageError:
                if not forever:
                    raise
                await asyncio.sleep(RETRY_SECONDS)

    def _failure(self, error: sqlite3.Error | OSError) -> UserError:
        failure = explain(error, self.path)
        if failure.kind == "locked":
            self._locked_since = self._locked_since or time.monotonic()
            if time.monotonic() - self._locked_since < LOCK_SECONDS:
                return failure  # a short lock is no news
        if self.problem != failure.message:
            if failure.kind == "full":
                self.disk_full.set()
            self.problem = failure.message
            log.error("%s", failure.message)
            # Not from inside the failing statement: a listener may use the database.
            news = (POPUP_RAISED, Popup("error", failure.message))
            asyncio.get_running_loop().call_soon(self._events.publish, news)
        return failure

    async def keep_durable(self) -> None:
        """Sync and checkpoint soon after each commit, which then also survives a power cut."""
        while True:
            await self._written.wait()
            await asyncio.sleep(SYNC_DELAY_SECONDS)
            try:
                is_due = self._wal.is_checkpoint_due()
                has_new_frame = is_due and self._write_a_frame()
                self._written.clear()
                await asyncio.to_thread(self._wal.sync)
                if is_due:
                    await asyncio.to_thread(self._wal.checkpoint, has_new_frame=has_new_frame)
                self.problem = None
            except (sqlite3.Error, OSError) as error:
                self._failure(error)

    def _write_a_frame(self) -> bool:
        """Give the next checkpoint something to copy, which is what makes it safe: see `Wal`."""
        try:
            self.execute(f"PRAGMA user_version = {FORMAT}")
        except StorageError:
            return False  # `_failure` has noted it
        return True

    async def shrink(self) -> None:
        """Give the space of deleted rows back to the disk, bit by bit."""
        if not (free := self.value("PRAGMA freelist_count")):
            return
        for left in range(free, 0, -SHRINK_PAGES):
            with self.transaction():
                # Python steps this statement once, and a step frees one page.
                for _ in range(min(left, SHRINK_PAGES)):
                    self.rows("PRAGMA incremental_vacuum(1)")
            await asyncio.sleep(0)
        self._wal.wants_checkpoint = True

    def close(self) -> None:
        self._connection.close()


class Table:
    """The queries of one table, or of a few that belong together."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def _page(
        self, kind: type[Stored], source: str, values: list[object], before: str | None, limit: int
    ) -> tuple[list[Stored], str | None]:
        """Return a page by `seq`, and the cursor of the one before. `source` has a `WHERE`."""
        query = f"SELECT seq, body FROM {source} AND seq < ? ORDER BY seq DESC LIMIT ?"
        rows, more = split_page(self._db.rows(query, *values, seq_before(before), limit + 1), limit)
        found = [it for _, body in rows if (it := readable(body, kind))]
        return found, str(rows[0][0]) if more else None


def matching(columns: Mapping[str, object]) -> tuple[str, list[object]]:
    """Return conditions to add to a `WHERE`, and their values. None lets every value pass."""
    given = {column: value for column, value in columns.items() if value is not None}
    return "".join(f" AND {column} = ?" for column in given), [*given.values()]


def split_page(newest_first: Sequence[Stored], limit: int) -> tuple[list[Stored], bool]:
    """Turn up to `limit + 1` rows into a page, oldest first, and whether older ones exist."""
    return list(reversed(newest_first[:limit])), len(newest_first) > limit


def seq_before(cursor: str | None) -> int:
    if cursor is None:
        return 2**62
    if not (cursor.isdecimal() and len(cursor) < 19):
        raise bad_cursor()
    return int(cursor)


def bad_cursor() -> UserError:
    return UserError("invalid", "before must be the cursor of a page.", field="before")
