"""Making a job's record, and changing it."""

from datetime import datetime
from typing import Any

from attrs import evolve

from kanna_ls.jobs import traits, wording
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.ticks import cursor_from, is_one_shot, ticks_of
from kanna_ls.model.chat import Chat
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import new_job_id
from kanna_ls.model.job import Job, JobKind
from kanna_ls.model.spec import JobSpec
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.options import read_options


def new_job(
    machinery: Machinery,
    chat: Chat,
    kind: JobKind,
    spec: JobSpec,
    permissions: Permissions,
    **fields: Any,
) -> Job:
    """Not stored yet."""
    while machinery.services.store.jobs.starting_with(job_id := new_job_id()):
        pass
    now, options = machinery.clock.now(), read_options(spec.options)
    zone = options.tz or machinery.clock.zone().name
    job = Job(job_id, chat.id, chat.project, kind, spec, permissions, now, now, zone, **fields)
    return _aimed(evolve(job, expires_at=now + options.expires if options.expires else None), now)


def with_spec(machinery: Machinery, job: Job, spec: JobSpec) -> Job:
    """The id, the history and an interval's anchor stay."""
    now = machinery.clock.now()
    old, new = traits.options_of(job), read_options(spec.options)
    changed = evolve(job, spec=spec, timezone=new.tz or machinery.clock.zone().name)
    if spec.instruction != job.spec.instruction:
        changed = evolve(changed, verbatim=False)
    if new.expires != old.expires:
        changed = evolve(changed, expires_at=now + new.expires if new.expires else None)
    if new.trigger != old.trigger:
        changed = evolve(changed, last_result=None)
    if new.runs and new.runs != old.runs and new.runs <= job.runs_done:
        message = f"runs counts from the start, and {job.id} has had {job.runs_done} already."
        raise Refusal("invalid", message, field="options")
    if (spec.schedule, new.tz, new.jitter) == (job.spec.schedule, old.tz, old.jitter):
        return evolve(changed, timezone=job.timezone)
    if spec.schedule != job.spec.schedule and is_one_shot(changed):
        changed = evolve(changed, anchor=now, claimed_until=None)
    return _aimed(changed, now)


def _aimed(job: Job, now: datetime) -> Job:
    if is_one_shot(job) and ticks_of(job).table.next_after(now) is None:
        message = f"“{job.spec.schedule}” has passed: it is {wording.moment(job, now)}."
        raise Refusal("invalid", message, field="schedule")
    return evolve(job, next_fire=cursor_from(job, now))
