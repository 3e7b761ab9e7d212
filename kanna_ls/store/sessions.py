"""The agents' sessions that no chat can resume any more. Triggers on `chats` list them."""

from collections.abc import Sequence

from attrs import frozen

from kanna_ls.store.database import Database

BATCH = 200


@frozen
class DeadSession:
    number: int
    chat_id: str
    project: str
    provider: str
    token: str
    # Where it worked, if that was not the project's folder.
    folder: str | None


class SessionTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def dead(self, after: int) -> list[DeadSession]:
        sql = "SELECT * FROM dead_sessions WHERE number > ? ORDER BY number LIMIT ?"
        return [DeadSession(*row) for row in self._db.rows(sql, after, BATCH)]

    def forget(self, sessions: Sequence[DeadSession]) -> None:
        with self._db.transaction():
            for each in sessions:
                self._db.execute("DELETE FROM dead_sessions WHERE number = ?", each.number)
