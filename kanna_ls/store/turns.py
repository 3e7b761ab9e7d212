"""Stored turns."""

from kanna_ls.model.chat import Turn
from kanna_ls.store.database import Database, dump


class TurnTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def _select(self, clause: str, *values: object) -> list[Turn]:
        return self._db.objects(Turn, f"SELECT body FROM turns {clause} ORDER BY seq", *values)

    def running(self) -> list[Turn]:
        return self._select("WHERE running")

    def of_run(self, run_id: str) -> list[Turn]:
        return self._select("WHERE run_id = ?", run_id)

    def of_chat(self, chat_id: str) -> list[Turn]:
        return self._select("WHERE chat_id = ?", chat_id)

    def since(self, chat_id: str, message_id: str) -> list[Turn]:
        """The turn of that message, and those after it."""
        return self._select(
            "WHERE chat_id = ?1 AND seq >= (SELECT seq FROM turns WHERE chat_id = ?1"
            " AND json_extract(body, '$.message_id') = ?2 ORDER BY seq DESC LIMIT 1)",
            chat_id,
            message_id,
        )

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
