"""A decision, and what follows from it once it is stored."""

from datetime import datetime
from typing import Self

from attrs import define, evolve, frozen

from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.model.chat import Action
from kanna_ls.model.job import Finding, Job, Result, Run
from kanna_ls.model.turn import Usage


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


@define
class Decision:
    """The new job and run. Rules fill in a fresh one, and change nothing that they were given."""

    job: Job
    run: Run | None = None
    # False where the chat has the whole answer anyway.
    card_has_summary: bool = False
    # The run is to be taken through its steps.
    launches: bool = False
    # A run that stood for no tick.
    deleted_run_id: str | None = None
    # The earlier run on which the skipped one is counted, with no record of its own.
    joined_run_id: str | None = None
    # For the jobs that set this one going to pay.
    charge: Usage | None = None
    # What the run delivers, or sets as a goal.
    result: Result | None = None
    goal: str | None = None
    # None: they stay as they are.
    findings: tuple[Finding, ...] | None = None
    unread_chats: tuple[str, ...] = ()

    # The rest is news for the user.
    armed: Armed | None = None
    missed: Missed | None = None
    started_failing: bool = False
    recovered: bool = False
    clock_reset: bool = False
    # The job was removed, and its run goes on.
    left_running: bool = False
    auto_paused: Reason | None = None
    ended: Reason | None = None

    def pause(self, reason: Reason | None = None) -> Self:
        """Pause the job. A run that has begun goes on to its end."""
        cursor, words = evolve(self.job.cursor, next_fire=None), reason.words if reason else None
        self.job = evolve(self.job, paused=True, paused_reason=words, cursor=cursor)
        return self

    def auto_pause(self, reason: Reason) -> Self:
        """Pause a job that cannot go on by itself."""
        self.auto_paused = reason
        return self.pause(reason)

    def end(self, reason: Reason) -> Self:
        if not self.job.ended:
            cursor, self.ended = evolve(self.job.cursor, next_fire=None), reason
            self.job = evolve(self.job, ended=reason.words, end_cause=reason.cause, cursor=cursor)
        return self
