"""What follows from a job's fields."""

from datetime import timedelta

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.clock import zone_named
from kanna_ls.jobs.policy.events import Finished
from kanna_ls.jobs.policy.kinds import KINDS
from kanna_ls.jobs.policy.ticks import is_one_shot, ticks_of
from kanna_ls.model.job import Cause, Job, Run, RunCheckpoint, Source
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobOptions, Mode
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.options import read_options

SUMMARY_CHARS = 200
NOTES_CHARS = 8_000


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
    """With no schedule, no later tick would make up for a skip."""
    return options_of(job).keep_context or job.kind.source is not Source.SCHEDULE


def needs_idle_chat(job: Job) -> bool:
    return job.spec.mode is Mode.INLINE and starts_turn(job) and not waits_for_chat(job)


def can_run_again(job: Job) -> bool:
    """It has not ended, or it is a one-shot whose run failed."""
    if not job.ended:
        return True
    has_had_its_run = job.end_cause in (Cause.HAD_ITS_ONE_RUN, Cause.HAD_ITS_RUNS)
    return has_had_its_run and job.stats.failure_streak > 0 and is_one_shot(job)


def delivers_to(job: Job, kind: str) -> bool:
    return any(destination.kind == kind for destination in options_of(job).to)


def destination_chats(job: Job) -> list[str]:
    """The arming chat is the default. An agent's answer is where it ran already."""
    to = options_of(job).to
    if not to and not starts_turn(job):
        return [job.chat_id]
    return [destination.target for destination in to if destination.kind == "chat"]


def timeout_of(job: Job, settings: JobSettings) -> timedelta:
    return options_of(job).timeout or settings.timeout


def trigger_timeout_of(job: Job, settings: JobSettings) -> timedelta:
    """An isolated job's trigger is often a whole test suite."""
    options = options_of(job)
    default = timeout_of(job, settings) if options.is_isolated else settings.trigger_timeout
    return options.trigger_timeout or default


def folder_id(job: Job) -> str | None:
    """The job whose worktree this one works in."""
    return (job.origin.folder_of or job.id) if options_of(job).is_isolated else None


def summary_of(checkpoint: RunCheckpoint, answer: str) -> str | None:
    return (
        one_line(checkpoint.report.summary if checkpoint.report else answer, SUMMARY_CHARS) or None
    )


def with_work(run: Run, finished: Finished) -> Run:
    checkpoint, report = finished.checkpoint, finished.checkpoint.report
    return evolve(
        run,
        started_at=run.started_at or finished.started_at,
        summary=summary_of(checkpoint, finished.answer),
        attention=report is not None and report.attention,
        # A run that a crash has ended has only what was stored with its last turn.
        usage=checkpoint.usage if checkpoint.usage.tokens else run.usage,
        warnings=checkpoint.warnings,
        change_id=checkpoint.change_id,
        verification=checkpoint.verification,
        refused_hosts=checkpoint.refused_hosts,
        note=None,
        resumes_at=None,
        checkpoint=None,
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
