"""Making a worktree ready for work: its sandbox, its files, its dependencies and its set-up."""

import asyncio
import hashlib
import json
import logging
import os
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from attrs import evolve

from kanna_ls.changes.git import Git, without_git_dir_vars
from kanna_ls.changes.repository import Repository
from kanna_ls.model.change import Isolation, StartPoint, Worktree
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.sandbox import Sandboxes
from kanna_ls.worktrees import git_folder, hints
from kanna_ls.worktrees.checkout import Checkout
from kanna_ls.worktrees.dependencies import caches, variables
from kanna_ls.worktrees.dependencies.copying import Mirror
from kanna_ls.worktrees.dependencies.discovery import ENVIRONMENTS, Copy, Installed, discover
from kanna_ls.worktrees.dependencies.provided import (
    SCRATCH,
    Provided,
    never_collected,
    refuse_checkout_in,
)
from kanna_ls.worktrees.trash import Trash

log = logging.getLogger(__name__)

OUTPUT_CHARS = 2_000
# Beside the worktree: all that it had besides its tracked files when `setup=` had ended.
_AFTER_SETUP = ".after-setup"
_GIT_SCRATCH = f"{SCRATCH}-git"


class WorktreeSetup:
    """The folders under `home`, one for each `Worktree`. Callers hold the folder's lease."""

    def __init__(self, processes: ProcessRunner, sandboxes: Sandboxes, home: Path) -> None:
        self._processes = processes
        self._sandboxes = sandboxes
        self._home = home
        self.trash = Trash(processes, home / ".trash")

    async def open(self, repository: Repository, worktree: Worktree) -> Checkout:
        """Return the folder as it stands, if it exists at all. The caller closes it."""
        # Named as the user's checkout is, since some tools take a project's name from that.
        top = self._home / worktree.id / (repository.root.name or "tree")
        own = Workspace(top, without_git_dir_vars(repository.git.workspace.environment))
        if not worktree.isolation.sandbox:
            return Checkout.at(Git(self._processes, own), repository, self.trash)
        # Our git has a sandbox in which no program or setting comes from the worktree.
        sandbox = self._sandboxes.for_folder(
            worktree.isolation.series_id,
            tree=top,
            checkout=repository.root,
            scratch=top.parent / _GIT_SCRATCH,
            read=await asyncio.to_thread(git_folder.borrowed_folders, repository),
            hosts=worktree.isolation.hosts,
        )
        own = evolve(own, sandbox=sandbox)
        git = Git(self._processes, own, shell=self._processes.shared_shell(own))
        return Checkout.at(git, repository, self.trash)

    async def workspace(
        self, checkout: Checkout, isolation: Isolation, provided: Provided | None = None
    ) -> Workspace:
        """Return where the job's commands and its agent work, by default as it was prepared."""
        top, repository = checkout.path, checkout.repository
        environment = without_git_dir_vars(repository.git.workspace.environment)

        def look() -> tuple[Provided, dict[str, str], list[Path]]:
            given = provided or checkout.provided()
            moved = variables.moved(environment, given.moves)
            return given, moved, git_folder.borrowed_folders(repository)

        given, moved, borrowed = await asyncio.to_thread(look)
        added = variables.with_prefixes({**environment, **moved}, given.variables)
        if not isolation.sandbox:
            return Workspace(top / repository.prefix, {**environment, **moved, **added})
        sandbox = self._sandboxes.for_folder(
            isolation.series_id,
            tree=top,
            checkout=repository.root,
            scratch=top.parent / SCRATCH,
            read=borrowed,
            write=map(Path, given.outside),
            programs=map(Path, given.programs),
            hosts=isolation.hosts,
            variables=added,
            moved=moved,
        )
        return Workspace(top / repository.prefix, environment, sandbox)

    def id_of(self, folder: Path) -> str | None:
        """Return the id of the worktree that holds this folder."""
        inside = folder.relative_to(self._home).parts if folder.is_relative_to(self._home) else ()
        return inside[0] if inside else None

    async def prepare(self, checkout: Checkout, isolation: Isolation, start: StartPoint) -> None:
        """Reset the folder to `start`, and give it all that a run needs and nothing else."""
        folder = checkout.path.parent
        if start.conflicts:
            # Conflict markers, as in a manifest, would break the set-up.
            clean = evolve(start, tree=start.base_tree, conflicts=())
            await self.prepare(checkout, isolation, clean)
            provided = await asyncio.to_thread(checkout.provided)
            await checkout.reset(start, isolation.base, provided.paths)
            return
        if await asyncio.to_thread(os.path.exists, folder):
            try:
                # By way of a filter, a run may have left settings for our git there.
                await self.trash.move_to_trash(folder / _GIT_SCRATCH)
                await self._provide(checkout, isolation, start)
                return
            except OSError as error:
                # A run may have left the copies beyond repair.
                log.warning("Making the worktree %s anew: %s", folder.name, error)
                await self.trash.move_to_trash(folder)
        try:
            await self._provide(checkout, isolation, start)
        except OSError as error:
            raise UserError("unavailable", f"Cannot prepare the worktree: {error}") from error

    async def _provide(self, checkout: Checkout, isolation: Isolation, start: StartPoint) -> None:
        top, repository, setup = checkout.path, checkout.repository, isolation.setup
        known = await asyncio.to_thread(Provided.take, top.parent)
        with closing(Mirror(self._processes, top.parent / ".manifest")) as mirror:
            if known and (known.paths or known.outside) and not setup:
                mirror.start()  # While git resets the folder.
            installed, is_new = await _discover_and_reset(checkout, isolation, start, known)
            commands = {"setup": setup, "verify": isolation.verify}
            refuse_checkout_in(commands, installed, repository.root)
            provided = await asyncio.to_thread(
                Provided.of, installed, repository, top, sandbox=isolation.sandbox
            )
            key = await self._setup_key(isolation, start, installed)
            provided = evolve(provided, setup_key=key)
            same = known if setup and known and known.setup_key == key else None

            keep = (same or provided).paths
            if known is None or {*keep} != {*known.paths}:
                is_new |= await checkout.reset(start, isolation.base, keep)
            if same and not is_new:
                provided = evolve(provided, paths=same.paths, never=same.never)
                await self._mirror_setup(top, provided, restore=True)
            else:
                await self._install(checkout, installed, provided, mirror)
                if setup:
                    provided = await self._set_up(checkout, isolation, start, installed, provided)
                else:
                    await self.trash.move_to_trash(top.parent / _AFTER_SETUP)

        await asyncio.to_thread(
            lambda: provided.with_python_path(installed, repository, top).write(top.parent)
        )

    async def _install(
        self, checkout: Checkout, installed: Installed, provided: Provided, mirror: Mirror
    ) -> None:
        """Give the folder the checkout's dependencies, and a new home folder."""
        folder, environment = checkout.path.parent, checkout.repository.git.workspace.environment
        await self.trash.move_to_trash(folder / SCRATCH)
        await self._trash_others(folder / ENVIRONMENTS, [*map(Path, provided.outside)])
        await mirror.copy(installed.copies, provided.moves)
        await asyncio.to_thread(
            caches.copy_packages, installed.lock_files, environment, folder / SCRATCH
        )

    async def _setup_key(
        self, isolation: Isolation, start: StartPoint, installed: Installed
    ) -> str | None:
        """Return a hash of all that decides what `setup=` makes, which may be a build."""
        if not isolation.setup:
            return None
        job = [isolation.job_id, isolation.setup, isolation.sandbox]
        files = [start.base, start.tree, await Mirror(self._processes).digest(installed.copies)]
        return hashlib.sha256(json.dumps([job, files]).encode()).hexdigest()

    async def _set_up(
        self,
        checkout: Checkout,
        isolation: Isolation,
        start: StartPoint,
        installed: Installed,
        provided: Provided,
    ) -> Provided:
        """Run `setup=`, undo its edits of tracked files, and keep a copy of what it has made."""
        # What is wrong with the copies, it may be there to put right.
        without_copies = evolve(installed, copies=())
        for_setup = await asyncio.to_thread(
            provided.with_python_path, without_copies, checkout.repository, checkout.path
        )
        await self._run_setup(await self.workspace(checkout, isolation, for_setup), isolation)
        made = await checkout.untracked()
        if await checkout.reset(start, isolation.base, made):
            raise UserError("unavailable", "setup= left the worktree so that git cannot reset it.")
        never = await asyncio.to_thread(never_collected, checkout.path, made)
        provided = evolve(provided, paths=made, never=never)
        await self._mirror_setup(checkout.path, provided, restore=False)
        return provided

    async def _run_setup(self, workspace: Workspace, isolation: Isolation) -> None:
        command, seconds = isolation.setup or "", isolation.timeout_seconds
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

    async def _mirror_setup(self, top: Path, provided: Provided, *, restore: bool) -> None:
        """Save what the folder has after `setup=`, or put that back."""
        folder = top.parent
        live = [
            folder / SCRATCH,
            *map(Path, provided.outside),
            *(top / it for it in provided.paths),
        ]
        saved = [folder / _AFTER_SETUP / hashlib.sha256(bytes(it)).hexdigest()[:16] for it in live]
        await self._trash_others(folder / _AFTER_SETUP, saved)
        pairs = zip(saved, live, strict=True) if restore else zip(live, saved, strict=True)
        copies = [Copy(source, target, is_dependency=False) for source, target in pairs]
        await Mirror(self._processes, folder / f"{_AFTER_SETUP}.manifest").copy(copies, {})

    async def _trash_others(self, folder: Path, wanted: Collection[Path]) -> None:
        for each in await asyncio.to_thread(lambda: {*folder.glob("*")}.difference(wanted)):
            await self.trash.move_to_trash(each)

    async def delete(self, worktree_id: str) -> None:
        await self.trash.move_to_trash(self._home / worktree_id)

    def set_aside(self, worktree_id: str) -> Path | None:
        """Keep a folder that could not be collected under a name of its own. This blocks."""
        folder = self._home / worktree_id
        kept = self._home / new_id(f"{worktree_id}.uncollected")
        return folder.rename(kept) if folder.exists() else None


async def _discover_and_reset(
    checkout: Checkout, isolation: Isolation, start: StartPoint, known: Provided | None
) -> tuple[Installed, bool]:
    """Find the dependencies, and say whether the folder is new.

    Both walk a whole tree, and a run seldom keeps other paths than the last. So a folder that
    has had a run is reset meanwhile, keeping those.
    """
    finding = asyncio.create_task(
        discover(checkout.repository, start.tree, checkout.path, sandbox=isolation.sandbox)
    )
    try:
        is_new = known is not None and await checkout.reset(start, isolation.base, known.paths)
        return await finding, is_new
    finally:
        finding.cancel()
