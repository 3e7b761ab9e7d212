"""The wall-clock times that cron fields select. Zones do not exist here.

A *wall* is a reading of a clock, as whole seconds since that clock showed 1970-01-01 00:00.
"""

from bisect import bisect_left, bisect_right
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from attrs import frozen

DAY = 86_400
MONTH_DAYS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (a wall has no zone)
_EPOCH_ORDINAL = _EPOCH.toordinal()
_SECOND = timedelta(seconds=1)
_NEAR_DAYS = 31

Values = tuple[int, ...]
# Days of the month, months, weekdays, and `Pattern.either_day`.
Dates = tuple[Values, Values, Values, bool]


def wall_of(reading: datetime) -> int:
    return (reading - _EPOCH) // _SECOND


@frozen(cache_hash=True)
class Pattern:
    """Cron fields, each as its values in order. Sunday is weekday 0."""

    seconds: Values
    minutes: Values
    hours: Values
    days: Values
    months: Values
    weekdays: Values
    # Neither day field starts with `*`, so a date need match only one of them.
    either_day: bool
    # Neither minute nor hour starts with `*`, so a clock change neither drops nor doubles a fire.
    fixed: bool

    @property
    def dates(self) -> Dates:
        return self.days, self.months, self.weekdays, self.either_day

    @property
    def times_a_day(self) -> int:
        return len(self.hours) * len(self.minutes) * len(self.seconds)

    @property
    def share_of_days(self) -> float:
        """The part of all days that match, in the long run. Zero: the pattern never occurs."""
        in_months = sum(MONTH_DAYS[month - 1] for month in self.months) + 0.0
        on_dates = sum(bisect_right(self.days, MONTH_DAYS[m - 1]) for m in self.months) + 0.0
        if 2 in self.months:  # it has a 29th in one year of four
            in_months -= 0.75
            on_dates -= 0.75 * (29 in self.days)
        weekly = len(self.weekdays) / 7
        if self.either_day:
            return (on_dates + (in_months - on_dates) * weekly) / 365.25
        return on_dates * weekly / 365.25

    @property
    def shortest_gap(self) -> int:
        """Seconds between the closest two times, were every day to match."""
        gaps, spread = [], 0
        for values, unit in ((self.seconds, 1), (self.minutes, 60), (self.hours, 3_600)):
            gaps += [(later - earlier) * unit - spread for earlier, later in pairwise(values)]
            spread += (values[-1] - values[0]) * unit
        return min([*gaps, DAY - spread])

    def next_after(self, wall: int) -> int:
        day, clock = divmod(wall, DAY)
        passed = self._times_until(clock)
        if passed < self.times_a_day and self._matches(day):
            return day * DAY + self._time_of_day(passed)
        return _next_day(self.dates, day) * DAY + self._time_of_day(0)

    def count(self, after: int, until: int) -> int:
        """How many walls in (after, until] match."""
        if until <= after:
            return 0
        (first, begin), (last, end) = divmod(after, DAY), divmod(until, DAY)
        total = sum(map(self._matches, range(first, last))) * self.times_a_day
        if self._matches(first):
            total -= self._times_until(begin)
        if self._matches(last):
            total += self._times_until(end)
        return total

    def last(self, after: int, until: int) -> int | None:
        """The latest wall in (after, until] that matches."""
        for day in range(until // DAY, after // DAY - 1, -1):
            if self._matches(day) and (passed := self._times_until(until - day * DAY)):
                wall = day * DAY + self._time_of_day(passed - 1)
                return wall if wall > after else None
        return None

    def _matches(self, day: int) -> bool:
        is_daily = len(self.days) + len(self.months) + len(self.weekdays) == 31 + 12 + 7
        return is_daily or _is_among(self.dates, day)

    def _time_of_day(self, index: int) -> int:
        """Seconds from midnight to a day's time number `index`, counted from 0."""
        rest, second = divmod(index, len(self.seconds))
        hour, minute = divmod(rest, len(self.minutes))
        return self.hours[hour] * 3_600 + self.minutes[minute] * 60 + self.seconds[second]

    def _times_until(self, clock: int) -> int:
        """How many of a day's times are at or before `clock` seconds from midnight."""
        hour, minute, second = clock // 3_600, clock // 60 % 60, clock % 60
        passed = bisect_left(self.hours, hour) * len(self.minutes) * len(self.seconds)
        if hour in self.hours:
            passed += bisect_left(self.minutes, minute) * len(self.seconds)
            if minute in self.minutes:
                passed += bisect_right(self.seconds, second)
        return passed


def _is_among(dates: Dates, day: int) -> bool:
    days, months, weekdays, either_day = dates
    when = date.fromordinal(_EPOCH_ORDINAL + day)
    if when.month not in months:
        return False
    by_date, by_weekday = when.day in days, when.isoweekday() % 7 in weekdays
    return (by_date or by_weekday) if either_day else (by_date and by_weekday)


# Jobs that fire together mostly differ in their times, and share their dates.
@lru_cache(maxsize=1_024)
def _next_day(dates: Dates, after: int) -> int:
    # For a near day, looking at each in turn is ten times quicker than setting up croniter.
    for day in range(after + 1, after + 1 + _NEAR_DAYS):
        if _is_among(dates, day):
            return day
    return _far_day(dates, after)


def _far_day(dates: Dates, after: int) -> int:
    """Find the next matching day with croniter, which gets plain numbers and no zone.

    It reads some ranges and steps its own way, and at a clock change it drops or doubles fires.
    """
    from croniter import croniter  # slow to import, and many hosts never step this far

    days, months, weekdays = (",".join(map(str, values)) for values in dates[:3])
    sides = [(days, weekdays)]
    if dates[3]:
        has_date = any(dates[0][0] <= MONTH_DAYS[month - 1] for month in dates[1])
        sides = [("*", weekdays), (days, "*")] if has_date else [("*", weekdays)]
    start = _EPOCH + timedelta(days=after)
    return min(
        wall_of(croniter(f"0 0 {days} {months} {weekdays}", start, day_or=False).get_next(datetime))
        // DAY
        for days, weekdays in sides
    )
