"""Pop-ups that were raised while nobody was there to see them."""

from kanna_ls.model.popup import Popup
from kanna_ls.store.database import Database, dump

# Each also left its mark in a chat, so the oldest can go.
KEPT = 20


class PopupTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def keep(self, popup: Popup) -> None:
        body = dump(popup)
        with self._db.transaction():
            self._db.execute("DELETE FROM popups WHERE body = ?", body)
            self._db.execute("INSERT INTO popups VALUES (NULL, ?)", body)
            self._db.execute(
                "DELETE FROM popups"
                " WHERE seq NOT IN (SELECT seq FROM popups ORDER BY seq DESC LIMIT ?)",
                KEPT,
            )

    def take(self) -> list[Popup]:
        popups = self._db.objects(Popup, "SELECT body FROM popups ORDER BY seq")
        if popups:
            self._db.execute("DELETE FROM popups")
        return popups
