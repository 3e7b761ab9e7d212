"""The connection and its transactions.

Statements run on the event loop, which is what makes a transaction atomic for every task. Each is
indexed and bounded, and a commit only appends to the WAL. Waiting for the disk, which is the slow
part, happens in a thread.
"""

import asyncio
import json
import logging
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

import cattrs

from kanna_ls.events import Events, PopupRaised
from kanna_ls.model.errors import Refusal
from kanna_ls.model.popup import Popup
from kanna_ls.store.health import explain
from kanna_ls.store.schema import migrate, stored_version

log = logging.getLogger(__name__)

Stored = TypeVar("Stored")

SYNC_DELAY_SECONDS = 0.5
RETRY_SECONDS = 2
CHECKPOINT_BYTES = 4 << 20

_converter = cattrs.Converter(omit_if_default=True, detailed_validation=False)
_converter.register_unstructure_hook(date, lambda value: value.isoformat())
_converter.register_unstructure_hook(datetime, lambda value: value.isoformat())
_converter.register_structure_hook(date, lambda text, _: date.fromisoformat(text))
_converter.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))
_converter.register_structure_hook(str | bool, lambda value, _: value)
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def dump(value: object) -> str:
    return _to_json(_converter.unstructure(value))


def load(body: str, kind: type[Stored]) -> Stored:
    return _converter.structure(json.loads(body), kind)


class Database:
    def __init__(self, path: Path, events: Events) -> None:
        """Open and migrate. This blocks, so it comes before the host serves anyone."""
        self.path = path
        self.problem: str | None = None
        self._events = events
        self._depth = 0
        self._news: dict[object, object] = {}
        self._undo: list[Callable[[], object]] = []
        self._written = asyncio.Event()
        try:
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=0.25)
            stored_version(self._connection, path)
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                f"PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {CHECKPOINT_BYTES};"
            )
            migrate(self._connection, path)
        except (sqlite3.Error, OSError) as error:
            raise explain(error, path) from error

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from error

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def objects(self, kind: type[Stored], sql: str, *values: object) -> list[Stored]:
        return [load(row[0], kind) for row in self.rows(sql, *values)]

    def write(self, sql: str, *values: object) -> None:
        if self._depth:
            self.rows(sql, *values)
        else:
            with self.transaction():
                self.rows(sql, *values)

    def announce(self, event: object, key: str | None = None) -> None:
        """Publish after the commit. Of a transaction's events with one key, the last stands."""
        if not self._depth:
            self._events.publish(event)
            return
        subject = (type(event), key or id(event))
        self._news.pop(subject, None)
        self._news[subject] = event

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Keep something in memory in step with the current transaction, if there is one."""
        if self._depth:
            self._undo.append(undo)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing; an inner one joins the outer. Never `await` inside."""
        if self._depth:
            yield
            return
        self.rows("BEGIN IMMEDIATE")
        self._depth = 1
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            self._connection.rollback()
            for undo in reversed(self._undo):
                undo()
            raise
        finally:
            news, self._news, self._undo, self._depth = self._news, {}, [], 0
        self._written.set()
        self._events.publish(*news.values())

    async def insist(self, change: Callable[[], Stored]) -> Stored:
        """Commit the record of something that has happened, waiting for as long as that takes."""
        while True:
            try:
                with self.transaction():
                    return change()
            except Refusal as refusal:
                if refusal.reason != "storage":
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    def _failure(self, error: sqlite3.Error | OSError) -> Refusal:
        refusal = explain(error, self.path)
        if self.problem != refusal.message:
            self.problem = refusal.message
            log.error("%s", refusal.message)
            # Not from inside the failing statement: a listener may use the database.
            news = PopupRaised(Popup("error", refusal.message))
            asyncio.get_running_loop().call_soon(self._events.publish, news)
        return refusal

    async def keep_durable(self) -> None:
        """A commit survives our own death at once, and a power cut after the next sync."""
        while True:
            await self._written.wait()
            await asyncio.sleep(SYNC_DELAY_SECONDS)
            self._written.clear()
            try:
                await asyncio.to_thread(self._sync)
                self.problem = None
            except (sqlite3.Error, OSError) as error:
                self._failure(error)

    def _sync(self) -> None:
        # Not the database file: closing a descriptor of that would drop SQLite's locks.
        with open(f"{self.path}-wal", "rb") as wal:
            os.fsync(wal)
            size = os.fstat(wal.fileno()).st_size
        if size > CHECKPOINT_BYTES:
            with closing(sqlite3.connect(self.path)) as connection:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self._connection.close()


def split_page(newest_first: Sequence[Stored], limit: int) -> tuple[list[Stored], bool]:
    """Turn up to `limit + 1` rows into a page, oldest first, and whether older ones exist."""
    return list(reversed(newest_first[:limit])), len(newest_first) > limit


def seq_before(cursor: str | None) -> int:
    if cursor is None:
        return 2**62
    if not (cursor.isdecimal() and len(cursor) < 19):
        raise bad_cursor()
    return int(cursor)


def bad_cursor() -> Refusal:
    return Refusal("invalid", "before must be the cursor of a page.", field="before")
