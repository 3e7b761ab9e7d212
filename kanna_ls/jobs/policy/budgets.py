"""What a job has spent, whether it may spend more, and what it is going to."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from attrs import evolve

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


def amount(usage: Usage, limit: Budget) -> float:
    return usage.tokens if limit.unit == "tokens" else usage.cost or 0


def spent_today(job: Job, now: datetime) -> Usage:
    spend = job.stats.spend
    return spend.on_day if spend.day == day_of(job, now) else Usage()


def charged(job: Job, usage: Usage, now: datetime) -> Job:
    if not usage.tokens:
        return job
    spend = UsageTotals(
        job.stats.spend.total + usage, spent_today(job, now) + usage, day_of(job, now)
    )
    return evolve(job, stats=evolve(job.stats, spend=spend))


def spent_budget(job: Job, now: datetime, settings: JobSettings) -> Reason | None:
    if not job.stats.spend.total.tokens:
        return None
    budget = traits.options_of(job).budget or settings.budget
    if budget is None or not traits.needs_model(job):
        return None
    is_spent = amount(spent_today(job, now), budget) >= budget.amount
    return Reason.of(Cause.BUDGET_SPENT, budget_words(budget)) if is_spent else None


def any_spent_budget(
    job: Job, payers: Iterable[Job], now: datetime, settings: JobSettings
) -> Reason | None:
    for each in (job, *payers) if traits.needs_model(job) else ():
        if reason := spent_budget(each, now, settings):
            return reason
    return None


def reached_cap(job: Job, usage: Usage) -> Reason | None:
    cap = traits.options_of(job).cap
    is_reached = cap is not None and amount(usage, cap) >= cap.amount
    return Reason.of(Cause.CAPPED, amount_words(cap)) if cap and is_reached else None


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
    if (budget := options.budget or settings.budget) and amount(each, budget):
        # The budget is checked before a run, so there is always room for one.
        runs = min(runs, max(budget.amount / amount(each, budget), 1))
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
