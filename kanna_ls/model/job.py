"""The one kind of job, and its runs."""

from datetime import date, datetime
from enum import StrEnum
from typing import Literal

from attrs import frozen

from kanna_ls.model.spec import JobSpec
from kanna_ls.model.turn import Permissions, Usage


class Source(StrEnum):
    SCHEDULE = "schedule"
    STREAM = "stream"
    AFTER_RUN = "afterRun"


class JobKind(StrEnum):
    CRON = "cron"
    TASK = "task"
    MONITOR = "monitor"
    LOOP = "loop"
    GOAL = "goal"

    @property
    def source(self) -> Source:
        if self is JobKind.MONITOR:
            return Source.STREAM
        return Source.AFTER_RUN if self in (JobKind.LOOP, JobKind.GOAL) else Source.SCHEDULE


class RunStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"

    @property
    def is_live(self) -> bool:
        return self in (RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.WAITING)


@frozen
class Run:
    """One fire, or `count` consecutive fires that were skipped for one reason."""

    id: str
    job_id: str
    # Where it runs.
    chat_id: str
    scheduled_at: datetime
    status: RunStatus
    started_at: datetime | None = None
    finished_at: datetime | None = None
    reason: str | None = None
    count: int = 1
    summary: str | None = None
    attention: bool = False
    late: bool = False
    usage: Usage = Usage()
    warnings: tuple[str, ...] = ()
    # Claimed, but it may yet join a stretch of skips, so no client sees it.
    tentative: bool = False
    # Its card in the arming chat, and the user entry that holds its prompt.
    card_id: str | None = None
    message_id: str | None = None


@frozen
class Spend:
    """`on_day` is what was spent on `day`, in the job's zone."""

    total: Usage = Usage()
    on_day: Usage = Usage()
    day: date | None = None


@frozen
class Job:
    id: str
    chat_id: str
    project: str
    kind: JobKind
    spec: JobSpec
    # In force unless the `permissions` option says otherwise.
    permissions: Permissions
    created_at: datetime
    # Intervals and one-shots count from here.
    anchor: datetime
    # The zone that `next_fire` was worked out in.
    timezone: str
    # The cursor: the first tick that nothing has claimed. None while there is none to wait for.
    next_fire: datetime | None = None
    # The time of the latest claim, so that a clock set back repeats nothing.
    claimed_until: datetime | None = None
    expires_at: datetime | None = None
    paused: bool = False
    paused_reason: str | None = None
    # Why the job is over. It is kept for its runs and its id.
    ended: str | None = None
    last_run: Run | None = None
    # The stretch of skips that the next skip may join.
    last_skip: Run | None = None
    last_started_at: datetime | None = None
    runs_done: int = 0
    failure_streak: int = 0
    # The latest run failed before its trigger gave an answer.
    gate_fails: bool = False
    spend: Spend = Spend()
    # A digest of the trigger's last result, for `on=changed`.
    last_result: str | None = None
    # The `.kanna` file that armed it, and its block's name or line there.
    file: str | None = None
    block: str | None = None
    # The first job of the line of runs that created this one. It bounds their number.
    root_id: str | None = None
    # goal: the job that set it. loop: where its rounds keep their notes.
    set_by: str | None = None
    tracking_file: str | None = None
    # The instruction is an agent's or a script's text: no command or `@path` in it counts.
    verbatim: bool = False

    @property
    def is_active(self) -> bool:
        return not self.paused and self.ended is None


@frozen
class Finding:
    """A problem that a run found. `line` and `column` count from 1."""

    path: str
    line: int
    message: str
    column: int | None = None
    severity: Literal["error", "warning", "info"] = "warning"
