"""Where a run works: preparing the checkout or the job's worktree, and collecting from it."""

from attrs import evolve, frozen

from kanna_ls.changes import messages as change_wording
from kanna_ls.config import Config
from kanna_ls.events import Events, JobChanged
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.jobs.runs.slots import Slots
from kanna_ls.model.change import Isolation, RunResult
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import Job, RunCheckpoint
from kanna_ls.model.spec import Mode
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ShellResult
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.worktrees.service import PreparedWorktree, Worktrees

# An isolated monitor's script never ends, so it cannot share the folder that its runs reset.
_SCRIPT = "-script"


@frozen
class RunWorkspace:
    project: Project
    # None: the user's checkout.
    tree: PreparedWorktree | None = None

    @property
    def workspace(self) -> Workspace:
        return self.tree.workspace if self.tree else self.project.workspace


class RunWorkspaces:
    def __init__(
        self,
        store: Store,
        config: Config,
        projects: Projects,
        worktrees: Worktrees,
        sandboxes: Sandboxes,
        events: Events,
    ) -> None:
        self._store = store
        self._config = config
        self._projects = projects
        self._worktrees = worktrees
        self._sandboxes = sandboxes
        # A checkout and a set-up are heavy, and many jobs are due at midnight.
        self.slots = Slots(lambda: config.settings.jobs.slots)
        # The jobs that may have a worktree. Asking the store at every change would slow each fire.
        self._isolated: set[str] = set()
        events.on(JobChanged, lambda event: self._job_changed(event.job))

    async def look(self, job: Job) -> Project:
        return await self._projects.look_for_job(job.id, job.project, job.environment)

    def is_taken(self, live: LiveRun) -> bool:
        """Whether a follow-up turn, or the round of a loop, has the run's worktree."""
        if (folder_id := traits.folder_id(live.job)) is None:
            return False
        known = self._store.worktrees.find(folder_id)
        other = self._store.runs.find(known.work.id) if known and known.work else None
        is_runs = other is not None and other.id != live.id and other.status.is_live
        return is_runs or self._worktrees.is_taken(folder_id)

    async def prepare(self, live: LiveRun) -> RunWorkspace:
        project = await self.look(live.job)
        if (folder_id := traits.folder_id(live.job)) is None:
            return RunWorkspace(project)
        live.folder_id = folder_id
        # In this order, or it would keep a slot that the folder's holder may need.
        await self._worktrees.reserve(folder_id, live.id)
        try:
            await self.slots.take(live.id)
            isolation = self._isolation(live.job, folder_id)
            return RunWorkspace(
                project, await self._worktrees.prepare(isolation, project.workspace, live.id)
            )
        finally:
            self.slots.free(live.id)

    async def for_script(self, monitor: Job) -> Workspace:
        project = await self.look(monitor)
        if not traits.options_of(monitor).is_isolated:
            return project.workspace
        isolation, work_id = self._isolation(monitor, monitor.id + _SCRIPT), new_id("script")
        try:
            return (await self._worktrees.prepare(isolation, project.workspace, work_id)).workspace
        finally:
            await self._worktrees.collect(isolation.job_id, work_id, RunResult())

    def _isolation(self, job: Job, folder_id: str) -> Isolation:
        seconds = traits.timeout_of(job, self._config.settings.jobs).total_seconds()
        options = traits.options_of(job)
        return Isolation.of(folder_id, job.project, messages.title(job), options, seconds)

    async def begin(self, live: LiveRun, site: RunWorkspace, chat_id: str) -> None:
        """An agent is about to work there. Later turns in a chat of its own stay in its tree."""
        if site.tree:
            await self._worktrees.begin(site.tree.isolation.job_id, live.id, chat_id)
            if live.job.spec.mode is Mode.SPAWN:
                await self._store.write(lambda: self._worktrees.bind(chat_id, live.id))

    async def keep_edits(self, live: LiveRun, site: RunWorkspace) -> None:
        """With no agent to follow, what the trigger has written is the run's work."""
        if site.tree:
            await self._worktrees.begin(site.tree.isolation.job_id, live.id, live.job.chat_id)

    async def explain(self, site: RunWorkspace, command: str, result: ShellResult) -> str | None:
        """Why a command that works in the checkout has failed here."""
        if site.tree is None:
            return None
        return await self._worktrees.explain_missing(site.tree, command, result)

    async def collect(self, live: LiveRun, run_result: RunResult) -> RunCheckpoint:
        """Give back the worktree. Returns the run's progress, with what it has left there."""
        if (folder_id := live.folder_id) is None:
            return live.checkpoint
        began_in = self._store.worktrees.binding(live.id)
        try:
            change = await self._worktrees.collect(folder_id, live.id, run_result)
        finally:
            refused = tuple(self._sandboxes.take_refused(folder_id))
            self.free_if_unused(folder_id)
        # With no change of its own, a run moves only to the earlier one that it has repeated.
        ended_in = self._store.worktrees.binding(live.id)
        if change is None and ended_in and ended_in != began_in:
            twin = self._store.changes.find(ended_in.start.built_on)
            live.warn(*([change_wording.repeated(twin)] if twin else []))
        return evolve(
            live.checkpoint, change_id=change.id if change else None, refused_hosts=refused
        )

    def _job_changed(self, job: Job) -> None:
        if not job.ended and traits.options_of(job).is_isolated:
            self._isolated.add(job.id)
        elif job.id in self._isolated:
            self._isolated.remove(job.id)
            for folder_id in {job.id, job.id + _SCRIPT, job.origin.folder_of or job.id}:
                self.free_if_unused(folder_id)

    def free_if_unused(self, folder_id: str) -> None:
        known = self._store.worktrees.find(folder_id)
        if known is None or known.retired:
            return
        users = map(traits.folder_id, self._store.jobs.view())
        if folder_id.removesuffix(_SCRIPT) not in users:
            self._worktrees.remove(folder_id)

    def recover(self) -> None:
        self._isolated = {job.id for job in self._store.jobs.view() if traits.folder_id(job)}
        for known in self._store.worktrees.all():
            self.free_if_unused(known.isolation.job_id)
