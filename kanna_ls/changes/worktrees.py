"""Each isolated job's one folder: who works in it, how it is prepared, and collecting from it."""

import asyncio
from pathlib import Path

from attrs import define, evolve, frozen

from kanna_ls.changes import furnishing, missing, wording
from kanna_ls.changes.folder import Folder
from kanna_ls.changes.git import Git, undirected
from kanna_ls.changes.repository import Repository, locate
from kanna_ls.changes.service import Changes
from kanna_ls.changes.shielding import see_through
from kanna_ls.changes.trash import Trash
from kanna_ls.model.change import (
    Author,
    Change,
    ChangeState,
    Isolation,
    Placement,
    Start,
    Verdict,
    Work,
    Worktree,
)
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import new_id
from kanna_ls.model.popup import Popup
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import Children, ShellResult
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

OUTPUT_CHARS = 2_000
_CUT_SHORT = Verdict(failed=True)


@frozen
class Tree:
    """A worktree that is ready for work."""

    workspace: Workspace
    # The project's folder in the user's checkout.
    project: Path
    isolation: Isolation
    open_change: Change | None
    warnings: tuple[str, ...]


@define
class _Hold:
    """One run or turn at a time has a job's folder."""

    work_id: str
    is_follow_up: bool
    folder: Folder | None = None
    start: Start | None = None


class Worktrees:
    def __init__(
        self, store: Store, children: Children, sandboxes: Sandboxes, changes: Changes, home: Path
    ) -> None:
        self._store = store
        self._children = children
        self._sandboxes = sandboxes
        self._changes = changes
        self._home = home
        self._trash = Trash(children, home / ".trash")
        self._holds: dict[str, _Hold] = {}
        self._freed = asyncio.Event()
        self._fetching = asyncio.Lock()
        self._tasks = Tasks()

    async def check(self, checkout: Workspace, base: str | None) -> None:
        """Refuses a job that could not have a worktree."""
        repository = await locate(Git(self._children, checkout))
        if base and await repository.find_base(base) is None:
            await self._fetch(repository, base)
        await self._usable_base(repository, base)

    async def is_in_repository(self, checkout: Workspace) -> bool:
        try:
            await self.check(checkout, None)
        except Refusal:
            return False
        return True

    def is_taken(self, job_id: str) -> bool:
        """Whether a follow-up turn works in the job's folder."""
        return job_id in self._holds and self._holds[job_id].is_follow_up

    async def prepare(self, isolation: Isolation, checkout: Workspace, run_id: str) -> Tree:
        """The run has the folder from now until `collect`, even if this raises."""
        job_id = isolation.job_id
        hold = await self._hold(job_id, _Hold(run_id, is_follow_up=False))
        repository = await locate(Git(self._children, checkout))
        known = self._store.worktrees.find(job_id)
        if known and known.work and known.work.id == run_id:
            # It goes on where it was held, as confined as it began.
            same = isolation if isolation.sandbox == known.isolation.sandbox else known.isolation
            hold.folder, hold.start = await self._folder(repository, same), known.work.start
            return await self._tree(hold.folder, Placement(same, hold.start))
        await self._collect_leftovers(job_id)
        await self._fetch(repository, isolation.base)
        base = await self._usable_base(repository, isolation.base)
        start = await self._changes.lineage.catch_up(repository, job_id, base)
        tree = await self._make_ready(hold, repository, Placement(isolation, start), retired=False)
        still_open = self._store.changes.of_job(job_id, ChangeState.OPEN)
        stale = [wording.no_longer_merges(each) for each in still_open if each.conflicts]
        return evolve(tree, warnings=(*tree.warnings, *stale))

    async def restore(self, placement: Placement, checkout: Workspace, work_id: str) -> Tree:
        """As `prepare`, for a later turn in the tree that a run left."""
        isolation = placement.isolation
        hold = await self._hold(isolation.job_id, _Hold(work_id, is_follow_up=True))
        repository = await locate(Git(self._children, checkout))
        await self._collect_leftovers(isolation.job_id)
        if not await repository.resolve(placement.start.tree, "tree"):
            message = "The files that this chat worked on are no longer kept. Start a new chat."
            raise Refusal("notFound", message)
        known = self._store.worktrees.find(isolation.job_id)
        if known and known.isolation.sandbox >= isolation.sandbox:
            # The job's options as they are now, unless that would let the work out of its sandbox.
            placement = evolve(placement, isolation=known.isolation)
        return await self._make_ready(hold, repository, placement, not known or known.retired)

    async def begin(self, job_id: str, run_id: str, chat_id: str) -> None:
        await self.begin_work(job_id, run_id, Author(chat_id, job_id, run_id))

    async def begin_work(self, job_id: str, work_id: str, author: Author) -> None:
        """An agent is about to work in the folder, so it must be collected, whatever happens."""
        start, table = self._holds[job_id].start, self._store.worktrees
        assert start is not None

        def commit() -> None:
            known = table.find(job_id)
            if known and known.work is None:
                table.save(evolve(known, work=Work(work_id, author, start)))
                owner = author.chat_id if self.is_taken(job_id) else work_id
                table.place(owner, work_id, Placement(known.isolation, start))

        await self._store.patiently(commit)

    def bind(self, chat_id: str, source_id: str) -> None:
        """From now on the chat's turns work in the tree of that run, or of that other chat."""
        self._store.worktrees.place_like(chat_id, source_id)

    async def has_changed(self, job_id: str) -> bool:
        hold, known = self._holds[job_id], self._store.worktrees.find(job_id)
        assert hold.folder
        assert hold.start
        left = await hold.folder.capture(hold.start, known.included if known else ())
        return left.tree != hold.start.tree

    async def collect(self, job_id: str, work_id: str, verdict: Verdict) -> Change | None:
        """Make a change of what this run or turn has left, and free the folder."""
        return await see_through(self._tasks, self._collect(job_id, work_id, verdict))

    async def _collect(self, job_id: str, work_id: str, verdict: Verdict) -> Change | None:
        try:
            if self._work_id(job_id) != work_id:
                return None
            hold = await self._hold(job_id, _Hold(work_id, is_follow_up=False))
            return await self._offer(job_id, verdict, hold.folder)
        finally:
            self._release(job_id, work_id)

    async def explain_missing(self, tree: Tree, command: str, result: ShellResult) -> str | None:
        return await missing.explain(command, result, tree.project, tree.workspace.folder)

    def remove(self, job_id: str) -> None:
        """The folder goes once it is free and collected. The job's changes stay."""
        if known := self._store.worktrees.find(job_id):
            self._store.worktrees.save(evolve(known, retired=True))
            self._tasks.start(self._clear_up(job_id))

    async def tidy(self) -> None:
        """See to what a crash has left: work that nobody collected, and folders that should go."""
        for known in self._store.worktrees.all():
            job_id = known.isolation.job_id
            if (known.work or known.retired) and job_id not in self._holds:
                await self._clear_up(job_id)
        await self._trash.empty()

    async def close(self) -> None:
        await self._tasks.finish()
        await self._trash.close()

    def _work_id(self, job_id: str) -> str | None:
        known = self._store.worktrees.find(job_id)
        return known.work.id if known and known.work else None

    def _holder(self, job_id: str) -> str | None:
        if job_id in self._holds:
            return self._holds[job_id].work_id
        # A run that waits out a usage limit keeps the folder across a restart.
        run = self._store.runs.find(self._work_id(job_id) or "")
        return run.id if run and run.status.is_live else None

    async def _hold(self, job_id: str, wanted: _Hold) -> _Hold:
        while self._holder(job_id) not in (None, wanted.work_id):
            await self._freed.wait()
        return self._holds.setdefault(job_id, wanted)

    def _release(self, job_id: str, work_id: str) -> None:
        if job_id in self._holds and self._holds[job_id].work_id == work_id:
            del self._holds[job_id]
            if (known := self._store.worktrees.find(job_id)) and known.retired and not known.work:
                self._tasks.start(self._clear_up(job_id))
        self._freed.set()
        self._freed = asyncio.Event()

    async def _clear_up(self, job_id: str) -> None:
        if self._holder(job_id):
            return  # Whoever frees the folder comes back here.
        hold = self._holds[job_id] = _Hold(new_id("clearing"), is_follow_up=False)
        try:
            await self._collect_leftovers(job_id)
            if (known := self._store.worktrees.find(job_id)) and known.retired:
                await self._trash.throw(self._home / job_id)
                await self._sandboxes.remove(job_id)
                await self._store.patiently(lambda: self._store.worktrees.delete(job_id))
        finally:
            del self._holds[job_id]
            self._release(job_id, hold.work_id)

    async def _fetch(self, repository: Repository, base: str | None) -> None:
        if base and (remote := await repository.remote_of(base)):
            async with self._fetching:  # Two jobs may have the same base, and so the same ref.
                await repository.fetch(remote, base)

    async def _usable_base(self, repository: Repository, base: str | None) -> str:
        commit, prefix = await repository.base_commit(base), repository.prefix
        if prefix and await repository.git.answer("cat-file", "-e", f"{commit}:{prefix}") is None:
            raise Refusal(
                "invalid",
                f"{base or 'HEAD'} of {repository.root} has nothing in {prefix}, so a worktree"
                " would lack the project. Commit it first.",
            )
        return commit

    async def _folder(self, repository: Repository, isolation: Isolation) -> Folder:
        # Named as the user's checkout is, since some tools take a project's name from that.
        top = self._home / isolation.job_id / (repository.root.name or "tree")
        confinement = None
        if isolation.sandbox:
            confinement = self._sandboxes.confinement(
                isolation.job_id,
                tree=top,
                checkout=repository.root,
                read=await asyncio.to_thread(furnishing.borrowed_folders, repository),
                hosts=isolation.hosts,
            )
        workspace = Workspace(top, undirected(repository.git.workspace.environment), confinement)
        return Folder.at(Git(self._children, workspace), repository, self._trash)

    async def _make_ready(
        self, hold: _Hold, repository: Repository, placement: Placement, retired: bool
    ) -> Tree:
        isolation, start, table = placement.isolation, placement.start, self._store.worktrees
        job_id, root = isolation.job_id, str(repository.root)
        folder = await self._folder(repository, isolation)
        known = table.find(job_id)
        try:
            if known is None or (known.isolation.sandbox, known.root) != (isolation.sandbox, root):
                # Neither what a sandboxed run planted nor an included secret may cross over.
                await self._trash.throw(self._home / job_id)
                known = Worktree(isolation, root)
            last_set_up = known.set_up
            # Until the set-up is known to stand, a failure or a crash makes it run again.
            unready = evolve(known, isolation=isolation, set_up=None, retired=retired)
            await self._store.patiently(lambda: table.save(unready))
            await self._sandboxes.clear_temp(job_id)
            is_new = await folder.reset(start, isolation.base)
            included = [] if isolation.sandbox else await furnishing.files_to_include(repository)
            await asyncio.to_thread(furnishing.copy_files, included, repository.root, folder.path)
            tree = await self._tree(folder, placement)
            set_up = (start.base, isolation.setup) if isolation.setup else None
            if set_up and (is_new or set_up != last_set_up):
                await self._set_up(tree, set_up[1], isolation.timeout_seconds)
        except OSError as error:
            raise Refusal("unavailable", f"Cannot prepare the worktree: {error}") from error
        await self._store.patiently(
            lambda: table.save(
                evolve(table.find(job_id) or unready, set_up=set_up, included=tuple(included))
            )
        )
        hold.folder, hold.start = folder, start
        return tree

    async def _tree(self, folder: Folder, placement: Placement) -> Tree:
        repository = folder.repository
        has_submodules = await asyncio.to_thread((folder.path / ".gitmodules").exists)
        return Tree(
            evolve(folder.git.workspace, folder=folder.path / repository.prefix),
            repository.root / repository.prefix,
            placement.isolation,
            self._store.changes.find(placement.start.built_on),
            (wording.SUBMODULES,) if has_submodules else (),
        )

    async def _set_up(self, tree: Tree, command: str, seconds: float) -> None:
        result = await self._children.run_shell(command, tree.workspace, timeout=seconds)
        if result.timed_out:
            raise Refusal("unavailable", "setup= took longer than the job's timeout=.")
        if result.exit_code:
            said = [
                f"setup= failed with exit code {result.exit_code}.",
                await self.explain_missing(tree, command, result),
                result.tail[-OUTPUT_CHARS:].strip(),
            ]
            raise Refusal("unavailable", "\n".join(filter(None, said)))

    async def _collect_leftovers(self, job_id: str) -> None:
        try:
            await self._offer(job_id, _CUT_SHORT, None)
        except Refusal as refusal:
            self._store.pop_up(Popup("warning", refusal.message))

    async def _offer(self, job_id: str, verdict: Verdict, folder: Folder | None) -> Change | None:
        table = self._store.worktrees
        if (known := table.find(job_id)) is None or (work := known.work) is None:
            return None

        def done() -> None:
            table.save(evolve(table.find(job_id) or known, work=None))

        try:
            if folder is None:
                repository = await self._changes.repository(known.isolation.project, known.root)
                folder = await self._folder(repository, known.isolation)
            left = await folder.capture(work.start, known.included)
            lineage = self._changes.lineage
            return await lineage.offer(
                folder.repository, known.isolation, work, left, verdict, done
            )
        except (Refusal, OSError) as error:
            kept = await asyncio.to_thread(self._set_aside, job_id)
            await self._store.insist(done)
            where = f" Its files are in {kept}. Delete that when you have looked." if kept else ""
            message = f"What {job_id} changed could not be collected. {error}{where}"
            raise Refusal("unavailable", message) from error

    def _set_aside(self, job_id: str) -> Path | None:
        """Only the latest is kept, so that a job that always fails here cannot fill the disk."""
        folder, kept = self._home / job_id, self._home / f"{job_id}.uncollected"
        if not folder.exists():
            return None
        self._trash.delete_now(kept)
        return folder.rename(kept)
