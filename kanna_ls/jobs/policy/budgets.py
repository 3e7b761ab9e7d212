"""What a job has spent, whether it may spend more, and what it is going to."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from math import ceil
from pathlib import PurePath

from attrs import evolve, frozen

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.ticks import day_of, ticks_of
from kanna_ls.model.job import Cause, Job, Source, UsageTotals
from kanna_ls.model.spec import Budget
from kanna_ls.model.turn import Usage
from kanna_ls.syntax.messages import amount_words, budget_words

_DAY = timedelta(days=1)
# Fewer runs than this show no rate, so they count as spread over at least an hour.
_ENOUGH_RUNS = 3


def cap_of(job: Job, settings: JobSettings) -> Budget:
    return traits.options_of(job).cap or settings.cap


def budget_of(job: Job, settings: JobSettings) -> Budget:
    shared = settings.task_budgets if traits.is_task(job) else {}
    above = (it for folder, it in shared.items() if PurePath(job.project).is_relative_to(folder))
    return traits.options_of(job).budget or next(above, settings.budget)


def _reached(limit: Budget, parts: Sequence[Usage]) -> Budget | None:
    """Return the limit, in the unit that has counted, if the parts come to as much."""
    if sum(map(limit.count, parts)) < limit.amount:
        return None
    return limit.in_tokens if all(each.cost is None for each in parts) else limit


def spent_today(job: Job, now: datetime) -> Usage:
    spend = job.stats.spend
    return spend.on_day if spend.day == day_of(job, now) else Usage()


def _parts_of_today(job: Job, now: datetime) -> list[Usage]:
    """Return the day's usage, with apart the tokens that its cost does not cover."""
    today = spent_today(job, now)
    if today.cost is None:
        return [today]
    unpriced = job.stats.spend.unpriced_on_day
    return [Usage(today.tokens - unpriced, 0, today.cost), Usage(unpriced)]


def charged(job: Job, usage: Usage, now: datetime) -> Job:
    if not usage.tokens:
        return job
    parts = (*_parts_of_today(job, now), usage)
    spend = UsageTotals(
        job.stats.spend.total + usage,
        spent_today(job, now) + usage,
        day_of(job, now),
        sum(each.tokens for each in parts if each.cost is None),
    )
    return evolve(job, stats=evolve(job.stats, spend=spend))


@frozen
class Allowance:
    """What a job may still spend, by its own limits and the budgets of the jobs that pay for it."""

    _job: Job
    _payers: Sequence[Job]
    _now: datetime
    _settings: JobSettings
    # What others have used of the job's own budget.
    _shared: Sequence[Usage] = ()

    def why_no_run(self) -> Reason | None:
        """Return why no run may begin."""
        if (budget := self._spent_budget()) is None:
            return None
        cause = Cause.AWAITS_BUDGET if traits.waits_for_budget(self._job) else Cause.BUDGET_SPENT
        return Reason.of(cause, budget_words(budget))

    def why_stop(self, *used: Usage) -> Reason | None:
        """Return why a run that has used this much must stop: its cap, or a budget."""
        if cap := _reached(cap_of(self._job, self._settings), used):
            return Reason.of(Cause.CAPPED, amount_words(cap))
        budget = self._spent_budget(*used)
        return Reason.of(Cause.BUDGET_REACHED, budget_words(budget)) if budget else None

    def _spent_budget(self, *uncharged: Usage) -> Budget | None:
        """Return the first budget that is spent, of the job and of those that pay for it."""
        jobs = (self._job, *self._payers) if traits.needs_model(self._job) else ()
        for each in filter(traits.needs_model, jobs):
            today = _parts_of_today(each, self._now) if each.stats.spend.total.tokens else []
            today += self._shared if each is self._job else ()
            if budget := _reached(budget_of(each, self._settings), [*today, *uncharged]):
                return budget
        return None


def per_run(job: Job) -> Usage | None:
    total, runs = job.stats.spend.total, job.stats.runs_done
    return _times(total, 1 / runs) if total.tokens and runs else None


def per_day(job: Job, now: datetime, settings: JobSettings) -> Usage | None:
    """Estimate a day's cost at this rate, within the job's limits. None with nothing to go by."""
    each = per_run(job)
    if each is None or job.kind.source is Source.AFTER_RUN:
        return None
    options, runs = traits.options_of(job), _runs_per_day(job, now)
    if options.runs:
        runs = min(runs, options.runs - job.stats.runs_done)
    budget = budget_of(job, settings)
    if budget.count(each) * runs > budget.amount:
        # A run is stopped only after a request, so the one that crosses the budget may count whole.
        runs = min(runs, ceil(round(budget.amount / budget.count(each), 6)))
    return _times(each, runs) if runs > 0 else None


def _runs_per_day(job: Job, now: datetime) -> float:
    done, expires_at = job.stats.runs_done, job.cursor.expires_at
    least = timedelta(seconds=1) if done >= _ENOUGH_RUNS else timedelta(hours=1)
    seen = done * _DAY / max(now - job.created_at, least)
    if job.kind.source is not Source.SCHEDULE:
        return seen * min((expires_at - now) / _DAY, 1) if expires_at else seen
    ticks = ticks_of(job)
    most = ticks.table.runs_per_day() or 0
    if expires_at:
        most = min(most, ticks.count(now, expires_at))
    return min(most, seen) if traits.trigger_command(job) else most


def _times(usage: Usage, factor: float) -> Usage:
    tokens = round(usage.input_tokens * factor), round(usage.output_tokens * factor)
    return Usage(*tokens, usage.cost and usage.cost * factor)
