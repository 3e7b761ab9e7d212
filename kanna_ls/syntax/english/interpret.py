"""The schedules that fit what a phrase says."""

import re
from collections.abc import Collection, Sequence
from datetime import date, time
from functools import lru_cache
from itertools import islice, product

from attrs import evolve, frozen

from kanna_ls.syntax.describe import consecutive
from kanna_ls.syntax.english.clauses import TWO_JOBS, Clauses, read_clauses
from kanna_ls.syntax.english.clock import HOUR, PARTS, AmbiguousPhrase, resolve
from kanna_ls.syntax.errors import shown
from kanna_ls.syntax.fields import valid_fields
from kanna_ls.syntax.messages import clock_words
from kanna_ls.syntax.pattern import DAY
from kanna_ls.syntax.schedule import is_schedule
from kanna_ls.syntax.values import length_text

MOST_CHARS = 200
_MOST_READINGS = 3
_WEEK, _YEAR = frozenset(range(7)), frozenset(range(1, 13))
_WORKING_DAY = (9 * HOUR, 17 * HOUR)
_CONFLICTING = "its parts do not go together"
_AND = re.compile(r"(?:and|&)\s+(?:on\s+)?", re.IGNORECASE)


@frozen
class Interpretation:
    schedule: str
    tz: str | None = None
    # Set where cron fields stand for single runs.
    runs: int | None = None


@frozen
class Interpretations:
    # One, and then no other is plausible. Or two or three, or none.
    readings: tuple[Interpretation, ...]
    # Why there is not just one.
    cause: str | None
    clauses: Clauses

    @property
    def is_whole(self) -> bool:
        """Whether every word belongs to a schedule, even if to one that cannot be armed."""
        return self.clauses.matched > 0 and self.clauses.stuck_at is None


@lru_cache(maxsize=1_024)
def interpret(phrase: str) -> Interpretations:
    given = read_clauses(phrase) if len(phrase) <= MOST_CHARS else Clauses()
    if given.blocker or not given.matched:
        return Interpretations((), given.blocker, given)
    if given.stuck_at is not None:
        unknown = Interpretations((), f"{shown(phrase[given.stuck_at :])} is not understood", given)
        return _two_in_one(phrase, given.stuck_at) or unknown
    # Each choice that the phrase leaves open adds its cause here.
    open_points: list[str] = []
    try:
        found = _readings(given, open_points)
    except AmbiguousPhrase as error:
        return Interpretations((), str(error), given)
    zones: Sequence[str | None] = given.zone.names if given.zone else [None]
    if len(zones) > 1:
        open_points.append("that name stands for several time zones")
    zoned = (evolve(each, tz=zone) for each in dict.fromkeys(found) for zone in zones)
    readings = tuple(islice((e for e in zoned if is_schedule(e.schedule)), _MOST_READINGS))
    if open_points:
        return Interpretations(readings if len(readings) > 1 else (), open_points[0], given)
    return Interpretations(readings, None if readings else "that never occurs", given)


def _two_in_one(phrase: str, at: int) -> Interpretations | None:
    """Join two schedules into one set of fields, as for "mondays at 9am and fridays at 9am"."""
    if not (link := _AND.match(phrase, at)):
        return None
    first, rest = interpret(phrase[:at]), phrase[link.end() :]
    if not (first.clauses.repeats and first.clauses.clocks):
        return None
    alone = interpret(rest).clauses
    second = interpret(rest if alone.repeats else f"every {rest}")
    if not (second.is_whole and second.clauses.clocks):
        return None
    if len(first.readings) != 1 or len(second.readings) != 1:
        return Interpretations((), first.cause or second.cause, first.clauses)
    (one,), (other,) = first.readings, second.readings
    ones, others = one.schedule.split(), other.schedule.split()
    if not (alone.repeats or alone.weekdays or alone.dates or alone.months):
        others[-3:] = ones[-3:]  # "every weekday morning at 9 and evening at 6"
    fields = _united(ones, others)
    if fields is None or one.tz not in (None, other.tz):
        return Interpretations((), TWO_JOBS, first.clauses)
    return Interpretations((Interpretation(fields, other.tz),), None, first.clauses)


def _united(one: list[str], other: list[str]) -> str | None:
    """Fields that differ only in their hours, or only in their weekdays."""
    a, b = valid_fields(one), valid_fields(other)
    if a and b and len(one) == len(other) == 5:
        if one[:4] == other[:4]:
            return " ".join([*one[:4], as_field({*a.weekdays, *b.weekdays}, 7)])
        if (one[0], one[2:]) == (other[0], other[2:]):
            return " ".join([one[0], as_field({*a.hours, *b.hours}, 24), *one[2:]])
    return None


def _readings(given: Clauses, open_points: list[str]) -> list[Interpretation]:
    if given.says_every_day and len(given.weekdays or ()) == 1:  # "what broke on monday every day"
        raise AmbiguousPhrase(TWO_JOBS)
    if given.named_day:
        return _on_named_day(given, given.named_day, open_points)
    if given.start or (given.interval and given.interval < DAY and given.clocks):
        return _from_a_time(given, open_points)
    names_days = any(
        (given.weekdays, given.not_weekdays, given.dates, given.months, given.not_months)
    )
    names_times = any((given.clocks, given.window, given.minutes, given.part, given.vague))
    if given.delay:
        if given.repeats or names_days or names_times:
            raise AmbiguousPhrase("a delay counts from now, and cannot go with a day or a time")
        return [Interpretation(f"in {length_text(given.delay, 'smhd')}")]
    if given.vague in ("biweekly", "fortnight"):
        if given.matched > 1:
            raise AmbiguousPhrase("cron fields cannot say every other week")
        is_open = given.vague == "biweekly"
        open_points.append(
            "it can mean every two weeks or twice a week" if is_open else "it names no day or time"
        )
        return [
            Interpretation("every 336h"),
            Interpretation("0 9 * * 1,4" if is_open else "0 9 1,15 * *"),
        ]
    if given.length and given.matched == 1:
        return _plain_interval(given.length, 1, open_points)
    if given.interval and not (names_days or names_times or given.period):
        return _plain_interval(given.interval, given.count or 1, open_points)
    if given.interval and given.interval > DAY:
        raise AmbiguousPhrase(
            "cron fields cannot count days or weeks, since a step starts again with each month"
        )
    if given.interval or given.minutes:
        return _through_the_day(given, open_points)
    if given.window or given.vague:
        raise AmbiguousPhrase("it does not say how often within those hours")
    return _at_times(given, names_days, open_points)


def _on_named_day(given: Clauses, day: str, open_points: list[str]) -> list[Interpretation]:
    """Interpret a single run such as "tomorrow at 3pm"."""
    others = (given.repeats, given.delay, given.start, given.window, given.minutes, given.vague)
    if any((*others, given.weekdays, given.dates, given.months, (given.count or 1) > 1)):
        raise AmbiguousPhrase(f"{shown(day)} is for a single run, at one time of day")
    is_night = "night" in (given.part, *(clock.part for clock in given.clocks or ()))
    readings = []
    ways = _ways(given, open_points)
    for first, *more in ways if given.clocks or given.part else [(9 * HOUR,), (17 * HOUR,)]:
        if more:
            raise AmbiguousPhrase(TWO_JOBS)
        if first and not (is_night and first < 12 * HOUR):
            readings.append(Interpretation(f"at {day} {_clock(first)}"))
        elif day == "today":  # "tonight at 1" is the next 01:00, also when said after midnight
            readings.append(Interpretation(f"at {_clock(first)}"))
        elif given.clocks:
            raise AmbiguousPhrase("midnight, or a time after it, may belong to the next day")
    return readings


def _from_a_time(given: Clauses, open_points: list[str]) -> list[Interpretation]:
    """Interpret an interval that counts from a time, as in "every 6 hours starting at 2am"."""
    step, clocks = given.interval, [given.start] if given.start else given.clocks or []
    if given.start and (not step or step % HOUR or DAY % step):
        raise AmbiguousPhrase("a job starts when it is armed, and cannot wait for a later time")
    others = (given.window, given.minutes, given.count, given.delay, given.year, given.vague)
    if not step or step % HOUR or DAY % step or any(others) or (given.start and given.clocks):
        raise AmbiguousPhrase(_CONFLICTING)
    ways = resolve(clocks, given.part)
    if given.clocks:
        ways = [way for way in ways if sorted(way) == list(range(min(way) % step, DAY, step))][:1]
    if len(ways) != 1:
        raise AmbiguousPhrase(
            "the time could be in the morning or the evening" if ways else _CONFLICTING
        )
    first = min(ways[0])
    series = [range(first % step, DAY, step)]
    if first >= step:
        open_points.append("it does not say whether the runs go on past midnight")
        series.insert(0, range(first, DAY, step))
    return [
        Interpretation(f"{time_fields(set(times), is_stepped=True)} {days}")
        for times, days in product(series, _days(given, open_points))
    ]


def _plain_interval(seconds: int, count: int, open_points: list[str]) -> list[Interpretation]:
    if count == 1:
        return [Interpretation(f"every {length_text(seconds, 'smh')}")]
    open_points.append("it does not say at which times")
    if 60 % count:
        return []
    fields = f"*/{60 // count} * * * *" + (" *" if seconds == 60 else "")
    return [Interpretation(f"every {length_text(seconds // count, 'smh')}"), Interpretation(fields)]


def _through_the_day(given: Clauses, open_points: list[str]) -> list[Interpretation]:
    """Interpret an interval that keeps to the clock, since it is for some days or hours only."""
    step = given.interval or HOUR
    if given.clocks or given.year or (given.minutes and step % HOUR):
        raise AmbiguousPhrase(_CONFLICTING)
    if not given.interval and given.period:
        raise AmbiguousPhrase("it names minutes, and no hour")
    if given.count not in (None, len(given.minutes or [0])):
        raise AmbiguousPhrase("it does not say at which times")
    if given.part and not given.window:
        raise AmbiguousPhrase(f"it does not say which hours are the {given.part}")
    if not (given.interval or given.repeats or given.minutes != [0]):
        raise AmbiguousPhrase("it does not say how often")
    if given.vague and not given.window:
        open_points.append("it does not say which hours are working hours")
        windows: list[tuple[int, ...]] = [_WORKING_DAY, (8 * HOUR, 18 * HOUR)]
        given = evolve(given, weekdays=given.weekdays or {1, 2, 3, 4, 5})
    else:
        windows = _windows(given, open_points)
    days = _days(given, open_points)
    readings = []
    for window in windows:
        times = _times_in(window, step, given.minutes or [0])
        if max(times) >= DAY and days != ["* * *"]:
            raise AmbiguousPhrase(
                "the hours run past midnight into another day, which needs a second job"
            )
        fields = time_fields({each % DAY for each in times}, is_stepped=True)
        readings += [Interpretation(f"{fields} {each}") for each in days]
    return readings


def _windows(given: Clauses, open_points: list[str]) -> list[tuple[int, ...]]:
    if given.window is None:
        return [()]
    ways = resolve(given.window, given.part)
    start, end = ways[0]
    is_working_day = 7 * HOUR <= start <= 10 * HOUR and 15 * HOUR <= end <= 19 * HOUR
    if len(ways) > 1 and not is_working_day:
        open_points.append("the hours could be in the morning or the evening")
        return ways
    return ways[:1]


def _times_in(window: tuple[int, ...], step: int, minutes: list[int]) -> list[int]:
    if not window:
        if (DAY if step > HOUR else HOUR) % step:
            raise AmbiguousPhrase(
                "that interval does not fit the clock evenly, so cron fields cannot say it"
            )
        return [start + minute * 60 for start in range(0, DAY, step) for minute in minutes]
    start, end = window[0], window[1] + DAY * (window[1] <= window[0])
    if minutes != [0] and start % HOUR:
        raise AmbiguousPhrase(_CONFLICTING)
    # "Every hour from 9 to 5" includes five o'clock. Shorter steps stop at it, as fields must.
    last = end if step >= HOUR else end - 1
    times = [at + minute * 60 for at in range(start, last + 1, step) for minute in minutes]
    if not (times := [each for each in times if each <= last]):
        raise AmbiguousPhrase("that never occurs")
    return times


def _at_times(given: Clauses, names_days: bool, open_points: list[str]) -> list[Interpretation]:
    ways = _ways(given, open_points)
    if given.year:
        return [_moment(given, given.year, way) for way in ways]
    repeats = given.repeats or len(given.weekdays or ()) > 1 or len(given.dates or ()) > 1
    if not (repeats or names_days):
        return [each for way in ways for each in _with_no_day(given, way, open_points)]
    if given.count and not given.period and repeats:
        raise AmbiguousPhrase(_CONFLICTING)
    is_night = "night" in (given.part, *(clock.part for clock in given.clocks or ()))
    days = _days(given, open_points)
    if is_night and days != ["* * *"] and any(each < 12 * HOUR for each in ways[0]):
        if not given.weekdays or given.not_weekdays or max(ways[0]) >= 12 * HOUR:
            raise AmbiguousPhrase("a time after midnight belongs to the next day")
        open_points.append("a time after midnight could be on that day or the next")
        days = _days(evolve(given, weekdays={(day + 1) % 7 for day in given.weekdays}), []) + days
    _check_count(given, len(ways[0]))
    found = [Interpretation(f"{time_fields(set(way))} {each}") for way, each in product(ways, days)]
    if repeats:
        return found
    if not (given.weekdays or given.dates):
        raise AmbiguousPhrase("it names no day")
    once = [evolve(each, runs=len(ways[0])) for each in found]
    if given.count:
        return once
    open_points.append("it does not say whether the job repeats")
    return [each for pair in zip(found, once, strict=True) for each in pair]


def _ways(given: Clauses, open_points: list[str]) -> list[tuple[int, ...]]:
    """Each plausible set of times of day."""
    if given.clocks:
        ways = resolve(given.clocks, given.part)
        if len(ways) > 1:
            open_points.append("the time could be in the morning or the evening")
        return ways
    count = given.count if given.period == "day" and given.count else 1
    open_points.append(f"it names no time{'s' * (count > 1)} of day")
    if count == 1:
        return [(hour * HOUR,) for hour in (PARTS[given.part][1] if given.part else (9, 0))]
    if 24 % count or 8 % (count - 1):
        raise AmbiguousPhrase(open_points[-1])
    start, end = _WORKING_DAY
    return [
        tuple(range(start, end + 1, 8 * HOUR // (count - 1))),
        tuple(range(0, DAY, DAY // count)),
    ]


def _with_no_day(
    given: Clauses, times: tuple[int, ...], open_points: list[str]
) -> list[Interpretation]:
    if not given.clocks:
        raise AmbiguousPhrase("it names no time of day")
    once = Interpretation(f"at {_clock(times[0])}")
    if len(times) == 1 and (given.says_at or given.count):
        return [once]
    open_points.append("it does not say whether the job repeats")
    daily = Interpretation(f"{time_fields(set(times))} * * *")
    return [daily, once if len(times) == 1 else evolve(daily, runs=len(times))]


def _moment(given: Clauses, year: int, times: tuple[int, ...]) -> Interpretation:
    months, dates = given.months or set(), given.dates or set()
    if given.repeats or len(times) * len(months) * len(dates) != 1:
        raise AmbiguousPhrase("a date with a year is for a single run")
    try:
        day = date(year, min(months), min(dates))
    except ValueError:
        raise AmbiguousPhrase("that date never occurs") from None
    if (
        given.weekdays not in (None, {day.isoweekday() % 7})
        or given.not_weekdays
        or given.not_months
    ):
        raise AmbiguousPhrase("that date is on another day of the week")
    return Interpretation(f"at {day} {_clock(times[0])}")


def _check_count(given: Clauses, times: int) -> None:
    days = {"week": given.weekdays, "month": given.dates, "year": given.dates}.get(
        given.period or ""
    )
    if given.period == "year":
        times *= len(given.months or [1])
    if (days or given.period == "day") and given.count not in (None, times * len(days or [1])):
        raise AmbiguousPhrase("it names more or fewer times than it counts")


def _days(given: Clauses, open_points: list[str]) -> list[str]:
    """Each plausible day of month, month and weekday, as three fields."""
    weekdays, dates, months, period = (given.weekdays, given.dates, given.months, given.period)
    if dates and (weekdays or given.not_weekdays):
        raise AmbiguousPhrase("cron fields take a date and a weekday to mean either of them")
    if period == "quarter":
        if months:
            raise AmbiguousPhrase(_CONFLICTING)
        months = {1, 4, 7, 10}
    is_by_date = period in ("month", "quarter", "year")
    is_yearly_date = dates and months and len(months) == 1 and period == "month"
    is_daily_date = dates and (period == "week" or (period == "day" and len(dates) < 3))
    if (is_by_date and (weekdays or given.not_weekdays)) or is_yearly_date or is_daily_date:
        raise AmbiguousPhrase(_CONFLICTING)
    if period == "year" and not months:
        raise AmbiguousPhrase("it names no month")
    kept_days = set(weekdays or _WEEK) - (given.not_weekdays or set())
    kept_months = set(months or _YEAR) - (given.not_months or set())
    if not (kept_days and kept_months):
        raise AmbiguousPhrase("that never occurs")
    month, count = as_field(kept_months, 12), given.count or 1
    if period == "week" and not weekdays:
        open_points.insert(0, "it names no day of the week")
        usual = {1: ["1", "5"], 2: ["1,4", "2,5"], 3: ["1,3,5", "2,4,6"]}.get(count, [])
        return [] if given.not_weekdays else [f"* {month} {each}" for each in usual]
    is_whole_month = months and not (period or weekdays or given.interval or given.part)
    if (is_by_date or is_whole_month) and not dates:
        open_points.insert(0, "it names no day of the month")
        return [
            f"{each} {month} *" for each in {1: ["1", "15"], 2: ["1,15", "10,25"]}.get(count, [])
        ]
    return [f"{as_field(dates, 31) if dates else '*'} {month} {as_field(kept_days, 7)}"]


def _clock(seconds: int) -> str:
    return clock_words(time(seconds // HOUR, seconds // 60 % 60, seconds % 60))


def time_fields(times: set[int], *, is_stepped: bool = False) -> str:
    hours, minutes = {t // HOUR for t in times}, {t // 60 % 60 for t in times}
    seconds = {t % 60 for t in times}
    if len(hours) * len(minutes) * len(seconds) != len(times):
        raise AmbiguousPhrase(
            "one set of cron fields cannot say those times, so they need several jobs"
        )
    write = _stepped_field if is_stepped else as_field
    fields = f"{write(minutes, 60)} {write(hours, 24)}"
    return fields if seconds == {0} else f"{write(seconds, 60)} {fields}"


def _stepped_field(values: Collection[int], size: int) -> str:
    first, *rest = ordered = sorted(values)
    step = rest[0] - first if rest else 0
    if step > 1 and ordered == list(range(0, size, step)) and size % step == 0:
        return f"*/{step}"
    if step > 1 and len(rest) > 1 and ordered == list(range(first, rest[-1] + 1, step)):
        return f"{first}-{rest[-1]}/{step}"
    return as_field(values, size)


def as_field(values: Collection[int], size: int) -> str:
    if len(values) == size:
        return "*"
    return ",".join(
        f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(map(str, run))
        for run in consecutive(sorted(values))
    )
