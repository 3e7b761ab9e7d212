"""What a job has spent, and whether it may spend more."""

from datetime import datetime

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.causes import Why, because
from kanna_ls.jobs.rules.ticks import day_of
from kanna_ls.model.job import Cause, Job, Spend
from kanna_ls.model.turn import Usage
from kanna_ls.syntax.wording import budget_words


def charged(job: Job, usage: Usage, now: datetime) -> Job:
    if not usage.tokens:
        return job
    today = traits.spent_today(job, now) + usage
    spend = Spend(job.tally.spend.total + usage, today, day_of(job, now))
    return evolve(job, tally=evolve(job.tally, spend=spend))


def spent_budget(job: Job, now: datetime, settings: JobSettings) -> Why | None:
    if not job.tally.spend.total.tokens:
        return None
    budget = traits.options_of(job).budget or settings.budget
    if budget is None or not traits.needs_model(job):
        return None
    spent = traits.spent_today(job, now)
    amount = spent.tokens if budget.unit == "tokens" else spent.cost or 0
    return because(Cause.BUDGET_SPENT, budget_words(budget)) if amount >= budget.amount else None
