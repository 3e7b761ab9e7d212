"""Who has a job's folder. It is one run or one turn at a time."""

import asyncio

from attrs import define

from kanna_ls.model.change import StartPoint
from kanna_ls.store.store import Store
from kanna_ls.worktrees.checkout import Checkout


@define
class Lease:
    work_id: str
    is_follow_up: bool = False
    # These two are known once the folder is ready.
    folder: Checkout | None = None
    start: StartPoint | None = None


class Leases:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.by_job: dict[str, Lease] = {}
        self._freed = asyncio.Event()

    def holder(self, job_id: str) -> str | None:
        if lease := self.by_job.get(job_id):
            return lease.work_id
        # A run that waits out a usage limit keeps the folder across a restart.
        known = self._store.worktrees.find(job_id)
        run = self._store.runs.find(known.work.id) if known and known.work else None
        return run.id if run and run.status.is_live else None

    async def take(self, job_id: str, wanted: Lease) -> Lease:
        """Waits for its turn, unless that work has the folder already."""
        while self.holder(job_id) not in (None, wanted.work_id):
            await self._freed.wait()
        return self.by_job.setdefault(job_id, wanted)

    def release(self, job_id: str, work_id: str) -> None:
        if (lease := self.by_job.get(job_id)) and lease.work_id == work_id:
            del self.by_job[job_id]
        self._freed.set()
        self._freed = asyncio.Event()
