"""The record of what became of each fire, and the stop conditions that follow from it.

Every method belongs inside a transaction, and takes the job as it stands.
"""

from datetime import datetime

from attrs import evolve, frozen

from kanna_ls.chats.services import Services
from kanna_ls.jobs import traits, wording
from kanna_ls.jobs.cards import Cards
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.ticks import day_of, is_one_shot, ticks_of
from kanna_ls.model.job import Job, JobKind, Run, RunStatus, Source, Spend
from kanna_ls.model.popup import Level
from kanna_ls.model.turn import Usage
from kanna_ls.syntax.wording import plural

FAILED_ROUNDS = 3


@frozen
class Skip:
    reason: str
    # The gate said no, which is the job at work and not news: there is no card.
    quiet: bool = False


@frozen
class Over:
    """The job has reached its end."""

    reason: str
    level: Level = "info"


class Ledger:
    def __init__(self, services: Services, clock: Clock, cards: Cards) -> None:
        self._services = services
        self._store = services.store
        self._clock = clock
        self._cards = cards

    def show(self, job: Job, run: Run, summary: str | None = None) -> Run:
        """Store a run that everyone sees, with its card."""
        card_id = self._cards.run(job, run, summary)
        last_skip = job.last_skip if run.card_id else None
        run = self._store.runs.save(evolve(run, card_id=card_id, tentative=False))
        started = run.started_at or job.last_started_at
        self._store.jobs.save(
            evolve(job, last_run=run, last_skip=last_skip, last_started_at=started)
        )
        return run

    def skip(self, job: Job, run: Run, skip: Skip, *, alone: bool = False) -> Run:
        """`run` joins the stretch of skips before it, unless it is to stand `alone`."""
        stretch = job.last_skip
        has_card = alone or not skip.quiet or run.card_id is not None
        if stretch and not (alone or run.card_id) and _goes_on(stretch, skip):
            self._store.runs.delete(evolve(run, tentative=True))
            run = evolve(stretch, count=stretch.count + run.count)
        now = self._clock.now()
        run = evolve(
            run, status=RunStatus.SKIPPED, reason=skip.reason, finished_at=now, tentative=False
        )
        if has_card:
            run = evolve(run, card_id=self._cards.skipped(job, run))
        self._store.runs.save(run)
        other = job.last_run
        is_under_way = other is not None and other.status.is_live and other.id != run.id
        self._store.jobs.save(evolve(job, last_skip=run, last_run=other if is_under_way else run))
        return run

    def after_skip(self, job: Job, skip: Skip) -> None:
        """For a fire that was skipped though no other run of its job is under way."""
        if skip.quiet and self._is_spent(job):
            self.end(job, f"its one fire was skipped: {skip.reason}")
        elif job.is_active and (self._is_spent(job) or job.kind.source is Source.AFTER_RUN):
            # No later tick would make up for it, so it waits for the user.
            self.pause(evolve(job, claimed_until=None), skip.reason)

    def gate_works(self, job: Job) -> Job:
        """An unmet condition shows that a trigger which was failing runs again."""
        if not job.gate_fails:
            return job
        self._announce_recovery(job)
        return evolve(job, failure_streak=0, gate_fails=False)

    def finish(self, job: Job, run: Run, summary: str | None = None) -> None:
        """`run` has its last status. `summary` is what its card says of it."""
        now = self._clock.now()
        streak = job.failure_streak
        if run.status is RunStatus.FAILED:
            streak += 1
            if streak == 1:
                text = f"“{wording.title(job)}” failed: {run.reason}"
                self._cards.pop_up(job, "error", text, run.chat_id)
        elif run.status is RunStatus.COMPLETED:
            streak = 0
            self._announce_recovery(job)
        runs_done = job.runs_done + _counts(run)
        job = evolve(_charged(job, run.usage, now), failure_streak=streak, runs_done=runs_done)
        self.show(job, evolve(run, finished_at=now), summary)
        if job.set_by and run.usage.tokens:
            self._store.jobs.save(_charged(self._store.jobs.get(job.set_by), run.usage, now))

    def _announce_recovery(self, job: Job) -> None:
        if job.failure_streak:
            failures = plural(job.failure_streak, "failed run")
            self._cards.pop_up(job, "info", f"“{wording.title(job)}” works again after {failures}.")

    def check_stops(self, job: Job, run: Run) -> None:
        """After `finish`."""
        if job.ended:
            return
        options = traits.options_of(job)
        goes_round = job.kind.source is Source.AFTER_RUN
        failures = options.failures or self._services.config.settings.jobs.failures
        in_a_row = f"{plural(job.failure_streak, 'run')} in a row failed"
        if goes_round and job.failure_streak >= (options.failures or FAILED_ROUNDS):
            self.conclude(job, Over(in_a_row, "error"))
        # A loop's last round may have done it, so its cap is checked after the verify command.
        elif options.runs and job.runs_done >= options.runs and job.kind is not JobKind.LOOP:
            if job.kind is JobKind.GOAL:
                reason = f"the goal was not met in {plural(job.runs_done, 'turn')}"
                self.conclude(job, Over(reason, "warning"))
            else:
                self.end(job, f"it has had its {plural(job.runs_done, 'run')}")
        elif _counts(run) and self._is_spent(job):
            self.end(job, "it has had its one run")
        elif job.paused:
            return
        elif failures and job.failure_streak >= failures:
            self.pause(job, in_a_row)
        elif goes_round and run.status is RunStatus.CANCELLED and run.started_at:
            self.pause(job, "its turn was stopped")

    def _is_spent(self, job: Job) -> bool:
        if job.next_fire is not None or not is_one_shot(job):
            return False
        return not job.paused or ticks_of(job).next_after(self._clock.now()) is None

    def pause(self, job: Job, reason: str) -> None:
        """The job cannot go on by itself."""
        job = self._store.jobs.save(evolve(job, paused=True, paused_reason=reason, next_fire=None))
        self._tell(job, "warning", f"Paused “{wording.title(job)}” ({job.id}): {reason}")

    def end(self, job: Job, reason: str) -> None:
        job = self.end_quietly(job, reason)
        self._cards.notice(job, _ended(job, reason))

    def conclude(self, job: Job, over: Over) -> None:
        """An end that the user has been waiting for."""
        if not job.ended:
            self._tell(self.end_quietly(job, over.reason), over.level, _ended(job, over.reason))

    def end_quietly(self, job: Job, reason: str) -> Job:
        return self._store.jobs.save(evolve(job, ended=reason, next_fire=None))

    def _tell(self, job: Job, level: Level, text: str) -> None:
        text = f"{text.rstrip('.')}."
        self._cards.notice(job, text)
        self._cards.pop_up(job, level, text)
        self._services.transcripts.mark_unread(job.chat_id)


def _counts(run: Run) -> bool:
    """One that was withdrawn before it began does not."""
    return run.started_at is not None or run.status is RunStatus.FAILED


def _ended(job: Job, reason: str) -> str:
    return f"Ended “{wording.title(job)}” ({job.id}): {reason.rstrip('.')}."


def _goes_on(stretch: Run, skip: Skip) -> bool:
    return stretch.card_id is None if skip.quiet else stretch.reason == skip.reason


def _charged(job: Job, usage: Usage, now: datetime) -> Job:
    if not usage.tokens:
        return job
    today = traits.spent_today(job, now) + usage
    return evolve(job, spend=Spend(job.spend.total + usage, today, day_of(job, now)))
