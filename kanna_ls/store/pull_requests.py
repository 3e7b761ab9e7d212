"""The stored pull request of each series."""

from kanna_ls.events import PULL_REQUEST_SAVED
from kanna_ls.model.pull_request import PullRequest
from kanna_ls.store.changes import ChangeTable
from kanna_ls.store.database import Database, dump


class PullRequestTable:
    def __init__(self, database: Database, changes: ChangeTable) -> None:
        self._db = database
        self._changes = changes

    def find(self, job_id: str, subject: str = "") -> PullRequest | None:
        query = "SELECT body FROM pull_requests WHERE job_id = ? AND subject = ?"
        return next(iter(self._db.readable(PullRequest, query, job_id, subject)), None)

    def open(self) -> list[PullRequest]:
        return self._db.readable(PullRequest, "SELECT body FROM pull_requests WHERE state = 'open'")

    def save(self, it: PullRequest) -> PullRequest:
        """Store it, and give a copy to the change that it holds, whose card shows it."""
        with self._db.transaction():
            row = (it.job_id, it.subject, it.state, dump(it))
            self._db.execute("REPLACE INTO pull_requests VALUES (?, ?, ?, ?)", *row)
            self._changes.update(it.change_id, pull_request=it)
            self._db.announce(PULL_REQUEST_SAVED, it)
        return it
