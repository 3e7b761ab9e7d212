"""Deleting old runs and archiving old chats, in pieces, so that nobody waits for it."""

import asyncio

from attrs import evolve

from kanna_ls.config import Config
from kanna_ls.events import CHAT_REMOVED, RUN_CHANGED, listens
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import Run, RunStatus
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

ARCHIVED_AT_ONCE = 50


class RunRetention:
    def __init__(self, store: Store, config: Config, clock: Clock, tasks: Tasks) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._tasks = tasks
        self._sweep: asyncio.Task[None] | None = None

    async def prune_runs(self) -> None:
        await self._store.runs.sweep()
        if keep := self._config.settings.jobs.keep_runs:
            tallies = [job.stats for job in self._store.jobs.view()]
            spared = {each for it in tallies for each in (it.last_run_id, it.last_done_id)}
            await self._store.runs.prune(self._clock.now() - keep, spared)

    @listens(CHAT_REMOVED)
    def _sweep_soon(self, _: Chat) -> None:
        if self._sweep:
            self._sweep.cancel()
        self._sweep = self._tasks.start(self._store.runs.sweep())

    @listens(RUN_CHANGED)
    def _run_changed(self, run: Run) -> None:
        if run.finished_at and run.status is not RunStatus.SKIPPED:
            job = self._store.jobs.get(run.job_id)
            if (retain := traits.options_of(job).retain) is not None:
                self._tasks.start(self._archive_surplus(job.id, retain))

    async def _archive_surplus(self, job_id: str, retain: int) -> None:
        """Archive all but the newest `retain` of the job's chats, a few at a time."""

        def archive_some() -> bool:
            surplus = self._store.chats.beyond_retention(job_id, retain, ARCHIVED_AT_ONCE)
            idle = [chat for chat in surplus if not chat.has_active_job]
            for chat in idle:
                self._store.chats.save(evolve(chat, archived=True))
            return bool(idle)

        while await self._store.write(archive_some):  # noqa: ASYNC110
            await asyncio.sleep(0)
