"""The source of loops and goals: the end of one run is the fire of the next."""

from kanna_ls.chats.turns import Turns
from kanna_ls.events import Events, JobChanged
from kanna_ls.jobs.runs.runner import Runner
from kanna_ls.model.job import Job, Source
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks


def _is_due(job: Job) -> bool:
    return job.kind.source is Source.AFTER_RUN and job.is_active and not job.stats.open_run_id


class AfterRunSource:
    def __init__(self, store: Store, turns: Turns, runner: Runner, events: Events) -> None:
        self._store = store
        self._turns = turns
        self._runner = runner
        self._tasks = Tasks()
        events.on(JobChanged, lambda event: self._go_round(event.job))

    def recover(self) -> None:
        for job in self._store.jobs.view():
            self._go_round(job)

    def _go_round(self, job: Job) -> None:
        if _is_due(job):
            self._tasks.start(self._store.write(lambda: self._fire(job.id), forever=True))

    def _fire(self, job_id: str) -> None:
        if _is_due(self._store.jobs.get(job_id)) and not self._turns.is_draining:
            self._runner.fire_now(job_id)

    async def close(self) -> None:
        await self._tasks.cancel()
