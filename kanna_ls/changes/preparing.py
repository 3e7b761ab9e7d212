"""Making a job's folder ready for work: its confinement, its files and its set-up."""

import asyncio
from pathlib import Path

from attrs import evolve, frozen

from kanna_ls.changes import furnishing, missing, wording
from kanna_ls.changes.folder import Folder
from kanna_ls.changes.git import Git, undirected
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.trash import Trash
from kanna_ls.model.change import Change, Isolation, Placement, Worktree
from kanna_ls.model.errors import Refusal
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import Children
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store

OUTPUT_CHARS = 2_000


@frozen
class Tree:
    """A worktree that is ready for work."""

    workspace: Workspace
    # The project's folder in the user's checkout.
    project: Path
    isolation: Isolation
    open_change: Change | None
    warnings: tuple[str, ...]


class Folders:
    """All jobs' folders, under `home`."""

    def __init__(self, store: Store, children: Children, sandboxes: Sandboxes, home: Path) -> None:
        self._store = store
        self._children = children
        self._sandboxes = sandboxes
        self._home = home
        self.trash = Trash(children, home / ".trash")

    async def of(self, repository: Repository, isolation: Isolation) -> Folder:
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
        return Folder.at(Git(self._children, workspace), repository, self.trash)

    def job_of(self, folder: Path) -> str | None:
        inside = folder.relative_to(self._home).parts if folder.is_relative_to(self._home) else ()
        return inside[0] if inside else None

    async def tree(self, folder: Folder, placement: Placement) -> Tree:
        repository = folder.repository
        has_submodules = await asyncio.to_thread((folder.path / ".gitmodules").exists)
        return Tree(
            evolve(folder.git.workspace, folder=folder.path / repository.prefix),
            repository.root / repository.prefix,
            placement.isolation,
            self._store.changes.find(placement.start.built_on),
            (wording.SUBMODULES,) if has_submodules else (),
        )

    async def make_ready(self, folder: Folder, placement: Placement, *, retired: bool) -> Tree:
        try:
            return await self._make_ready(folder, placement, retired)
        except OSError as error:
            raise Refusal("unavailable", f"Cannot prepare the worktree: {error}") from error

    async def _make_ready(self, folder: Folder, placement: Placement, retired: bool) -> Tree:
        isolation, repository, table = placement.isolation, folder.repository, self._store.worktrees
        job_id, root = isolation.job_id, str(repository.root)
        known = table.find(job_id)
        if known is None or (known.isolation.sandbox, known.root) != (isolation.sandbox, root):
            # Neither what a sandboxed run planted nor an included secret may cross over.
            await self.trash.throw(self._home / job_id)
            known = Worktree(isolation, root)
        # Until the set-up is known to stand, a failure or a crash makes it run again.
        unready = evolve(known, isolation=isolation, set_up=None, retired=retired)
        await self._store.patiently(lambda: table.save(unready))

        await self._sandboxes.clear_temp(job_id)
        is_new = await folder.reset(placement.start, isolation.base)
        included = [] if isolation.sandbox else await furnishing.files_to_include(repository)
        await asyncio.to_thread(furnishing.copy_files, included, repository.root, folder.path)
        tree = await self.tree(folder, placement)
        set_up = (placement.start.base, isolation.setup) if isolation.setup else None
        if set_up and (is_new or set_up != known.set_up):
            await self._set_up(tree, set_up[1])

        def note() -> None:
            latest = table.find(job_id) or unready
            table.save(evolve(latest, set_up=set_up, included=tuple(included)))

        await self._store.patiently(note)
        return tree

    async def _set_up(self, tree: Tree, command: str) -> None:
        seconds = tree.isolation.timeout_seconds
        result = await self._children.run_shell(command, tree.workspace, timeout=seconds)
        if result.timed_out:
            raise Refusal("unavailable", "setup= took longer than the job's timeout=.")
        if result.exit_code:
            said = [
                f"setup= failed with exit code {result.exit_code}.",
                await missing.explain(command, result, tree.project, tree.workspace),
                result.tail[-OUTPUT_CHARS:].strip(),
            ]
            raise Refusal("unavailable", "\n".join(filter(None, said)))

    async def delete(self, job_id: str) -> None:
        await self.trash.throw(self._home / job_id)
        await self._sandboxes.remove(job_id)

    def set_aside(self, job_id: str) -> Path | None:
        """It blocks. Only the latest is kept, so that a job cannot fill the disk this way."""
        folder, kept = self._home / job_id, self._home / f"{job_id}.uncollected"
        if not folder.exists():
            return None
        self.trash.delete_now(kept)
        return folder.rename(kept)
