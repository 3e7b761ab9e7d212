"""Leasing a worktree: it is reset once on the way in, and collected on the way out."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from datetime import timedelta
from pathlib import Path

from attrs import evolve

from kanna_ls.changes import messages, remotes
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.service import Changes
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import (
    ChangeState,
    ChatBinding,
    RunResult,
    StartPoint,
    UncollectedWork,
    Worktree,
)
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.popup import Popup
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.tasks import DRAIN_SECONDS, Slots, Tasks
from kanna_ls.worktrees import check_folder
from kanna_ls.worktrees.checkout import Checkout
from kanna_ls.worktrees.leases import Collected, Lease, LeaseRequest, Locks
from kanna_ls.worktrees.setup import WorktreeSetup

# How long a pool keeps a folder that nobody uses.
KEEP_IDLE = timedelta(days=1)


class Worktrees:
    def __init__(
        self,
        store: Store,
        processes: ProcessRunner,
        sandboxes: Sandboxes,
        changes: Changes,
        home: Path,
        slots: Callable[[], int],
    ) -> None:
        self._store = store
        self._table = store.worktrees
        self._sandboxes = sandboxes
        self._changes = changes
        self._setup = WorktreeSetup(processes, sandboxes, home)
        self.locks = Locks(store)
        # A checkout and a set-up are heavy, and many jobs are due at midnight.
        self.slots = Slots(slots)
        self.check_folders = check_folder.CheckFolders(processes, self._setup, self.slots)
        self._tasks = Tasks()

    async def check_base(self, checkout: Workspace, base: str | None) -> str:
        """Return the base for a new job: `base`, else the branch, else a detached HEAD's commit.

        Raises `UserError` if the job could have no worktree.
        """
        repository = await self._changes.locate(checkout)
        commit = await repository.base_commit(base)
        return base or await repository.branch() or commit

    async def check_remote_base(self, checkout: Workspace, base: str) -> str:
        """Return the remote's copy of a base, such as `origin/main`, or raise `UserError`."""
        upstream = await remotes.upstream_of(await self._changes.locate(checkout), base)
        return await self.check_base(checkout, upstream.name)

    @asynccontextmanager
    async def lease(self, request: LeaseRequest) -> AsyncIterator[Lease]:
        """Wait for the job's tree, and make it ready. A holder with work there finds it untouched.

        If the block is cancelled, as when the host leaves, the work stays for `collect_leftovers`.
        """
        series_id, holder = request.isolation.series_id, request.holder
        async with AsyncExitStack() as stack:
            works = request.origin is not None
            await stack.enter_async_context(self.locks.held(series_id, holder, works=works))
            repository = await self._changes.locate(request.checkout)
            own = self._table.with_work(series_id)
            if not (own and own.work and own.work.id == holder):
                own = None
                await self._collect_leftovers(series_id)
            worktree = own or self._choose(request, str(repository.root))
            if worktree.pooled_at:  # A job's own folder goes by its series.
                await stack.enter_async_context(self.locks.held(worktree.id, holder))
            checkout = stack.enter_context(closing(await self._setup.open(repository, worktree)))
            lease = await self._prepare(request, checkout, worktree)
            try:
                yield lease
            except asyncio.CancelledError:
                self.collect_leftovers(series_id)
                raise
            except Exception:
                await self._collect(series_id, RunResult(failed=True), lease)
                raise
            lease.collected = await self._collect(series_id, lease.result, lease)

    def _choose(self, request: LeaseRequest, root: str) -> Worktree:
        """Return the job's own folder, or a free one of the pool. The caller locks it at once."""
        isolation = request.isolation
        if not request.is_pooled:
            return Worktree(isolation.series_id, isolation, root)
        free = (
            each.id
            for each in self._table.pool(root)
            if self._is_free(each, request.holder) and each.isolation.sandbox == isolation.sandbox
        )
        return Worktree(next(free, new_id("pool")), isolation, root, pooled_at=self._changes.now())

    def _is_free(self, worktree: Worktree, holder: str) -> bool:
        return worktree.work is None and self.locks.is_free_for(worktree.id, holder)

    async def _prepare(
        self, request: LeaseRequest, checkout: Checkout, worktree: Worktree
    ) -> Lease:
        if worktree.work:
            start = worktree.work.start
        else:
            async with self.slots.held(request.holder):
                start = await self._start_point(request, checkout.repository)
                await self._register(worktree)
                await self._setup.prepare(checkout, worktree.isolation, start)
            if request.origin:
                begun = evolve(
                    worktree, work=UncollectedWork(request.holder, request.origin, start)
                )
                worktree = await self._store.write(lambda: self._table.save(begun))
        it = worktree.isolation
        still_open = self._store.changes.of_job(it.job_id, ChangeState.OPEN, it.subject)
        left_aside = (each for each in still_open if each.id != start.built_on)
        stale = tuple(messages.no_longer_merges(each) for each in left_aside if each.conflicts)
        workspace = await self._setup.workspace(checkout, it)
        return Lease(request.holder, worktree, checkout, start, workspace, stale)

    async def _start_point(self, request: LeaseRequest, repository: Repository) -> StartPoint:
        series, base = self._changes.series(request.isolation), request.isolation.base
        if request.start is None:
            return await series.start(repository, base, request.updates, resolves=request.resolves)
        if not await repository.resolve(request.start.tree, "tree"):
            message = "The files that this chat worked on are no longer kept. Start a new chat."
            raise UserError("notFound", message)
        return await series.follow_up_start(repository, request.start)

    async def _register(self, worktree: Worktree) -> None:
        old = self._table.find(worktree.id)
        same = old and (old.isolation.sandbox, old.root) == (
            worktree.isolation.sandbox,
            worktree.root,
        )
        if not same:
            # Neither what a sandboxed run planted nor an included secret may cross over.
            await self._delete_folders(worktree.id)
        if old != worktree:
            await self._store.write(lambda: self._table.save(worktree))

    async def renew_environment(self, lease: Lease, checkout: Workspace) -> None:
        """Give the lease the job's present environment, and leave its files alone."""
        lease.checkout = evolve(lease.checkout, repository=await self._changes.locate(checkout))
        lease.workspace = await self._setup.workspace(lease.checkout, lease.worktree.isolation)

    def bind(self, lease: Lease, chat_id: str, owner_id: str) -> None:
        """Credit the work to a chat, and have the run or chat `owner_id` follow what it leaves."""
        worktree, lease.captured = lease.worktree, None
        assert worktree.work is not None
        work = evolve(worktree.work, origin=evolve(worktree.work.origin, chat_id=chat_id))
        self._table.save(evolve(worktree, work=work))
        self._table.bind(owner_id, lease.holder, ChatBinding(worktree.isolation, lease.start))

    async def capture(self, lease: Lease) -> Snapshot:
        """Read the lease's files, once after each turn, so that what is checked is what is kept."""
        if lease.captured is None:
            left = await lease.checkout.capture(lease.start)
            lease.commits += left.commits
            lease.captured = evolve(left, commits=lease.commits)
        return lease.captured

    async def collect(self, series_id: str, holder: str, result: RunResult | None) -> Collected:
        """Collect the work that `holder` left under an earlier host, if there is any."""
        worktree = self._table.with_work(series_id)
        if not (worktree and worktree.work and worktree.work.id == holder):
            return Collected()
        async with self.locks.held(series_id, holder, works=True):
            return await self._collect(series_id, result, None)

    async def _collect(
        self, series_id: str, result: RunResult | None, lease: Lease | None
    ) -> Collected:
        """Make a change of the job's uncollected work. The caller holds the job's lock."""
        collecting = self._tasks.start(self._make_change(series_id, result, lease))
        try:
            collected = await asyncio.shield(collecting)
        except asyncio.CancelledError:
            # The lock must outlast it. What takes too long stays for `collect_leftovers`.
            await asyncio.wait([collecting], timeout=DRAIN_SECONDS)
            collecting.cancel()
            await asyncio.wait([collecting])
            if not collecting.cancelled() and isinstance(error := collecting.result(), UserError):
                self._store.pop_up(Popup("warning", error.message))  # It says where the files are.
            raise
        finally:
            if lease:
                lease.checkout.close()
            refused = tuple(self._sandboxes.take_refused(series_id))
            if self._table.find(series_id) is None:
                await self._sandboxes.remove(series_id)
        if isinstance(collected, UserError):
            raise collected
        return evolve(collected, refused_hosts=refused)

    async def _make_change(
        self, series_id: str, result: RunResult | None, lease: Lease | None
    ) -> Collected | UserError:
        if (worktree := self._table.with_work(series_id)) is None or (
            work := worktree.work
        ) is None:
            return Collected()

        def done() -> None:
            self._table.save(evolve(worktree, work=None))

        if result is None:
            await self._store.write(done, forever=True)
            return Collected()
        isolation, began_in = worktree.isolation, self._table.binding(work.id)
        try:
            if lease:
                repository, left = lease.checkout.repository, await self.capture(lease)
            else:
                repository = await self._changes.repository(isolation.project, worktree.root)
                with closing(await self._setup.open(repository, worktree)) as checkout:
                    left = await checkout.capture(work.start)
            change = await self._changes.series(isolation).create_change(
                repository, isolation, work, left, result, done
            )
        except (UserError, OSError) as error:
            kept = await asyncio.to_thread(self._setup.set_aside, worktree.id)
            await self._store.write(done, forever=True)
            where = f" Its files are in {kept}. Delete that when you have looked." if kept else ""
            message = f"What {series_id} changed could not be collected. {error}{where}"
            return UserError("unavailable", message)
        if change:
            return Collected(change)
        notes = messages.omissions(left)
        if left.submodules and not result.failed:
            return UserError("unavailable", " ".join(notes))
        # With no change of its own, a run moves only to the earlier one that it has repeated.
        ended_in = self._table.binding(work.id)
        moved_to = ended_in.start.built_on if ended_in and ended_in != began_in else None
        if twin := self._store.changes.find(moved_to):
            notes.append(messages.repeated(twin))
        return Collected(notes=tuple(notes))

    async def _collect_leftovers(self, series_id: str) -> None:
        try:
            if self._table.with_work(series_id):
                await self._collect(series_id, RunResult(failed=True), None)
        except UserError as error:
            self._store.pop_up(Popup("warning", error.message))

    def collect_leftovers(self, series_id: str) -> None:
        """Collect, in the background, work whose holder has gone. A live run keeps its own."""
        self.locks.notify()
        self._tasks.start(self._clean_up(series_id, delete=False))

    def remove(self, series_id: str) -> None:
        """Delete the job's own folder, once it is free and collected. The job's changes stay."""
        if self._table.find(series_id):
            self._tasks.start(self._clean_up(series_id, delete=True))

    async def _clean_up(self, series_id: str, *, delete: bool) -> None:
        holder = new_id("clean-up")
        if not (delete or self.locks.is_free_for(series_id, holder)):
            return
        async with self.locks.held(series_id, holder):
            await self._collect_leftovers(series_id)
            if delete:
                await self._delete(series_id)

    async def _delete_folders(self, worktree_id: str) -> None:
        await self._setup.delete(check_folder.id_for(worktree_id))
        await self._setup.delete(worktree_id)

    async def _delete(self, worktree_id: str) -> None:
        await self._delete_folders(worktree_id)
        await self._store.write(lambda: self._table.delete(worktree_id))
        await self._sandboxes.remove(worktree_id)

    async def prune(self) -> None:
        """Collect the work that a crash has left, and delete the pools' idle folders."""
        holder, long_ago = new_id("prune"), self._changes.now() - KEEP_IDLE
        for listed in self._table.all():
            if listed.work:
                await self._clean_up(listed.isolation.series_id, delete=False)
                continue
            it = self._table.find(listed.id)  # It may have been leased meanwhile.
            if it and it.pooled_at and it.pooled_at < long_ago and self._is_free(it, holder):
                async with self.locks.held(it.id, holder):
                    await self._delete(it.id)
        await self._setup.trash.empty()

    async def workspace_of(self, folder: str, environment: Mapping[str, str]) -> Workspace | None:
        """Return the sandbox that holds this folder. None if there is none any more."""
        worktree = self._table.find(self._setup.id_of(Path(folder)))
        if worktree is None or worktree.pooled_at or not worktree.isolation.sandbox:
            return None
        try:
            repository = await self._changes.locate(Workspace(Path(worktree.root), environment))
        except UserError:
            return None
        return (await self._setup.open(repository, worktree)).git.workspace

    async def close(self) -> None:
        await self._tasks.drain()
        await self._setup.trash.close()
