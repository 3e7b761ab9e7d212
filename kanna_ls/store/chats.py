"""Stored chats."""

import math
from collections.abc import Callable
from datetime import datetime

from attrs import evolve

from kanna_ls.events import ChatChanged, ChatRemoved
from kanna_ls.model.chat import Chat
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line
from kanna_ls.store.database import Database, bad_cursor, dump, split_page
from kanna_ls.store.safe_load import readable

BATCH = 50

_UNANSWERED = "job_id IS NOT NULL AND json_extract(body, '$.written_in') IS NULL"


class ChatTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def _select(self, clause: str, *values: object) -> list[Chat]:
        rows = self._db.rows(
            "SELECT body, EXISTS (SELECT 1 FROM jobs WHERE chat_id = chats.id AND active)"
            f" FROM chats {clause}",
            *values,
        )
        found = ((readable(body, Chat), active) for body, active in rows)
        return [evolve(chat, has_active_job=bool(active)) for chat, active in found if chat]

    def find(self, chat_id: str) -> Chat | None:
        return next(iter(self._select("WHERE id = ?", chat_id)), None)

    def get(self, chat_id: str) -> Chat:
        if chat := self.find(chat_id):
            return chat
        raise UserError("notFound", f"There is no chat {one_line(chat_id)}.", field="chatId")

    def by_prefix(self, prefix: str) -> Chat:
        start = "chat-" + prefix.strip().lower().removeprefix("chat-")
        found = self._select("WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 2", start)
        if start == "chat-" or not found:
            return self.get(prefix)
        if len(found) > 1 and found[0].id != start:
            message = f"Several chats start with {one_line(prefix)}. Give more of the id."
            raise UserError("ambiguous", message, field="chatId")
        return found[0]

    def of_file(self, path: str, project: str | None = None) -> Chat | None:
        """With no project, the first that the file was applied to."""
        chats = self._select("WHERE file = ? ORDER BY rowid", path)
        return next((chat for chat in chats if project in (None, chat.project)), None)

    def busy(self) -> list[Chat]:
        return self._select("WHERE busy")

    def unread_of_job(self, job_id: str) -> list[Chat]:
        return self._select("WHERE job_id = ? AND json_extract(body, '$.unread')", job_id)

    def beyond_retention(self, job_id: str, retain: int, limit: int) -> list[Chat]:
        """Some of its idle chats that nobody wrote in, past the newest `retain` of those."""
        clause = (
            "WHERE job_id = ? AND archived = 0 AND json_extract(body, '$.written_in') IS NULL"
            " ORDER BY rowid DESC LIMIT ? OFFSET ?"
        )
        return [
            each for each in self._select(clause, job_id, limit, retain) if each.status == "idle"
        ]

    def archived_with_session(self, after: str) -> list[Chat]:
        """Some spawned chats that nobody wrote in, by id."""
        has_session = "json_extract(body, '$.session') IS NOT NULL"
        clause = (
            f"WHERE archived AND {_UNANSWERED} AND {has_session} AND id > ? ORDER BY id LIMIT ?"
        )
        return self._select(clause, after, BATCH)

    def abandoned(self, before: datetime, after: Chat | None) -> list[Chat]:
        """Some old spawned chats that nobody wrote in and that hold no job, oldest first."""
        return self._select(
            f"WHERE (updated_at, id) > (?, ?) AND updated_at < ? AND {_UNANSWERED}"
            " AND NOT EXISTS (SELECT 1 FROM jobs WHERE chat_id = chats.id AND NOT ended)"
            " ORDER BY updated_at, id LIMIT ?",
            after.updated_at.timestamp() if after else 0,
            after.id if after else "",
            before.timestamp(),
            BATCH,
        )

    def page(
        self,
        project: str | None,
        archived: bool | None,
        before: str | None,
        limit: int,
        *,
        spawned: bool | None = None,
        job_id: str | None = None,
    ) -> tuple[list[Chat], str | None]:
        moment, _, chat_id = (before or f"{math.inf} ").partition(" ")
        try:
            values: list[object] = [float(moment), chat_id]
        except ValueError:
            raise bad_cursor() from None
        clause = "WHERE (updated_at, id) < (?, ?)"
        filters = {
            "project": project,
            "archived": archived,
            "(job_id IS NOT NULL)": spawned,
            "job_id": job_id,
        }
        for column, wanted in filters.items():
            if wanted is not None:
                clause += f" AND {column} = ?"
                values.append(wanted)
        clause += " ORDER BY updated_at DESC, id DESC LIMIT ?"
        chats, more = split_page(self._select(clause, *values, limit + 1), limit)
        return chats, f"{chats[0].updated_at.timestamp()!r} {chats[0].id}" if more else None

    def save(self, chat: Chat) -> Chat:
        self.save_quietly(chat)
        self.announce(chat)
        return chat

    def save_quietly(self, chat: Chat) -> None:
        """For a change that no client can see."""
        self._db.execute(
            "INSERT INTO chats VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
            " updated_at = excluded.updated_at, archived = excluded.archived,"
            " busy = excluded.busy, body = excluded.body",
            chat.id,
            chat.project,
            chat.updated_at.timestamp(),
            chat.archived,
            chat.status != "idle",
            chat.job_id,
            chat.file,
            dump(chat),
        )

    def change(self, chat_id: str, change: Callable[[Chat], Chat]) -> None:
        """A turn or a run may outlive its chat by a moment, so a deleted chat is no error."""
        if (chat := self.find(chat_id)) and (changed := change(chat)) != chat:
            self.save(changed)

    def announce(self, chat: Chat) -> None:
        self._db.announce(ChatChanged(chat), chat.id)

    def delete(self, chat: Chat) -> None:
        """Its entries may be many: `EntryTable.sweep` deletes them bit by bit."""
        with self._db.transaction():
            self._db.execute("DELETE FROM chats WHERE id = ?", chat.id)
            self._db.execute("INSERT INTO deleted_chats VALUES (?)", chat.id)
            self._db.announce(ChatRemoved(chat))
