"""`kanna/job/*`."""

import asyncio
from collections.abc import Sequence

from kanna_ls import events
from kanna_ls.jobs.files.export import export
from kanna_ls.jobs.service import Jobs
from kanna_ls.model import actions
from kanna_ls.model.job import Job
from kanna_ls.model.spec import JobPatch, JobSpec
from kanna_ls.projects.projects import Projects, resolve_filter
from kanna_ls.server.client import Client
from kanna_ls.server.clients import Clients
from kanna_ls.server.routes import command, listener, notification, request
from kanna_ls.server.views.jobs import JobViews
from kanna_ls.server.views.runs import run as run_view
from kanna_ls.server.wire import jobs as wire
from kanna_ls.server.wire.common import Exported, ProjectFilter
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import check_fields
from kanna_ls.syntax.spec import apply_patch, typed_options

JOBS_PER_SLICE = 200

_CHANGED = notification("kanna/job/changed", wire.OneJob)
_REMOVED = notification("kanna/job/removed", wire.JobRemoved)


async def _many(jobs: Sequence[Job], store: Store, views: JobViews) -> wire.Jobs:
    """Wording thousands takes a while, so others get their turn, and what changes is redone."""
    worded: list[tuple[Job, wire.Job]] = []
    for count, job in enumerate(jobs, start=1):
        worded.append((job, views.job(job)))
        if count % JOBS_PER_SLICE == 0:
            await asyncio.sleep(0)
    latest = [(store.jobs.get(job.id), job, view) for job, view in worded]
    return wire.Jobs(
        [view if new is old else views.job(new) for new, old, view in latest if not new.ended]
    )


@request("kanna/job/list")
async def list_jobs(given: wire.JobList, store: Store, jobs: Jobs, views: JobViews) -> wire.Jobs:
    if given.chat_id is not None:
        store.chats.get(given.chat_id)
    return await _many(jobs.select(given.chat_id, resolve_filter(given.project)), store, views)


@request("kanna/job/create")
async def create(
    given: wire.JobCreate,
    client: Client,
    store: Store,
    projects: Projects,
    jobs: Jobs,
    views: JobViews,
) -> wire.OneJob:
    chat = store.chats.get(given.chat_id)
    projects.record_environment(chat.project, client.environment)
    bare = JobSpec(given.instruction.strip(), given.mode, given.schedule.strip())
    spec = check_fields(apply_patch(bare, JobPatch(options=typed_options(given.options or {}))))
    return wire.OneJob(views.job(jobs.arm(await jobs.plan(chat.id, spec))))


@request("kanna/job/update")
async def update(given: wire.JobUpdate, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    patch = JobPatch(
        given.instruction, given.mode, given.schedule, typed_options(given.options or {})
    )
    client.offer_environment(jobs.find_live(given.job_id).project)
    return wire.OneJob(views.job(jobs.update(await jobs.plan_update(given.job_id, patch))))


@request("kanna/job/pause")
@command(actions.PAUSE)
def pause(given: wire.OfJob, jobs: Jobs, views: JobViews) -> wire.OneJob:
    return wire.OneJob(views.job(jobs.pause(given.job_id)))


@request("kanna/job/pauseAll")
async def pause_all(given: ProjectFilter, store: Store, jobs: Jobs, views: JobViews) -> wire.Jobs:
    paused = jobs.pause_all(jobs.select(None, resolve_filter(given.project)))
    return await _many(paused, store, views)


@request("kanna/job/resume")
@command(actions.RESUME)
def resume(given: wire.OfJob, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    job = jobs.resume(given.job_id)
    client.offer_environment(job.project)
    return wire.OneJob(views.job(job))


@request("kanna/job/remove")
@command(actions.REMOVE)
def remove(given: wire.OfJob, jobs: Jobs, views: JobViews) -> wire.OneJob:
    return wire.OneJob(views.job(jobs.remove(given.job_id)))


@request("kanna/job/run")
@command(actions.RUN)
def run(given: wire.OfJob, client: Client, jobs: Jobs) -> wire.OneRun:
    client.offer_environment(jobs.find_live(given.job_id).project)
    return wire.OneRun(run_view(jobs.run(given.job_id)))


@request("kanna/job/export")
def export_jobs(given: ProjectFilter, jobs: Jobs) -> Exported:
    return Exported(export(jobs.select(None, resolve_filter(given.project))))


@listener
def job_changed(event: events.JobChanged, clients: Clients, views: JobViews) -> None:
    job = event.job
    if reason := job.ended:
        clients.tell_all(_REMOVED, lambda: wire.JobRemoved(job.id, job.chat_id, reason))
    else:
        clients.tell_all(_CHANGED, lambda: wire.OneJob(views.job(job)))
