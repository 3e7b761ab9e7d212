"""Cron fields in English."""

from collections.abc import Callable, Sequence
from datetime import time
from functools import lru_cache

from kanna_ls.syntax.messages import MONTHS, WEEKDAYS, clock_words, listed
from kanna_ls.syntax.pattern import Pattern, Values

# Up to this many times or windows a day are named one by one.
_FEW = 4


# Every change of a job, and so every fire, goes to the clients with these words.
@lru_cache(maxsize=16_384)
def pattern_words(pattern: Pattern) -> str:
    times, days = _times(pattern), _days(pattern)
    on_the_clock = times.startswith("at ") and times[3].isdigit()
    if not days:
        return f"every day {times}" if on_the_clock else times
    return f"{times}, {days}"


def _times(pattern: Pattern) -> str:
    seconds, minutes, hours = pattern.seconds, pattern.minutes, pattern.hours
    if pattern.times_a_day <= _FEW:
        return _each_time(pattern)
    if len(seconds) == len(minutes) == 1:
        return _hourly(pattern)
    within_hour = _within_hour(seconds, minutes)
    if len(hours) == 24:
        repeats = _cycle(minutes, 60) is not None
        return within_hour if repeats else f"{within_hour} of every hour"
    runs = consecutive(hours)
    if len(runs) > _FEW:
        step = _cycle(hours, 24)
        which = f"every {_ordinal(step)} hour" if step else _numbered("hour", hours)
        return f"{within_hour} during {which}"
    windows = [
        f"from {clock_words(time(run[0], minutes[0], seconds[0]))} "
        f"to {clock_words(time(run[-1], minutes[-1], seconds[-1]))}"
        for run in runs
    ]
    if len(minutes) == 1 and len(runs) == len(hours):  # the windows already name the minute
        within_hour = _within_hour(seconds, tuple(range(60))).removesuffix(" of every minute")
    return f"{within_hour} {listed(windows)}"


def _each_time(pattern: Pattern) -> str:
    clocks = [
        clock_words(time(hour, minute, second))
        for hour in pattern.hours
        for minute in pattern.minutes
        for second in pattern.seconds
    ]
    return f"at {listed(clocks)}"


def _hourly(pattern: Pattern) -> str:
    hours = pattern.hours
    first, last = (
        clock_words(time(hour, pattern.minutes[0], pattern.seconds[0]))
        for hour in (hours[0], hours[-1])
    )
    step = _step(hours)
    if step is None:
        return _each_time(pattern)
    if _cycle(hours, 24):
        return _every(step, "hour") + ("" if first == "00:00" else f" at {first[2:]}")
    return f"{_every(step, 'hour')} from {first} to {last}"


def _within_hour(seconds: Values, minutes: Values) -> str:
    minute_step, second_step = _cycle(minutes, 60), _cycle(seconds, 60)
    if seconds == (0,):
        return (
            _every(minute_step, "minute") if minute_step else f"at {_numbered('minute', minutes)}"
        )
    if second_step and minute_step == 1:
        return _every(second_step, "second")
    if minute_step:
        which = "every minute" if minute_step == 1 else f"every {_ordinal(minute_step)} minute"
    else:
        which = _numbered("minute", minutes)
    if second_step:
        return f"{_every(second_step, 'second')} during {which}"
    return f"at {_numbered('second', seconds)} of {which}"


def _days(pattern: Pattern) -> str:
    """Describe the days that match. Empty for every day."""
    any_date, any_weekday = len(pattern.days) == 31, len(pattern.weekdays) == 7
    if pattern.either_day and (any_date or any_weekday):
        any_date = any_weekday = True
    months = "" if len(pattern.months) == 12 else _ranges(pattern.months, lambda m: MONTHS[m - 1])
    in_months = f" in {months}" if months else ""
    # Monday first, so that a weekend reads "Saturday and Sunday", unless that breaks up a run.
    week = min(sorted(day or 7 for day in pattern.weekdays), list(pattern.weekdays), key=_pieces)
    weekdays = _ranges(week, lambda day: WEEKDAYS[day % 7])
    if any_date and any_weekday:
        return f"every day{in_months}" if months else ""
    if any_date:
        return (weekdays if " to " in weekdays else f"every {weekdays}") + in_months
    if pattern.days == tuple(range(1, 32, 2)):
        dates = "on the odd dates"
    else:
        dates = f"on the {_ranges(pattern.days, _ordinal)}"
    if any_weekday:
        return f"{dates} of {months or 'every month'}"
    if pattern.either_day:
        also = f"from {weekdays}" if " to " in weekdays else f"every {weekdays}"
        return f"{dates} and {also}{in_months}"
    weekdays = _ranges(week, lambda day: WEEKDAYS[day % 7], "or")
    return f"{dates} of {months or 'every month'}, if that is a {weekdays}"


def _step(values: Values) -> int | None:
    """The distance between the values, if it is always the same."""
    if len(values) < 2:
        return None
    step = values[1] - values[0]
    return step if values == tuple(range(values[0], values[-1] + 1, step)) else None


def _cycle(values: Values, size: int) -> int | None:
    """The step, if it starts at 0 and carries on evenly into the next minute, hour or day."""
    step = _step(values)
    return step if step and values[0] == 0 and step * len(values) == size else None


def _every(step: int, noun: str) -> str:
    return f"every {noun}" if step == 1 else f"every {step} {noun}s"


def _numbered(noun: str, values: Values) -> str:
    if len(values) > 5 and (_step(values) or 1) > 1:
        return f"{noun}s {values[0]}, {values[1]}, {values[2]} … {values[-1]}"
    return f"{noun}{'s' * (len(values) > 1)} {_ranges(values, str)}"


def consecutive(values: Sequence[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for value in values:
        if runs and runs[-1][-1] == value - 1:
            runs[-1].append(value)
        else:
            runs.append([value])
    return runs


def _pieces(values: Sequence[int]) -> int:
    return len(consecutive(values))


def _ranges(values: Sequence[int], name: Callable[[int], str], conjunction: str = "and") -> str:
    parts: list[str] = []
    for run in consecutive(values):
        parts += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return listed(parts, conjunction)


def _ordinal(n: int) -> str:
    return f"{n}{'th' if 10 < n < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(n % 10, 'th')}"
