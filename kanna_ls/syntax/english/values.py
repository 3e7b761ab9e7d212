"""The lengths, days and months in what a clause has matched."""

import re
from fractions import Fraction

from kanna_ls.syntax.english.clock import HOUR, AmbiguousPhrase
from kanna_ls.syntax.english.tokens import WEEKDAY_NAMES
from kanna_ls.syntax.pattern import DAY

SECONDS = {"sec": 1, "second": 1, "minute": 60, "hour": HOUR, "day": DAY, "week": 7 * DAY}
DAY_SETS = {"weekday": {1, 2, 3, 4, 5}, "weekend": {6, 0}}


def read_length(text: str) -> int:
    if fraction := re.match("(?:a )?(half|quarter) ", text):
        return HOUR // (2 if fraction[1] == "half" else 4)
    total = Fraction(0)
    amounts = r"(?:(\S+) )??(and a half )?(sec|second|minute|hour|day|week) (and a half )?"
    for number, half, unit, later_half in re.findall(rf"(?:and )?{amounts}", text):
        whole = Fraction(number) if number[:1].isdigit() else 1
        total += (whole + Fraction(bool(half or later_half), 2)) * SECONDS[unit]
    if total < 1 or total.denominator > 1:
        raise AmbiguousPhrase("a length must be a whole number of seconds, and more than zero")
    return int(total)


def read_weekdays(text: str) -> set[int]:
    days = read_named(text, WEEKDAY_NAMES, 0)
    sets = [each for word, each in DAY_SETS.items() if word in text]
    # "every weekday, mon to thu" narrows the set, and "weekdays and saturday" adds to it.
    if days and len(sets) == 1 and days <= sets[0]:
        return days
    return days.union(*sets)


def read_named(text: str, names: list[str], first: int) -> set[int]:
    return _listed(text, {name: first + n for n, name in enumerate(names)})


def read_dates(text: str) -> set[int]:
    text = re.sub(r"\b0*([0-9]+)(?:th)?\b", r"\1", text.replace("second", "2"))
    if any(not 1 <= int(each) <= 31 for each in re.findall("[0-9]+", text)):
        raise AmbiguousPhrase("that date never occurs")
    return _listed(text, {str(n): n for n in range(1, 32)})


def _listed(text: str, values: dict[str, int]) -> set[int]:
    """The values that a list names. A range may run past the end, as `sat to mon` does."""
    cycle = list(values.values()) * 2
    found: list[int] = []
    is_range = False
    for word in text.split():
        if word in values:
            start = cycle.index(found[-1] if is_range and found else values[word])
            found += cycle[start : cycle.index(values[word], start) + 1]
            is_range = False
        elif word == "to" or (word == "and" and "between " in text):
            is_range = True
    return set(found)
