"""The source of loops and goals: the end of one run is the fire of the next."""

import asyncio

from kanna_ls.events import JOB_CHANGED, listens
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.model.job import Fire, Job, Source
from kanna_ls.store.store import Store


def _is_due(job: Job) -> bool:
    return job.kind.source is Source.AFTER_RUN and job.is_active and not job.stats.open_run_id


class AfterRunSource:
    def __init__(self, store: Store, clock: Clock, dispatcher: RunDispatcher):
        self._store = store
        self._clock = clock
        self._dispatcher = dispatcher
        self._due = asyncio.Queue[str]()

    @listens(JOB_CHANGED)
    def _note(self, job: Job) -> None:
        if _is_due(job):
            self._due.put_nowait(job.id)

    async def run(self) -> None:
        for job in self._store.jobs.view():
            self._note(job)
        while True:
            await self._fire(await self._due.get())

    async def _fire(self, job_id: str) -> None:
        def submit() -> None:
            if (job := self._store.jobs.find(job_id)) and _is_due(job):
                key = f"round {job.stats.runs_done + 1}"
                self._dispatcher.submit(job, Fire(job_id, key, self._clock.now()))

        await self._store.write(submit, forever=True)
