"""The usage limits that runs are waiting out."""

from datetime import UTC, datetime

from kanna_ls.store.database import Table

EVERY_MODEL = "*"


class UsageLimitTable(Table):
    """Usage limits by `account`, a digest of a provider and its credential, and by model."""

    def until(self, account: str, model: str | None, now: datetime) -> datetime | None:
        query = "SELECT max(until) FROM holds WHERE account = ? AND model IN (?, ?) AND until > ?"
        moment = self._db.value(query, account, EVERY_MODEL, model or "", now.timestamp())
        return datetime.fromtimestamp(moment, UTC) if moment else None

    def hold(self, account: str, until: datetime, model: str | None = EVERY_MODEL) -> None:
        query = "REPLACE INTO holds VALUES (?, ?, ?)"
        self._db.execute(query, account, model or "", until.timestamp())

    def lift(self, account: str, model: str | None) -> None:
        query = "DELETE FROM holds WHERE account = ? AND model IN (?, ?)"
        self._db.execute(query, account, EVERY_MODEL, model or "")
