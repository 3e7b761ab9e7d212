"""Making a job's folder ready for work: its confinement, its files and its set-up."""

import asyncio
from pathlib import Path

from attrs import evolve, frozen

from kanna_ls.changes import messages
from kanna_ls.changes.git import Git, without_git_dir_vars
from kanna_ls.changes.repository import Repository
from kanna_ls.model.change import Change, ChatBinding, Isolation, Worktree
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store
from kanna_ls.worktrees import git_folder, hints
from kanna_ls.worktrees.checkout import Checkout
from kanna_ls.worktrees.trash import Trash

OUTPUT_CHARS = 2_000


@frozen
class PreparedWorktree:
    """A worktree that is ready for work."""

    workspace: Workspace
    # The project's folder in the user's checkout.
    project: Path
    isolation: Isolation
    open_change: Change | None
    warnings: tuple[str, ...]


class WorktreeSetup:
    """All jobs' folders, under `home`."""

    def __init__(
        self, store: Store, processes: ProcessRunner, sandboxes: Sandboxes, home: Path
    ) -> None:
        self._store = store
        self._processes = processes
        self._sandboxes = sandboxes
        self._home = home
        self.trash = Trash(processes, home / ".trash")

    async def of(self, repository: Repository, isolation: Isolation) -> Checkout:
        # Named as the user's checkout is, since some tools take a project's name from that.
        top = self._home / isolation.job_id / (repository.root.name or "tree")
        sandbox = None
        if isolation.sandbox:
            sandbox = self._sandboxes.for_folder(
                isolation.job_id,
                tree=top,
                checkout=repository.root,
                read=await asyncio.to_thread(git_folder.borrowed_folders, repository),
                hosts=isolation.hosts,
            )
        workspace = Workspace(
            top, without_git_dir_vars(repository.git.workspace.environment), sandbox
        )
        return Checkout.at(Git(self._processes, workspace), repository, self.trash)

    def job_of(self, folder: Path) -> str | None:
        inside = folder.relative_to(self._home).parts if folder.is_relative_to(self._home) else ()
        return inside[0] if inside else None

    async def tree(self, folder: Checkout, binding: ChatBinding) -> PreparedWorktree:
        repository = folder.repository
        has_submodules = await asyncio.to_thread((folder.path / ".gitmodules").exists)
        return PreparedWorktree(
            evolve(folder.git.workspace, folder=folder.path / repository.prefix),
            repository.root / repository.prefix,
            binding.isolation,
            self._store.changes.find(binding.start.built_on),
            (messages.SUBMODULES,) if has_submodules else (),
        )

    async def make_ready(
        self, folder: Checkout, binding: ChatBinding, *, retired: bool
    ) -> PreparedWorktree:
        try:
            return await self._make_ready(folder, binding, retired)
        except OSError as error:
            raise UserError("unavailable", f"Cannot prepare the worktree: {error}") from error

    async def _make_ready(
        self, folder: Checkout, binding: ChatBinding, retired: bool
    ) -> PreparedWorktree:
        isolation, repository, table = binding.isolation, folder.repository, self._store.worktrees
        job_id, root = isolation.job_id, str(repository.root)
        known = table.find(job_id)
        if known is None or (known.isolation.sandbox, known.root) != (isolation.sandbox, root):
            # Neither what a sandboxed run planted nor an included secret may cross over.
            await self.trash.move_to_trash(self._home / job_id)
            known = Worktree(isolation, root)
        # Until the set-up is known to stand, a failure or a crash makes it run again.
        unready = evolve(known, isolation=isolation, set_up=None, retired=retired)
        await self._store.write(lambda: table.save(unready))

        await self._sandboxes.clear_temp(job_id)
        is_new = await folder.reset(binding.start, isolation.base)
        included = [] if isolation.sandbox else await git_folder.files_to_include(repository)
        await asyncio.to_thread(git_folder.copy_files, included, repository.root, folder.path)
        tree = await self.tree(folder, binding)
        set_up = (binding.start.base, isolation.setup) if isolation.setup else None
        if set_up and (is_new or set_up != known.set_up):
            await self._set_up(tree, set_up[1])

        def note() -> None:
            latest = table.find(job_id) or unready
            table.save(evolve(latest, set_up=set_up, included=tuple(included)))

        await self._store.write(note)
        return tree

    async def _set_up(self, tree: PreparedWorktree, command: str) -> None:
        seconds = tree.isolation.timeout_seconds
        result = await self._processes.run_shell(command, tree.workspace, timeout=seconds)
        if result.timed_out:
            raise UserError("unavailable", "setup= took longer than the job's timeout=.")
        if result.exit_code:
            said = [
                f"setup= failed with exit code {result.exit_code}.",
                await hints.explain(command, result, tree.project, tree.workspace),
                result.tail[-OUTPUT_CHARS:].strip(),
            ]
            raise UserError("unavailable", "\n".join(filter(None, said)))

    async def delete(self, job_id: str) -> None:
        await self.trash.move_to_trash(self._home / job_id)
        await self._sandboxes.remove(job_id)

    def set_aside(self, job_id: str) -> Path | None:
        """It blocks. Only the latest is kept, so that a job cannot fill the disk this way."""
        folder, kept = self._home / job_id, self._home / f"{job_id}.uncollected"
        if not folder.exists():
            return None
        self.trash.delete_now(kept)
        return folder.rename(kept)
