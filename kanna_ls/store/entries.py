"""Stored transcripts."""

import asyncio
import itertools
import time
from datetime import datetime
from typing import TypeVar

from attrs import evolve

from kanna_ls.events import ENTRY_SAVED
from kanna_ls.model.chat import ENTRY_TYPES, QUEUED_PLACE, Entry, UserEntry
from kanna_ls.store.database import Database, dump, load, seq_before, split_page

SomeEntry = TypeVar("SomeEntry", bound=Entry)

PRUNE_ROWS = 100
# Deleting goes by time, since an entry can have ten characters or a million.
SWEEP_ROWS, SWEEP_SECONDS = 4, 0.005


class EntryTable:
    def __init__(self, database: Database) -> None:
        self._db = database
        # A message that leaves the queue takes its place from the same count as `seq`.
        last_seq = database.value("SELECT max(seq) FROM entries")
        last_place = database.value(
            "SELECT max(place) FROM entries WHERE place > seq AND place < ?", QUEUED_PLACE
        )
        self._seqs = itertools.count(max(last_seq or 0, last_place or 0) + 1)

    def next_seq(self) -> int:
        return next(self._seqs)

    def _select(self, clause: str, *values: object) -> list[Entry]:
        rows = self._db.rows(f"SELECT kind, place, body FROM entries {clause}", *values)
        return [evolve(load(body, ENTRY_TYPES[kind]), place=place) for kind, place, body in rows]

    def find(self, entry_id: str) -> Entry | None:
        return next(iter(self._select("WHERE id = ?", entry_id)), None)

    def message(self, entry_id: str | None) -> UserEntry | None:
        entry = self.find(entry_id) if entry_id else None
        return entry if isinstance(entry, UserEntry) else None

    def of_message(self, chat_id: str, message_id: str) -> UserEntry | None:
        sql = "SELECT id FROM entries WHERE chat_id = ? AND message_id = ?"
        return self.message(self._db.value(sql, chat_id, message_id))

    def place_of(self, entry_id: str) -> int | None:
        place: int | None = self._db.value("SELECT place FROM entries WHERE id = ?", entry_id)
        return place

    def answers_to(self, message: UserEntry, limit: int) -> list[Entry]:
        clause = "WHERE chat_id = ? AND place = ? AND seq > ? ORDER BY seq LIMIT ?"
        return self._select(clause, message.chat_id, message.place, message.seq, limit)

    def is_cleared_after(self, message: UserEntry) -> bool:
        sql = "SELECT 1 FROM entries WHERE chat_id = ? AND seq > ? AND kind = 'cleared' LIMIT 1"
        return bool(self._db.value(sql, message.chat_id, message.seq))

    def errors_with_buttons(self, chat_id: str) -> list[Entry]:
        """Return the chat's newest error if it has buttons. No older one can have any."""
        clause = "WHERE chat_id = ? AND kind = 'error' ORDER BY seq DESC LIMIT 1"
        return [each for each in self._select(clause, chat_id) if each.actions]

    def before(self, message: UserEntry, limit: int) -> list[Entry]:
        """The last entries that are read before it, in that order."""
        clause = "WHERE chat_id = ? AND (place, seq) < (?, ?) ORDER BY place DESC, seq DESC LIMIT ?"
        return self._select(clause, message.chat_id, message.place, message.seq, limit)[::-1]

    def attach(self, entry_id: str, label: str, media_type: str | None, content: str) -> None:
        sql = "INSERT INTO attachments VALUES (?, ?, ?, ?)"
        self._db.execute(sql, entry_id, label, media_type, content)

    def attachments(self, entry_id: str) -> list[tuple[str, str | None, str]]:
        sql = "SELECT label, media_type, content FROM attachments WHERE entry_id = ? ORDER BY rowid"
        return self._db.rows(sql, entry_id)

    def copy_attachments(self, from_id: str, to_id: str) -> tuple[str, ...]:
        """Give an entry the attachments of another, and return their labels."""
        attached = self.attachments(from_id)
        for each in attached:
            self.attach(to_id, *each)
        return tuple(label for label, _, _ in attached)

    def unfinished(self) -> list[Entry]:
        return self._select("WHERE unfinished ORDER BY seq")

    def page(self, chat_id: str, before: str | None, limit: int) -> tuple[list[Entry], str | None]:
        clause = "WHERE chat_id = ? AND seq < ? ORDER BY seq DESC LIMIT ?"
        newest = self._select(clause, chat_id, seq_before(before), limit + 1)
        entries, more = split_page(newest, limit)
        return entries, str(entries[0].seq) if more else None

    def after(self, chat_id: str, seq: int, limit: int) -> list[Entry]:
        """The first entries after `seq`."""
        return self._select(
            "WHERE chat_id = ? AND seq > ? ORDER BY seq LIMIT ?", chat_id, seq, limit
        )

    def newest_after(self, chat_id: str, seq: int, limit: int) -> list[Entry]:
        """The last entries after `seq`, oldest first."""
        clause = "WHERE chat_id = ? AND seq > ? ORDER BY seq DESC LIMIT ?"
        return self._select(clause, chat_id, seq, limit)[::-1]

    def read_on(self, chat_id: str, last: Entry | None, limit: int) -> list[Entry]:
        """The entries that follow `last` in the order of reading."""
        clause = "WHERE chat_id = ? AND (place, seq) > (?, ?) ORDER BY place, seq LIMIT ?"
        place, seq = (last.place, last.seq) if last else (0, 0)
        return self._select(clause, chat_id, place, seq, limit)

    def save(self, entry: SomeEntry) -> SomeEntry:
        self.save_quietly(entry)
        self._db.announce(ENTRY_SAVED, entry, entry.id)
        return entry

    def save_quietly(self, entry: Entry) -> None:
        """Save text that clients have already had as deltas, and announce nothing."""
        self._db.execute(
            "INSERT INTO entries (seq, id, chat_id, message_id, unfinished, body, kind, place)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (seq) DO UPDATE SET"
            " unfinished = excluded.unfinished, body = excluded.body, kind = excluded.kind,"
            " place = excluded.place",
            entry.seq,
            entry.id,
            entry.chat_id,
            entry.message_id if isinstance(entry, UserEntry) else None,
            entry.is_unfinished,
            dump(entry),
            entry.kind,
            entry.place,
        )

    async def prune_cards(self, after: int, before: datetime) -> tuple[int, bool]:
        """Delete the old cards and deliveries of runs, from `seq` `after` on.

        Returns the `seq` up to which all were old, and whether any was deleted.
        """
        settled, has_deleted = after, False
        while True:
            rows = self._db.rows(
                "SELECT seq, julianday(json_extract(body, '$.at')) < julianday(?),"
                " kind IN ('run', 'skipped', 'missed', 'notice')"
                " AND json_extract(body, '$.job_id') IS NOT NULL"
                " AND json_extract(body, '$.reply_to') IS NULL"
                " AND coalesce(json_extract(body, '$.state'), '')"
                " NOT IN ('queued', 'running', 'waiting')"
                " FROM entries WHERE seq > ? ORDER BY seq LIMIT ?",
                before.isoformat(),
                after,
                PRUNE_ROWS,
            )
            # Entries are in the order of time, but for copies and a clock that was set wrong.
            if not (old := [(seq, is_card) for seq, is_old, is_card in rows if is_old]):
                return settled, has_deleted
            with self._db.transaction():
                for seq, is_card in old:
                    if is_card:
                        self._db.execute("DELETE FROM entries WHERE seq = ?", seq)
                        has_deleted = True
            is_whole = settled == after and len(old) == len(rows)
            after = rows[-1][0]
            settled = after if is_whole else settled
            await asyncio.sleep(0)

    async def sweep(self) -> None:
        """Delete the entries and turns of deleted chats."""
        for (chat_id,) in self._db.rows("SELECT id FROM deleted_chats"):
            for table in ("entries", "turns"):
                some = f"SELECT seq FROM {table} WHERE chat_id = ? LIMIT ?"
                while self._db.value(some, chat_id, 1):
                    sql = f"DELETE FROM {table} WHERE seq IN ({some}) RETURNING 1"
                    until = time.monotonic() + SWEEP_SECONDS
                    with self._db.transaction():
                        while self._db.rows(sql, chat_id, SWEEP_ROWS) and time.monotonic() < until:
                            pass
                    await asyncio.sleep(0)
            self._db.execute("DELETE FROM deleted_chats WHERE id = ?", chat_id)
