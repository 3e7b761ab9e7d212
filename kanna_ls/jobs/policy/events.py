"""What can happen to a run. Sources and steps tell of it, and `decide` says what follows."""

from datetime import datetime
from typing import Literal, Self

from attrs import field, frozen

from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.model.job import Cause, Job, Result, RunCheckpoint, RunStatus, TriggerResult


@frozen
class Fired:
    chat_is_free: bool = True
    # The other jobs whose budgets this one spends.
    payers: tuple[Job, ...] = ()
    # Why it is skipped if the job's last run is not over.
    overlap: Cause = Cause.OVERLAP


@frozen
class Began:
    """A turn has begun: its first, a further round, or the one after a limit."""

    chat_id: str
    # The entry that holds its prompt.
    message_id: str
    checkpoint: RunCheckpoint = field(factory=RunCheckpoint)


@frozen
class Progressed:
    """The run has reached a step, or its turn has asked, used more, or waits to try again."""

    # Its usage is stored as it grows, so that a crash cannot hide it.
    checkpoint: RunCheckpoint
    note: str | None = None
    # None: it stays as it is.
    status: RunStatus | None = None


@frozen
class UsageLimitHit:
    """The run's provider is at a usage limit or, with a `reason`, the day's budget is spent."""

    until: datetime
    checkpoint: RunCheckpoint
    reason: Reason | None = None


@frozen
class Skipped:
    reason: Reason
    trigger_result: TriggerResult | None = None


@frozen
class JobDone:
    """The job has reached its end, so this run is not needed."""

    reason: Reason


@frozen
class Finished:
    status: Literal[RunStatus.COMPLETED, RunStatus.FAILED, RunStatus.CANCELLED]
    reason: Reason | None = None
    checkpoint: RunCheckpoint = field(factory=RunCheckpoint)
    # Only of a run that did its work to the end.
    result: Result | None = None

    @classmethod
    def failed(cls, cause: Cause, *facts: object) -> Self:
        return cls(RunStatus.FAILED, Reason.of(cause, *facts))


@frozen
class HostStopped:
    """A new host has found the run unfinished."""

    # The last host made way for this one, and did not die.
    handed_over: bool


Ending = Skipped | JobDone | Finished
RunEvent = Fired | Began | Progressed | UsageLimitHit | HostStopped | Ending
