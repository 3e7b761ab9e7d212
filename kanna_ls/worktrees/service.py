"""The life of an isolated job's one folder: prepared, worked in, collected and removed."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from kanna_ls.changes import messages
from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import Repository, locate
from kanna_ls.changes.service import Changes
from kanna_ls.changes.shielding import drain, run_shielded
from kanna_ls.model.change import (
    Change,
    ChangeOrigin,
    ChangeState,
    ChatBinding,
    Isolation,
    RunResult,
    UncollectedWork,
)
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.popup import Popup
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner, ShellResult
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks
from kanna_ls.worktrees import hints
from kanna_ls.worktrees.checkout import Checkout
from kanna_ls.worktrees.leases import Lease, Leases
from kanna_ls.worktrees.setup import PreparedWorktree, WorktreeSetup

__all__ = ["PreparedWorktree", "Worktrees"]


class Worktrees:
    def __init__(
        self,
        store: Store,
        processes: ProcessRunner,
        sandboxes: Sandboxes,
        changes: Changes,
        home: Path,
    ) -> None:
        self._store = store
        self._processes = processes
        self._changes = changes
        self._folders = WorktreeSetup(store, processes, sandboxes, home)
        self._leases = Leases(store)
        self._fetching = asyncio.Lock()
        self._tasks = Tasks()

    async def check(self, checkout: Workspace, base: str | None) -> None:
        """Refuses a job that could not have a worktree."""
        repository = await locate(Git(self._processes, checkout))
        if base and await repository.find_base(base) is None:
            await self._fetch(repository, base)
        await repository.base_commit(base)

    async def is_in_repository(self, checkout: Workspace) -> bool:
        try:
            await self.check(checkout, None)
        except UserError:
            return False
        return True

    def is_taken(self, job_id: str) -> bool:
        """Whether a follow-up turn works in the job's folder."""
        lease = self._leases.by_job.get(job_id)
        return lease is not None and lease.is_follow_up

    async def workspace_of(self, folder: str, environment: Mapping[str, str]) -> Workspace | None:
        """The sandbox that holds this folder, as it stands. None if there is none any more."""
        known = self._store.worktrees.find(self._folders.job_of(Path(folder)) or "")
        if known is None or known.retired or not known.isolation.sandbox:
            return None
        try:
            repository = await locate(
                Git(self._processes, Workspace(Path(known.root), environment))
            )
        except UserError:
            return None
        return (await self._folders.of(repository, known.isolation)).git.workspace

    async def reserve(self, job_id: str, run_id: str) -> None:
        """Wait for the folder. The run has it from then until `collect`."""
        await self._leases.take(job_id, Lease(run_id))

    async def prepare(
        self, isolation: Isolation, checkout: Workspace, run_id: str
    ) -> PreparedWorktree:
        """The run has the folder from now until `collect`, even if this raises."""
        job_id = isolation.job_id
        lease = await self._leases.take(job_id, Lease(run_id))
        repository = await locate(Git(self._processes, checkout))
        known = self._store.worktrees.find(job_id)
        if known and known.work and known.work.id == run_id:
            # It goes on where it was held, as confined as it began.
            same = isolation if isolation.sandbox == known.isolation.sandbox else known.isolation
            lease.folder, lease.start = (
                await self._folders.of(repository, same),
                known.work.start,
            )
            return await self._folders.tree(lease.folder, ChatBinding(same, lease.start))
        await self._collect_leftovers(job_id)
        await self._fetch(repository, isolation.base)
        base = await repository.base_commit(isolation.base)
        start = await self._changes.series.rebase(repository, job_id, base)
        tree = await self._make_ready(
            lease, repository, ChatBinding(isolation, start), retired=False
        )
        still_open = self._store.changes.of_job(job_id, ChangeState.OPEN)
        stale = [messages.no_longer_merges(each) for each in still_open if each.conflicts]
        return evolve(tree, warnings=(*tree.warnings, *stale))

    async def restore(
        self, binding: ChatBinding, checkout: Workspace, work_id: str
    ) -> PreparedWorktree:
        """As `prepare`, for a later turn in the tree that a run left."""
        job_id = binding.isolation.job_id
        lease = await self._leases.take(job_id, Lease(work_id, is_follow_up=True))
        repository = await locate(Git(self._processes, checkout))
        await self._collect_leftovers(job_id)
        if not await repository.resolve(binding.start.tree, "tree"):
            message = "The files that this chat worked on are no longer kept. Start a new chat."
            raise UserError("notFound", message)
        known = self._store.worktrees.find(job_id)
        retired = known is None or known.retired
        return await self._make_ready(lease, repository, binding, retired=retired)

    async def _fetch(self, repository: Repository, base: str | None) -> None:
        if base and (remote := await repository.remote_of(base)):
            async with self._fetching:  # Two jobs may have the same base, and so the same ref.
                await repository.fetch(remote, base)

    async def _make_ready(
        self, lease: Lease, repository: Repository, binding: ChatBinding, *, retired: bool
    ) -> PreparedWorktree:
        folder = await self._folders.of(repository, binding.isolation)
        tree = await self._folders.make_ready(folder, binding, retired=retired)
        lease.folder, lease.start = folder, binding.start
        return tree

    async def begin(self, job_id: str, run_id: str, chat_id: str) -> None:
        await self.begin_work(job_id, run_id, ChangeOrigin(chat_id, job_id, run_id))

    async def begin_work(self, job_id: str, work_id: str, origin: ChangeOrigin) -> None:
        """From now on the folder holds work, so it must be collected, whatever happens."""
        lease, table = self._leases.by_job[job_id], self._store.worktrees

        def commit() -> None:
            assert lease.start is not None
            if (known := table.find(job_id)) and known.work is None:
                table.save(evolve(known, work=UncollectedWork(work_id, origin, lease.start)))
                owner = origin.chat_id if lease.is_follow_up else work_id
                table.place(owner, work_id, ChatBinding(known.isolation, lease.start))

        await self._store.write(commit)

    def bind(self, chat_id: str, source_id: str) -> None:
        """From now on the chat's turns work in the tree of that run, or of that other chat."""
        self._store.worktrees.place_like(chat_id, source_id)

    async def explain_missing(
        self, tree: PreparedWorktree, command: str, result: ShellResult
    ) -> str | None:
        return await hints.explain(command, result, tree.project, tree.workspace)

    async def has_changed(self, job_id: str) -> bool:
        lease, known = self._leases.by_job[job_id], self._store.worktrees.find(job_id)
        assert lease.folder is not None
        assert lease.start is not None
        left = await lease.folder.capture(lease.start, known.included if known else ())
        return left.tree != lease.start.tree

    async def collect(self, job_id: str, work_id: str, run_result: RunResult) -> Change | None:
        """Make a change of what this run or turn has left, and free the folder."""
        return await run_shielded(self._tasks, self._collect(job_id, work_id, run_result))

    async def _collect(self, job_id: str, work_id: str, run_result: RunResult) -> Change | None:
        try:
            known = self._store.worktrees.find(job_id)
            if known and known.work and known.work.id == work_id:
                lease = await self._leases.take(job_id, Lease(work_id))
                if (known := self._store.worktrees.find(job_id)) and known.work:
                    return await self._offer(job_id, run_result, lease.folder)
            # After a crash, tidying may have come first.
            return self._store.changes.of_run(job_id, work_id)
        finally:
            self._leases.release(job_id, work_id)
            if (known := self._store.worktrees.find(job_id)) and known.retired:
                self._tasks.start(self._clear_up(job_id))

    async def _collect_leftovers(self, job_id: str) -> None:
        try:
            await self._offer(job_id, RunResult(failed=True), None)
        except UserError as error:
            self._store.pop_up(Popup("warning", error.message))

    async def _offer(
        self, job_id: str, run_result: RunResult, folder: Checkout | None
    ) -> Change | None:
        table, series = self._store.worktrees, self._changes.series
        if (known := table.find(job_id)) is None or (work := known.work) is None:
            return None

        def done() -> None:
            table.save(evolve(table.find(job_id) or known, work=None))

        try:
            if folder is None:
                repository = await self._changes.repository(known.isolation.project, known.root)
                folder = await self._folders.of(repository, known.isolation)
            left = await folder.capture(work.start, known.included)
            return await series.offer(
                folder.repository, known.isolation, work, left, run_result, done
            )
        except (UserError, OSError) as error:
            kept = await asyncio.to_thread(self._folders.set_aside, job_id)
            await self._store.write(done, forever=True)
            where = f" Its files are in {kept}. Delete that when you have looked." if kept else ""
            message = f"What {job_id} changed could not be collected. {error}{where}"
            raise UserError("unavailable", message) from error

    def remove(self, job_id: str) -> None:
        """The folder goes once it is free and collected. The job's changes stay."""
        if known := self._store.worktrees.find(job_id):
            self._store.worktrees.save(evolve(known, retired=True))
            self._tasks.start(self._clear_up(job_id))

    async def _clear_up(self, job_id: str) -> None:
        if self._leases.holder(job_id):
            return  # Whoever frees the folder comes back here.
        lease = await self._leases.take(job_id, Lease(new_id("clearing")))
        try:
            await self._collect_leftovers(job_id)
            if (known := self._store.worktrees.find(job_id)) and known.retired:
                await self._folders.delete(job_id)
                await self._store.write(lambda: self._store.worktrees.delete(job_id))
        finally:
            self._leases.release(job_id, lease.work_id)

    async def tidy(self) -> None:
        """See to what a crash has left: work that nobody collected, and folders that should go."""
        for known in self._store.worktrees.all():
            if known.work or known.retired:
                await self._clear_up(known.isolation.job_id)
        await self._folders.trash.empty()

    async def close(self) -> None:
        await drain(self._tasks)
        await self._folders.trash.close()
