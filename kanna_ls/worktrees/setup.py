"""Making a worktree ready for work: its sandbox, its files and its set-up."""

import asyncio
import json
import os
from pathlib import Path

from attrs import evolve

from kanna_ls.changes.git import Git, without_git_dir_vars
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import Isolation, StartPoint, Worktree
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.sandbox import Sandboxes
from kanna_ls.worktrees import git_folder, hints
from kanna_ls.worktrees.checkout import Checkout
from kanna_ls.worktrees.trash import Trash

OUTPUT_CHARS = 2_000


class WorktreeSetup:
    """The folders under `home`, one for each `Worktree`. Callers hold the folder's lease."""

    def __init__(self, processes: ProcessRunner, sandboxes: Sandboxes, home: Path) -> None:
        self._processes = processes
        self._sandboxes = sandboxes
        self._home = home
        self.trash = Trash(processes, home / ".trash")

    async def open(self, repository: Repository, worktree: Worktree) -> Checkout:
        """Return the folder as it stands, to go on in it or to collect from it."""
        isolation = worktree.isolation
        # Named as the user's checkout is, since some tools take a project's name from that.
        top = self._home / worktree.id / (repository.root.name or "tree")
        sandbox = None
        if isolation.sandbox:
            sandbox = self._sandboxes.for_folder(
                isolation.job_id,
                tree=top,
                checkout=repository.root,
                read=await asyncio.to_thread(git_folder.borrowed_folders, repository),
                hosts=isolation.hosts,
            )
        environment = without_git_dir_vars(repository.git.workspace.environment)
        git = Git(self._processes, Workspace(top, environment, sandbox))
        return Checkout.at(git, repository, self.trash)

    def workspace(self, checkout: Checkout) -> Workspace:
        """Return where the job's commands and its agent work."""
        return evolve(checkout.git.workspace, folder=checkout.path / checkout.repository.prefix)

    def id_of(self, folder: Path) -> str | None:
        """Return the id of the worktree that holds this folder."""
        inside = folder.relative_to(self._home).parts if folder.is_relative_to(self._home) else ()
        return inside[0] if inside else None

    async def prepare(
        self, repository: Repository, worktree: Worktree, start: StartPoint
    ) -> Checkout:
        """Reset the folder to `start`, and give it all that a run needs."""
        try:
            return await self._prepare(await self.open(repository, worktree), worktree, start)
        except OSError as error:
            raise UserError("unavailable", f"Cannot prepare the worktree: {error}") from error

    async def _prepare(self, checkout: Checkout, worktree: Worktree, start: StartPoint) -> Checkout:
        isolation, repository = worktree.isolation, checkout.repository
        # Until the set-up is known to stand, a failure or a crash makes it run again.
        known = await asyncio.to_thread(_take_state, checkout)
        await self._sandboxes.clear_temp(isolation.job_id)
        is_new = await checkout.reset(start, isolation.base)
        included = [] if isolation.sandbox else await git_folder.files_to_include(repository)
        await asyncio.to_thread(git_folder.copy_files, included, repository.root, checkout.path)
        set_up = [start.base, isolation.setup]
        if isolation.setup and (is_new or set_up != known.get("set_up")):
            await self._set_up(checkout, isolation, isolation.setup)
        state = json.dumps({"set_up": set_up, "included": included})
        await asyncio.to_thread(_state_file(checkout).write_text, state)
        return checkout

    async def _set_up(self, checkout: Checkout, isolation: Isolation, command: str) -> None:
        workspace, seconds = self.workspace(checkout), isolation.timeout_seconds
        result = await self._processes.run_shell(command, workspace, timeout=seconds)
        if result.timed_out:
            raise UserError("unavailable", "setup= took longer than the job's timeout=.")
        if result.exit_code:
            said = [
                f"setup= failed with exit code {result.exit_code}.",
                await hints.explain(command, result, Path(isolation.project), workspace),
                result.tail[-OUTPUT_CHARS:].strip(),
            ]
            raise UserError("unavailable", "\n".join(filter(None, said)))

    async def capture(self, checkout: Checkout, start: StartPoint) -> Snapshot:
        """Return the folder's files as a tree, without what `prepare` has provided."""
        state = await asyncio.to_thread(_read_state, checkout)
        return await checkout.capture(start, state.get("included", ()))

    async def delete(self, worktree_id: str) -> None:
        await self.trash.move_to_trash(self._home / worktree_id)

    def set_aside(self, worktree_id: str) -> Path | None:
        """Keep a folder that could not be collected under a name of its own. This blocks."""
        folder = self._home / worktree_id
        kept = self._home / new_id(f"{worktree_id}.uncollected")
        return folder.rename(kept) if folder.exists() else None


def _state_file(checkout: Checkout) -> Path:
    return checkout.path.parent / ".state.json"


def _read_state(checkout: Checkout) -> dict[str, list[str]]:
    return (
        json.loads(_state_file(checkout).read_text())
        if os.path.exists(_state_file(checkout))
        else {}
    )


def _take_state(checkout: Checkout) -> dict[str, list[str]]:
    state = _read_state(checkout)
    _state_file(checkout).unlink(missing_ok=True)
    return state
