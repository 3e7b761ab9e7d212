"""When a job fires, and what becomes of the ticks that have come due. Time is an argument."""

from datetime import UTC, date, datetime, time, timedelta

from attrs import evolve, frozen

from kanna_ls.jobs.clock import zone_named
from kanna_ls.model.job import Job, ScheduleCursor, Source
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.timetable import Timetable, timetable

_NO_SHIFT = timedelta(0)
_INSTANT = timedelta(microseconds=1)


@frozen
class Ticks:
    """A timetable, shifted by the job's jitter."""

    table: Timetable
    shift: timedelta

    def next_after(self, t: datetime) -> datetime | None:
        fire = self.table.next_after(t - self.shift)
        return fire and fire + self.shift

    def count(self, after: datetime, until: datetime) -> int:
        return self.table.count(after - self.shift, until - self.shift)

    def last_until(self, after: datetime, until: datetime) -> datetime | None:
        fire = self.table.last_until(after - self.shift, until - self.shift)
        return fire and fire + self.shift


def ticks_of(job: Job) -> Ticks:
    """Return the ticks of a job whose source is a schedule."""
    table = timetable(job.spec.schedule, zone_named(job.cursor.timezone), job.cursor.anchor)
    return Ticks(table, table.jitter(job.id) if "jitter" in job.spec.options else _NO_SHIFT)


def is_one_shot(job: Job) -> bool:
    return job.kind.source is Source.SCHEDULE and ticks_of(job).table.is_one_shot


def day_of(job: Job, now: datetime) -> date:
    return now.astimezone(zone_named(job.cursor.timezone)).date()


def midnight(job: Job, now: datetime, days: int = 0) -> datetime:
    """Return the start of the job's present day, or of one so many days later."""
    day = day_of(job, now) + timedelta(days)
    return datetime.combine(day, time(), zone_named(job.cursor.timezone)).astimezone(UTC)


def cursor_from(job: Job, now: datetime) -> datetime | None:
    """Return the next fire of a job that is armed, changed or resumed at `now`."""
    if job.paused or job.kind.source is not Source.SCHEDULE:
        return None
    ticks = ticks_of(job)
    if ticks.table.is_one_shot:
        # Its time may have passed during a pause. Unless it has fired, it is still owed.
        return None if job.cursor.claimed_until else ticks.next_after(job.cursor.anchor - _INSTANT)
    return ticks.next_after(max(now, job.cursor.claimed_until or now))


def with_next_fire(job: Job, now: datetime) -> Job:
    return evolve(job, cursor=evolve(job.cursor, next_fire=cursor_from(job, now)))


def advanced(job: Job, next_fire: datetime | None, now: datetime) -> Job:
    """Return the job with every tick before `next_fire` claimed."""
    old = job.cursor
    return evolve(
        job, cursor=ScheduleCursor(old.anchor, old.timezone, next_fire, now, old.expires_at)
    )


@frozen
class Due:
    """The ticks since the cursor. Each is in exactly one of `fire`, `missed` and `overtaken`."""

    first: datetime
    fire: datetime | None
    late: bool
    missed: int
    # Due within the last minute, but followed by a newer tick before the host got to them.
    overtaken: int
    next_fire: datetime | None


def due_ticks(job: Job, now: datetime, horizon: datetime) -> Due | None:
    """Sort the ticks that are due. Those before `horizon` came while no host was awake."""
    first, expires_at = job.cursor.next_fire, job.cursor.expires_at
    expired = expires_at is not None and expires_at <= now
    until = expires_at - _INSTANT if expires_at and expired else now
    if first is None or first > until:
        return None
    ticks = ticks_of(job)
    following = ticks.next_after(first)
    last, earlier = first, 0
    if following is not None and following <= until:
        last, earlier = ticks.last_until(first, until) or first, ticks.count(first, until)
        following = ticks.next_after(last)
    if first >= horizon:
        return Due(first, last, False, 0, earlier, following)
    catchup = read_options(job.spec.options).catchup
    is_owed = ticks.table.is_one_shot or (catchup is not None and now - last <= catchup)
    if expired or not (is_owed or last >= horizon):
        return Due(first, None, False, earlier + 1, 0, following)
    return Due(first, last, last < horizon, earlier, 0, following)
