"""What every surface does with a change: read, apply, revert, discard, branch."""

import asyncio
import logging
import os
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from datetime import datetime, timedelta
from pathlib import Path
from weakref import WeakValueDictionary

from attrs import evolve

from kanna_ls.changes import applying, diffs, messages, rules, staging
from kanna_ls.changes.branching import make_branch
from kanna_ls.changes.edit_tracker import EditTracker
from kanna_ls.changes.migration import move_old_refs
from kanna_ls.changes.object_store import ObjectStore
from kanna_ls.changes.repository import Repositories, Repository
from kanna_ls.changes.series import ChangeSeries
from kanna_ls.events import CHANGE_SAVED, listens
from kanna_ls.model.change import Change, ChangeState, Isolation
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.store.backup import changes_folder
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

KEEP_SETTLED = timedelta(days=30)
# Of one job: its superseded changes, its edits of the checkout, and those of them that took
# uncommitted work, whose only copy they may hold.
KEEP_PER_JOB, KEEP_USERS_WORK = 10, 100
_PRUNE_ROWS = 50
_REFRESH_SECONDS = 0.5


class Changes:
    def __init__(
        self,
        store: Store,
        processes: ProcessRunner,
        projects: Projects,
        now: Callable[[], datetime],
    ) -> None:
        self._store = store
        self._repositories = Repositories(processes, changes_folder(store.path))
        self._projects = projects
        self.now = now
        self._series = WeakValueDictionary[tuple[str, str], ChangeSeries]()
        # By the top of a checkout.
        self.trackers = defaultdict[str, EditTracker](lambda: EditTracker(store))
        # By the top of a checkout. Until one is done, the old refs keep its changes readable.
        self._migrations: dict[Path, asyncio.Task[None]] = {}
        self._trimming: set[str] = set()
        # By open change: the commit of its base that `_refresh` last measured it against.
        self._measured: dict[str, str | None] = {}
        self._refreshing: asyncio.Task[None] | None = None
        self._tasks = Tasks()

    def series(self, isolation: Isolation) -> ChangeSeries:
        job_id, subject = isolation.job_id, isolation.subject
        new = ChangeSeries(self._store, self.now, job_id, subject)
        return self._series.setdefault((job_id, subject), new)

    @asynccontextmanager
    async def _locked(self, change_id: str) -> AsyncIterator[Change]:
        """Hold the change's series and checkout, and give the change as it then is."""
        change = self._store.changes.get(change_id)
        series = change.isolation and self.series(change.isolation)
        async with series.lock if series else nullcontext(), self.trackers[change.root].lock:
            yield self._store.changes.get(change.id)

    async def locate(self, checkout: Workspace) -> Repository:
        """Return the repository that holds this folder, or raise `UserError` with the cause."""
        repository = await self._repositories.locate(checkout)
        if repository.root not in self._migrations and self._store.changes.old_refs():
            moving = move_old_refs(self._store, self._repositories, repository)
            self._migrations[repository.root] = self._tasks.start(moving)
        return repository

    async def repository(self, project: str, root: str) -> Repository:
        return await self.locate(Workspace(Path(root), await self._projects.environment(project)))

    def _objects_of(self, change: Change) -> ObjectStore:
        return self._repositories.store_of(change.root, len(change.after), {})

    async def _repository_with(self, change: Change) -> Repository:
        if not await asyncio.to_thread(os.path.isdir, change.root):
            git = shlex.join(["git", "--git-dir", str(self._objects_of(change).folder)])
            message = (
                f"{change.root} no longer exists. Move or clone the repository back there, or get"
                f" {change.id} as a patch: `{git} diff --binary {change.before} {change.after}`."
            )
            raise UserError("notFound", message, field="changeId")
        repository = await self.repository(change.project, change.root)
        if not await repository.resolve(change.after, "tree"):
            message = f"{repository.objects.folder} no longer holds {change.id}. Discard it."
            raise UserError("notFound", message, field="changeId")
        return repository

    async def read(self, change_id: str, path: str | None) -> tuple[Change, diffs.DiffText]:
        change = self._store.changes.get(change_id)
        repository = await self._repository_with(change)
        if path is None:
            await self._rebase(repository, change)
        text = await diffs.read(repository, change, path)
        return self._store.changes.get(change.id), text

    async def rebased(self, change: Change) -> Change:
        """Return the change as it stands against its base now, if that can be found out."""
        with suppress(UserError):
            await self._rebase(await self._repository_with(change), change)
        return self._store.changes.find(change.id) or change

    async def _rebase(self, repository: Repository, change: Change) -> None:
        if change.state is ChangeState.OPEN and change.isolation:
            await self.series(change.isolation).rebase(repository, change)

    async def refresh(self) -> None:
        """Measure the open changes whose base has moved. What takes long goes on afterwards."""
        if not self._store.changes.open():
            return
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = self._tasks.start(self._refresh(fetch=False))
        await asyncio.wait([self._refreshing], timeout=_REFRESH_SECONDS)

    async def _refresh(self, *, fetch: bool) -> None:
        by_base = defaultdict[tuple[str, str, str | None], list[Change]](list)
        for change in self._store.changes.open():
            if change.isolation:
                base = self.series(change.isolation).base_of(change)
                by_base[change.project, change.root, base].append(change)
        measured: dict[str, str | None] = {}
        for (project, root, base), changes in by_base.items():
            with suppress(UserError):  # The repository or its remote is away. Review says so.
                repository = await self.repository(project, root)
                tip = await repository.base_commit(base, fetch=fetch)
                for change in changes:
                    if tip != self._measured.get(change.id, change.base):
                        await self._rebase(repository, change)
                    measured[change.id] = tip
        self._measured = measured

    async def apply(self, change_id: str) -> Change:
        return await self._apply_or_revert(self._store.changes.get(change_id), "apply")

    async def revert(self, change_id: str) -> Change:
        return await self._apply_or_revert(self._store.changes.get(change_id), "revert")

    async def _apply_or_revert(self, change: Change, action: rules.ChangeAction) -> Change:
        try:
            # It goes on to its end, even if the client that asked has left.
            return await self._tasks.run_shielded(self._apply_or_revert_locked(change.id, action))
        except UserError as error:
            if error.reason == "conflict":
                change = await self.rebased(change)
                if change.isolation and change.state is ChangeState.OPEN:
                    message = f"{error.message} {messages.way_past_conflict(change)}"
                    raise UserError("conflict", message) from error
            raise

    async def _apply_or_revert_locked(self, change_id: str, action: rules.ChangeAction) -> Change:
        async with self._locked(change_id) as change:
            updated = rules.after(change, action, self.now())
            await self._finish_journals(change.root)
            repository = await self._repository_with(change)
            async with self.trackers[change.root].outside_edit():
                await applying.ApplyOperation(self._store, repository, action, updated).run()
            await self._restage(repository, change, action)
            return self._store.changes.get(change_id)

    async def _restage(
        self, repository: Repository, change: Change, action: rules.ChangeAction
    ) -> None:
        """Do to the index what was done to the files, unless there has been a commit since."""
        if (staged := change.staged) and await repository.resolve("HEAD") == change.base:
            sides = (staged.before, staged.after)
            try:
                await staging.restage(repository, *(sides if action == "apply" else sides[::-1]))
            except UserError as error:
                text = messages.not_restaged(error.message)
                self._store.pop_up(Popup("warning", text, change.project))

    async def _finish_journals(self, root: str) -> None:
        for journal in self._store.changes.journals():
            if journal.root == root:
                await applying.finish_or_roll_back(self._store, journal)

    async def discard(self, change_id: str) -> Change:
        async with self._locked(change_id) as change:
            return self._store.changes.save(rules.after(change, "discard", self.now()))

    async def mark_merged(self, change_id: str, into: str) -> None:
        """Record that a forge has merged an open change into the remote's branch `into`."""
        async with self._locked(change_id) as change:
            if change.state is ChangeState.OPEN and change.isolation:
                applied = rules.settled(change, ChangeState.APPLIED, self.now())
                # A local base gets it only with the user's next pull.
                applied = evolve(applied, awaits_base=change.isolation.base != into)
                await self._store.write(lambda: self._store.changes.save(applied))

    async def branch(self, change_id: str, name: str | None) -> Change:
        table = self._store.changes
        async with self._locked(change_id) as change:
            made = await make_branch(await self._repository_with(change), change, name)
            await self._store.write(
                lambda: table.update(change.id, branch=made.branch, notes=made.notes)
            )
            return table.get(change.id)

    async def delete(self, change_id: str) -> None:
        async with self._locked(change_id) as change:
            if change.state is ChangeState.OPEN:
                message = f"{change.id} is open. Apply or discard it first."
                raise UserError("invalid", message, field="changeId")
            await self._store.write(lambda: self._store.changes.delete(change.id))
            await self._objects_of(change).release(change.id)

    @listens(CHANGE_SAVED)
    def trim(self, change: Change) -> None:
        """Delete, in the background, the changes that a job has too many of."""
        if (job_id := change.origin.job_id) and job_id not in self._trimming:
            self._trimming.add(job_id)
            self._tasks.start(self._trim(job_id))

    async def _trim(self, job_id: str) -> None:
        table = self._store.changes
        try:
            while surplus := table.surplus(job_id, KEEP_PER_JOB, KEEP_USERS_WORK):
                for change in surplus:
                    await self.delete(change.id)
        finally:
            self._trimming.remove(job_id)

    async def prune(self) -> None:
        """Delete old changes, but never an open one, and the objects that nothing needs."""
        table = self._store.changes
        for root in set(table.old_refs().values()):
            environment = await self._projects.lasting_environment(root)
            with suppress(UserError):  # It is away, and is tried again in an hour.
                repository = await self.locate(Workspace(Path(root), environment))
                if moving := self._migrations.get(repository.root):
                    await asyncio.wait([moving])
        await self._refresh(fetch=True)
        while old := table.settled_before(self.now() - KEEP_SETTLED, _PRUNE_ROWS):
            for change in old:
                await self.delete(change.id)
        await self._store.write(table.delete_unused_series)
        environment = await self._projects.lasting_environment(None)
        for objects in await asyncio.to_thread(self._repositories.stores, environment):
            try:
                await objects.prune()
            except (UserError, OSError) as error:
                log.warning("Cannot prune %s: %s", objects.folder, error)

    def recover(self) -> None:
        """Roll back what a host that was killed has left half applied."""
        for root in {journal.root for journal in self._store.changes.journals()}:
            self._tasks.start(self._recover(root))

    async def _recover(self, root: str) -> None:
        async with self.trackers[root].lock:
            try:
                await self._finish_journals(root)
            except UserError as error:
                self._store.pop_up(Popup("error", error.message))

    async def close(self) -> None:
        await self._tasks.drain()
