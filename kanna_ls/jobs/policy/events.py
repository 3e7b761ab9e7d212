"""What can happen to a run. Sources and steps tell of it, and `decide` says what follows."""

from datetime import datetime
from typing import Literal

from attrs import field, frozen

from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.model.job import Cause, Finding, Job, RunCheckpoint, RunStatus, TriggerResult
from kanna_ls.model.turn import Usage


@frozen
class Result:
    """A trigger's output, or an agent's final answer."""

    text: str
    findings: tuple[Finding, ...] = ()
    is_goal: bool = False


@frozen
class Fired:
    chat_is_free: bool = True
    # The other jobs whose budgets this one spends.
    payers: tuple[Job, ...] = ()
    # Why it is skipped if the job's last run is not over.
    overlap: Cause = Cause.OVERLAP


@frozen
class TickSuperseded:
    """A newer tick was due by the time the host got to this one."""


@frozen
class Queued:
    """It has passed its gate, and waits for an agent."""


@frozen
class Began:
    """A turn has begun: its first, a further round, or the one after a limit."""

    chat_id: str
    # The entry that holds its prompt.
    message_id: str
    # Of the turns before.
    usage: Usage = Usage()


@frozen
class StatusNoteSet:
    """What it waits for has changed."""

    note: str | None


@frozen
class UsageLimitHit:
    """Its provider is at a usage limit."""

    until: datetime
    checkpoint: RunCheckpoint


@frozen
class Asked:
    """Its turn waits for the user."""


@frozen
class Answered:
    """Its turn goes on."""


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
    # Of a run with no agent. The others have had `Began`.
    started_at: datetime | None = None
    # What its agent said last, also if that did not make a result.
    answer: str = ""


@frozen
class HostStopped:
    """A new host has found the run unfinished."""

    # The last host made way for this one, and did not die.
    handed_over: bool


Ending = Skipped | JobDone | Finished
RunEvent = (
    Fired
    | TickSuperseded
    | Queued
    | Began
    | StatusNoteSet
    | UsageLimitHit
    | Asked
    | Answered
    | HostStopped
    | Ending
)
