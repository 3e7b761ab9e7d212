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


def task_id(job_id: str, subject: str) -> str:
    """Return the id of a job's series, and of its task. An item's is safe as a file's name."""
    from hashlib import sha256  # It loads OpenSSL, which the commands do without.

    return f"{job_id}-{sha256(subject.encode()).hexdigest()[:10]}" if subject else job_id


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

    @property
    def id(self) -> str:
        return task_id(self.job_id, self.subject)
