"""The second folder beside each worktree, in which checks run and no agent ever works."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from attrs import evolve

from kanna_ls.changes.snapshot import is_folder_in
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.tasks import Slots
from kanna_ls.worktrees.checkout import Checkout
from kanna_ls.worktrees.dependencies import python
from kanna_ls.worktrees.dependencies.copying import Mirror
from kanna_ls.worktrees.dependencies.discovery import Copy, discover
from kanna_ls.worktrees.dependencies.provided import SCRATCH
from kanna_ls.worktrees.leases import Lease
from kanna_ls.worktrees.setup import WorktreeSetup

_SAVED_CACHES = ".build-caches"


def id_for(worktree_id: str) -> str:
    # Not inside the worktree's own folder, since tools look for settings and modules further up.
    return f"{worktree_id}.check"


class CheckFolders:
    """Makes check folders ready. Whoever holds a worktree's lease may use its check folder."""

    def __init__(self, processes: ProcessRunner, setup: WorktreeSetup, slots: Slots) -> None:
        self._processes = processes
        self._setup = setup
        self._slots = slots

    @asynccontextmanager
    async def at(
        self, lease: Lease, tree: str, *, with_installed: bool
    ) -> AsyncIterator[tuple[Checkout, Workspace]]:
        """Give a folder with `tree` and the user's dependencies, or else the lease's own."""
        isolation, start = lease.worktree.isolation, evolve(lease.start, tree=tree)
        folder = evolve(lease.worktree, id=id_for(lease.worktree.id))
        with closing(await self._setup.open(lease.checkout.repository, folder)) as checkout:
            async with self._slots.held(folder.id):
                await self._setup.prepare(checkout, isolation, start)
                try:
                    await self._copy_build_caches(checkout, restore=True)
                    if with_installed:
                        await self._copy_installed(lease, checkout)
                except OSError as error:
                    await self._setup.delete(folder.id)
                    raise UserError("unavailable", f"Cannot prepare the check: {error}") from error
            yield checkout, await self._setup.workspace(checkout, isolation)
        # Any other tree holds an agent's code, which could plant a build for a later check.
        if tree == start.base_tree and not with_installed:
            with suppress(OSError):  # The next check then builds afresh.
                await self._copy_build_caches(checkout, restore=False)

    async def _copy_build_caches(self, checkout: Checkout, *, restore: bool) -> None:
        """Save what a check of the base has built, or give that to a check that has no build."""
        folder = checkout.path.parent
        saved = folder / _SAVED_CACHES
        target = f"{checkout.path.name}/{checkout.repository.prefix}target"
        live = {"target": target, "cargo": f"{SCRATCH}/cargo", "go": f"{SCRATCH}/.cache/go-build"}

        def copies() -> list[Copy]:
            if restore:
                return [
                    Copy(saved / name, folder / path, is_dependency=False)
                    for name, path in live.items()
                    if (saved / name).exists() and _is_free(folder, path)
                ]
            return [
                Copy(folder / path, saved / name, is_dependency=False)
                for name, path in live.items()
                # Cargo and Go write these, and a folder of sources has neither.
                if is_folder_in(folder, path)
                and any((folder / path / it).exists() for it in (".rustc_info.json", "trim.txt"))
            ]

        manifest = folder / f"{_SAVED_CACHES}.manifest"
        await Mirror(self._processes, manifest).copy(await asyncio.to_thread(copies), {})

    async def _copy_installed(self, lease: Lease, checkout: Checkout) -> None:
        """Give the folder the dependencies and the home folder that a run has left."""
        source, target = lease.checkout.path.parent, checkout.path.parent
        ignored = lease.captured.ignored if lease.captured else ()

        def copies() -> list[Copy]:
            provided, top = lease.checkout.provided(), lease.checkout.path
            new = [
                it
                for it in ignored
                if Path(it).name in ("node_modules", "vendor") or python.is_environment(top / it)
            ]
            folders = [source / SCRATCH, *map(Path, provided.outside)]
            folders += [top / it for it in {*provided.paths, *new}]
            paths = {str(it.relative_to(source)) for it in folders}
            return [
                Copy(source / it, target / it)
                for it in paths
                if is_folder_in(source, it) and (is_folder_in(target, it) or _is_free(target, it))
            ]

        moves, manifest = {str(source): str(target)}, target / ".installed.manifest"
        await Mirror(self._processes, manifest).copy(await asyncio.to_thread(copies), moves)

    async def digest_of_dependencies(self, lease: Lease) -> str:
        """Return a hash that changes with the dependencies that the user has installed."""
        checkout, sandbox = lease.checkout, lease.worktree.isolation.sandbox
        found = await discover(
            checkout.repository, lease.start.base_tree, checkout.path, sandbox=sandbox
        )
        # The same for each folder of a pool.
        sources = [evolve(each, target=each.source) for each in found.copies]
        try:
            return await Mirror(self._processes).digest(sources)
        except OSError as error:
            raise UserError("unavailable", f"Cannot read the dependencies: {error}") from error


def _is_free(root: Path, path: str) -> bool:
    """Tell whether nothing is at `path`, and the way there has only real folders, or none yet."""
    way = (root / it for it in Path(path).parents)
    is_blocked = any(it.is_symlink() or it.is_file() for it in way)
    return not (is_blocked or os.path.lexists(root / path))
