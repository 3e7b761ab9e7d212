"""A decision, and what follows from it once it is stored."""

from datetime import datetime

from attrs import define, field, frozen

from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.model.chat import Action
from kanna_ls.model.job import Finding, Job, Result, Run
from kanna_ls.model.turn import Usage


@frozen
class Launch:
    """Take the run through its steps."""


@frozen
class DeleteRun:
    """Delete a run that stood for no tick."""

    run: Run


@frozen
class MergeSkip:
    """Count the skipped run on that earlier one, and keep no record of its own."""

    run_id: str


@frozen
class Charge:
    """Charge the usage to the jobs that set this one going."""

    usage: Usage


@frozen
class SetGoal:
    text: str


@frozen
class ArchiveOldChats:
    """Archive all but this many of the job's chats."""

    count: int


@frozen
class Armed:
    verb: str
    warnings: tuple[str, ...] = ()
    reply_to: str | None = None
    # Further lines for the card, and buttons that act on them.
    remarks: tuple[str, ...] = ()
    offers: tuple[Action, ...] = ()


@frozen
class Missed:
    count: int
    since: datetime
    # What kept a running host from firing.
    obstacle: str | None = None


@frozen
class Deliver:
    result: Result


@frozen
class SetFindings:
    findings: tuple[Finding, ...] = ()


@frozen
class MarkUnread:
    chat_id: str


@frozen
class StartedFailing:
    pass


@frozen
class Recovered:
    failures: int


@frozen
class ClockReset:
    pass


@frozen
class LeftRunning:
    """Say that the job was removed, and that its run goes on."""


@frozen
class AutoPaused:
    """Say that the job is paused because it cannot go on by itself."""

    reason: Reason


@frozen
class Ended:
    reason: Reason


Effect = (
    Launch
    | DeleteRun
    | MergeSkip
    | Charge
    | SetGoal
    | ArchiveOldChats
    | Armed
    | Missed
    | Deliver
    | SetFindings
    | MarkUnread
    | StartedFailing
    | Recovered
    | ClockReset
    | LeftRunning
    | AutoPaused
    | Ended
)


@define
class Decision:
    """The new job and run. Rules fill in a fresh one, and change nothing that they were given."""

    job: Job
    run: Run | None = None
    effects: list[Effect] = field(factory=list)
    # False where the chat has the whole answer anyway.
    card_has_summary: bool = False
