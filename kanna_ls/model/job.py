"""The one kind of job, and its runs."""

from collections.abc import Mapping
from datetime import date, datetime
from enum import StrEnum, auto
from typing import Literal

from attrs import field, frozen

from kanna_ls.model.check import Baseline, Check
from kanna_ls.model.spec import JobOptions, JobSpec
from kanna_ls.model.turn import Grant, Permissions, Usage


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
        return _SOURCES[self]


_SOURCES = {
    JobKind.CRON: Source.SCHEDULE,
    JobKind.TASK: Source.SCHEDULE,
    JobKind.MONITOR: Source.STREAM,
    JobKind.LOOP: Source.AFTER_RUN,
    JobKind.GOAL: Source.AFTER_RUN,
}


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
        return self in _LIVE


_LIVE = frozenset({RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.WAITING})


class Cause(StrEnum):
    """Why a run or a job went as it did. These are stored, and `causes.py` has the words."""

    # A fire is skipped.
    CHAT_BUSY = auto()
    OVERLAP = auto()
    STILL_GATING = auto()
    UNMET = auto()
    OVERTAKEN = auto()
    BUDGET_SPENT = auto()
    PROVIDER_NOT_READY = auto()
    BAD_CONFIG = auto()
    GOAL_IN_HAND = auto()
    HELD = auto()
    FOLDER_TAKEN = auto()
    STOPPED_FIRST = auto()
    LISTED = auto()
    # A run waits.
    AWAITS_BUDGET = auto()
    # A run is withdrawn or fails.
    PAUSED_FIRST = auto()
    ENDED_FIRST = auto()
    UNLISTED = auto()
    HOST_STOPPED_FIRST = auto()
    CUT_OFF = auto()
    TIMED_OUT = auto()
    UNANSWERED = auto()
    CAPPED = auto()
    BUDGET_REACHED = auto()
    LIMIT_TOO_LONG = auto()
    SESSION_CLEARED = auto()
    CHAT_TAKEN_OVER = auto()
    ENDED_WHILE_HELD = auto()
    VERIFY_FAILED = auto()
    NO_PROGRESS = auto()
    BLOCKED = auto()
    TURN_FAILED = auto()
    OUTAGE = auto()
    STEP_FAILED = auto()
    NOT_DELIVERED = auto()
    BASE_GONE = auto()
    UNRESOLVED = auto()
    MERGE_FAILS = auto()
    OWN_FAULT = auto()
    # A job is paused or ends.
    FAILURES = auto()
    TURN_STOPPED = auto()
    STOPPED = auto()
    TOO_MANY_EVENTS = auto()
    CHAT_ARCHIVED = auto()
    SCRIPT_EXITED = auto()
    SCRIPT_NOT_STARTED = auto()
    NOT_PERSISTENT = auto()
    REMOVED = auto()
    REMOVED_FROM_FILE = auto()
    CHAT_DELETED = auto()
    MAKER_REMOVED = auto()
    SESSION_ENDED = auto()
    USER_WROTE = auto()
    EXPIRED = auto()
    HAD_ITS_RUNS = auto()
    HAD_ITS_ONE_RUN = auto()
    ONE_FIRE_SKIPPED = auto()
    LOOP_PASSES = auto()
    LOOP_UNPROVEN = auto()
    LOOP_STILL_FAILS = auto()
    GOAL_MET = auto()
    GOAL_BLOCKED = auto()
    GOAL_NOT_MET = auto()
    GOAL_REPLACED = auto()


@frozen
class Finding:
    """A problem that a run found. `line` and `column` count from 1."""

    path: str
    line: int
    message: str
    column: int | None = None
    severity: Literal["error", "warning", "info"] = "warning"


@frozen
class Report:
    """What a run's agent says of it, through the `report` tool."""

    summary: str
    attention: bool = False
    findings: tuple[Finding, ...] = ()
    goal: Literal["met", "blocked"] | None = None
    notes: str | None = None
    # Why it gives up.
    blocked: str | None = None
    # Of its change.
    title: str | None = None
    description: str | None = None


@frozen
class TriggerResult:
    """The command that ran before the work, and its result."""

    command: str
    # None for a loop's verify command, which is no condition.
    digest: str | None
    # For the placeholders.
    values: Mapping[str, str] = field(factory=dict)


@frozen
class ModelChoice:
    provider: str
    # None: the provider's default.
    model: str | None = None


@frozen
class Trial:
    """How a job's `verify=` does before any agent has worked."""

    # `broken`: its workspace could not be made ready, and `output` says why.
    state: Literal["pending", "passed", "failed", "broken"] = "pending"
    output: str = ""
    # Why it failed, where the output does not say.
    hint: str | None = None


@frozen
class Fire:
    """A request for a run. A job has at most one with each `key`."""

    job_id: str
    # A tick's time, a loop's round, or a new id.
    key: str
    at: datetime
    # For the placeholders, as of a monitor's lines.
    values: Mapping[str, str] = field(factory=dict)
    late: bool = False
    # The user asked for it.
    manual: bool = False
    # The key of a backlog's item, whose line is the value `item`. Empty: the job's own series.
    subject: str = ""
    # The change that it is to update, in place of the job's own work.
    updates: str | None = None
    # Of such an update that is a pull request's follow-up, in words.
    cause_of_follow_up: str | None = None


# Among the values of a follow-up's fire: what the pull request asks for.
FEEDBACK = "feedback"


@frozen
class Result:
    """A trigger's output, or an agent's final answer."""

    text: str
    findings: tuple[Finding, ...] = ()
    is_goal: bool = False


class Step(StrEnum):
    """The steps of a run, in order. Each round of `verify=` has an `AGENT` and a `CHECK`."""

    TRIGGER = auto()
    AGENT = auto()
    CHECK = auto()
    DELIVER = auto()


@frozen
class RunCheckpoint:
    """How far a run has got. It is stored at each step, so that a later host can go on."""

    step: Step = Step.TRIGGER
    round: int = 1
    # The job as the run entered its workspace, whose isolation it keeps.
    spec: JobSpec | None = None
    # Of an isolated run, in words.
    base: str | None = None
    # What is checked out, if the job's own base is gone.
    offered_base: str | None = None
    trigger_result: TriggerResult | None = None
    # Whose session has the prompt, and whether it has said or done anything.
    agent: ModelChoice | None = None
    acted: bool = False
    # What counts against its timeout.
    seconds: float = 0
    limits_met: int = 0
    usage: Usage = Usage()
    warnings: tuple[str, ...] = ()
    report: Report | None = None
    baseline: Baseline | None = None
    check: Check | None = None
    # Its instruction is a `/command` that exists.
    has_command: bool = False
    # As in the run. A fire that meets a change which no longer merges first gets such a run.
    updates: str | None = None
    change_id: str | None = None
    refused_hosts: tuple[str, ...] = ()
    # What its agent said last, also if that makes no result.
    answer: str = ""
    # Of a run with no agent.
    started_at: datetime | None = None
    # Once it only remains to deliver this.
    result: Result | None = None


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
    # `reason` is `cause` in words. A run from format 1 has only the words.
    cause: Cause | None = None
    reason: str | None = None
    count: int = 1
    summary: str | None = None
    attention: bool = False
    late: bool = False
    # The user asked for it.
    manual: bool = False
    # The change that it moves onto today's base, in place of the job's own work.
    updates: str | None = None
    cause_of_follow_up: str | None = None
    # Its number among the rounds of a loop, or the turns of a goal.
    round: int | None = None
    usage: Usage = Usage()
    warnings: tuple[str, ...] = ()
    # Claimed, but it may yet join a stretch of skips, so no client sees it.
    tentative: bool = False
    # Its card in the arming chat, and the user entry that holds its prompt.
    card_id: str | None = None
    message_id: str | None = None
    change_id: str | None = None
    check: Check | None = None
    # By its sandbox.
    refused_hosts: tuple[str, ...] = ()
    # How the loop or goal that it began has ended.
    sequel: str | None = None
    # What it is waiting for while it runs, such as a retry.
    note: str | None = None
    # As in its checkpoint.
    base: str | None = None
    offered_base: str | None = None
    # Only while it waits for a usage limit.
    resumes_at: datetime | None = None
    # Only while it is under way.
    checkpoint: RunCheckpoint | None = None
    # Of a backlog's item: its key and its line.
    subject: str = ""
    item: str | None = None


@frozen
class ScheduleCursor:
    """Where a job stands in time."""

    # Intervals and one-shots count from here.
    anchor: datetime
    # The zone that `next_fire` was worked out in.
    timezone: str
    # The first tick that nothing has claimed. None while there is none to wait for.
    next_fire: datetime | None = None
    # The time of the latest claim, so that a clock set back repeats nothing.
    claimed_until: datetime | None = None
    expires_at: datetime | None = None


@frozen
class UsageTotals:
    """What a job has spent: in all, and on `day` in its own zone."""

    total: Usage = Usage()
    on_day: Usage = Usage()
    day: date | None = None
    # Of that day's tokens, those whose cost is not known.
    unpriced_on_day: int = 0


@frozen
class SkipGroup:
    """Skipped fires that share one run, which the next skip may join."""

    run_id: str
    # What its card says. None: it has no card.
    reason: str | None = None


@frozen
class RunNotes:
    """What a job with `notes` hands from each run to the next."""

    summary: str | None = None
    notes: str | None = None


@frozen
class JobStats:
    """What a job's runs have come to."""

    # The run that is under way. A job has at most one, besides those of its backlog's items.
    open_run_id: str | None = None
    # The run that lists show.
    last_run_id: str | None = None
    # The last one that was not skipped, and is over.
    last_done_id: str | None = None
    skip_group: SkipGroup | None = None
    last_started_at: datetime | None = None
    runs_done: int = 0
    failure_streak: int = 0
    # Those of the streak that an outage or a usage limit caused.
    excused_failures: int = 0
    # The latest run failed before its trigger gave an answer.
    gate_fails: bool = False
    # A digest of the trigger's last result, for `on=changed`.
    last_result: str | None = None
    # Of its own runs, and of all that they set going.
    spend: UsageTotals = UsageTotals()
    memory: RunNotes | None = None
    # How a loop or goal that it began has ended, until its next run.
    sequel: str | None = None
    # Its `/command` existed when it was armed or last ran.
    has_command: bool = False


@frozen
class JobOrigin:
    """Where a job came from."""

    # Those of the chat, the settings or the turn that armed it. The option comes first.
    permissions: Permissions = Permissions.ASK
    # A person wrote its line, so isolation raises those permissions.
    is_typed: bool = False
    # The instruction is an agent's or a script's text: no command or `@path` in it counts.
    verbatim: bool = False
    # The `.kanna` file that armed it, and its block's name or line there.
    file: str | None = None
    block: str | None = None
    # The `tz=` that it was given although its line in that file has none.
    added_zone: str | None = None
    # By file, the block that it had there before another file took it over.
    former_blocks: dict[str, str] = field(factory=dict, hash=False)
    # The job whose runs made this one, directly or through other jobs.
    root_id: str | None = None
    # The job whose run made this one, and that run.
    maker_id: str | None = None
    maker_run_id: str | None = None
    # A sandboxed run made it, so no agent may change what confines it.
    pinned: bool = False
    # Of an isolated loop: the job whose worktree it shares.
    folder_of: str | None = None
    # The backlog's item that it works on: of such a loop, and of a job as an item's run sees it.
    subject: str = ""
    item: str | None = None
    # Of a loop: where its rounds keep their notes.
    tracking_file: str | None = None
    # Of a task: the user's entry, whose attachments its runs get, and the path of its list.
    message_id: str | None = None
    task_list: str | None = None

    def permissions_with(self, options: JobOptions) -> Permissions:
        """Return what a run may do. In a person's line, isolation raises every level but `read`."""
        level = self.permissions
        if options.permissions:
            return options.permissions
        if options.each and not options.sandbox and level is Permissions.AUTO:
            return Permissions.EDIT  # Strangers may have written its items.
        if not self.is_typed or level is Permissions.READ:
            return level
        if options.sandbox:
            return Permissions.AUTO
        return Permissions.EDIT if options.worktree and level is Permissions.ASK else level


@frozen
class Job:
    id: str
    chat_id: str
    project: str
    kind: JobKind
    spec: JobSpec
    created_at: datetime
    cursor: ScheduleCursor
    origin: JobOrigin = JobOrigin()
    stats: JobStats = JobStats()
    paused: bool = False
    paused_reason: str | None = None
    # Why the job is over. It is kept for its runs and its id.
    ended: str | None = None
    end_cause: Cause | None = None
    # From `name=` or its file's heading. No other live job of the project has it.
    name: str | None = None
    # The part of its environment that holds no secret.
    environment: Mapping[str, str] = field(factory=dict)
    # Of an isolated job with no `base=`: the branch or the commit that it was armed on.
    base: str | None = None
    trial: Trial | None = None
    # What the user has allowed for all its runs.
    grants: tuple[Grant, ...] = ()
    # Its latest `cronArmed` card.
    card_id: str | None = None

    @property
    def is_active(self) -> bool:
        return not self.paused and self.ended is None
