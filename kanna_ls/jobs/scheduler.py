"""The timer: it claims the ticks that have come due, and follows the clock and the zone."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from attrs import evolve

from kanna_ls.events import Events, JobChanged
from kanna_ls.jobs import traits
from kanna_ls.jobs.ledger import Skip
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.runner import Runner, new_run
from kanna_ls.jobs.ticks import cursor_from, due_ticks, is_one_shot
from kanna_ls.model.errors import OWN_FAULT, Refusal
from kanna_ls.model.job import Job, Source

log = logging.getLogger(__name__)

# asyncio's timers stand still while the machine sleeps, so the wall clock is read this often.
LONGEST_NAP_SECONDS = 30
RETRY_SECONDS = 2
GRACE = timedelta(minutes=1)
SET_BACK = timedelta(days=1)
JOBS_PER_COMMIT = 1_000
OVERTAKEN = Skip("the host fell behind")
_NEVER = datetime.min.replace(tzinfo=UTC)


class Scheduler:
    def __init__(self, machinery: Machinery, runner: Runner, events: Events) -> None:
        self._machinery = machinery
        self._store = machinery.services.store
        self._clock = machinery.clock
        self._runner = runner
        self._started_at = self._latest = self._clock.now()
        # The host's zone when the jobs were last aligned with it.
        self._zone: str | None = None
        self._handover: datetime | None = None
        self._changed = asyncio.Event()
        events.on(JobChanged, lambda _: self._changed.set())

    async def run(self, handover: datetime | None = None) -> None:
        """Ticks since `handover` were left to us by an older host, and so are not missed."""
        self._handover = handover
        while True:
            try:
                if self.tick():
                    await asyncio.sleep(0)
                    continue
                wake = self._store.jobs.next_wake()
            except Refusal:
                # The store has told the user. No cursor has moved, so no tick is lost.
                await asyncio.sleep(RETRY_SECONDS)
                continue
            seconds = (wake - self._clock.now()).total_seconds() if wake else LONGEST_NAP_SECONDS
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(seconds, LONGEST_NAP_SECONDS)):
                    await self._changed.wait()

    def tick(self) -> bool:
        """Claim what is due now. True if there may be more."""
        now = self._clock.now()
        # Of those that want one chat, the one that ran longest ago gets it.
        due = sorted(self._store.jobs.due(now), key=lambda job: job.last_started_at or _NEVER)
        if due:
            self._claim_all(due[:JOBS_PER_COMMIT], now)
        if len(due) > JOBS_PER_COMMIT:
            return True
        self._handover = None
        self._follow_clock(now)
        return False

    def _claim_all(self, jobs: list[Job], now: datetime) -> None:
        horizon = self._handover or max(min(self._started_at, now), now - GRACE)
        try:
            with self._store.transaction():
                for job in jobs:
                    self._claim(job, now, horizon)
        except Refusal:
            raise
        except Exception:
            # One job's fault must not stop the timer, so find that job and set it aside.
            if len(jobs) > 1:
                for job in jobs:
                    self._claim_all([job], now)
                return
            log.exception("Could not fire %s", jobs[0].id)
            with self._store.transaction():
                self._machinery.ledger.pause(evolve(jobs[0], expires_at=None), OWN_FAULT)

    def _claim(self, job: Job, now: datetime, horizon: datetime) -> None:
        jobs, ledger = self._store.jobs, self._machinery.ledger
        if (due := due_ticks(job, now, horizon)) and (first := job.next_fire):
            job = evolve(job, next_fire=due.next_fire, claimed_until=now)
            if due.missed:
                job = evolve(job, last_skip=None)
                self._machinery.cards.missed(job, due.missed, first)
            if due.overtaken:
                ledger.skip(job, new_run(job, first, count=due.overtaken), OVERTAKEN)
                job = jobs.get(job.id)
            if due.fire:
                self._runner.fire(job, new_run(job, due.fire, late=due.late))
            else:
                jobs.save(job)
        if job.expires_at and job.expires_at <= now and not jobs.get(job.id).ended:
            ledger.end(jobs.get(job.id), "it has expired")

    def _follow_clock(self, now: datetime) -> None:
        zone = self._clock.zone().name
        if zone != self._zone or now < self._latest - SET_BACK:
            with self._store.transaction():
                for job in self._store.jobs.live():
                    if (aligned := self._rezoned(self._reanchored(job, now), zone, now)) is not job:
                        self._store.jobs.save(aligned)
            self._zone, self._latest = zone, now
        self._started_at, self._latest = min(self._started_at, now), max(self._latest, now)

    def _reanchored(self, job: Job, now: datetime) -> Job:
        """After a small step back the cursor just waits. Waiting over a day would be an outage."""
        step = max(job.anchor, job.claimed_until or job.anchor) - now
        if step <= SET_BACK or job.kind.source is not Source.SCHEDULE:
            return job
        if job.claimed_until and is_one_shot(job):
            return job
        expires_at = job.expires_at and job.expires_at - step
        job = evolve(job, anchor=now, claimed_until=None, expires_at=expires_at)
        text = f"The clock was set back by more than a day, so {job.id} now counts from here."
        self._machinery.cards.notice(job, text)
        return evolve(job, next_fire=cursor_from(job, now))

    def _rezoned(self, job: Job, zone: str, now: datetime) -> Job:
        if job.timezone == zone or traits.options_of(job).tz:
            return job
        job = evolve(job, timezone=zone)
        return evolve(job, next_fire=cursor_from(job, now) or job.next_fire)
