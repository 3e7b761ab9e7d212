"""Stored inbox items, and the pop-ups that were raised while nobody was there to see them."""

from collections.abc import Collection

from kanna_ls.events import INBOX_CHANGED
from kanna_ls.model.inbox import InboxItem, InboxKind
from kanna_ls.model.popup import Popup
from kanna_ls.store.database import Database, Table, dump

_Key = tuple[str | None, InboxKind]
# Each pop-up also left its mark in a chat, so the oldest can go.
KEPT_POPUPS = 20


class InboxTable:
    """The items are also held in memory, since the end of every run looks for them."""

    def __init__(self, database: Database) -> None:
        self._db = database
        stored = database.readable(InboxItem, "SELECT body FROM inbox")
        self._items = {(item.owner_id, item.kind): item for item in stored}

    def view(self) -> Collection[InboxItem]:
        return self._items.values()

    def find(self, owner_id: str, kind: InboxKind) -> InboxItem | None:
        return self._items.get((owner_id, kind))

    def save(self, item: InboxItem) -> None:
        self._db.execute(
            "REPLACE INTO inbox VALUES (?, ?, ?)", item.owner_id, item.kind, dump(item)
        )
        self._note((item.owner_id, item.kind), item)

    def delete(self, item: InboxItem) -> None:
        self._db.execute(
            "DELETE FROM inbox WHERE job_id = ? AND kind = ?", item.owner_id, item.kind
        )
        self._note((item.owner_id, item.kind), None)

    def _note(self, key: _Key, item: InboxItem | None) -> None:
        before = self._items.get(key)
        self._cache(key, item)
        self._db.on_rollback(lambda: self._cache(key, before))
        self._db.announce(INBOX_CHANGED, None, "inbox")

    def _cache(self, key: _Key, item: InboxItem | None) -> None:
        if item:
            self._items[key] = item
        else:
            self._items.pop(key, None)


class PopupTable(Table):
    def keep(self, popup: Popup) -> None:
        body = dump(popup)
        with self._db.transaction():
            self._db.execute("DELETE FROM popups WHERE body = ?", body)
            self._db.execute("INSERT INTO popups VALUES (NULL, ?)", body)
            self._db.execute(
                "DELETE FROM popups"
                " WHERE seq NOT IN (SELECT seq FROM popups ORDER BY seq DESC LIMIT ?)",
                KEPT_POPUPS,
            )

    def take(self) -> list[Popup]:
        popups = self._db.objects(Popup, "SELECT body FROM popups ORDER BY seq")
        if popups:
            self._db.execute("DELETE FROM popups")
        return popups
