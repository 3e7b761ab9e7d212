"""Leases: the right to work in a job's tree, which one run or turn has at a time."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from attrs import Factory, define, frozen

from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import Change, ChangeOrigin, Isolation, RunResult, StartPoint, Worktree
from kanna_ls.model.workspace import Workspace
from kanna_ls.store.store import Store
from kanna_ls.worktrees.checkout import Checkout


@frozen
class LeaseRequest:
    # The id of the run, or of the turn.
    holder: str
    isolation: Isolation
    # The project in the user's checkout, with the job's environment.
    checkout: Workspace
    # Whose change the work becomes. None: nothing that it writes is kept.
    origin: ChangeOrigin | None = None
    # None: the job's base as it is now, with its open change.
    start: StartPoint | None = None
    # Any free folder of the project's pool will do, since the job does not recur.
    is_pooled: bool = False
    # The change to start from, merged into the base.
    updates: str | None = None
    # The holder has an agent, and so can start from a change that conflicts.
    resolves: bool = False


@frozen
class Collected:
    """What a lease's holder has left."""

    change: Change | None = None
    notes: tuple[str, ...] = ()
    # By its sandbox.
    refused_hosts: tuple[str, ...] = ()


@define(eq=False)
class Lease:
    """A worktree that is ready for its holder."""

    holder: str
    worktree: Worktree
    checkout: Checkout
    start: StartPoint
    workspace: Workspace
    warnings: tuple[str, ...] = ()
    began_ns: int = Factory(time.time_ns)
    # Its files as they were read for a check, until the next turn begins.
    captured: Snapshot | None = None
    # The messages of its agent's commits. Each capture takes the commits themselves away.
    commits: tuple[str, ...] = ()
    # The tree of the last check, and what was left out of it.
    checked_state: tuple[str, ...] = ()
    # The holder sets this before it leaves. None drops what it wrote.
    result: RunResult | None = Factory(lambda: RunResult(failed=True))
    # Filled in as it leaves.
    collected: Collected = Factory(Collected)


class Locks:
    """One lock for each series, and for each folder of a pool.

    A run that waits for a usage limit keeps its series' across a restart.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        # By series or folder: the holder, and whether its work is kept.
        self._holders: dict[str, tuple[str, bool]] = {}
        self._changed = asyncio.Event()

    def _holder(self, series_id: str) -> tuple[str, bool] | None:
        if series_id in self._holders:
            return self._holders[series_id]
        worktree = self._store.worktrees.with_work(series_id)
        run = self._store.runs.find(worktree.work.id) if worktree and worktree.work else None
        return (run.id, True) if run and run.status.is_live else None

    def is_free_for(self, series_id: str, holder: str) -> bool:
        return (held := self._holder(series_id)) is None or held[0] == holder

    def is_worked_in(self, series_id: str, other_than: str) -> bool:
        """Tell whether another run or turn has the lock, and no mere trial or clean-up."""
        return (held := self._holder(series_id)) is not None and held[0] != other_than and held[1]

    @asynccontextmanager
    async def held(
        self, series_id: str, holder: str, *, works: bool = False
    ) -> AsyncIterator[None]:
        while not self.is_free_for(series_id, holder):
            await self._changed.wait()
        self._holders[series_id] = (holder, works)
        try:
            yield
        finally:
            del self._holders[series_id]
            self.notify()

    def notify(self) -> None:
        """Have those who wait for a lock look again."""
        self._changed.set()
        self._changed = asyncio.Event()
