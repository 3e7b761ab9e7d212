"""What needs the user."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Self

from attrs import frozen

from kanna_ls.model.ids import Found, id_start, only_match
from kanna_ls.model.job import Cause
from kanna_ls.model.popup import Level
from kanna_ls.model.task import task_id


class InboxKind(StrEnum):
    """Why an item needs the user, from most urgent to least."""

    level: Level
    # The words after a count: for one item, and for several.
    counted: tuple[str, ...]

    def __new__(cls, name: str, level: Level = "info", *counted: str) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.level, kind.counted = name, level, counted
        return kind

    QUESTION = "question", "warning", "question waits", "questions wait"
    ATTENTION = "attention", "warning", "job needs attention", "jobs need attention"
    FAILED = "failed", "error", "job failed", "jobs failed"
    STOPPED = "stopped", "warning", "job cannot run", "jobs cannot run"
    CHANGE = "change", "info", "change to review", "changes to review"
    EDITED = "edited", "info", "job edited your files", "jobs edited your files"
    MISSED = "missed", "info", "job missed fires", "jobs missed fires"


@frozen
class InboxItem:
    """What needs the user: `count` events of one job and kind, of which it describes the last."""

    id: str
    kind: InboxKind
    project: str
    chat_id: str
    job_id: str | None
    # Of the first event and of the last.
    since: datetime
    at: datetime
    # Why it failed or stopped, what the agent said, or what is asked.
    detail: str = ""
    count: int = 1
    cause: Cause | None = None
    run_id: str | None = None
    change_id: str | None = None
    entry_id: str | None = None
    # edited: the run that it describes took uncommitted work, or files that have no copy.
    is_loss: bool = False
    # The key of a backlog's item, which has inbox items of its own.
    subject: str = ""

    @property
    def owner_id(self) -> str | None:
        return self.job_id and task_id(self.job_id, self.subject)


def item_named(items: Sequence[Found], typed: str) -> Found:
    """Find an item by the start of its id, or by its end, which is what lists show."""
    start = id_start(typed, "inbox-")
    end = start.removeprefix("inbox-")
    found = [it for it in items if start and (it.id.startswith(start) or it.id.endswith(end))]
    exact = [it for it in found if it.id == start]
    return only_match(exact or found, typed, "item", "`kanna-ls inbox` lists them.")
