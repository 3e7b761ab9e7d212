"""Claims fires, and sees each run through to its record."""

import asyncio
import logging
from datetime import datetime

from attrs import evolve

from kanna_ls.events import Events, JobChanged
from kanna_ls.jobs import traits
from kanna_ls.jobs.attempt import BUSY, Attempt, Done, Ending
from kanna_ls.jobs.delivery import Report
from kanna_ls.jobs.endings import record_ending
from kanna_ls.jobs.ledger import Skip
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.ticks import is_one_shot
from kanna_ls.model.errors import OWN_FAULT, Refusal
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import Job, Run, RunStatus, Source
from kanna_ls.syntax.wording import budget_words
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

OVERLAP = Skip("the previous run was still going")
STILL_GATING = Skip("the trigger was still running", quiet=True)
CUT_OFF = Done(RunStatus.FAILED, "It was cut off when the kanna-ls host stopped.")


def new_run(job: Job, scheduled_at: datetime, *, late: bool = False, count: int = 1) -> Run:
    status = RunStatus.QUEUED
    return Run(new_id("run"), job.id, job.chat_id, scheduled_at, status, late=late, count=count)


class Runner:
    def __init__(self, machinery: Machinery, events: Events) -> None:
        self._machinery = machinery
        self._store = machinery.services.store
        self._ledger = machinery.ledger
        self._tasks = Tasks()
        # A job has at most one run under way.
        self._live: dict[str, tuple[Attempt, asyncio.Task[None]]] = {}
        events.on(JobChanged, self._job_changed)

    def fire(self, job: Job, run: Run, *, manual: bool = False, events: str | None = None) -> Run:
        """Store `job`, whose cursor may have moved, with its run. The work follows the commit."""
        with self._store.transaction():
            if live := self._live.get(job.id):
                is_gating = live[0].run.tentative and traits.gate_command(job) and not manual
                skip = STILL_GATING if is_gating else OVERLAP
                return self._ledger.skip(job, run, skip, alone=manual)
            attempt = Attempt(self._machinery, job, run, manual=manual, events=events)
            self._store.on_rollback(attempt.release)
            has_gate = traits.gate_command(job) is not None
            obstacle = self._over_budget(job)
            if obstacle or not (has_gate or attempt.reserve_chat()):
                run = self._ledger.skip(job, run, obstacle or BUSY, alone=manual)
                self._ledger.after_skip(self._store.jobs.get(job.id), obstacle or BUSY)
                return run
            if manual or not (has_gate or job.last_skip):
                attempt.run = self._ledger.show(job, run)
            else:
                attempt.run = self._store.runs.save(evolve(run, tentative=True))
                self._store.jobs.save(job)
            self._launch(attempt)
            return attempt.run

    def _over_budget(self, job: Job) -> Skip | None:
        if not job.spend.total.tokens and job.set_by is None:
            return None
        for payer in (job, self._store.jobs.get(job.set_by)) if job.set_by else (job,):
            budget = traits.options_of(payer).budget or self._machinery.settings.budget
            spent = traits.spent_today(payer, self._machinery.clock.now())
            if budget and traits.needs_model(payer):
                amount = spent.tokens if budget.unit == "tokens" else spent.cost or 0
                if amount >= budget.amount:
                    return Skip(f"its budget of {budget_words(budget)} is spent")
        return None

    def _launch(self, attempt: Attempt) -> None:
        self._live[attempt.job.id] = (attempt, self._tasks.start(self._see_through(attempt)))
        self._store.on_rollback(lambda: self._live.pop(attempt.job.id)[1].cancel())

    async def _see_through(self, attempt: Attempt) -> None:
        ending: Ending
        try:
            ending = await attempt.carry_out()
        except Refusal as refusal:
            ending = Done(RunStatus.FAILED, refusal.message)
        except Exception:
            log.exception("The run %s broke down", attempt.run.id)
            ending = Done(RunStatus.FAILED, OWN_FAULT)
        await self._end(attempt, ending)

    async def _end(self, attempt: Attempt, ending: Ending) -> None:
        attempt.phase = "working"
        attempt.release()
        try:
            await self._store.insist(lambda: record_ending(self._machinery, attempt, ending))
        finally:
            del self._live[attempt.job.id]
        await self._go_round(attempt.job.id)

    async def _go_round(self, job_id: str) -> None:
        """The source of loops and goals: the end of one run is the fire of the next."""

        def fire_if_due() -> None:
            job = self._store.jobs.get(job_id)
            if job.is_active and job_id not in self._live and not self._machinery.turns.holding:
                self.fire(job, new_run(job, self._machinery.clock.now()))

        if self._store.jobs.get(job_id).kind.source is Source.AFTER_RUN:
            await self._store.insist(fire_if_due)

    def _job_changed(self, event: JobChanged) -> None:
        job = event.job
        attempt, task = self._live.get(job.id, (None, None))
        if attempt is None or task is None:
            if job.is_active and job.kind.source is Source.AFTER_RUN:
                self._tasks.start(self._go_round(job.id))
        elif attempt.phase != "working" and (job.ended or (job.paused and not attempt.manual)):
            task.cancel()
            attempt.phase = "working"
            why = f"The job {'ended' if job.ended else 'was paused'} before it began."
            ending = self._end(attempt, Done(RunStatus.CANCELLED, why))
            self._live[job.id] = (attempt, self._tasks.start(ending))

    def report(self, job_id: str, message_id: str | None, report: Report) -> bool:
        """False if that message is not the prompt of the job's current run."""
        attempt, _ = self._live.get(job_id, (None, None))
        if attempt is None or message_id is None or attempt.run.message_id != message_id:
            return False
        attempt.report = report
        return True

    async def until_idle(self, job_id: str) -> None:
        while live := self._live.get(job_id):
            await asyncio.wait([live[1]])

    def count_at_work(self) -> int:
        """Those that stopping now would cut short."""
        return sum(attempt.phase != "queued" for attempt, _ in self._live.values())

    def recover(self, *, handed_over: bool) -> None:
        """Settle what the last host left, and set loops and goals going again."""
        with self._store.transaction():
            for run in self._store.runs.unfinished():
                job = self._store.jobs.get(run.job_id)
                attempt = Attempt(self._machinery, job, run, manual=False, events=None)
                is_untouched = run.status is RunStatus.QUEUED and not traits.gate_command(job)
                is_owed = job.kind.source is Source.SCHEDULE and (handed_over or is_one_shot(job))
                if is_untouched and is_owed and job.is_active and traits.starts_turn(job):
                    attempt.run = evolve(run, late=True)
                    self._launch(attempt)
                elif run.started_at is None and job.kind.source is Source.AFTER_RUN:
                    why = "The kanna-ls host stopped before it began."
                    record_ending(self._machinery, attempt, Done(RunStatus.CANCELLED, why))
                else:
                    record_ending(self._machinery, attempt, CUT_OFF)
        for job in self._store.jobs.live():
            if job.kind.source is Source.AFTER_RUN:
                self._tasks.start(self._go_round(job.id))

    async def close(self) -> None:
        await self._tasks.cancel()
