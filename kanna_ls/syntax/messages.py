"""Numbers and times as cards and hovers say them. The words do not follow the locale."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, tzinfo

from kanna_ls.model.spec import Budget
from kanna_ls.model.turn import Usage

# In cron's order, which starts the week on Sunday.
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_UNITS = ((86_400, "day"), (3_600, "hour"), (60, "minute"), (1, "second"))
_NEAR_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}


def plural(n: int, noun: str) -> str:
    return f"{n:,} {noun}" if n == 1 else f"{n:,} {noun}s"


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """Join words as `a`, `a and b` or `a, b and c`."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}"


def duration_words(duration: timedelta) -> str:
    """Spell out a duration to the second: `1 hour`, `90 seconds`, `2 hours 5 minutes`."""
    seconds = abs(round(duration.total_seconds()))
    if seconds == 0:
        return "0 seconds"
    size, noun = next(unit for unit in _UNITS if seconds % unit[0] == 0)
    if seconds // size < 100:
        return plural(seconds // size, noun)
    parts = []
    for size, noun in _UNITS:
        count, seconds = divmod(seconds, size)
        if count:
            parts.append(plural(count, noun))
    return " ".join(parts)


def clock_words(at: datetime | time) -> str:
    return f"{at.hour:02}:{at.minute:02}" + (f":{at.second:02}" if at.second else "")


def date_words(day: date) -> str:
    return f"{WEEKDAYS[day.isoweekday() % 7][:3]} {day.day} {MONTHS[day.month - 1][:3]} {day.year}"


def time_words(at: datetime, now: datetime, zone: tzinfo) -> str:
    """Format a time on the clock of `zone`: `today 15:00` or `Tue 5 Jan 2027 09:00`."""
    local = at.astimezone(zone)
    days_ahead = (local.date() - now.astimezone(zone).date()).days
    return f"{_NEAR_DAYS.get(days_ahead) or date_words(local)} {clock_words(local)}"


def usage_words(usage: Usage) -> str:
    tokens = _token_words(usage.tokens)
    return tokens if usage.cost is None else f"{tokens}, {_cost_words(usage.cost)}"


def budget_words(budget: Budget) -> str:
    """Format a budget as `$2.00 a day` or `500k tokens a day`."""
    return f"{amount_words(budget)} a day"


def amount_words(budget: Budget) -> str:
    """Format an amount as `$2.00` or `500k tokens`."""
    if budget.unit == "usd":
        return _cost_words(budget.amount)
    return _token_words(round(budget.amount))


def _token_words(tokens: int) -> str:
    if tokens < 1_000:
        return plural(tokens, "token")
    amount, suffix = (tokens / 1e3, "k") if tokens < 999_500 else (tokens / 1e6, "M")
    digits = f"{amount:.1f}".removesuffix(".0") if amount < 10 else f"{amount:,.0f}"
    return f"{digits}{suffix} tokens"


def _cost_words(dollars: float) -> str:
    # A cheap run must not look free.
    if 0 < dollars < 0.005:
        return f"${max(dollars, 0.0001):.4f}".rstrip("0")
    return f"${dollars:,.2f}"
