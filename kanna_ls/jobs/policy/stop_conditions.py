"""When a job pauses itself, when it ends, and when rounds of `verify=`, a loop or a goal do."""

import math
from datetime import datetime

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.policy.ticks import is_one_shot, ticks_of
from kanna_ls.model.check import Check
from kanna_ls.model.job import Cause, Job, JobKind, Report, Run, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobOptions
from kanna_ls.syntax.messages import plural

FAILURES = 5
FAILED_ROUNDS = 3
_GOAL_ENDINGS = {"met": Cause.GOAL_MET, "blocked": Cause.GOAL_BLOCKED}


def most_failures(job: Job, settings: JobSettings) -> float:
    """Return after how many failures in a row the job stops."""
    if job.kind.repeats:
        return traits.options_of(job).failures or FAILED_ROUNDS
    default = FAILURES if traits.needs_model(job) else math.inf
    return traits.options_of(job).failures or settings.failures or default


def most_rounds(job: Job, settings: JobSettings) -> int:
    """Return after how many rounds a loop or a goal gives up."""
    default = settings.loop_rounds if job.kind is JobKind.LOOP else settings.goal_rounds
    return traits.options_of(job).runs or default


def counts(run: Run) -> bool:
    """Tell whether a run counts as done. One that was withdrawn before it began does not."""
    return run.started_at is not None or run.status is RunStatus.FAILED


def after_skip(decision: Decision, reason: Reason, now: datetime) -> None:
    """End or pause a job whose skipped fire no later tick makes up for."""
    job = decision.job
    if reason.is_quiet and is_spent(job, now):
        decision.end(Reason.of(Cause.ONE_FIRE_SKIPPED, reason.words))
    elif job.is_active and (is_spent(job, now) or job.kind.repeats):
        # No later tick would make up for it, so resuming must bring this one back.
        decision.job = evolve(job, cursor=evolve(job.cursor, claimed_until=None))
        decision.auto_pause(reason)


def after_stop(decision: Decision, reason: Reason, now: datetime) -> None:
    """Pause a job that would fire again at once, after the user has stopped its run."""
    job = decision.job
    if job.is_active and (job.kind.repeats or is_spent(job, now)):
        decision.auto_pause(reason)


def after_run(
    decision: Decision, run: Run, report: Report | None, now: datetime, settings: JobSettings
) -> None:
    """End or pause the job by its stop conditions. Its stats have counted the run already."""
    job, kind = decision.job, decision.job.kind
    options, streak, done = traits.options_of(job), job.stats.failure_streak, job.stats.runs_done
    if run.cause is Cause.BASE_GONE and not job.ended:
        decision.auto_pause(Reason.of(Cause.BASE_GONE, traits.options_of(job).base or job.base))
    elif job.kind is JobKind.GOAL and report and report.goal:
        decision.end(Reason.of(_GOAL_ENDINGS[report.goal], run.summary))
    # A round follows at once, so here an outage counts too.
    elif kind.repeats and report and report.blocked:
        decision.end(Reason.of(Cause.BLOCKED, report.blocked))
    elif kind.repeats and streak >= most_failures(job, settings):
        decision.end(Reason.of(Cause.FAILURES, plural(streak, "run")))
    elif job.kind is JobKind.GOAL and done >= most_rounds(job, settings):
        decision.end(Reason.of(Cause.GOAL_NOT_MET, plural(done, "turn")))
    # A loop's last round may have done it, so its cap waits for `loop_ending`.
    elif options.runs and done >= options.runs and kind is not JobKind.LOOP:
        decision.end(Reason.of(Cause.HAD_ITS_RUNS, plural(done, "run")))
    # A backlog lasts until its items are done.
    elif counts(run) and is_spent(job, now) and not traits.is_backlog(job):
        decision.end(Reason.of(Cause.HAD_ITS_ONE_RUN))
    elif not job.is_active:
        return
    elif streak - job.stats.excused_failures >= most_failures(job, settings):
        decision.auto_pause(Reason.of(Cause.FAILURES, plural(streak, "run")))
    elif kind.repeats and run.status is RunStatus.CANCELLED and run.started_at:
        decision.auto_pause(Reason.of(Cause.TURN_STOPPED))


def loop_ending(job: Job, check: Check, settings: JobSettings) -> Reason | None:
    """Return why a loop ends, by its check, which runs before each round."""
    done = job.stats.runs_done
    if check.passed:
        cause = Cause.LOOP_PASSES if check.is_verified else Cause.LOOP_UNPROVEN
        return Reason.of(cause, plural(done, "round"), " ".join(check.reasons))
    is_last = done >= most_rounds(job, settings)
    return Reason.of(Cause.LOOP_STILL_FAILS, plural(done, "round")) if is_last else None


def verify_ending(options: JobOptions, done: int, *, is_unchanged: bool) -> Reason | None:
    """Return why no round of a run follows one whose check has failed. None if one does."""
    facts = one_line(options.verify or ""), plural(done, "turn")
    if done >= options.rounds:
        return Reason.of(Cause.VERIFY_FAILED, *facts)
    return Reason.of(Cause.NO_PROGRESS, *facts) if is_unchanged else None


def is_spent(job: Job, now: datetime) -> bool:
    """Tell whether this is a one-shot that has fired."""
    if job.cursor.next_fire is not None or not is_one_shot(job):
        return False
    return not job.paused or ticks_of(job).next_after(now) is None
