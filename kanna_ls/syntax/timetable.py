"""When a schedule fires. Every time given is aware, and every time returned is in UTC."""

from abc import ABC, abstractmethod
from datetime import UTC, date, datetime, timedelta, tzinfo
from math import floor, isclose
from zlib import crc32

from attrs import define, frozen

from kanna_ls.syntax.clock_changes import first_instant, offset_at, offset_spans, steady_offset
from kanna_ls.syntax.describe import pattern_words
from kanna_ls.syntax.errors import CronError, attempt
from kanna_ls.syntax.messages import clock_words, date_words, duration_words, plural
from kanna_ls.syntax.pattern import DAY, Pattern, wall_of
from kanna_ls.syntax.schedule import Delay, Interval, Moment, NamedDay, read_schedule

_MOST_JITTER = 30 * 60
_MOST_EARLY = 90
_PERIODS = (("day", 1), ("week", 7), ("month", 365.25 / 12), ("year", 365.25))

# Dates and weekdays realign within 40 years, so a pattern with no fire by then has none.
_SEARCH = 41 * 366 * DAY
_SOON = 8 * DAY
# Time ends here, far enough inside the range of `datetime` that no search overflows it.
_EARLIEST = datetime(100, 1, 1, tzinfo=UTC)
_LATEST = datetime(9800, 1, 1, tzinfo=UTC)
_FIRST, _LAST = int(_EARLIEST.timestamp()), int(_LATEST.timestamp())


class Timetable(ABC):
    __slots__ = ()
    is_one_shot = False

    @abstractmethod
    def next_after(self, t: datetime) -> datetime | None:
        """The first fire strictly after `t`. None if there is none, as after a one-shot."""

    @abstractmethod
    def count(self, after: datetime, until: datetime) -> int:
        """How many fires are in (after, until]. It does not step through them."""

    @abstractmethod
    def last_until(self, after: datetime, until: datetime) -> datetime | None:
        """The latest fire in (after, until]."""

    @abstractmethod
    def describe(self) -> str:
        """The schedule in words, such as `at 09:00, Monday to Friday`."""

    @abstractmethod
    def runs_per_day(self) -> float | None:
        """The average number of runs a day. None for a one-shot."""

    @abstractmethod
    def jitter(self, job_id: str) -> timedelta:
        """What to add to each fire of that job. It is always the same, and keeps their order."""

    def upcoming(self, after: datetime, count: int) -> list[datetime]:
        fires: list[datetime] = []
        while len(fires) < count and (fire := self.next_after(fires[-1] if fires else after)):
            fires.append(fire)
        return fires

    def rate_words(self) -> str:
        """Describe the rate by the shortest period that has a run, as in `5 runs a week`."""
        daily = self.runs_per_day()
        if daily is None:
            return "1 run"
        for period, days in _PERIODS:
            runs = daily * days
            # Ten runs a week is not "about 1 run a day".
            if runs > 0.95 and not 1.15 < runs < 1.85:
                about = "" if isclose(runs, round(runs)) else "about "
                return f"{about}{plural(round(runs), 'run')} a {period}"
        years = round(1 / (daily * 365.25))
        return "about 1 run a year" if years < 2 else f"about 1 run every {years} years"


def timetable(schedule: str, zone: tzinfo, anchor: datetime) -> Timetable:
    """Make the timetable of a checked schedule. Intervals and one-shots count from `anchor`."""
    match parsed := read_schedule(schedule):
        case Pattern():
            return _OnTheClock(parsed, zone)
        case Interval(every):
            return _Repeating(every, _bounded(anchor))
        case Delay(wait):
            return _Once(_bounded(anchor) + wait, zone, anchor)
        case Moment(day, clock):
            now = _instant(anchor)
            today = _time(now).astimezone(zone).date()
            on = day.date_from(today) if isinstance(day, NamedDay) else day or today
            wall = wall_of(datetime.combine(on, clock))
            while day is None and first_instant(wall, zone) <= now:
                wall += DAY
            return _Once(_time(first_instant(wall, zone)), zone, anchor)


def schedule_words(schedule: str) -> str:
    """Describe a schedule in words that hold whenever it is armed."""
    match read_schedule(schedule):
        case Delay(wait):
            return f"once, in {duration_words(wait)}" if wait else "once, now"
        case Moment(NamedDay() as named, clock):
            return f"once, {named.words} at {clock_words(clock)}"
        case Moment(date() as day, clock):
            return f"once, on {date_words(day)} at {clock_words(clock)}"
        case Moment(_, clock):
            return f"once, at {clock_words(clock)}"
    return timetable(schedule, UTC, datetime.fromtimestamp(0, UTC)).describe()


def with_date(schedule: str, zone: tzinfo, now: datetime) -> str:
    """Put the date in place of a day such as `tomorrow`, so that it holds if armed later."""
    match read_schedule(schedule):
        case Moment(NamedDay() as day, clock):
            return f"at {day.date_from(now.astimezone(zone).date())} {clock_words(clock)}"
    return schedule


def check_schedule(text: str) -> CronError | None:
    """Return the schedule's error, if any. Its `fix` is the corrected schedule alone."""
    result = attempt(read_schedule, text)
    return result if isinstance(result, CronError) else None


# Not frozen, which would double the cost of making one: that happens at every fire.
@define
class _OnTheClock(Timetable):
    pattern: Pattern
    zone: tzinfo

    def next_after(self, t: datetime) -> datetime | None:
        after = _instant(t)
        if (offset := steady_offset(after, after + _SOON, self.zone)) is not None:
            fire = self.pattern.next_after(after + offset) - offset
            if fire <= after + _SOON < _LAST:
                return _time(fire)
        return self._search(after)

    def _search(self, after: int) -> datetime | None:
        start = after
        while after < min(start + _SEARCH, _LAST):
            offset = offset_at(after, self.zone)
            guess = self.pattern.next_after(after + offset) - offset
            if (fire := self._clear_of_changes(after, offset, guess)) is not None:
                return _time(fire)
            until = guess + DAY
            for span in offset_spans(after, until, self.zone, self.pattern.fixed):
                steady = span.after == after + offset
                wall = guess + offset if steady else self.pattern.next_after(span.after)
                if wall <= span.until:
                    return _time(span.instant(wall))
            after = until  # the clock jumped over the guess
        return None

    def _clear_of_changes(self, after: int, offset: int, guess: int) -> int | None:
        """The next fire, if no clock change is near it or near `after`. No other has a say."""
        zone, later = self.zone, offset_at(guess, self.zone)
        if offset_at(after - DAY, zone) != offset:
            return None
        if guess - after <= 2 * DAY:
            return guess if later == offset else None
        fire = guess + offset - later
        is_clear = offset_at(fire - DAY, zone) == later == offset_at(fire + DAY, zone)
        return fire if is_clear and offset_at(after + DAY, zone) == offset else None

    def count(self, after: datetime, until: datetime) -> int:
        start, end = _instant(after), _instant(until)
        if end <= start:
            return 0
        if (offset := steady_offset(start, end, self.zone)) is not None:
            return self.pattern.count(start + offset, end + offset)
        total = 0
        for span in offset_spans(start, end, self.zone, self.pattern.fixed):
            walls = self.pattern.count(span.after, span.until)
            total += min(walls, 1) if span.skipped else walls
        return total

    def last_until(self, after: datetime, until: datetime) -> datetime | None:
        start, end = _instant(after), _instant(until)
        if end <= start:
            return None
        if (offset := steady_offset(start, end, self.zone)) is not None:
            wall = self.pattern.last(start + offset, end + offset)
            return None if wall is None else _time(wall - offset)
        for span in reversed(list(offset_spans(start, end, self.zone, self.pattern.fixed))):
            if (wall := self.pattern.last(span.after, span.until)) is not None:
                return _time(span.instant(wall))
        return None

    def describe(self) -> str:
        return pattern_words(self.pattern)

    def runs_per_day(self) -> float:
        return self.pattern.times_a_day * self.pattern.share_of_days

    def jitter(self, job_id: str) -> timedelta:
        return _delay(job_id, self.pattern.shortest_gap)


@frozen
class _Repeating(Timetable):
    """An interval. It counts real time from `anchor`, so no clock change moves its fires."""

    every: timedelta
    anchor: datetime

    def next_after(self, t: datetime) -> datetime | None:
        return self.anchor + (self._fires_until(t) + 1) * self.every if t < _LATEST else None

    def count(self, after: datetime, until: datetime) -> int:
        return max(self._fires_until(until) - self._fires_until(after), 0)

    def last_until(self, after: datetime, until: datetime) -> datetime | None:
        fires = self._fires_until(until)
        return self.anchor + fires * self.every if fires > self._fires_until(after) else None

    def describe(self) -> str:
        if self.every == timedelta(days=1):
            return "every 24 hours"  # "every day" would suggest a time of day
        length = duration_words(self.every)
        return f"every {length.removeprefix('1 ') if length.count(' ') == 1 else length}"

    def runs_per_day(self) -> float:
        return timedelta(days=1) / self.every

    def jitter(self, job_id: str) -> timedelta:
        return _delay(job_id, int(self.every.total_seconds()))

    def _fires_until(self, t: datetime) -> int:
        return max((t - self.anchor) // self.every, 0)


@frozen
class _Once(Timetable):
    at: datetime
    zone: tzinfo
    anchor: datetime
    is_one_shot = True

    def next_after(self, t: datetime) -> datetime | None:
        return self.at if t < self.at else None

    def count(self, after: datetime, until: datetime) -> int:
        return int(after < self.at <= until)

    def last_until(self, after: datetime, until: datetime) -> datetime | None:
        return self.at if after < self.at <= until else None

    def describe(self) -> str:
        if self.at == self.anchor:
            return "once, now"
        local = self.at.astimezone(self.zone)
        return f"once, on {date_words(local)} at {clock_words(local)}"

    def runs_per_day(self) -> None:
        return None

    def jitter(self, job_id: str) -> timedelta:
        """Shift a fire on the crowded :00 or :30 earlier, but never to before its arming."""
        local = self.at.astimezone(self.zone)
        leeway = min(_MOST_EARLY, (self.at - self.anchor) // timedelta(seconds=2))
        if local.minute % 30 or local.second or leeway < 1:
            return timedelta(0)
        return -timedelta(seconds=1 + crc32(job_id.encode()) % leeway)


def _delay(job_id: str, gap: int) -> timedelta:
    return timedelta(seconds=crc32(job_id.encode()) % (min(_MOST_JITTER, gap // 2) + 1))


def _instant(t: datetime) -> int:
    instant = floor(t.timestamp())
    return instant if _FIRST < instant < _LAST else min(max(instant, _FIRST), _LAST)


def _time(instant: int) -> datetime:
    return datetime.fromtimestamp(instant, UTC)


def _bounded(t: datetime) -> datetime:
    return min(max(t, _EARLIEST), _LATEST).astimezone(UTC)
