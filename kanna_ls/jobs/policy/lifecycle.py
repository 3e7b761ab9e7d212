"""What happens to a job apart from its runs: it is made, changed, paused, resumed and ended."""

from datetime import datetime, timedelta

from attrs import evolve

from kanna_ls.jobs.clock import zone_named
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.decision import Decision, Missed
from kanna_ls.jobs.policy.ticks import cursor_from, is_one_shot, ticks_of, with_next_fire
from kanna_ls.model.chat import Chat
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, JobOrigin, ScheduleCursor, Source, Trial
from kanna_ls.syntax.checked import CheckedSpec
from kanna_ls.syntax.messages import clock_words, date_words
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.schedule import is_now

# After a smaller step back the cursor just waits. Waiting longer would be an outage.
SET_BACK = timedelta(days=1)


def new_job(
    job_id: str, chat: Chat, checked: CheckedSpec, origin: JobOrigin, now: datetime, zone: str
) -> Job:
    options = read_options(checked.spec.options)
    expires_at = now + options.expires if options.expires else None
    cursor = ScheduleCursor(now, options.tz or zone, expires_at=expires_at)
    job = Job(job_id, chat.id, chat.project, checked.kind, checked.spec, now, cursor, origin)
    job = _with_future_fire(job, now)
    return Decision(job).pause().job if options.paused else job


def revised(job: Job, checked: CheckedSpec, now: datetime, zone: str) -> Job:
    """Return the job with a new spec. Its id, its history and an interval's anchor stay."""
    spec, cursor, stats, origin = checked.spec, job.cursor, job.stats, job.origin
    old, new = traits.options_of(job), read_options(spec.options)
    if new.runs and new.runs != old.runs and new.runs <= stats.runs_done:
        message = f"runs counts from the start, and {job.id} has had {stats.runs_done} already."
        raise UserError("invalid", message, field="options")
    if spec.instruction != job.spec.instruction:
        origin, stats = evolve(origin, verbatim=False), evolve(stats, has_command=False)
    if new.expires != old.expires:
        cursor = evolve(cursor, expires_at=now + new.expires if new.expires else None)
    if new.trigger != old.trigger:
        stats = evolve(stats, last_result=None)
    # What was allowed in isolation is not allowed outside it.
    is_loosened = (new.is_isolated, new.sandbox) < (old.is_isolated, old.sandbox)
    grants = () if is_loosened else job.grants
    changed = evolve(job, spec=spec, cursor=cursor, stats=stats, origin=origin, grants=grants)
    if new.paused != old.paused:
        changed = (Decision(changed).pause() if new.paused else resume(changed, now)).job
        cursor = changed.cursor
    if (spec.schedule, new.tz, new.jitter) == (job.spec.schedule, old.tz, old.jitter):
        return changed
    cursor = evolve(cursor, timezone=new.tz or zone)
    if spec.schedule != job.spec.schedule and is_one_shot(changed):
        cursor = evolve(cursor, anchor=now, claimed_until=None)
    return _with_future_fire(evolve(changed, cursor=cursor), now)


def _with_future_fire(job: Job, now: datetime) -> Job:
    is_later = is_one_shot(job) and not is_now(job.spec.schedule)
    if is_later and ticks_of(job).table.next_after(now) is None:
        local = now.astimezone(zone_named(job.cursor.timezone))
        moment = f"{date_words(local)} {clock_words(local)}"
        message = f"“{job.spec.schedule}” has passed: it is {moment}."
        raise UserError("invalid", message, field="schedule")
    return with_next_fire(job, now)


def with_trial(job: Job, before: Job | None) -> Job:
    """Ask for a trial of a typed, isolated job's `verify=`, unless its last one still holds."""
    if before and traits.check_setup(before) == traits.check_setup(job):
        return job
    options = traits.options_of(job)
    # A run that begins now tries it anyway.
    is_typed = not (job.origin.file or job.origin.maker_id or is_now(job.spec.schedule))
    return evolve(
        job, trial=Trial() if is_typed and options.is_isolated and options.verify else None
    )


def resume(job: Job, now: datetime) -> Decision:
    stats = evolve(job.stats, failure_streak=0, excused_failures=0, skip_group=None)
    options = {name: it for name, it in job.spec.options.items() if name != "paused"}
    job = evolve(job, spec=evolve(job.spec, options=options))
    return Decision(with_next_fire(evolve(job, paused=False, paused_reason=None, stats=stats), now))


def miss(job: Job, count: int, since: datetime, obstacle: str | None = None) -> Decision:
    if job.stats.skip_group:
        job = evolve(job, stats=evolve(job.stats, skip_group=None))
    return Decision(job, missed=Missed(count, since, obstacle))


def follow_clock(job: Job, now: datetime, zone: str) -> Decision | None:
    """Follow a clock that was set back, or a new zone of the host. None if neither matters."""
    decision, cursor = Decision(job), job.cursor
    step = max(cursor.anchor, cursor.claimed_until or cursor.anchor) - now
    is_set_back = step > SET_BACK and job.kind.source is Source.SCHEDULE
    if is_set_back and not (cursor.claimed_until and is_one_shot(job)):
        expires_at = cursor.expires_at and cursor.expires_at - step
        restarted = ScheduleCursor(now, cursor.timezone, expires_at=expires_at)
        decision = Decision(with_next_fire(evolve(job, cursor=restarted), now), clock_reset=True)
    if cursor.timezone != zone and not traits.options_of(job).tz:
        moved = evolve(decision.job, cursor=evolve(decision.job.cursor, timezone=zone))
        decision.job = with_next_fire(moved, now) if cursor_from(moved, now) else moved
    return None if decision.job is job else decision
