"""Stored transcripts."""

import asyncio
import itertools

from kanna_ls.events import EntrySaved
from kanna_ls.model.chat import Entry
from kanna_ls.store.database import Database, dump, seq_before, split_page

SWEEP_ROWS = 500


class EntryTable:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._seqs = itertools.count((database.value("SELECT max(seq) FROM entries") or 0) + 1)

    def next_seq(self) -> int:
        return next(self._seqs)

    def _select(self, clause: str, *values: object) -> list[Entry]:
        return self._db.objects(Entry, f"SELECT body FROM entries {clause}", *values)

    def find(self, entry_id: str) -> Entry | None:
        return next(iter(self._select("WHERE id = ?", entry_id)), None)

    def of_message(self, chat_id: str, message_id: str) -> Entry | None:
        found = self._select("WHERE chat_id = ? AND message_id = ?", chat_id, message_id)
        return next(iter(found), None)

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

    def save(self, entry: Entry) -> Entry:
        self.save_quietly(entry)
        self._db.announce(EntrySaved(entry), entry.id)
        return entry

    def save_quietly(self, entry: Entry) -> None:
        """For text that clients have already had as deltas."""
        self._db.write(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (seq) DO UPDATE SET"
            " unfinished = excluded.unfinished, body = excluded.body",
            entry.seq,
            entry.id,
            entry.chat_id,
            entry.message_id,
            entry.is_unfinished,
            dump(entry),
        )

    async def sweep(self) -> None:
        """Delete the entries of deleted chats."""
        for (chat_id,) in self._db.rows("SELECT id FROM deleted_chats"):
            while self._db.value("SELECT 1 FROM entries WHERE chat_id = ? LIMIT 1", chat_id):
                self._db.write(
                    "DELETE FROM entries"
                    " WHERE seq IN (SELECT seq FROM entries WHERE chat_id = ? LIMIT ?)",
                    chat_id,
                    SWEEP_ROWS,
                )
                await asyncio.sleep(0)
            self._db.write("DELETE FROM deleted_chats WHERE id = ?", chat_id)
