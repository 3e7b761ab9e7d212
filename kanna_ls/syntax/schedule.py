"""The forms of a schedule: cron fields, shortcuts, intervals and one-shots."""

import re
from datetime import date, time, timedelta
from functools import lru_cache

from attrs import frozen

from kanna_ls.syntax.errors import ParseError, begins, nearest, shown
from kanna_ls.syntax.fields import read_fields, valid_fields
from kanna_ls.syntax.messages import WEEKDAYS, listed
from kanna_ls.syntax.pattern import Pattern
from kanna_ls.syntax.values import BadValue, parse_duration, respell_duration
from kanna_ls.syntax.words import Span, Word, joined, span_of, split_words, unwrapped


@frozen
class Interval:
    every: timedelta


@frozen
class Delay:
    wait: timedelta


@frozen
class NamedDay:
    """A day that counts from the day of arming: `today`, `tomorrow` or `next mon`."""

    name: str

    @property
    def words(self) -> str:
        if self.name not in _NEXT_WEEKDAYS:
            return self.name
        return f"next {WEEKDAYS[_NEXT_WEEKDAYS.index(self.name)]}"

    def date_from(self, today: date) -> date:
        if self.name not in _NEXT_WEEKDAYS:
            return today + timedelta(days=self.name == "tomorrow")
        return today + timedelta((_NEXT_WEEKDAYS.index(self.name) - today.isoweekday() - 1) % 7 + 1)


@frozen
class Moment:
    """A time on the job's clock. With no day, the next time that the clock shows it."""

    day: date | NamedDay | None
    clock: time


Schedule = Pattern | Interval | Delay | Moment

SHORTCUTS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
NOW = "now"
MISSING_SCHEDULE = "missing schedule — add one such as every 5m, @daily or 0 9 * * 1-5"

_KEYWORDS = ("every", "in", "at")
_NEXT_WEEKDAYS = [f"next {name[:3].lower()}" for name in WEEKDAYS]
_NAMED_DAY = re.compile(rf"(today|tomorrow|{'|'.join(_NEXT_WEEKDAYS)}) (?=[0-9]+:)")
_YEARS = range(1970, 3000)
_AMOUNT = re.compile(r"([0-9]+)(\s*)([A-Za-z]*)")
_MOMENT = re.compile(
    r"(?:([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})(?:\s+|T))?([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?"
)
# A letter or two from a shortcut, and yet another schedule: `biweekly`, `4hourly`, `weekday`.
_NO_SLIP = re.compile(r"^(?:bi|tri|semi|[0-9]|weekd)|^(?:early|nearly|manually|midweek)$")
_MOMENT_SHAPES = ("0:00:00", "00:00:00", "0000-00-00 0:00:00", "0000-00-00 00:00:00")


# Large enough for every job of a host, so that a fire never parses.
@lru_cache(maxsize=32_768)
def read_schedule(text: str) -> Schedule:
    """Parse a schedule. Raises `ParseError`, with offsets into `text`."""
    if pattern := valid_fields(text.split()):
        return pattern
    words = split_words(text)
    if words and (inner := unwrapped(joined(text, words))).start != words[0].start:
        words = split_words(text[: inner.end], inner.start)
    if not words:
        raise ParseError(MISSING_SCHEDULE, Span(0, len(text)), unfinished=True)
    first = words[0].lower
    if first in _KEYWORDS and len(words) == 1:
        example = {"every": "every 5m", "in": "in 20m", "at": "at 15:00"}[first]
        message = f"the schedule stops after {shown(first)} — go on, as in {example}"
        raise ParseError(message, words[0].span, unfinished=True)
    if first == NOW:
        if len(words) > 1:
            raise _surplus(text, words[1:])
        return Delay(timedelta(0))
    if first == "every":
        return Interval(_read_length(text, words[1:], "interval", "smh"))
    if first == "in":
        return Delay(_read_length(text, words[1:], "delay", "smhd"))
    if first == "at":
        return _read_moment(joined(text, words[1:]))
    if first.startswith("@"):
        return _read_shortcut(text, words)
    if len(words) < 5:
        _refuse_missing_prefix(text, words)
    return read_fields(words)


def is_schedule(text: str) -> bool:
    try:
        read_schedule(text)
    except ParseError:
        return False
    return True


def is_now(schedule: str) -> bool:
    return schedule.lower() == NOW


def looks_like_schedule(first_word: str) -> bool:
    """Whether a word could open a schedule, well formed or not."""
    word = first_word.lower().lstrip("\"'`“‘")
    is_named = word in (*_KEYWORDS, NOW) or f"@{word}" in SHORTCUTS
    return is_named or word.startswith(tuple("@*0123456789"))


def _read_length(text: str, words: list[Word], noun: str, units: str) -> timedelta:
    typed = joined(text, words)
    amount = _AMOUNT.fullmatch(typed.text)
    if amount and not amount[2] and amount[3].lower() in tuple(units):
        try:
            return parse_duration(typed.text)
        except BadValue as bad:
            raise ParseError(bad.message.replace("duration", noun, 1), typed.span) from None
    use = f"use {', '.join(units[:-1])}, or {units[-1]}"
    correction = respell_duration(typed.text, units)
    if typed.lower in ("second", "minute", "hour"):
        raise ParseError(
            f"{noun} {shown(typed.text)} needs a number", typed.span, f"1{typed.lower[0]}"
        )
    if noun == "interval" and words[0].text.isalpha():
        raise ParseError(
            f"interval {shown(typed.text)} is not valid — write a length, as in every 90m, "
            "or cron fields, as in 0 9 * * mon-fri",
            typed.span,
        )
    if amount and not amount[3]:
        message = f"{noun} {shown(typed.text)} has no unit — {use}"
        raise ParseError(message, typed.span, unfinished=True)
    if amount and amount[3].lower() not in tuple(units):
        message = f"{noun} unit {shown(amount[3])} is not valid — {use}"
        raise ParseError(message, typed.span, correction)
    if correction is None and len(words) > 1 and is_schedule(f"in {words[0].text}"):
        raise _surplus(text, words[1:])
    message = (
        f"{noun} {shown(typed.text)} is not valid — use one whole number and one unit, as in 90m"
    )
    raise ParseError(message, typed.span, correction)


def _read_moment(typed: Word) -> Moment:
    spaced = " ".join(typed.lower.split())
    named = _NAMED_DAY.match(spaced)
    match = _MOMENT.fullmatch(spaced[named.end() :] if named else typed.text)
    if not match:
        raise ParseError(
            f"time {shown(typed.text)} is not valid — write at 15:00 or at 2027-01-05 09:00",
            typed.span,
            unfinished=begins(re.sub("[0-9]", "0", typed.text), _MOMENT_SHAPES),
        )
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups())
    for name, value, most in (("hour", hour, 23), ("minute", minute, 59), ("second", second, 59)):
        if value > most:
            message = f"the {name} in {shown(typed.text)} is out of range 0-{most}"
            raise ParseError(message, typed.span)
    clock = time(hour, minute, second)
    if match[1] is None:
        return Moment(NamedDay(named[1]) if named else None, clock)
    if year not in _YEARS:
        message = f"the year in {shown(typed.text)} is out of range {_YEARS[0]}-{_YEARS[-1]}"
        raise ParseError(message, typed.span)
    try:
        return Moment(date(year, month, day), clock)
    except ValueError:
        raise ParseError(f"the date in {shown(typed.text)} never occurs", typed.span) from None


def _read_shortcut(text: str, words: list[Word]) -> Pattern:
    first = words[0]
    if first.lower in SHORTCUTS:
        if len(words) > 1:
            raise _surplus(text, words[1:])
        return read_fields(split_words(SHORTCUTS[first.lower]))
    if first.lower[1:] in _KEYWORDS:
        raise ParseError(f"{shown(first.text)} takes no @", first.span, first.text[1:])
    raise ParseError(
        f"unknown shortcut {shown(first.text)} — use {listed(list(SHORTCUTS), 'or')}",
        first.span,
        _meant_shortcut(first.lower[1:]),
        unfinished=len(words) == 1 and begins(first.text, SHORTCUTS),
    )


def _refuse_missing_prefix(text: str, words: list[Word]) -> None:
    typed, first = joined(text, words), words[0]
    if length := respell_duration(typed.lower.removeprefix("every"), "smh"):
        message = f"{shown(typed.text)} is not a schedule — an interval is written every {length}"
        raise ParseError(message, typed.span, f"every {length}")
    if len(words) > 1:
        if nearest(first.text, ["every"]):
            raise ParseError(f"unknown schedule word {shown(first.text)}", first.span, "every")
    elif begins(first.text, _KEYWORDS):
        raise ParseError(MISSING_SCHEDULE, first.span, unfinished=True)
    elif shortcut := _meant_shortcut(first.lower):
        message = f"{shown(first.text)} is not a schedule — the shortcut is {shortcut}"
        raise ParseError(message, first.span, shortcut)


def _meant_shortcut(word: str) -> str | None:
    return None if _NO_SLIP.search(word) else nearest(f"@{word}", SHORTCUTS)


def _surplus(text: str, words: list[Word]) -> ParseError:
    surplus = shown(joined(text, words).text)
    return ParseError(f"unexpected {surplus} after the schedule", span_of(words))
