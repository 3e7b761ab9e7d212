"""A piece of work that is done once: a job that fires `now`, or an item of a backlog."""

from enum import StrEnum, auto

from attrs import frozen


class TaskState(StrEnum):
    """In the order of a list: what needs the user comes first."""

    QUESTION = auto()
    REVIEW = auto()
    FAILED = auto()
    WORKING = auto()
    QUEUED = auto()
    DONE = auto()


@frozen
class Task:
    job_id: str
    # An item's key. Empty for a job that is a task itself.
    subject: str
    # An item's line, or the job's instruction.
    text: str
    state: TaskState
    # Its latest.
    run_id: str | None
    change_id: str | None


@frozen
class TasksChanged:
    project: str
