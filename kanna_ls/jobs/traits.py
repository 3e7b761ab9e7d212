"""What follows from a job's fields."""

from datetime import datetime, timedelta

from kanna_ls.jobs.ticks import day_of, ticks_of
from kanna_ls.model.job import Job, JobKind, Source
from kanna_ls.model.spec import JobOptions, Mode
from kanna_ls.model.turn import Permissions, Usage
from kanna_ls.syntax.options import read_options

# Less than this is too little to tell a rate from.
_SAMPLE = timedelta(hours=1)


def options_of(job: Job) -> JobOptions:
    return read_options(job.spec.options)


def permissions_of(job: Job) -> Permissions:
    return options_of(job).permissions or job.permissions


def gate_command(job: Job) -> str | None:
    """A monitor's command is its source, not its gate."""
    return None if job.kind is JobKind.MONITOR else options_of(job).trigger


def starts_turn(job: Job) -> bool:
    return bool(job.spec.instruction) and not options_of(job).goal


def needs_model(job: Job) -> bool:
    return starts_turn(job) or options_of(job).goal


def waits_for_chat(job: Job) -> bool:
    return options_of(job).keep_context or job.kind.source is Source.AFTER_RUN


def needs_idle_chat(job: Job) -> bool:
    return job.spec.mode is Mode.INLINE and starts_turn(job) and not waits_for_chat(job)


def delivers_to(job: Job, kind: str) -> bool:
    return any(destination.kind == kind for destination in options_of(job).to)


def spent_today(job: Job, now: datetime) -> Usage:
    return job.spend.on_day if job.spend.day == day_of(job, now) else Usage()


def spend_per_day(job: Job, now: datetime) -> Usage | None:
    """What a day costs at this rate. None until there is something to go by."""
    total = job.spend.total
    if not (total.tokens and job.runs_done) or job.kind.source is Source.AFTER_RUN:
        return None
    if job.kind.source is Source.SCHEDULE and gate_command(job) is None:
        share = (ticks_of(job).table.runs_per_day() or 0) / job.runs_done
    else:
        share = timedelta(days=1) / max(now - job.created_at, _SAMPLE)
    cost = total.cost and total.cost * share
    tokens = round(total.input_tokens * share), round(total.output_tokens * share)
    return Usage(*tokens, cost) if share else None
