"""What follows from a job's fields."""

from datetime import timedelta

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.clock import zone_named
from kanna_ls.jobs.policy.events import Ending, Finished, JobDone
from kanna_ls.jobs.policy.ticks import is_one_shot, ticks_of
from kanna_ls.model.change import Isolation, RunResult
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import Cause, Job, JobKind, Run, RunCheckpoint, RunStatus, Source
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobOptions, JobSpec, Mode
from kanna_ls.model.task import task_id
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.schedule import is_now
from kanna_ls.syntax.template import ITEM

SUMMARY_CHARS = 200
REASON_CHARS = 500
NOTES_CHARS = 8_000


def options_of(job: Job) -> JobOptions:
    return read_options(job.spec.options)


def permissions_of(job: Job) -> Permissions:
    return job.origin.permissions_with(options_of(job))


def grants_holder(job: Job) -> str:
    """Return the id of the job whose grants a run has. A goal lasts for only one fire."""
    return (job.origin.maker_id if job.kind is JobKind.GOAL else None) or job.id


def runs_on(job: Job, chat: Chat) -> tuple[str, str | None]:
    """Return the provider and the model of a job of this chat."""
    options = options_of(job)
    provider = options.provider or chat.provider
    return provider, options.model or (chat.model if provider == chat.provider else None)


def trigger_command(job: Job) -> str | None:
    return None if job.kind is JobKind.MONITOR else options_of(job).trigger


def starts_turn(job: Job) -> bool:
    return bool(job.spec.instruction) and not options_of(job).goal


def is_task(job: Job) -> bool:
    return job.kind is JobKind.CRON and is_now(job.spec.schedule) and not is_backlog(job)


def is_backlog(job: Job) -> bool:
    return "each" in job.spec.options or "issues" in job.spec.options


def waits_for_budget(job: Job) -> bool:
    """Tell whether its work waits for the next day, where another job's fire would be skipped."""
    return is_task(job) or is_backlog(job)


def for_run(job: Job, run: Run) -> Job:
    """Return the job with the item that the run works on. This is never stored."""
    if not run.subject:
        return job
    return evolve(job, origin=evolve(job.origin, subject=run.subject, item=run.item))


def instruction_of(job: Job) -> str:
    return job.spec.instruction.replace(ITEM, job.origin.item or ITEM)


def needs_model(job: Job) -> bool:
    return starts_turn(job) or options_of(job).goal


def waits_for_chat(job: Job) -> bool:
    """Tell whether a run waits for a busy chat, as one that no later tick makes up for must."""
    return options_of(job).keep_context or job.kind.source is not Source.SCHEDULE


def needs_idle_chat(job: Job) -> bool:
    return job.spec.mode is Mode.INLINE and starts_turn(job) and not waits_for_chat(job)


def can_run_again(job: Job) -> bool:
    """Tell whether the job has not ended, or is a one-shot whose run failed."""
    if not job.ended:
        return True
    return has_tasks_to_repeat(job) and job.stats.failure_streak > 0


def has_tasks_to_repeat(job: Job) -> bool:
    """Tell whether the job has not ended, or is a one-shot that has merely had its run."""
    has_had_its_run = job.end_cause in (Cause.HAD_ITS_ONE_RUN, Cause.HAD_ITS_RUNS)
    return not job.ended or (has_had_its_run and is_one_shot(job))


def delivers_to(job: Job, kind: str) -> bool:
    return any(destination.kind == kind for destination in options_of(job).to)


def destination_chats(job: Job) -> list[str]:
    """Return the chats that get a result. An agent's answer is where it ran already."""
    to = options_of(job).to
    if not to and not starts_turn(job):
        return [job.chat_id]
    return [destination.target for destination in to if destination.kind == "chat"]


def timeout_of(job: Job, settings: JobSettings) -> timedelta:
    return options_of(job).timeout or settings.timeout


def trigger_timeout_of(job: Job, settings: JobSettings) -> timedelta:
    """Return the trigger's timeout. An isolated job's is long, as it is often a test suite."""
    options = options_of(job)
    default = timeout_of(job, settings) if options.is_isolated else settings.trigger_timeout
    return options.trigger_timeout or default


def folder_id(job: Job) -> str:
    """Return the id of the job whose worktree an isolated job works in."""
    return job.origin.folder_of or job.id


def series_id(job: Job) -> str:
    return task_id(folder_id(job), job.origin.subject)


def is_pooled(job: Job) -> bool:
    """Tell whether any free folder will do, since no later run goes on in it."""
    return is_one_shot(job) or is_backlog(job) or bool(job.origin.subject)


def check_setup(job: Job) -> object:
    """Return all that decides how the job's `verify=` does on its base. None if it has none."""
    options = options_of(job)
    isolation = Isolation.of(job.id, job.project, "", options, 0, job.base)
    return (isolation, options.is_isolated, job.environment) if options.verify else None


def base_words(job: Job, commit: str) -> str:
    name = options_of(job).base or job.base or "HEAD"
    return commit[:7] if commit.startswith(name) else f"{name} ({commit[:7]})"


def as_begun(job: Job, began: JobSpec | None) -> Job:
    """Return the job as a run sees it. One that has begun follows no edit of where it works."""

    def place(job: Job) -> object:
        options = options_of(job)
        return options.is_isolated, options.sandbox, job.spec.mode, starts_turn(job)

    old = evolve(job, spec=began) if began and began != job.spec else job
    return job if old is job or place(old) == place(job) else old


def summary_of(checkpoint: RunCheckpoint) -> str | None:
    text = checkpoint.report.summary if checkpoint.report else checkpoint.answer
    return one_line(text, SUMMARY_CHARS) or None


def run_result(job: Job, ending: Ending, checkpoint: RunCheckpoint) -> RunResult | None:
    """Return what a run's change says of it. None: its trigger found no work to do."""
    if isinstance(ending, JobDone) or (ending.reason and ending.reason.cause is Cause.UNMET):
        return None
    report, instruction = checkpoint.report, instruction_of(job).strip()
    return RunResult(
        failed=not (isinstance(ending, Finished) and ending.status is RunStatus.COMPLETED),
        check=checkpoint.check,
        summary=summary_of(checkpoint),
        title=report.title if report else None,
        description=report.description if report else None,
        instruction=instruction if one_line(instruction) != instruction else None,
        usage=checkpoint.usage,
    )


def with_work(run: Run, finished: Finished) -> Run:
    checkpoint, report = finished.checkpoint, finished.checkpoint.report
    return evolve(
        run,
        started_at=run.started_at or checkpoint.started_at,
        summary=summary_of(checkpoint),
        attention=report is not None and report.attention,
        usage=checkpoint.usage if checkpoint.usage.tokens else run.usage,
        base=checkpoint.base,
        offered_base=checkpoint.offered_base,
        warnings=checkpoint.warnings,
        updates=run.updates or checkpoint.updates,
        change_id=checkpoint.change_id,
        check=checkpoint.check,
        refused_hosts=checkpoint.refused_hosts,
        note=None,
        resumes_at=None,
        checkpoint=None,
    )


def unreadable_part(job: Job) -> str | None:
    """Return what this version cannot read of a stored job, as after an edit by hand."""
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
