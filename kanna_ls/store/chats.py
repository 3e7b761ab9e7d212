"""Stored chats, their turns, and the agents' sessions that they have left behind."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from attrs import evolve, frozen

from kanna_ls.events import CHAT_CHANGED, CHAT_REMOVED
from kanna_ls.model.chat import Chat, Turn
from kanna_ls.model.ids import find_by_id, only_match
from kanna_ls.model.turn import Usage
from kanna_ls.store.database import (
    ID_STARTS_WITH,
    Table,
    bad_cursor,
    dump,
    matching,
    readable,
    split_page,
)

BATCH = 50

_UNANSWERED = "job_id IS NOT NULL AND json_extract(body, '$.written_in') IS NULL"
SESSION_BATCH = 200


class ChatTable(Table):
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
        return only_match(self._select("WHERE id = ?", chat_id), chat_id, "chat")

    def by_prefix(self, typed: str) -> Chat:
        return find_by_id(typed, "chat-", "chat", partial(self._select, f"WHERE {ID_STARTS_WITH}"))

    def of_file(self, path: str, project: str | None = None) -> Chat | None:
        """Return a file's chat in a project or, with none, in the first that it was applied to."""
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

    def with_spare_session(self, keep: int, after: str) -> list[Chat]:
        """Return some spawned chats that nobody wrote in and whose sessions can go, by id.

        They are archived, or older than the newest `keep` such chats of their job.
        """
        ranked = (
            "SELECT id, archived, row_number() OVER (PARTITION BY job_id ORDER BY rowid DESC) AS n"
            f" FROM chats WHERE {_UNANSWERED} AND json_extract(body, '$.session') IS NOT NULL"
        )
        spare = f"SELECT id FROM ({ranked}) WHERE (archived OR n > ?) AND id > ?"
        return self._select(f"WHERE id IN ({spare}) ORDER BY id LIMIT ?", keep, after, BATCH)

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
            cursor = float(moment), chat_id
        except ValueError:
            raise bad_cursor() from None
        columns = {"project": project, "archived": archived, "job_id": job_id}
        wanted, values = matching(columns | {"(job_id IS NOT NULL)": spawned})
        newest = "ORDER BY updated_at DESC, id DESC LIMIT ?"
        clause = f"WHERE (updated_at, id) < (?, ?){wanted} {newest}"
        chats, more = split_page(self._select(clause, *cursor, *values, limit + 1), limit)
        return chats, f"{chats[0].updated_at.timestamp()!r} {chats[0].id}" if more else None

    def save(self, chat: Chat) -> Chat:
        self.save_quietly(chat)
        self.announce(chat)
        return chat

    def save_quietly(self, chat: Chat) -> None:
        """Save a change that no client can see, and announce nothing."""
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

    def update(self, chat_id: str, **fields: Any) -> None:
        """Set some fields. A deleted chat is no error, since a turn may outlive it briefly."""
        if (chat := self.find(chat_id)) and (changed := evolve(chat, **fields)) != chat:
            self.save(changed)

    def announce(self, chat: Chat) -> None:
        self._db.announce(CHAT_CHANGED, chat, chat.id)

    def delete(self, chat: Chat) -> None:
        """Delete a chat. Its entries may be many, so `EntryTable.sweep` deletes them later."""
        with self._db.transaction():
            self._db.execute("DELETE FROM chats WHERE id = ?", chat.id)
            self._db.execute("INSERT INTO deleted_chats VALUES (?)", chat.id)
            self._db.announce(CHAT_REMOVED, chat)


class TurnTable(Table):
    def _select(self, clause: str, *values: object) -> list[Turn]:
        return self._db.objects(Turn, f"SELECT body FROM turns {clause} ORDER BY seq", *values)

    def running(self) -> list[Turn]:
        return self._select("WHERE running")

    def since(self, chat_id: str, message_id: str) -> list[Turn]:
        """The turn of that message, and those after it."""
        return self._select(
            "WHERE chat_id = ?1 AND seq >= (SELECT seq FROM turns WHERE chat_id = ?1"
            " AND json_extract(body, '$.message_id') = ?2 ORDER BY seq DESC LIMIT 1)",
            chat_id,
            message_id,
        )

    def usage(self, chat_id: str) -> list[tuple[int, Usage]]:
        """Count the chat's turns and add up their usage, apart by whether their cost is known."""
        tokens_in, tokens_out, cost = (
            f"json_extract(body, '$.usage.{name}')"
            for name in ("input_tokens", "output_tokens", "cost")
        )
        rows = self._db.rows(
            f"SELECT count(*), coalesce(sum({tokens_in}), 0), coalesce(sum({tokens_out}), 0),"
            f" sum({cost}) FROM turns WHERE chat_id = ? AND NOT running GROUP BY {cost} IS NULL",
            chat_id,
        )
        return [(count, Usage(*sums)) for count, *sums in rows]

    def any_in(self, chat_id: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM turns WHERE chat_id = ? LIMIT 1", chat_id))

    def save(self, turn: Turn) -> Turn:
        self._db.execute(
            "INSERT INTO turns (id, chat_id, run_id, running, body) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET running = excluded.running, body = excluded.body",
            turn.id,
            turn.chat_id,
            turn.run_id,
            turn.state == "running",
            dump(turn),
        )
        return turn


@frozen
class DeadSession:
    """An agent's session that no chat can resume any more. Triggers on `chats` list them."""

    number: int
    chat_id: str
    project: str
    provider: str
    token: str
    # Where it worked, if that was not the project's folder.
    folder: str | None


class SessionTable(Table):
    def dead(self, after: int) -> list[DeadSession]:
        sql = "SELECT * FROM dead_sessions WHERE number > ? ORDER BY number LIMIT ?"
        return [DeadSession(*row) for row in self._db.rows(sql, after, SESSION_BATCH)]

    def forget(self, sessions: Sequence[DeadSession]) -> None:
        with self._db.transaction():
            for each in sessions:
                self._db.execute("DELETE FROM dead_sessions WHERE number = ?", each.number)
