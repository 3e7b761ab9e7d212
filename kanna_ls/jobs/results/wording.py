"""Jobs and runs in words. Every client shows these, so that none has to word anything."""

from datetime import datetime

from kanna_ls.config import JobSettings
from kanna_ls.jobs.clock import zone_named
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.jobs.rules.ticks import ticks_of
from kanna_ls.model.job import Job, JobKind, Run, RunStatus, Source
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Condition, Mode
from kanna_ls.model.turn import PERMISSION_WORDS
from kanna_ls.syntax.spec import format_options, format_update
from kanna_ls.syntax.wording import (
    budget_words,
    clock_words,
    date_words,
    duration_words,
    listed,
    plural,
    time_words,
    usage_words,
)

_CONDITIONS = {
    "non_empty": "prints something",
    "exit_zero": "exits with 0",
    "exit_non_zero": "exits with anything but 0",
    "regex": "prints a match for",
    "always": "finishes",
    "changed": "gives another result than the time before",
}


def title(job: Job) -> str:
    return f"{job.name}: {task(job)}" if job.name else task(job)


def task(job: Job) -> str:
    return one_line(job.spec.instruction or str(job.spec.options.get("trigger", "")))


def description(job: Job) -> str:
    """When it runs."""
    options = traits.options_of(job)
    command = f"`{one_line(options.trigger or '', 60)}`"
    match job.kind:
        case JobKind.MONITOR:
            return f"on {'the first' if options.runs == 1 else 'every'} line from {command}"
        case JobKind.LOOP:
            return f"round after round, until {command} passes"
        case JobKind.GOAL:
            return "turn after turn, until the goal is met"
    words = ticks_of(job).table.describe()
    return f"{words} ({job.cursor.timezone})" if options.tz else words


def edit_line(job: Job) -> str:
    if job.kind.source is Source.SCHEDULE:
        return format_update(job.id, job.spec)
    fields = {"instruction": job.spec.instruction, **job.spec.options}
    return f"/cron update {job.id} {format_options(fields)}"


def moment(job: Job, at: datetime) -> str:
    """With its date: a card is read long after it is written."""
    local = at.astimezone(zone_named(job.cursor.timezone))
    return f"{date_words(local)} {clock_words(local)}"


def spend(job: Job, now: datetime) -> str:
    if not job.tally.spend.total.tokens:
        return "nothing spent"
    today, total = usage_words(traits.spent_today(job, now)), usage_words(job.tally.spend.total)
    parts = [f"today {today}", f"in all {total}"]
    if daily := traits.spend_per_day(job, now):
        parts.append(f"a day at this rate {usage_words(daily)}")
    return " · ".join(parts)


def listing(job: Job, last_run: Run | None, now: datetime) -> str:
    """One job of `/cron list`."""
    facts = [description(job), job.spec.mode if job.kind is JobKind.CRON else job.kind]
    if job.paused:
        facts.append(f"paused: {job.paused_reason}" if job.paused_reason else "paused")
    elif job.cursor.next_fire:
        facts.append(
            f"next {time_words(job.cursor.next_fire, now, zone_named(job.cursor.timezone))}"
        )
    if last_run:
        facts.append(f"last run {last_run.status}")
    if job.tally.spend.total.tokens:
        facts.append(spend(job, now))
    return f"{job.id}  {title(job)}\n  {' · '.join(facts)}"


def terms(job: Job, settings: JobSettings) -> list[str]:
    """All that the user agrees to by arming it, a line for each matter."""
    lines = (_when(job), _gate(job), _action(job), _rights(job, settings), _stops(job, settings))
    return [line for line in lines if line]


def _when(job: Job) -> str:
    words = description(job)
    words = words[0].upper() + words[1:]
    if job.kind.source is not Source.SCHEDULE or (table := ticks_of(job).table).is_one_shot:
        return f"{words}."
    following = f"Next: {moment(job, job.cursor.next_fire)}." if job.cursor.next_fire else "Paused."
    return f"{words}: {table.rate_words()}. {following}"


def _gate(job: Job) -> str:
    options = traits.options_of(job)
    if options.trigger is None or job.kind.source is not Source.SCHEDULE:
        return ""
    return f"Only when `{one_line(options.trigger, 200)}` {_condition(options.on)}."


def _condition(condition: Condition) -> str:
    words = _CONDITIONS[condition.kind]
    return f"{words} `{one_line(condition.pattern)}`" if condition.pattern else words


def _action(job: Job) -> str:
    options = traits.options_of(job)
    places = listed([f"{each.kind}:{each.target}".rstrip(":") for each in options.to])
    if options.goal:
        return f"Sets the goal of {places or 'this chat'}."
    if not job.spec.instruction:
        return f"The output goes to {places or 'this chat'}, with no model."
    if job.spec.mode is Mode.SPAWN:
        where = "Each run gets a new chat."
    elif options.keep_context:
        where = "Runs in this chat, between turns, and keeps its context."
    else:
        where = "Runs in this chat, and wipes its context before every run."
    return f"{where} The answer goes to {places}." if places else where


def _rights(job: Job, settings: JobSettings) -> str:
    if not traits.needs_model(job):
        return ""
    level = traits.permissions_of(job)
    timeout = duration_words(traits.options_of(job).timeout or settings.timeout)
    return f"Permissions: {level} ({PERMISSION_WORDS[level]}). Timeout: {timeout}."


def _stops(job: Job, settings: JobSettings) -> str:
    options = traits.options_of(job)
    ends = []
    if options.runs and job.kind is not JobKind.MONITOR:
        ends.append(f"after {plural(options.runs, 'run')}")
    if job.cursor.expires_at:
        ends.append(f"on {moment(job, job.cursor.expires_at)}")
    if job.kind is JobKind.TASK:
        ends.append("with /clear")
    if job.kind is JobKind.LOOP:
        ends.append("when you send a message")
    sentences = [f"Ends {listed(ends, 'or')}."] if ends else []
    if traits.needs_model(job) and (budget := options.budget or settings.budget):
        sentences.append(f"Budget: {budget_words(budget)}.")
    return " ".join(sentences)


def run_headline(job: Job, run: Run) -> str:
    status = "waiting for your answer" if run.status is RunStatus.WAITING else run.status
    marks = (", late" if run.late else "") + (", needs attention" if run.attention else "")
    return f"{KINDS[job.kind].noun} {status}{marks}: {title(job)} ({moment(job, run.scheduled_at)})"


def skipped(job: Job, run: Run) -> str:
    noun = KINDS[job.kind].noun
    what = f"{noun} skipped" if run.count == 1 else f"{noun}s skipped {run.count:,}×"
    return f"{what} — {run.reason} (“{title(job)}”)"


def missed(job: Job, count: int, since: datetime) -> str:
    return (
        f"Missed {plural(count, 'fire')} of “{title(job)}” since {moment(job, since)}, "
        "while kanna-ls was not running or the machine slept."
    )


def set_aside(job_id: str, part: str) -> str:
    return (
        f"{job_id} is set aside and does not fire, because its stored {part} cannot be read. "
        f"The next host tries again. `/cron remove {job_id}` removes it."
    )


def reanchored(job: Job) -> str:
    return f"The clock was set back by more than a day, so {job.id} now counts from here."
