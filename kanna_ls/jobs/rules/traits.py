"""What follows from a job's fields."""

from datetime import datetime, timedelta

from attrs import evolve

from kanna_ls.jobs.clock import zone_named
from kanna_ls.jobs.rules.events import Work
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.jobs.rules.ticks import day_of, is_one_shot, ticks_of
from kanna_ls.model.job import Cause, Job, Run, Source
from kanna_ls.model.spec import JobOptions, Mode
from kanna_ls.model.turn import Permissions, Usage
from kanna_ls.syntax.options import read_options

# Less than this is too little to tell a rate from.
_SAMPLE = timedelta(hours=1)


def options_of(job: Job) -> JobOptions:
    return read_options(job.spec.options)


def permissions_of(job: Job) -> Permissions:
    return options_of(job).permissions or job.origin.permissions


def gate_command(job: Job) -> str | None:
    return None if KINDS[job.kind].command == "source" else options_of(job).trigger


def starts_turn(job: Job) -> bool:
    return bool(job.spec.instruction) and not options_of(job).goal


def needs_model(job: Job) -> bool:
    return starts_turn(job) or options_of(job).goal


def waits_for_chat(job: Job) -> bool:
    return options_of(job).keep_context or KINDS[job.kind].goes_round


def needs_idle_chat(job: Job) -> bool:
    return job.spec.mode is Mode.INLINE and starts_turn(job) and not waits_for_chat(job)


def can_run_again(job: Job) -> bool:
    """It has not ended, or it is a one-shot whose run failed."""
    if not job.ended:
        return True
    has_had_its_run = job.end_cause in (Cause.HAD_ITS_ONE_RUN, Cause.HAD_ITS_RUNS)
    return has_had_its_run and job.tally.failure_streak > 0 and is_one_shot(job)


def delivers_to(job: Job, kind: str) -> bool:
    return any(destination.kind == kind for destination in options_of(job).to)


def destination_chats(job: Job) -> list[str]:
    """The arming chat is the default. An agent's answer is where it ran already."""
    to = options_of(job).to
    if not to and not starts_turn(job):
        return [job.chat_id]
    return [destination.target for destination in to if destination.kind == "chat"]


def with_work(run: Run, work: Work) -> Run:
    return evolve(
        run,
        started_at=run.started_at or work.started_at,
        summary=work.summary,
        usage=work.usage,
        warnings=work.warnings,
        attention=work.report is not None and work.report.attention,
    )


def unreadable_part(job: Job) -> str | None:
    """What this version cannot understand of a stored job, as after an edit by hand."""
    cursor, part = job.cursor, "options"
    try:
        options = options_of(job)
        part = "time zone"
        zone_named(options.tz or cursor.timezone)
        zone_named(cursor.timezone)
        part = "schedule"
        if job.kind.source is Source.SCHEDULE:
            ticks_of(job)
    except Exception:  # noqa: BLE001  (each reader has errors of its own)
        return part
    times = (cursor.anchor, cursor.next_fire, cursor.claimed_until, cursor.expires_at)
    return "times" if any(time and time.tzinfo is None for time in times) else None


def spent_today(job: Job, now: datetime) -> Usage:
    return job.tally.spend.on_day if job.tally.spend.day == day_of(job, now) else Usage()


def spend_per_day(job: Job, now: datetime) -> Usage | None:
    """What a day costs at this rate. None until there is something to go by."""
    total = job.tally.spend.total
    if not (total.tokens and job.tally.runs_done) or job.kind.source is Source.AFTER_RUN:
        return None
    if job.kind.source is Source.SCHEDULE and gate_command(job) is None:
        share = (ticks_of(job).table.runs_per_day() or 0) / job.tally.runs_done
    else:
        share = timedelta(days=1) / max(now - job.created_at, _SAMPLE)
    cost = total.cost and total.cost * share
    tokens = round(total.input_tokens * share), round(total.output_tokens * share)
    return Usage(*tokens, cost) if share else None
