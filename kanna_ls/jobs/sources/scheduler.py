"""The timer: it claims the ticks that have come due, and follows the clock and the zone."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta

from attrs import evolve

from kanna_ls.events import JOB_CHANGED, listens
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import lifecycle
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.policy.events import Skipped
from kanna_ls.jobs.policy.ticks import advanced, due_ticks
from kanna_ls.jobs.runs.dispatcher import RunDispatcher, new_run
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.errors import StorageError, UserError
from kanna_ls.model.job import Cause, Fire, Job
from kanna_ls.store.store import Store
from kanna_ls.tasks import LONGEST_NAP_SECONDS, is_set_within

log = logging.getLogger(__name__)

RETRY_SECONDS = 2
GRACE = timedelta(minutes=1)
JOBS_PER_COMMIT = 1_000
_NEVER = datetime.min.replace(tzinfo=UTC)


class Scheduler:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        writer: JobWriter,
        dispatcher: RunDispatcher,
    ) -> None:
        self._store = store
        self._clock = clock
        self._writer = writer
        self._dispatcher = dispatcher
        self._started_at = self._latest = self._clock.now()
        # The host's zone when the jobs were last aligned with it.
        self._zone: str | None = None
        # Ticks since then were left to us by an older host, and so are not missed.
        self.handover: datetime | None = None
        # Why the last claim could not be stored.
        self._obstacle: str | None = None
        self._changed = asyncio.Event()

    @listens(JOB_CHANGED)
    def _wake(self, _: Job) -> None:
        self._changed.set()

    async def run(self) -> None:
        while True:
            try:
                if self.tick():
                    await asyncio.sleep(0)
                    continue
                wake = self._store.jobs.next_wake()
            except UserError as error:
                # The store has told the user. No cursor has moved, so every tick is still counted.
                self._obstacle = error.cause if isinstance(error, StorageError) else None
                await asyncio.sleep(RETRY_SECONDS)
                continue
            seconds = (wake - self._clock.now()).total_seconds() if wake else LONGEST_NAP_SECONDS
            self._changed.clear()
            await is_set_within(self._changed, min(seconds, LONGEST_NAP_SECONDS))

    def tick(self) -> bool:
        """Claim what is due now. True if there may be more."""
        now = self._clock.now()
        # Of those that want one chat, the one that ran longest ago gets it.
        due = sorted(self._store.jobs.due(now), key=lambda job: job.stats.last_started_at or _NEVER)
        if due:
            self._claim_all(due[:JOBS_PER_COMMIT], now)
        if len(due) > JOBS_PER_COMMIT:
            return True
        self.handover = self._obstacle = None
        self._follow_clock(now)
        return False

    def _claim_all(self, jobs: list[Job], now: datetime) -> None:
        horizon = self.handover or max(min(self._started_at, now), now - GRACE)
        try:
            with self._store.transaction():
                for job in jobs:
                    self._claim(job, now, horizon)
        except UserError:
            raise
        except Exception:
            # One job's fault must not stop the timer, so find that job and set it aside.
            if len(jobs) > 1:
                for job in jobs:
                    self._claim_all([job], now)
                return
            log.exception("Could not fire %s", jobs[0].id)
            faulty = evolve(jobs[0], cursor=evolve(jobs[0].cursor, expires_at=None))
            self._writer.commit(Decision(faulty).auto_pause(Reason.of(Cause.OWN_FAULT)))

    def _claim(self, job: Job, now: datetime, horizon: datetime) -> None:
        writer = self._writer
        if due := due_ticks(job, now, horizon):
            job = advanced(job, due.next_fire, now)
            if due.missed:
                missed = lifecycle.miss(job, due.missed, due.first, self._obstacle)
                job = writer.commit(missed).job
            if due.overtaken:
                overtaken = new_run(job, due.first, count=due.overtaken)
                job = writer.decide(job, overtaken, Skipped(Reason.of(Cause.OVERTAKEN))).job
            if due.fire:
                self._dispatcher.submit(
                    job, Fire(job.id, due.fire.isoformat(), due.fire, late=due.late)
                )
        if job.cursor.expires_at and job.cursor.expires_at <= now:
            writer.commit(Decision(self._store.jobs.get(job.id)).end(Reason.of(Cause.EXPIRED)))

    def _follow_clock(self, now: datetime) -> None:
        zone = self._clock.zone().name
        if zone != self._zone or now < self._latest - lifecycle.SET_BACK:
            with self._store.transaction():
                for job in self._store.jobs.live():
                    if decision := lifecycle.follow_clock(job, now, zone):
                        self._writer.commit(decision)
            self._zone, self._latest = zone, now
        self._started_at, self._latest = min(self._started_at, now), max(self._latest, now)
