"""The one kind of job, and its runs."""

from collections.abc import Mapping
from datetime import date, datetime
from enum import StrEnum, auto
from typing import Annotated, Literal, Self

from attrs import field, frozen

from kanna_ls.model.check import Baseline, Check
from kanna_ls.model.errors import OWN_FAULT
from kanna_ls.model.spec import JobOptions, JobSpec
from kanna_ls.model.turn import Grant, Permissions, Usage


class Source(StrEnum):
    SCHEDULE = "schedule"
    STREAM = "stream"
    AFTER_RUN = "afterRun"


class JobKind(StrEnum):
    """How the kinds of job differ. Everything else about them is the same."""

    source: Source
    # What a card calls one run.
    noun: str

    def __new__(cls, name: str, source: Source = Source.SCHEDULE, noun: str = "") -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.source, kind.noun = name, source, noun
        return kind

    CRON = "cron", Source.SCHEDULE, "Cron run"
    TASK = "task", Source.SCHEDULE, "Scheduled task"
    # Its `trigger=` is no condition, but its source.
    MONITOR = "monitor", Source.STREAM, "Monitor event"
    # Its `trigger=` is the check that ends it.
    LOOP = "loop", Source.AFTER_RUN, "Loop round"
    GOAL = "goal", Source.AFTER_RUN, "Goal turn"

    @property
    def repeats(self) -> bool:
        """Whether each run follows the last at once, so that no later tick makes up for one."""
        return self.source is Source.AFTER_RUN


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
    """Why a run or a job went as it did. Each has its stored name, and its words."""

    words: str

    def __new__(cls, name: str, words: str = "") -> Self:
        cause = str.__new__(cls, name)
        cause._value_, cause.words = name, words
        return cause

    # A fire is skipped.
    CHAT_BUSY = "chat_busy", "chat was busy"
    OVERLAP = "overlap", "the previous run was still going"
    STILL_GATING = "still_gating", "the trigger was still running"
    UNMET = "unmet", "the trigger's condition was not met"
    OVERTAKEN = "overtaken", "the host fell behind"
    BUDGET_SPENT = "budget_spent", "its budget of {} is spent"
    PROVIDER_NOT_READY = "provider_not_ready", "{}"
    BAD_CONFIG = "bad_config", "{}"
    GOAL_IN_HAND = "goal_in_hand", "its goal was still being worked on"
    HELD = "held", "the previous run was waiting for a usage limit"
    FOLDER_TAKEN = "folder_taken", "another turn was working in its worktree"
    STOPPED_FIRST = "stopped_first", "the job was stopped first"
    LISTED = "listed", "{} listed, {:,} new"
    # A run waits.
    AWAITS_BUDGET = "awaits_budget", "the budget of {} is spent, so the rest waits for the next day"
    # A run is withdrawn or fails.
    PAUSED_FIRST = "paused_first", "The job was paused before it began."
    ENDED_FIRST = "ended_first", "The job ended before it began."
    UNLISTED = "unlisted", "It has left the list."
    HOST_STOPPED_FIRST = "host_stopped_first", "The kanna-ls host stopped before it began."
    CUT_OFF = "cut_off", "It was cut off when the kanna-ls host stopped."
    TIMED_OUT = "timed_out", "It timed out after {}. `timeout=` gives it longer."
    UNANSWERED = "unanswered", "It waited for {}, and nobody answered this question: {}"
    CAPPED = "capped", "It was stopped at its cap of {}. `cap=` sets that."
    BUDGET_REACHED = "budget_reached", "It was stopped at the budget of {}. `budget=` sets that."
    LIMIT_TOO_LONG = (
        "limit_too_long",
        "The usage limit lasts until {}, and a run waits for at most {}. "
        "Add `fallback=`, or raise `hold_for` under [jobs] in config.toml.",
    )
    SESSION_CLEARED = (
        "session_cleared",
        "Its session was cleared while it waited for the usage limit.",
    )
    CHAT_TAKEN_OVER = (
        "chat_taken_over",
        "You wrote in its chat, so it left the worktree to your message.",
    )
    ENDED_WHILE_HELD = "ended_while_held", "The job ended while it waited for the usage limit."
    VERIFY_FAILED = "verify_failed", "`{}` still fails after {}."
    NO_PROGRESS = "no_progress", "`{}` still fails after {}, and the last one changed nothing."
    BLOCKED = "blocked", "The agent gave up: {}"
    TURN_FAILED = "turn_failed", "{}"
    OUTAGE = "outage", "{}"
    STEP_FAILED = "step_failed", "{}"
    NOT_DELIVERED = "not_delivered", "{}"
    BASE_GONE = "base_gone", "Its base, {}, no longer exists. `base=` names another."
    UNRESOLVED = "unresolved", "The agent left conflict markers in {}, so {} stays as it was."
    MERGE_FAILS = "merge_fails", "The change merges with today's base, but `{}` then fails."
    OWN_FAULT = "own_fault", OWN_FAULT
    # A job is paused or ends.
    FAILURES = "failures", "{} in a row failed"
    TURN_STOPPED = "turn_stopped", "its turn was stopped"
    STOPPED = "stopped", "you stopped it"
    TOO_MANY_EVENTS = (
        "too_many_events",
        "its script has started {} turns within an hour, which is the limit. "
        "Have it print only what needs action",
    )
    CHAT_ARCHIVED = "chat_archived", "its chat was archived"
    SCRIPT_EXITED = "script_exited", "its script exited with {}"
    SCRIPT_NOT_STARTED = "script_not_started", "its script could not be started: {}"
    NOT_PERSISTENT = "not_persistent", "the kanna-ls host stopped, and it was not persistent"
    REMOVED = "removed", "it was removed"
    REMOVED_FROM_FILE = "removed_from_file", "it was removed from its file"
    CHAT_DELETED = "chat_deleted", "its chat was deleted"
    MAKER_REMOVED = "maker_removed", "{}, which began it, was removed"
    SESSION_ENDED = "session_ended", "its session ended"
    USER_WROTE = "user_wrote", "you sent a message"
    EXPIRED = "expired", "it has expired"
    HAD_ITS_RUNS = "had_its_runs", "it has had its {}"
    HAD_ITS_ONE_RUN = "had_its_one_run", "it has had its one run"
    ONE_FIRE_SKIPPED = "one_fire_skipped", "its one fire was skipped: {}"
    LOOP_PASSES = "loop_passes", "the verify command passes after {}"
    LOOP_UNPROVEN = "loop_unproven", "the verify command passes after {}, but that is unproven. {}"
    LOOP_STILL_FAILS = "loop_still_fails", "the verify command still fails after {}"
    GOAL_MET = "goal_met", "the goal is met: {}"
    GOAL_BLOCKED = "goal_blocked", "the goal is blocked: {}"
    GOAL_NOT_MET = "goal_not_met", "the goal was not met in {}"
    GOAL_REPLACED = "goal_replaced", "{} has set a new goal"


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
    """What a run's agent says of it, as the arguments of the `report` tool."""

    summary: Annotated[str, "The result, in one line"]
    attention: Annotated[bool, "A person should look at this. Default: false"] = False
    findings: Annotated[
        list[Finding],
        "Problems in files, which the editor can show in place. A path is relative to the project, "
        "lines and columns count from 1, and the default severity is warning",
    ] = field(factory=list)
    goal: Annotated[
        Literal["met", "blocked"] | None, "Only while working on a goal, and only to end it"
    ] = None
    notes: Annotated[
        str | None, "Only if you were told of notes: what the next run should know"
    ] = None
    blocked: Annotated[
        str | None, "Only to give up: why the work cannot be done. The run then fails with this"
    ] = None
    title: Annotated[
        str | None, "Only in a private worktree: a commit subject for all that you leave there"
    ] = None
    description: Annotated[str | None, "That commit's body: what has changed, and why"] = None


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
