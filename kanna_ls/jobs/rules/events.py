"""What can happen to a run. Sources and steps tell of it, and `decide` says what follows."""

from datetime import datetime
from typing import Literal

from attrs import field, frozen

from kanna_ls.jobs.rules.causes import Why
from kanna_ls.model.job import Cause, Finding, Gated, Job, Progress, RunStatus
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
class Overtaken:
    """A newer tick was due by the time the host got to this one."""


@frozen
class LinedUp:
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
class Noted:
    """What it waits for has changed."""

    note: str | None


@frozen
class Held:
    """Its provider is at a usage limit."""

    until: datetime
    progress: Progress


@frozen
class Asked:
    """Its turn waits for the user."""


@frozen
class Answered:
    """Its turn goes on."""


@frozen
class Skipped:
    why: Why
    gated: Gated | None = None


@frozen
class Concluded:
    """The job has reached its end, so this run is not needed."""

    why: Why


@frozen
class Finished:
    status: Literal[RunStatus.COMPLETED, RunStatus.FAILED, RunStatus.CANCELLED]
    why: Why | None = None
    progress: Progress = field(factory=Progress)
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


Ending = Skipped | Concluded | Finished
RunEvent = (
    Fired | Overtaken | LinedUp | Began | Noted | Held | Asked | Answered | HostStopped | Ending
)
