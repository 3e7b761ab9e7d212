"""`kanna/job/*`."""

from functools import partial

from kanna_ls.events import JOB_CHANGED
from kanna_ls.jobs.files.export import export
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results import buttons, messages
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.trials import Trials
from kanna_ls.model import actions
from kanna_ls.model.job import Job
from kanna_ls.model.popup import Popup
from kanna_ls.model.spec import JobPatch, JobSpec
from kanna_ls.projects.projects import Projects, resolve_filter
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.routes import command, listener, notification, request
from kanna_ls.server.views.common import current_views
from kanna_ls.server.views.jobs import JobViews
from kanna_ls.server.wire import jobs as wire
from kanna_ls.server.wire.common import Exported, ProjectFilter
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import check_fields
from kanna_ls.syntax.spec import apply_patch, typed_options

_CHANGED = notification("kanna/job/changed", wire.OneJob)
_REMOVED = notification("kanna/job/removed", wire.JobRemoved)


@request("kanna/job/list")
async def list_jobs(given: wire.JobList, store: Store, jobs: Jobs, views: JobViews) -> wire.Jobs:
    if given.chat_id is not None:
        store.chats.get(given.chat_id)
    select = partial(jobs.select, given.chat_id, resolve_filter(given.project))
    await views.note_drift(select())
    return wire.Jobs(await current_views(views.job, select))


@request("kanna/job/get")
def get(given: wire.OfJob, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    return wire.OneJob(views.job(jobs.find(given.job_id, client.roots)))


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
    plan = await jobs.plan(chat, spec, client=client.environment)
    return wire.OneJob(views.job(jobs.arm(plan)))


def _patch(given: wire.JobUpdate) -> JobPatch:
    options = typed_options(given.options or {})
    return JobPatch(given.instruction, given.mode, given.schedule, options)


@request("kanna/job/update")
async def update(given: wire.JobUpdate, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    job = jobs.find_live(given.job_id, client.roots)
    client.offer_environment(job.project)
    # A client that works elsewhere has another project's tools and secrets.
    is_elsewhere = not client.works_in(job.project)
    revision = await jobs.plan_update(
        job.id, _patch(given), client.environment, keeps_environment=is_elsewhere
    )
    return wire.OneJob(views.job(jobs.update(revision)))


@command(buttons.UPDATE)
async def take_offer(given: wire.JobUpdate, jobs: Jobs, views: JobViews) -> wire.OneJob:
    revision = await jobs.plan_update(given.job_id, _patch(given), keeps_environment=True)
    return wire.OneJob(views.job(jobs.update(revision)))


@command(buttons.ALLOW_HOST)
async def allow_host(given: wire.JobHost, jobs: Jobs, views: JobViews) -> wire.OneJob:
    job = jobs.find_live(given.job_id)
    if given.host in (hosts := traits.options_of(job).hosts):
        return wire.OneJob(views.job(job))
    options = {"hosts": ",".join([*hosts, given.host])}
    return await take_offer(wire.JobUpdate(job.id, options=options), jobs, views)


@request("kanna/job/clearNotes")
@command(buttons.CLEAR_NOTES)
def clear_notes(given: wire.OfJob, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    return wire.OneJob(views.job(jobs.clear_notes(given.job_id, client.roots)))


@request("kanna/job/revoke")
@command(buttons.REVOKE)
def revoke(given: wire.JobRevoke, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    return wire.OneJob(views.job(jobs.revoke(given.job_id, given.grant_id, client.roots)))


@request("kanna/job/pause")
@command(actions.PAUSE)
def pause(given: wire.OfJob, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    return wire.OneJob(views.job(jobs.pause(given.job_id, client.roots)))


@request("kanna/job/pauseAll")
async def pause_all(given: ProjectFilter, jobs: Jobs, views: JobViews) -> wire.Jobs:
    paused = {job.id for job in jobs.pause_all(jobs.select(None, resolve_filter(given.project)))}
    return wire.Jobs(
        await current_views(views.job, lambda: [it for it in jobs.select() if it.id in paused])
    )


@request("kanna/job/resume")
@command(actions.RESUME)
def resume(given: wire.OfJob, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    job = jobs.resume(given.job_id, client.roots)
    client.offer_environment(job.project)
    return wire.OneJob(views.job(job))


@request("kanna/job/remove")
@command(actions.REMOVE)
def remove(
    given: wire.JobRemove, client: Client, store: Store, jobs: Jobs, views: JobViews
) -> wire.OneJob:
    job = jobs.remove(given.job_id, client.roots, stop=bool(given.stop))
    run = store.runs.open_of(job)
    if given.stop is None and run and run.started_at and not run.resumes_at:
        offer = (buttons.stop(job),)
        store.pop_up(Popup("info", messages.left_running(job), job.project, job.chat_id, offer))
    return wire.OneJob(views.job(job))


@request("kanna/job/stop")
@command(buttons.STOP)
def stop(given: wire.OfJob, client: Client, jobs: Jobs, views: JobViews) -> wire.OneJob:
    return wire.OneJob(views.job(jobs.stop(given.job_id, client.roots)))


@request("kanna/job/run")
@command(actions.RUN)
def run(given: wire.OfJob, client: Client, jobs: Jobs, views: JobViews) -> wire.OneRun:
    job = jobs.find(given.job_id, client.roots)
    client.offer_environment(job.project)
    return wire.OneRun(views.run(jobs.run(job.id)))


@request("kanna/job/try")
async def try_job(given: wire.OfJob, client: Client, jobs: Jobs, trials: Trials) -> wire.Tried:
    job = jobs.find_live(given.job_id, client.roots)
    client.offer_environment(job.project)
    trial = await trials.run(job)
    return wire.Tried(trial.state, messages.trial(job, trial), trial.output)


@request("kanna/job/export")
def export_jobs(given: ProjectFilter, store: Store, jobs: Jobs) -> Exported:
    return Exported(export(jobs.select(None, resolve_filter(given.project)), store.chats.find))


@listener(JOB_CHANGED)
def job_changed(job: Job, clients: Clients, views: JobViews) -> None:
    if reason := job.ended:
        clients.notify_all(_REMOVED, lambda: wire.JobRemoved(job.id, job.chat_id, reason))
    else:
        clients.notify_all(_CHANGED, lambda: wire.OneJob(views.job(job)))
