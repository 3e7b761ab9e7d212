"""Jobs and runs in words. Every client shows these, so that none has to word anything."""

from datetime import datetime, timedelta

from kanna_ls.config import JobSettings
from kanna_ls.jobs.clock import zone_named
from kanna_ls.jobs.policy import budgets, traits
from kanna_ls.jobs.policy.stop_conditions import most_rounds
from kanna_ls.jobs.policy.ticks import ticks_of
from kanna_ls.model.job import Cause, Job, JobKind, Run, RunStatus, Source, Trial
from kanna_ls.model.limits import one_line
from kanna_ls.syntax.messages import (
    clock_words,
    date_words,
    listed,
    plural,
    time_words,
    usage_words,
)
from kanna_ls.syntax.spec import format_options, format_update
from kanna_ls.syntax.template import ITEM

SHOWN_OUTPUT_LINES = 10
SHOWN_HOSTS = 20
ROW_CHARS = 200
# A round that is over is no success, since its loop may go on.
_OF_ROUND = {RunStatus.RUNNING: "running", RunStatus.COMPLETED: "ended", RunStatus.FAILED: "failed"}


def title(job: Job) -> str:
    return f"{job.name}: {task(job)}" if job.name else task(job)


def task(job: Job, item: str | None = None) -> str:
    """Say in one line what the job does, or what it does for one item of its backlog."""
    if item := (item or job.origin.item or "").partition("\n")[0]:
        text = one_line(job.spec.instruction)
        # Items differ, so the item must not be what a narrow list cuts off.
        is_early = 0 <= text.find(ITEM) <= 40
        return one_line(text.replace(ITEM, item) if is_early else f"{item}: {text}")
    return one_line(job.spec.instruction or str(job.spec.options.get("trigger", "")))


def description(job: Job) -> str:
    """Say when the job runs."""
    options = traits.options_of(job)
    command = f"`{one_line(options.trigger or '', 60)}`"
    match job.kind:
        case JobKind.MONITOR:
            return f"on {'the first' if options.runs == 1 else 'every'} line from {command}"
        case JobKind.LOOP:
            return f"round after round, until {command} passes"
        case JobKind.GOAL:
            return "turn after turn, until the goal is met"
    return f"{ticks_of(job).table.describe()} ({job.cursor.timezone})"


def edit_line(job: Job) -> str:
    if job.kind.source is Source.SCHEDULE:
        return format_update(job.id, job.spec)
    fields = {"instruction": job.spec.instruction, **job.spec.options}
    return f"/cron update {job.id} {format_options(fields)}"


def moment(job: Job, at: datetime) -> str:
    """Format a time with its date, since a card is read long after it is written."""
    local = at.astimezone(zone_named(job.cursor.timezone))
    return f"{date_words(local)} {clock_words(local)}"


def spend(job: Job, now: datetime, settings: JobSettings) -> str:
    if not (total := job.stats.spend.total).tokens:
        return "nothing spent"
    parts = [f"today {usage_words(budgets.spent_today(job, now))}", f"in all {usage_words(total)}"]
    if daily := budgets.per_day(job, now, settings):
        parts.append(f"a day at this rate {usage_words(daily)}")
    return " · ".join(parts)


def is_clean(job: Job, run: Run) -> bool:
    """Whether a check found no problem. With `on=changed` it has only found no new one."""
    is_check = traits.delivers_to(job, "problems") and traits.options_of(job).on.kind != "changed"
    return run.cause is Cause.UNMET and is_check


def status(job: Job, run: Run, now: datetime) -> str:
    if run.resumes_at and run.cause is Cause.AWAITS_BUDGET:
        return "waiting for tomorrow's budget"
    if until := run.resumes_at:
        zone, is_near = zone_named(job.cursor.timezone), until - now < timedelta(hours=20)
        when = clock_words(until.astimezone(zone)) if is_near else time_words(until, now, zone)
        return f"waiting for the limit, until {when}"
    if run.status is RunStatus.WAITING:
        return "waiting for your answer"
    if run.cause is Cause.LISTED:
        return "listed"
    return "clean" if is_clean(job, run) else run.status.value


def _marks(run: Run) -> list[str]:
    """Return what must be said beside a run's status."""
    verdict = [run.check.label] if run.check and run.status is RunStatus.COMPLETED else []
    return verdict + ["needs attention"] * run.attention


def _round_noun(job: Job) -> str:
    return "round" if job.kind is JobKind.LOOP else "turn"


def progress(job: Job, open_run: Run | None, settings: JobSettings) -> str:
    """Say how far a loop or a goal has come. A loop's check runs between its rounds."""
    is_loop, done = job.kind is JobKind.LOOP, job.stats.runs_done
    most = most_rounds(job, settings)
    if is_loop and (open_run is None or open_run.tentative):
        return f"checking after round {done} of {most}" if done else "checking before round 1"
    return f"{_round_noun(job)} {done + 1} of {most}"


def label(job: Job, run: Run, now: datetime) -> str:
    marks = _marks(run) if run.status is RunStatus.COMPLETED else []
    words = ", ".join(marks) or status(job, run, now)
    if run.round and not marks and run.status in _OF_ROUND:
        words = f"{_round_noun(job)} {run.round} {_OF_ROUND[run.status]}"
    return words[0].upper() + words[1:]


def brief(text: str) -> str:
    """Fit a reason into a row. One that quotes a command's output keeps its first and last line."""
    first, *rest = text.strip().splitlines() or [""]
    return " … ".join(one_line(each, ROW_CHARS // (1 + bool(rest))) for each in (first, *rest[-1:]))


def result(run: Run) -> str | None:
    """Say in one short line what came of a run."""
    text = run.note or (run.reason and brief(run.reason)) or run.summary
    return one_line(text, ROW_CHARS + 3) if text else None


def last_summary(job: Job, last_done: Run | None) -> str | None:
    said = None
    if last_done:
        said = brief(last_done.reason or "") or one_line(last_done.summary or "", ROW_CHARS)
    return " · ".join(filter(None, [said, job.stats.sequel])) or None


def _noun(job: Job) -> str:
    return "Task" if traits.is_task(job) or job.origin.item else job.kind.noun


def run_headline(job: Job, run: Run, now: datetime) -> str:
    marks = "".join(f", {each}" for each in ["late"] * run.late + _marks(run))
    noun = f"Update of {run.updates}" if run.updates else _noun(job)
    if run.cause_of_follow_up:
        noun = f"Follow-up for {run.cause_of_follow_up}"
    elif run.round:
        noun = f"{noun} {run.round}"
    what = f"{noun} {status(job, run, now)}{marks}"
    return f"{what}: {title(job)} ({moment(job, run.scheduled_at)})"


def check(job: Job, run: Run) -> str | None:
    if (it := run.check) is None:
        return None
    options = traits.options_of(job)
    command = one_line(options.verify or options.trigger or "the check")
    turns = "" if run.updates and not run.message_id else f" after {plural(it.round, 'turn')}"
    lines = [f"{it.text} Checked with `{command}`{turns}.", *it.reasons]
    return "\n".join([*lines, *_last_lines(it.output)])


def trial(job: Job, it: Trial) -> str:
    """Say how the job's `verify=` does before any agent has worked."""
    options = traits.options_of(job)
    command = f"`{one_line(options.verify or '', 200)}`"
    where = "in the job's own folder" if options.is_isolated else "in your checkout"
    headline = {
        "pending": f"Trying {command} {where}, with no model…",
        "passed": f"Tried {where}: {command} passes now.",
        "failed": f"Tried {where}: {command} fails now. It ended with:",
        "broken": f"{command} could not be tried, and a run would fail in the same way:",
    }[it.state]
    output = (
        () if it.state == "passed" else _last_lines(it.output, keeps_first=it.state == "broken")
    )
    return "\n".join([headline, *output, *filter(None, [it.hint])])


def _last_lines(output: str, *, keeps_first: bool = False) -> list[str]:
    lines = output.splitlines()
    first, rest = (lines[:1], lines[1:]) if keeps_first else ([], lines)
    return [*first, *(f"  {one_line(line, 200)}" for line in rest[-SHOWN_OUTPUT_LINES:])]


def run_warnings(run: Run) -> tuple[str, ...]:
    hosts = run.refused_hosts
    more = [f"{len(hosts) - SHOWN_HOSTS:,} more"] if len(hosts) > SHOWN_HOSTS else []
    refused = f"The sandbox refused {listed([*hosts[:SHOWN_HOSTS], *more])}." if hosts else None
    return (*run.warnings, *filter(None, [refused, run.sequel]))


def skipped(job: Job, run: Run) -> str:
    if is_clean(job, run):
        return f"Check clean — no problems found (“{title(job)}”)"
    if run.cause is Cause.LISTED:
        return f"Backlog: {run.reason} (“{title(job)}”)"
    noun = _noun(job)
    what = f"{noun} skipped" if run.count == 1 else f"{noun}s skipped {run.count:,}×"
    return f"{what} — {run.reason} (“{title(job)}”)"


def missed(job: Job, count: int, since: datetime, obstacle: str | None) -> str:
    reason = "while kanna-ls was not running or the machine slept"
    reason = f"because {obstacle}" if obstacle else reason
    return f"Missed {plural(count, 'fire')} of “{title(job)}” since {moment(job, since)}, {reason}."


def left_running(job: Job) -> str:
    return f"“{title(job)}” ({job.id}) is removed, but the run that it has begun goes on."


def sequel(child: Job) -> str:
    """How a loop or a goal has ended, as the job that began it tells it."""
    return f"its {child.kind} {child.id} ended: {one_line(child.ended or '', 200).rstrip('.')}"


def set_aside(job_id: str, part: str) -> str:
    return (
        f"{job_id} is set aside and does not fire, because its stored {part} cannot be read. "
        f"The next host tries again. `/cron remove {job_id}` removes it."
    )


def clock_reset(job: Job) -> str:
    return f"The clock was set back by more than a day, so {job.id} now counts from here."
