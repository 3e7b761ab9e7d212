"""Times of day as people say them, and the hours that each could mean."""

import re
from collections.abc import Sequence
from itertools import pairwise, product

from attrs import frozen

from kanna_ls.syntax.pattern import DAY

HOUR = 3_600
PART = "(?:morning|afternoon|evening|night)"
# Matches tokens, each of which has a space after it.
CLOCK = (
    r"(?:(?:half|(?:a )?quarter|[0-9]{1,2}(?: minute)?) past "
    r"|(?:(?:a )?quarter|[0-9]{1,2} minute) to )?"
    r"(?:(?:12(?::00)? (?:oclock )?)?(?:noon|midnight) "
    r"|(?:[0-9]{1,2} [0-9]{2}(?= [ap]m)|[0-9]{1,2}(?:[:.][0-9]{2}(?::[0-9]{2})?)?|[0-9]{3,4}) "
    r"(?:oclock )?(?:[ap]m )?)"
    rf"(?:in the {PART} |at night )?"
)

# The hours that a part of the day can hold, and two that it suggests.
PARTS = {
    "morning": (range(1, 12), (9, 7)),
    "afternoon": (range(12, 19), (14, 16)),
    "evening": (range(16, 24), (18, 20)),
    "night": ((*range(18, 24), *range(6)), (0, 2)),
}
_FRACTIONS = {"half": 30, "quarter": 15}
_PIECES = re.compile(
    r"(?:a )?(?:(?P<by>\w+) (?:minute )?(?P<way>past|to) )?"
    r"(?:(?P<hour>[0-9]{1,2}?)(?:[:. ]?(?P<minute>[0-9]{2}))?(?::(?P<second>[0-9]{2}))? )?"
    r"(?:oclock )?(?:(?P<half>am|pm|noon|midnight) )?(?:(?:in the|at) (?P<part>\w+) )?"
)
# `9:30` is in the morning, as it is in `at 9:30`. But `5:30` is as likely to end a working day.
_FIRST_PLAIN_HOUR = 8


class AmbiguousPhrase(Exception):
    """Raised, with the cause, for a phrase that no schedule can express."""


@frozen
class SpokenTime:
    # Seconds from midnight: one, or the morning's and the evening's.
    times: tuple[int, ...]
    # It has a colon and no am or pm.
    is_digital: bool = False
    # It can only be on a 24-hour clock, and then so are the times beside it.
    is_24_hour: bool = False
    part: str | None = None


def read_time(text: str) -> SpokenTime:
    """Read a time of day that `CLOCK` has matched."""
    match = _PIECES.fullmatch(text)
    assert match is not None
    typed, half = match["hour"] or "12", match["half"]
    hour, minute, second = int(typed), int(match["minute"] or 0), int(match["second"] or 0)
    if minute > 59 or second > 59 or hour > 24 or (hour == 24 and minute):
        raise AmbiguousPhrase("there is no such time")
    is_24_hour = not half and (hour > 12 or typed[0] == "0")
    if half in ("am", "pm") and not 1 <= hour <= 12:
        raise AmbiguousPhrase("there is no such time, since am and pm go with the hours 1 to 12")
    if half:
        hours = [hour % 12 + 12 * (half in ("pm", "noon"))]
    else:
        hours = [hour] if is_24_hour else [hour, (hour + 12) % 24]
    past = minute * 60 + second
    if by := match["by"]:
        minutes = _FRACTIONS.get(by) or int(by)
        if past or minutes > 59:
            raise AmbiguousPhrase("there is no such time")
        past = minutes * (60 if match["way"] == "past" else -60)
    if hour == 24:
        raise AmbiguousPhrase("24:00 belongs to the next day, so write 00:00")
    times = tuple((each * HOUR + past) % DAY for each in hours)
    return SpokenTime(times, bool(match["minute"]) and not half, is_24_hour, match["part"])


def resolve(clocks: Sequence[SpokenTime], part: str | None) -> list[tuple[int, ...]]:
    """The plausible ways to take times that were said in a row, likeliest first."""
    is_24_hour = any(clock.is_24_hour and clock.times[0] >= 13 * HOUR for clock in clocks)
    choices = [_choices(clock, clock.part or part, is_24_hour) for clock in clocks]
    if sum(len(each) > 1 for each in choices) > 6:
        raise AmbiguousPhrase("the times need am or pm")
    ways = list(product(*choices))
    rising = [way for way in ways if all(a < b for a, b in pairwise(way))]
    # In "9am and 5", order settles it. "9 and 5" could still be either way round.
    if len(rising) == 1 and len(ways) > 1 and all(len(each) > 1 for each in choices):
        return [rising[0], *(way for way in ways if way != rising[0])]
    return rising or ways


def _choices(clock: SpokenTime, part: str | None, is_24_hour: bool) -> tuple[int, ...]:
    times = clock.times
    if part:
        if fitting := tuple(time for time in times if time // HOUR in PARTS[part][0]):
            return fitting
        raise AmbiguousPhrase(f"that time is not in the {part}")
    is_plain = clock.is_digital and times[0] >= _FIRST_PLAIN_HOUR * HOUR
    if is_plain or (is_24_hour and (clock.is_digital or times[0] >= 6 * HOUR)):
        return times[:1]
    return times
