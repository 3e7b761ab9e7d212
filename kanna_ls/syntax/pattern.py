"""The wall-clock times that cron fields select. Zones do not exist here.

A *wall* is a reading of a clock, as whole seconds since that clock showed 1970-01-01 00:00.
"""

from bisect import bisect_left, bisect_right
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from attrs import frozen

if TYPE_CHECKING:
    from croniter import croniter

DAY = 86_400
MONTH_DAYS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 (a wall has no zone)
_EPOCH_ORDINAL = _EPOCH.toordinal()
_SECOND = timedelta(seconds=1)

Values = tuple[int, ...]


def wall_of(reading: datetime) -> int:
    return (reading - _EPOCH) // _SECOND


@frozen
class Pattern:
    """Each field's values, in order. Sunday is weekday 0."""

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

    def time_of_day(self, index: int) -> int:
        """Seconds from midnight to a matching day's time number `index`, counted from 0."""
        rest, second = divmod(index, len(self.seconds))
        hour, minute = divmod(rest, len(self.minutes))
        return self.hours[hour] * 3_600 + self.minutes[minute] * 60 + self.seconds[second]

    def next_after(self, wall: int) -> int:
        # Most next fires are today or tomorrow, and a look-up finds those ten times sooner.
        day, clock = divmod(wall, DAY)
        passed = self._times_until(clock)
        if passed < self.times_a_day and self._matches(day):
            return day * DAY + self.time_of_day(passed)
        if self._matches(day + 1):
            return (day + 1) * DAY + self.time_of_day(0)
        # Given an aware time, croniter fires a fixed job twice in a repeated hour, and drops
        # some in a skipped one. So it walks the wall clock, and `timetable` minds the zone.
        start = _EPOCH + timedelta(seconds=wall)
        return min(wall_of(each.get_next(datetime, start)) for each in _steppers(self))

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
                wall = day * DAY + self.time_of_day(passed - 1)
                return wall if wall > after else None
        return None

    def _matches(self, day: int) -> bool:
        when = date.fromordinal(_EPOCH_ORDINAL + day)
        if when.month not in self.months:
            return False
        by_date, by_weekday = when.day in self.days, when.isoweekday() % 7 in self.weekdays
        return (by_date or by_weekday) if self.either_day else (by_date and by_weekday)

    def _times_until(self, clock: int) -> int:
        """How many of a day's times are at or before `clock` seconds from midnight."""
        hour, minute, second = clock // 3_600, clock // 60 % 60, clock % 60
        passed = bisect_left(self.hours, hour) * len(self.minutes) * len(self.seconds)
        if hour in self.hours:
            passed += bisect_left(self.minutes, minute) * len(self.seconds)
            if minute in self.minutes:
                passed += bisect_right(self.seconds, second)
        return passed


@lru_cache(maxsize=1_024)
def _steppers(pattern: Pattern) -> list["croniter"]:
    """croniter gets plain lists of numbers, since it reads some ranges and steps its own way."""
    from croniter import croniter  # slow to import, and many hosts never step this far

    def numbers(values: Values, of: int) -> str:
        return "*" if len(values) == of else ",".join(map(str, values))

    times = f"{numbers(pattern.seconds, 60)} {numbers(pattern.minutes, 60)}"
    times += f" {numbers(pattern.hours, 24)}"
    days, weekdays = numbers(pattern.days, 31), numbers(pattern.weekdays, 7)
    sides = [(days, weekdays)]
    if pattern.either_day:
        sides = [("*", weekdays)]
        if any(pattern.days[0] <= MONTH_DAYS[month - 1] for month in pattern.months):
            sides.append((days, "*"))
    return [
        croniter(
            f"{times} {days} {numbers(pattern.months, 12)} {weekdays}",
            _EPOCH,
            day_or=False,
            second_at_beginning=True,
        )
        for days, weekdays in sides
    ]
