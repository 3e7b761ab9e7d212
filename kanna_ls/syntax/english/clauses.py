"""The grammar of a phrase: clauses in any order, each of which says one thing once."""

import re
from collections.abc import Callable
from datetime import date
from fractions import Fraction
from functools import cache

from attrs import define

from kanna_ls.syntax.english.clock import (
    CLOCK,
    HOUR,
    PART,
    PARTS,
    AmbiguousPhrase,
    SpokenTime,
    read_time,
)
from kanna_ls.syntax.english.tokens import MONTH_NAMES, WEEKDAY_NAMES, tokens
from kanna_ls.syntax.english.zones import SpokenZone, spoken_zone
from kanna_ls.syntax.pattern import DAY

_PERIODS = {DAY: "day", 7 * DAY: "week"}
TWO_JOBS = "it says more than one schedule, and each needs a job of its own"
SECONDS = {"sec": 1, "second": 1, "minute": 60, "hour": HOUR, "day": DAY, "week": 7 * DAY}
DAY_SETS = {"weekday": {1, 2, 3, 4, 5}, "weekend": {6, 0}}


@define
class Clauses:
    # A word such as "every" or "mondays" says that the job repeats.
    repeats: bool = False
    # day, week, month, quarter or year.
    period: str | None = None
    # Times in each period: 2 for "twice a day", and 1 for "once".
    count: int | None = None
    # In seconds.
    interval: int | None = None
    delay: int | None = None
    # A day or a week that was given as a length, as in "every 24 hours".
    length: int | None = None
    clocks: list[SpokenTime] | None = None
    # The times have an "at" before them. A bare `9am` may as well be meant for every day.
    says_at: bool = False
    says_every_day: bool = False
    window: list[SpokenTime] | None = None
    # The time that an interval counts from.
    start: SpokenTime | None = None
    minutes: list[int] | None = None
    part: str | None = None
    weekdays: set[int] | None = None
    not_weekdays: set[int] | None = None
    dates: set[int] | None = None
    months: set[int] | None = None
    not_months: set[int] | None = None
    year: int | None = None
    # The day of a single run: today, tomorrow or next mon.
    named_day: str | None = None
    zone: SpokenZone | None = None
    # What leaves the phrase open, as "biweekly" does.
    vague: str | None = None
    # Why no schedule can say it.
    blocker: str | None = None
    matched: int = 0
    # Where the first word that no clause accounts for is.
    stuck_at: int | None = None

    def add(self, slot: str, value: object) -> None:
        if getattr(self, slot) not in (None, value):
            raise AmbiguousPhrase(TWO_JOBS)
        setattr(self, slot, value)


# Patterns match tokens, each of which has a space after it. `<NAME>` stands for another pattern.
_SUBPATTERNS = {
    "CLOCK": CLOCK,
    "PART": PART,
    "AND": r"(?:, and |, |and |/ )",
    "LEAD": r"(?:(?:only )?(?:on |during |from |between )?(?:every |all )*(?:the )?)",
    "UNIT": r"(?:sec|second|minute|hour|day|week) ",
    "AMOUNT": r"(?:(?:[0-9]{1,9}(?:\.[0-9]{1,3})?|a) (?:and a half )?<UNIT>(?:and a half )?)",
    "LENGTH": r"(?:(?:a )?(?:half (?:a )?|quarter (?:of a )?)hour "
    r"|<AMOUNT>(?:(?:and )?<AMOUNT>)*|<UNIT>and (?:a half |<AMOUNT>))",
    "WEEKDAY": rf"(?:{'|'.join([*WEEKDAY_NAMES, *DAY_SETS])}) ",
    "WEEKDAYS": r"(?:<LEAD><WEEKDAY>(?:(?:(?:<AND>|to )(?:on )?(?:every )*)?<WEEKDAY>)*(?:only )?)",
    "MONTH": rf"(?:{'|'.join(MONTH_NAMES)}) ",
    "MONTHS": r"(?:<MONTH>(?:(?:<AND>|to )(?:in )?<MONTH>)*)",
    "NTH": r"(?:[0-9]{1,2}th |second )",
    "NTHS": r"(?:<NTH>(?:(?:<AND>|to )(?:on )?(?:the )?<NTH>)*)",
    "DATE": r"(?:[0-9]{1,2}(?:th)? (?![ap]m |oclock |<UNIT>|past |times ))",
    "DATES": r"(?:<DATE>(?:(?:<AND>|to )(?:the )?<DATE>)*)",
    "YEAR": r"(?:(?:, )?(?P<year>2[0-9]{3}) )?",
    "PAST": r"(?:half |(?:a )?quarter |[0-9]{1,2} (?:minute )?)",
    "THE_HOUR": r"(?:the hour |(?=every (?:\S+ )?hour ))",
}

_Read = Callable[[Clauses, re.Match[str]], None]
_CLAUSES: list[tuple[str, _Read]] = []


def _clause(pattern: str) -> Callable[[_Read], _Read]:
    """Register a reader for a pattern. Where two patterns match, the earlier one wins."""

    def register(read: _Read) -> _Read:
        _CLAUSES.append((pattern, read))
        return read

    return register


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    while (
        filled := re.sub(r"(?<!\?P)<([A-Z_]+)>", lambda m: f"(?:{_SUBPATTERNS[m[1]]})", pattern)
    ) != pattern:
        pattern = filled
    return re.compile(pattern)


def read_clauses(phrase: str) -> Clauses:
    given, words = Clauses(), tokens(phrase)
    text, position = "".join(f"{word.text} " for word in words), 0
    while position < len(text):
        if given.matched and text.startswith((", ", "; "), position):
            position += 2
        elif (end := _read_clause(given, text, position)) is None:
            given.stuck_at = words[text.count(" ", 0, position)].start
            break
        else:
            given.matched, position = given.matched + 1, end
    return given


def _read_clause(given: Clauses, text: str, position: int) -> int | None:
    for pattern, read in _CLAUSES:
        if match := _compiled(pattern).match(text, position):
            given.repeats |= "every " in match[0] and not match[0].startswith("except ")
            try:
                _refuse_open_range(match[0])
                read(given, match)
            except AmbiguousPhrase as error:
                given.blocker = given.blocker or str(error)
            return match.end()
    if given.matched and not given.zone and (found := spoken_zone(text[position:])):
        given.zone, length = found
        return position + length
    return None


# What cron fields cannot say.


def _refuse_open_range(clause: str) -> None:
    """Reject "from monday", which is when to start. "From monday to friday" names days."""
    if re.search(r"\b(?:from(?! now)|between) (?!.*\b(?:to|and) )", clause):
        raise AmbiguousPhrase("a job starts when it is armed, and cannot wait for a later day")


@_clause(r"(?:at )?(?:the )?(?:end|start|beginning) of (?:the |every )?(?:day |weekday )(?!of )")
def _edge_of_day(_user_text: Clauses, _match: re.Match[str]) -> None:
    raise AmbiguousPhrase("it names no time of day")


# "Last week" by itself is what an instruction is about.
@_clause(r"<LEAD>(?:(?:<NTH>to )?last|final) (?:day |<WEEKDAY>|week (?=of ))")
@_clause(r"<LEAD>end of (?:the |every )*(?:<WEEKDAY>|month |week |year |quarter )")
def _last(_user_text: Clauses, _match: re.Match[str]) -> None:
    raise AmbiguousPhrase("cron fields cannot count back from the end of a month or a week")


@_clause(r"<LEAD>(?:other |<NTHS>)(?:every )?<WEEKDAY>")
def _nth_weekday(_user_text: Clauses, _match: re.Match[str]) -> None:
    raise AmbiguousPhrase("cron fields cannot pick one such day out of several")


@_clause(r"(?:on )?(?:next|this) (?:week |month |weekend |weekday )|(?:the )?day after tomorrow ")
def _vague_day(_user_text: Clauses, _match: re.Match[str]) -> None:
    raise AmbiguousPhrase("a single run needs its date, as in at 2027-01-05 09:00")


@_clause(r"(?:bi|semi) ?(?:to )?(?P<of>weekly|monthly|annually|yearly|daily|hourly) ")
@_clause(r"(?:bi|semi) to every (?P<of>week|month|year|day|hour) ")
def _biweekly(given: Clauses, match: re.Match[str]) -> None:
    given.repeats = True
    if not (match[0].startswith("bi") and match["of"].startswith("week")):
        raise AmbiguousPhrase("that can mean twice in each period, or once in two")
    given.vague = "biweekly"


@_clause(r"(?:every|in a) (?:few|couple(?: of)?|several) <UNIT>")
def _few(_user_text: Clauses, _match: re.Match[str]) -> None:
    raise AmbiguousPhrase("it does not say how many")


@_clause(r"in (?:a|[0-9]+) (?:month|year) ")
def _in_months_time(_user_text: Clauses, _match: re.Match[str]) -> None:
    raise AmbiguousPhrase("months and years have no fixed length, so give days or a date")


@_clause(r"(?:during |in )?(?:business|working|work|office) hour ")
def _working_hours(given: Clauses, _match: re.Match[str]) -> None:
    given.vague = "working hours"


# Minutes past the hour.


@_clause(r"(?:at )?(?P<list>:[0-9]{2} (?:<AND>(?:at )?:[0-9]{2} )*)(?:past <THE_HOUR>)?")
@_clause(r"(?:at|on) minute (?P<list>[0-9]{1,2} (?:<AND>[0-9]{1,2} )*)(?:past <THE_HOUR>)?")
@_clause(
    r"(?:at )?(?P<list><PAST>(?:(?:past )?<AND><PAST>)*)"
    r"(?:(?:past|after) <THE_HOUR>|past (?![0-9]|noon|midnight))"
)
@_clause(r"(?:on |at )the (?P<list>half |top |start )(?:hour |of <THE_HOUR>)")
@_clause(r"on the (?P<list>hour) ")
def _minutes(given: Clauses, match: re.Match[str]) -> None:
    by_word = {"half": 30, "quarter": 15, "top": 0, "start": 0, "hour": 0}
    found = re.findall("[0-9]+|" + "|".join(by_word), match["list"])
    minutes = sorted({by_word[each] if each in by_word else int(each) for each in found})
    if minutes[-1] > 59:
        raise AmbiguousPhrase("an hour has the minutes 0 to 59")
    given.add("minutes", minutes)


# Dates.


@_clause(r"(?:at |on |later )?(?P<day>today|tomorrow|tonight) ")
@_clause(r"(?:at |on )?(?P<day>next <WEEKDAY>)")
@_clause(r"this (?P<day><PART>) ")
def _named_day(given: Clauses, match: re.Match[str]) -> None:
    day = match["day"].strip()
    if (part := day.removeprefix("to")) in PARTS:
        given.add("part", part)
        day = "today"
    given.add("named_day", day)


@_clause(r"(?:on )?this (?P<day><WEEKDAY>)")
def _this_weekday(given: Clauses, match: re.Match[str]) -> None:
    given.add("weekdays", read_weekdays(match["day"]))
    given.add("count", 1)


@_clause(r"(?:on |at )?(?P<year>[0-9]{4})-(?P<month>[0-9]+)-(?P<day>[0-9]+) (?:t )?")
def _iso_date(given: Clauses, match: re.Match[str]) -> None:
    try:
        day = date(int(match["year"]), int(match["month"]), int(match["day"]))
    except ValueError:
        raise AmbiguousPhrase("that date never occurs") from None
    given.add("year", day.year)
    given.add("months", {day.month})
    given.add("dates", {day.day})


@_clause(r"<LEAD>(?P<months><MONTH>)(?:the )?(?P<dates><DATES>)<YEAR>")
@_clause(r"<LEAD>(?P<dates><DATES>)(?:day )?(?:of )?(?:every )?(?P<months><MONTHS>)<YEAR>")
def _dates_of_months(given: Clauses, match: re.Match[str]) -> None:
    given.add("dates", read_dates(match["dates"]))
    given.add("months", read_named(match["months"], MONTH_NAMES, 1))
    if match["year"]:
        given.add("year", int(match["year"]))


@_clause(r"(?:at |on )?(?:the )?(?:start|beginning) (?=of (?:the |every )(?:month|quarter) )")
@_clause(r"every 1th day ")
def _first_date(given: Clauses, _match: re.Match[str]) -> None:
    given.add("dates", {1})


# How often.


@_clause(r"(?P<count>[0-9]{1,3}) times (?:a|every) (?P<unit>minute|hour|day|week|month|year) ")
def _times_a_period(given: Clauses, match: re.Match[str]) -> None:
    given.repeats, count, unit = True, int(match["count"]), match["unit"]
    if unit in ("minute", "hour"):
        given.add("interval", SECONDS[unit])
    else:
        given.add("period", unit)
    if count == 0:
        raise AmbiguousPhrase("it would never run")
    given.add("count", count)


@_clause(r"1 times (?=every )")
@_clause(r"(?:run|repeat|about|roughly|approximately) (?=every |[0-9]+ times )")
@_clause(r"(?:sharp|exactly|local times|my times) ")
def _filler(_user_text: Clauses, _match: re.Match[str]) -> None:
    pass


@_clause(r"(?:just |only )?1 times ")
def _once(given: Clauses, _match: re.Match[str]) -> None:
    given.add("count", 1)


@_clause(r"7 day a week |every (?:single )?day (?:of the (?:week|month|year) )?")
def _every_day(given: Clauses, _match: re.Match[str]) -> None:
    given.repeats = True
    given.says_every_day = True
    given.add("period", "day")


@_clause(r"(?:of )?every (?P<length><LENGTH>)")
@_clause(r"(?P<length>half |quarter )every hour ")
@_clause(r"at (?P<length><LENGTH>)intervals ")
def _every_length(given: Clauses, match: re.Match[str]) -> None:
    given.repeats = True
    given.length = read_length(match["length"])
    _repeat(given, given.length)


@_clause(r"(?:of )?every (?:single )?(?P<nth>other |<NTH>)?(?P<unit><UNIT>)")
def _every_unit(given: Clauses, match: re.Match[str]) -> None:
    nth = (match["nth"] or "1").strip().removesuffix("th")
    if nth == "other" and match["unit"] == "week ":
        given.vague = "fortnight"
    else:
        _repeat(given, (int(nth) if nth.isdigit() else 2) * SECONDS[match["unit"].strip()])


@_clause(r"every (?:other |<NTH>|(?!1 )[0-9]+ )(?:month|year) ")
def _every_few_months(_user_text: Clauses, _match: re.Match[str]) -> None:
    raise AmbiguousPhrase(
        "it does not say which months, as in on the 1st of january and july at 9am"
    )


@_clause(r"(?:of (?:the |a )|(?:of |in )?every (?:1 )?)(?P<period>month|quarter|year) ")
def _period(given: Clauses, match: re.Match[str]) -> None:
    given.repeats = True
    given.add("period", match["period"])


@_clause(r"(?:in |after )(?P<length><LENGTH>)(?:from now |times )?")
@_clause(r"(?P<length><LENGTH>)(?:from now|later) ")
def _delay(given: Clauses, match: re.Match[str]) -> None:
    given.add("delay", read_length(match["length"]))


# Days.


@_clause(r"except (?P<days><WEEKDAYS>(?:n?or <WEEKDAYS>)*)")
def _not_weekdays(given: Clauses, match: re.Match[str]) -> None:
    given.repeats = True
    given.add("not_weekdays", read_weekdays(match["days"]))


@_clause(r"except (?:in |during )?(?P<months><MONTHS>)")
def _not_months(given: Clauses, match: re.Match[str]) -> None:
    given.add("not_months", read_named(match["months"], MONTH_NAMES, 1))


@_clause(r"<WEEKDAYS>")
def _on_weekdays(given: Clauses, match: re.Match[str]) -> None:
    given.add("weekdays", read_weekdays(match[0]))


@_clause(r"(?:only )?(?:in |of |during |from |between |every )(?:every )?<MONTHS>")
def _in_months(given: Clauses, match: re.Match[str]) -> None:
    given.add("months", read_named(match[0], MONTH_NAMES, 1))


@_clause(r"<LEAD>(?P<dates><NTHS>)(?:day )?")
@_clause(r"(?:on )?day (?P<dates><DATES>)")
def _on_dates(given: Clauses, match: re.Match[str]) -> None:
    between = "between " * match[0].startswith("between ")
    given.add("dates", read_dates(between + match["dates"]))


# Times.


@_clause(r"(?:starting|beginning) (?:at |from )?(?P<start><CLOCK>)")
def _start(given: Clauses, match: re.Match[str]) -> None:
    given.add("start", read_time(match["start"]))


@_clause(r"(?:from )?(?P<start><CLOCK>)to (?P<end><CLOCK>)")
@_clause(r"between (?P<start><CLOCK>)(?:and|to) (?P<end><CLOCK>)")
def _window(given: Clauses, match: re.Match[str]) -> None:
    given.add("window", [read_time(match["start"]), read_time(match["end"])])


@_clause(r"at (?P<hour>[0-9]{1,2}) hour (?:(?P<minute>[0-9]{2}) )?")
def _continental_time(given: Clauses, match: re.Match[str]) -> None:
    given.says_at = True
    given.add("clocks", [read_time(f"{match['hour']:0>2}:{match['minute'] or '00'} ")])


# Without "at", a bare number is no time.
@_clause(
    r"(?:at (?:exactly |about |at )?|every (?=(?:\S+ )?(?:[ap]m|noon|midnight) )"
    r"|(?=[0-9]+:|(?:half|(?:a )?quarter) (?:past|to) |(?:\S+ )?(?:[ap]m|noon|midnight|oclock) ))"
    r"(?P<list><CLOCK>(?:<AND>(?:again )?(?:at )?<CLOCK>)*)(?:(?<=[0-9:][0-9]{2} )hour )?"
)
def _at_times(given: Clauses, match: re.Match[str]) -> None:
    given.says_at = match[0].startswith("at ")
    given.add("clocks", [read_time(each) for each in _compiled(CLOCK).findall(match["list"])])


@_clause(r"(?:in the |at )?(?:every )*(?P<part><PART>) ")
def _part_of_day(given: Clauses, match: re.Match[str]) -> None:
    given.add("part", match["part"])


def _repeat(given: Clauses, seconds: int) -> None:
    if period := _PERIODS.get(seconds):
        given.add("period", period)
    else:
        given.add("interval", seconds)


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
