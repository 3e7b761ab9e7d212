"""What every surface does with a change: read, apply, revert, discard, branch."""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from attrs import evolve

from kanna_ls.changes import applying, diffs, rules
from kanna_ls.changes.branching import make_branch
from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import Repository, kept_refs, locate
from kanna_ls.changes.series import Series
from kanna_ls.changes.shielding import drain, run_shielded
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

KEEP_SETTLED = timedelta(days=30)
_PRUNE_ROWS = 50


class Changes:
    def __init__(
        self,
        store: Store,
        processes: ProcessRunner,
        projects: Projects,
        now: Callable[[], datetime],
    ) -> None:
        self._store = store
        self._processes = processes
        self._projects = projects
        self.now = now
        self.series = Series(store, now)
        # By the top of a checkout: one thing at a time is done to its files and its changes.
        self._locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._tasks = Tasks()

    async def repository(self, project: str, root: str) -> Repository:
        environment = await self._projects.environment(project)
        return await locate(Git(self._processes, Workspace(Path(root), environment)))

    async def _repository_with(self, change: Change) -> Repository:
        if not await asyncio.to_thread(os.path.isdir, change.root):
            refs = kept_refs(change.id)
            message = (
                f"{change.root} no longer exists. If it has moved, or was a linked worktree,"
                f" `git diff {refs}before {refs}after` in its repository shows {change.id}."
            )
            raise UserError("notFound", message, field="changeId")
        repository = await self.repository(change.project, change.root)
        if not await repository.resolve(change.after, "tree"):
            message = f"The repository {change.root} no longer holds {change.id}. Discard it."
            raise UserError("notFound", message, field="changeId")
        return repository

    async def read(self, change_id: str, path: str | None) -> tuple[Change, diffs.DiffText]:
        change = self._store.changes.get(change_id)
        repository = await self._repository_with(change)
        if path is None:
            await self._catch_up(repository, change)
        reading = await diffs.read(repository, change, path)
        return self._store.changes.get(change.id), reading

    async def rebased(self, change: Change) -> Change:
        """As it stands against its job's base now, if that can be found out."""
        with suppress(UserError):
            await self._catch_up(await self._repository_with(change), change)
        return self._store.changes.find(change.id) or change

    async def _catch_up(self, repository: Repository, change: Change) -> None:
        if change.state is ChangeState.OPEN and change.isolation:
            worktree = self._store.worktrees.find(change.isolation.job_id)
            isolation = worktree.isolation if worktree else change.isolation
            if base := await repository.find_base(isolation.base):
                await self.series.rebase(repository, isolation.job_id, base)

    async def apply(self, change_id: str) -> Change:
        return await self._move(self._store.changes.get(change_id), "apply")

    async def revert(self, change_id: str) -> Change:
        return await self._move(self._store.changes.get(change_id), "revert")

    async def _move(self, change: Change, action: rules.ChangeAction) -> Change:
        # It goes on to its end, even if the client that asked has left.
        return await run_shielded(self._tasks, self._move_alone(change.id, change.root, action))

    async def _move_alone(self, change_id: str, root: str, action: rules.ChangeAction) -> Change:
        table = self._store.changes
        async with self._locks[root]:
            change = table.get(change_id)
            moved = rules.after(change, action, self.now())
            await self._wind_up(root)
            repository = await self._repository_with(change)

            def record(found: str, left: str) -> None:
                table.save(evolve(moved, applied_as=(found, left) if action == "apply" else None))

            old, new = change.before, change.after
            if action == "revert":
                new, old = change.applied_as or (old, new)
            carrying = applying.ApplyOperation(
                self._store, repository, f"{change.id}/{action}", record
            )
            try:
                await carrying.carry(old, new)
            except UserError as error:
                if error.reason == "conflict":
                    await self.rebased(change)
                raise
            return table.get(change_id)

    async def _wind_up(self, root: str) -> None:
        for move in self._store.changes.moves():
            if move.root == root:
                await applying.finish_or_roll_back(self._store, move)

    async def discard(self, change_id: str) -> Change:
        table = self._store.changes
        async with self._locks[table.get(change_id).root]:
            return table.save(rules.after(table.get(change_id), "discard", self.now()))

    async def branch(self, change_id: str, name: str | None) -> Change:
        table = self._store.changes
        change = table.get(change_id)
        async with self._locks[change.root]:
            made = await make_branch(await self._repository_with(change), change, name)
            return await self._store.write(
                lambda: table.save(evolve(table.get(change.id), branch=made))
            )

    async def delete(self, change_id: str) -> None:
        table = self._store.changes
        async with self._locks[table.get(change_id).root]:
            change = table.get(change_id)
            if change.state is ChangeState.OPEN:
                message = f"{change.id} is open. Apply or discard it first."
                raise UserError("invalid", message, field="changeId")
            try:
                await (await self.repository(change.project, change.root)).release(change.id)
            except UserError as error:
                log.warning("The refs of %s could not be deleted: %s", change.id, error.message)
            await self._store.write(lambda: table.delete(change.id))

    async def prune(self) -> None:
        """An open change is never pruned."""
        while old := self._store.changes.settled_before(self.now() - KEEP_SETTLED, _PRUNE_ROWS):
            for change in old:
                await self.delete(change.id)

    def recover(self) -> None:
        """Roll back what a host that was killed has left half applied."""
        for root in {move.root for move in self._store.changes.moves()}:
            self._tasks.start(self._recover(root))

    async def _recover(self, root: str) -> None:
        async with self._locks[root]:
            try:
                await self._wind_up(root)
            except UserError as error:
                self._store.pop_up(Popup("error", error.message))

    async def close(self) -> None:
        await drain(self._tasks)
