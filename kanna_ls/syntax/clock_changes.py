"""How a zone's clock maps to real time, and what a clock change does to a cron job.

The rule is Vixie cron's. A *fixed* job (see `Pattern.fixed`) with times in a skipped span fires
once, at the instant the span ends, and in a repeated span on the first pass only. Any other job
follows the clock: nothing in a skipped span, and both passes of a repeated one.

An *instant* is whole seconds since the epoch. An instant plus the zone's offset is a wall.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from kanna_ls.syntax.pattern import DAY


class OffsetSpan(NamedTuple):
    """The walls in (after, until], which are `offset` ahead of their instants."""

    after: int
    until: int
    offset: int
    # The clock jumped to `until`. However many of these walls match, they make one fire, then.
    skipped: bool = False

    def instant(self, wall: int) -> int:
        return (self.until if self.skipped else wall) - self.offset


def offset_at(instant: int, zone: tzinfo) -> int:
    offset = datetime.fromtimestamp(instant, zone).utcoffset()
    return offset.days * DAY + offset.seconds if offset else 0


def steady_offset(after: int, until: int, zone: tzinfo) -> int | None:
    """The zone's offset, if no clock change is near the instants from `after` to `until`."""
    return _offset_through(after // DAY - 1, until // DAY + 1, zone)


# By whole days, so that the jobs of a host share the answer.
@lru_cache(maxsize=256)
def _offset_through(first_day: int, last_day: int, zone: tzinfo) -> int | None:
    offset = offset_at(last_day * DAY, zone)
    is_steady = all(offset_at(day * DAY, zone) == offset for day in range(first_day, last_day))
    return offset if is_steady else None


def offset_spans(after: int, until: int, zone: tzinfo, fixed: bool) -> Iterator[OffsetSpan]:
    """The walls at which a job may fire between the instants (after, until], in order."""
    # From a day before: `after` may be in a second pass, whose walls a fixed job has had.
    offset = offset_at(after - DAY, zone)
    passed = after + offset_at(after, zone)
    for change, new_offset in _changes(after - DAY, until, offset, zone):
        last_wall = change - 1 + offset
        if change <= after:
            passed = max(passed, last_wall) if fixed else passed
        else:
            yield OffsetSpan(passed, last_wall, offset)
            if not fixed:
                passed = change - 1 + new_offset
            elif new_offset > offset:
                passed = change + new_offset
                yield OffsetSpan(last_wall, passed, new_offset, skipped=True)
            else:
                passed = last_wall
        offset = new_offset
    yield OffsetSpan(passed, until + offset, offset)


def first_instant(wall: int, zone: tzinfo) -> int:
    """When the clock first shows `wall`, or jumps over it."""
    spans = offset_spans(wall - 2 * DAY, wall + 2 * DAY, zone, fixed=True)
    return next(span.instant(wall) for span in spans if wall <= span.until)


def _changes(after: int, until: int, offset: int, zone: tzinfo) -> Iterator[tuple[int, int]]:
    """Each instant at which a new offset starts, and that offset.

    A `tzinfo` does not list its changes, so they are searched for. No zone has two in two days.
    """
    for start in range(after, until, 2 * DAY):
        end = min(start + 2 * DAY, until)
        new_offset = offset_at(end, zone)
        if new_offset != offset:
            yield _change_in(range(start, end + 1), new_offset, zone), new_offset
            offset = new_offset


def _change_in(instants: range, new_offset: int, zone: tzinfo) -> int:
    return instants[bisect_left(instants, True, key=lambda at: offset_at(at, zone) == new_offset)]
