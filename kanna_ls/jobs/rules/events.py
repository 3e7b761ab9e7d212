"""What can happen to a run. Sources and steps tell of it, and `decide` says what follows."""

from datetime import datetime
from typing import Literal

from attrs import frozen

from kanna_ls.jobs.rules.causes import Why
from kanna_ls.model.job import Finding, Job, RunStatus
from kanna_ls.model.turn import Usage


@frozen
class Report:
    """What a run's agent says of it, through the `report` tool."""

    summary: str
    attention: bool = False
    findings: tuple[Finding, ...] = ()
    goal: Literal["met", "blocked"] | None = None


@frozen
class Gated:
    """The command that ran before the work, and a digest of its result."""

    command: str
    digest: str


@frozen
class Work:
    """What a run did, whether or not it succeeded."""

    summary: str | None = None
    usage: Usage = Usage()
    warnings: tuple[str, ...] = ()
    report: Report | None = None
    # Of a run with no agent. The others have had `Began`.
    started_at: datetime | None = None


@frozen
class Result:
    """A trigger's output, or an agent's final answer."""

    text: str
    findings: tuple[Finding, ...] = ()
    is_goal: bool = False


@frozen
class Fired:
    chat_is_free: bool = True
    # The other job whose budget this one spends.
    payer: Job | None = None


@frozen
class Overtaken:
    """A newer tick was due by the time the host got to this one."""


@frozen
class LinedUp:
    """It has passed its gate, and waits for an agent."""


@frozen
class Began:
    chat_id: str
    message_id: str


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
    gated: Gated | None = None
    work: Work = Work()
    # Only of a run that did its work to the end.
    result: Result | None = None


@frozen
class HostStopped:
    """A new host has found the run unfinished."""

    # The last host made way for this one, and did not die.
    handed_over: bool


Ending = Skipped | Concluded | Finished
RunEvent = Fired | Overtaken | LinedUp | Began | Asked | Answered | HostStopped | Ending
