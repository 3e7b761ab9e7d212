"""How often a job will run and what that will cost, within its own limits."""

from datetime import datetime

from kanna_ls.model.spec import UNLIMITED, Budget, JobOptions
from kanna_ls.model.turn import Usage
from kanna_ls.syntax.messages import amount_words, budget_words, plural
from kanna_ls.syntax.timetable import Timetable


def estimate_cost(
    table: Timetable,
    options: JobOptions,
    now: datetime,
    *,
    runs_done: int = 0,
    expires_at: datetime | None = None,
    budget: Budget | None = None,
    per_run: Usage | None = None,
) -> str:
    """Describe a job's rate and cost, as in `288 runs a day, about $3.10 a day`.

    `budget` is the default, which is named only where it binds. `per_run` is what a run has used.
    """
    budget = options.budget or budget
    if budget and budget != UNLIMITED and per_run and per_run.cost is None:
        budget = budget.in_tokens
    if (daily := table.runs_per_day()) is None:
        return table.rate_words()
    # The most that `runs=` and `expires=` allow. None for a job that never ends.
    limits = [] if options.runs is None else [max(options.runs - runs_done, 0)]
    if end := expires_at or (options.expires and now + options.expires):
        limits.append(table.count(now, end))
    left = min(limits, default=None)
    total = f"{plural(left or 0, 'run')} {'left' if runs_done else 'in all'}"
    if left is not None and left <= max(daily, 1):
        runs, count, period = total, float(left), ""
    else:
        runs = table.rate_words() + ("" if left is None else f", {total}")
        count, period = daily, " a day"
    is_binding = (
        budget.count(per_run) * count > budget.amount if budget and per_run else options.budget
    )
    if budget and budget != UNLIMITED and is_binding:
        return f"{runs}, within a budget of {budget_words(budget)}"
    if per_run is None or not per_run.tokens or not count:
        return runs
    cost, tokens = per_run.cost, per_run.tokens
    spend = Budget(tokens * count, "tokens") if cost is None else Budget(cost * count, "usd")
    return f"{runs}, about {amount_words(spend)}{period}"
