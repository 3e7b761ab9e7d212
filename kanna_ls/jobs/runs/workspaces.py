"""Where a job's work happens: its project, and for an isolated job the lease of a worktree."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from attrs import Factory, define

from kanna_ls.config import Config
from kanna_ls.events import JOB_CHANGED, listens
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.events import Finished
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.runs.live_run import LiveRun, RunEnded
from kanna_ls.model.change import ChangeOrigin, Isolation, RunResult
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import Cause, Job, JobKind, Source
from kanna_ls.model.spec import Mode
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.store.store import Store
from kanna_ls.worktrees.leases import Collected, Lease, LeaseRequest
from kanna_ls.worktrees.service import Worktrees

# An isolated monitor's script never ends, so it cannot share the folder that its runs reset.
_SCRIPT = "-script"


@define(eq=False, repr=False)
class RunWorkspaces:
    _store: Store
    _config: Config
    _projects: Projects
    _worktrees: Worktrees
    # The jobs that may have a worktree. Asking the store at every change would slow each fire.
    _isolated: set[str] = Factory(set)

    async def _project(self, job: Job) -> Project:
        return await self._projects.look_for_job(job.id, job.project, job.environment)

    async def renew_project(self, run: LiveRun) -> None:
        """Give the run, and its lease, the job's present environment."""
        project = await self._project(run.job)
        if run.lease and run.project.environment != project.environment:
            await self._worktrees.renew_environment(run.lease, project.workspace)
        run.project = project

    def is_free_for(self, run: LiveRun) -> bool:
        return self._worktrees.locks.is_free_for(traits.series_id(run.job), run.id)

    def is_taken(self, run: LiveRun) -> bool:
        """Tell whether a follow-up turn, or the round of a loop, has the worktree of a tick."""
        is_tick = run.job.kind.source is Source.SCHEDULE and not run.has_waited
        if not (is_tick and run.options.is_isolated) or run.stored.subject:
            return False
        return self._worktrees.locks.is_worked_in(traits.series_id(run.job), run.id)

    async def lease(self, run: LiveRun, leaving: AsyncExitStack) -> Lease:
        """Lease the job's worktree until `leaving` closes. If its base is gone, the run ends."""
        job, checkout, updates = run.job, run.project.workspace, run.checkpoint.updates
        isolation = self._isolation(job, traits.folder_id(job))
        request = LeaseRequest(
            run.id,
            isolation,
            checkout,
            ChangeOrigin(job.chat_id, isolation.job_id, run.id),
            is_pooled=traits.is_pooled(job) or bool(updates and job.ended),
            updates=updates,
            resolves=traits.starts_turn(job),
        )
        try:
            return await leaving.enter_async_context(self._worktrees.lease(request))
        except UserError as error:
            if error.field != "base" or not isolation.base:
                raise
        with suppress(UserError):  # Then there is nothing to offer.
            run.update(offered_base=await self._worktrees.check_base(checkout, None))
        raise RunEnded(Finished.failed(Cause.BASE_GONE, isolation.base))

    @asynccontextmanager
    async def scratch(self, job: Job) -> AsyncIterator[Lease | Workspace]:
        """Give the job's workspace to a trial or a monitor's script, whose edits are not kept."""
        project = await self._project(job)
        if not traits.options_of(job).is_isolated:
            yield project.workspace
            return
        folder_id = job.id + _SCRIPT if job.kind is JobKind.MONITOR else traits.folder_id(job)
        isolation = self._isolation(job, folder_id)
        request = LeaseRequest(
            new_id("scratch"), isolation, project.workspace, is_pooled=traits.is_pooled(job)
        )
        async with self._worktrees.lease(request) as lease:
            yield lease

    def _isolation(self, job: Job, folder_id: str) -> Isolation:
        seconds = traits.timeout_of(job, self._config.settings.jobs).total_seconds()
        options, title = traits.options_of(job), messages.title(job)
        return Isolation.of(
            folder_id, job.project, title, options, seconds, job.base, job.origin.subject
        )

    async def unresolved(self, lease: Lease) -> list[str]:
        """Return the files in which the lease still has the conflict markers that it began with."""
        left = await self._worktrees.capture(lease)
        return await lease.checkout.repository.unresolved(lease.start.base_tree, left.tree)

    def bind(self, lease: Lease, job: Job, chat_id: str) -> None:
        """Credit the run's work to a chat. Later turns in a chat of its own stay in its tree."""
        self._worktrees.bind(lease, chat_id, lease.holder)
        if job.spec.mode is Mode.SPAWN and chat_id != job.chat_id:
            self._store.worktrees.bind_like(chat_id, lease.holder)

    async def collected(self, run: LiveRun, result: RunResult | None) -> Collected:
        """Return what a run has left, also one that ended before it took up its lease again."""
        if run.lease:
            return run.lease.collected
        if not run.options.is_isolated:
            return Collected()
        return await self._worktrees.collect(traits.series_id(run.job), run.id, result)

    def collect_leftovers(self, job: Job) -> None:
        self._worktrees.collect_leftovers(traits.series_id(job))

    @listens(JOB_CHANGED)
    def _job_changed(self, job: Job) -> None:
        if traits.options_of(job).is_isolated and not job.ended:
            self._isolated.add(job.id)
        elif job.id in self._isolated and not job.stats.open_run_id:
            self._isolated.remove(job.id)
            self._remove_unused({job.id, job.id + _SCRIPT, traits.folder_id(job)})

    def _remove_unused(self, folder_ids: set[str]) -> None:
        users = map(self._store.jobs.find, self._isolated)
        used = {traits.folder_id(job) for job in users if job}
        for folder_id in folder_ids:
            if folder_id.removesuffix(_SCRIPT) not in used:
                self._worktrees.remove(folder_id)

    def recover(self) -> None:
        jobs = self._store.jobs.view()
        self._isolated = {job.id for job in jobs if traits.options_of(job).is_isolated}
        self._remove_unused({each.id for each in self._store.worktrees.all() if not each.pooled_at})
