"""Valid lines that seldom mean what they say."""

from collections.abc import Iterator

from attrs import frozen

from kanna_ls.model.chat import Correction
from kanna_ls.model.spec import Mode
from kanna_ls.syntax.contradictions import STEPS, lone_step, repeating_phrase, step_problem
from kanna_ls.syntax.describe import consecutive
from kanna_ls.syntax.english.candidates import suggestions_for
from kanna_ls.syntax.english.locate import ABOUT_TIME, OTHER_DAY, with_named_day
from kanna_ls.syntax.errors import shown
from kanna_ls.syntax.fields import valid_fields
from kanna_ls.syntax.message import CronArm, CronUpdate, Message, parse_message
from kanna_ls.syntax.messages import clock_words, plural
from kanna_ls.syntax.pattern import Pattern
from kanna_ls.syntax.schedule import Moment, is_now, read_schedule
from kanna_ls.syntax.segments import Layout, option_name
from kanna_ls.syntax.suggest import checked_fixes
from kanna_ls.syntax.timetable import schedule_words
from kanna_ls.syntax.words import Span, Word, joined, span_of, unwrapped

# A day field that starts with `*` makes both count. These steps add only the 1st, and Sunday.
_AND_THE_FIRST, _AND_SUNDAY = "*/32", "*/8"
_LONGEST_TIME = 60


@frozen
class Lint:
    message: str
    span: Span
    # Likeliest first. There may be none.
    fixes: tuple[Correction, ...]

    @property
    def warning(self) -> str:
        """The lint as a sentence, for where there is no quick fix."""
        sentence = f"{self.message[0].upper()}{self.message[1:]}."
        return f"{sentence} Did you mean: {self.fixes[0].line}" if self.fixes else sentence


def lint(line: str, message: Message | None = None) -> list[Lint]:
    """Find what a valid line seldom means. `message` is the parsed line, if the caller has it."""
    message = message or parse_message(line)
    if not isinstance(message, CronArm | CronUpdate) or not message.layout.schedule:
        return []
    layout = message.layout
    span = span_of(layout.schedule)
    typed = unwrapped(joined(line, layout.schedule)).text
    found = []
    for problem, meant in _of_schedule(typed, layout):
        lines = [(each, f"{line[: span.start]}{each}{line[span.end :]}".strip()) for each in meant]
        fixes = tuple(Correction(_title(each), fixed) for each, fixed in lines)
        found.append(Lint(problem, span, fixes))
    return found[:1] or list(_timing_in_words(line, typed, layout))


def _title(meant: str) -> str:
    schedule, trigger_result, _ = meant.partition(" trigger=")
    if trigger_result:
        return "Let a trigger check the weekday"
    return f"Run {schedule_words(schedule)} ({schedule})"


def _of_schedule(typed: str, layout: Layout) -> Iterator[tuple[str, list[str]]]:
    """Each problem, with the schedules that may have been meant."""
    if (pattern := valid_fields(texts := typed.split())) is None:
        return
    yield from _year_field(texts)
    yield from _long_step(texts)
    yield from _star_for_zero(texts, pattern)
    yield from _either_day(texts, pattern, layout)


def _year_field(texts: list[str]) -> Iterator[tuple[str, list[str]]]:
    if len(texts) == 6 and texts[2] == texts[5] == "*" != texts[4] and valid_fields(texts[:5]):
        does = schedule_words(" ".join(texts))
        problem = f"of six fields the first is the second, and none is a year, so this runs {does}"
        yield problem, [" ".join(texts[:5])]


def _long_step(texts: list[str]) -> Iterator[tuple[str, list[str]]]:
    for index, (_, _, size) in enumerate(STEPS[:3]):
        # `*/7` is a little uneven, and `*/45` is nothing like every 45 minutes.
        if (step := lone_step(texts, index)) * 2 > size > step:
            problem, interval = step_problem(texts, index, "runs")
            yield problem, [interval] if interval else []


def _star_for_zero(texts: list[str], pattern: Pattern) -> Iterator[tuple[str, list[str]]]:
    stars = next((index for index, text in enumerate(texts) if text != "*"), len(texts))
    if not 0 < stars < len(texts) - 3:
        return
    is_hour = stars == len(texts) - 4
    values = pattern.hours if is_hour else pattern.minutes
    # `* 9-17` is rather meant as it is.
    if len(consecutive(values)) == len(values):
        runs, within = plural(60**stars, "time"), "hour" if is_hour else "minute"
        problem = f"a * at the start means every value, so this runs {runs} in each such {within}"
        yield problem, [" ".join(["0"] * stars + texts[stars:])]


def _either_day(
    texts: list[str], pattern: Pattern, layout: Layout
) -> Iterator[tuple[str, list[str]]]:
    is_restricted = len(pattern.days) < 31 and len(pattern.weekdays) < 7
    # A list of dates, as in `1,15`, is rather meant as it is.
    if not (pattern.either_day and is_restricted and len(consecutive(pattern.days)) == 1):
        return
    *times, dates, months, weekdays = texts
    if pattern.days[0] == 1:
        meant = [[*times, f"{_AND_THE_FIRST},{dates}", months, weekdays]]
    elif pattern.weekdays[0] == 0:
        meant = [[*times, dates, months, f"{_AND_SUNDAY},{weekdays}"]]
    elif {"trigger", "tz"} & set(map(option_name, layout.options)) or not layout.head:
        meant = []
    else:
        gate = f"trigger=\"date +%w | grep -q '[{''.join(map(str, pattern.weekdays))}]'\""
        meant = [[*times, dates, months, "*", gate, "on=exit_zero"]]
    does = schedule_words(" ".join(texts))
    problem = f"a day need match only the date or the weekday, so this runs {does}"
    yield problem, [" ".join(each) for each in meant]


def _timing_in_words(line: str, typed: str, layout: Layout) -> Iterator[Lint]:
    """Yield a lint if the instruction speaks of a time that the schedule takes no account of."""
    if not (layout.head and layout.mode):
        return
    head, schedule = joined(line, layout.head), read_schedule(typed)
    if found := repeating_phrase(line, layout):  # only in an update, whose job may be an old one
        problem = "this runs only once, though its instruction says that it repeats"
    elif isinstance(schedule, Moment) and not schedule.day and (day := OTHER_DAY.search(head.text)):
        problem = (
            f"{shown(day[0])} is a part of the instruction, "
            f"so this runs when the clock next shows {clock_words(schedule.clock)}"
        )
        found = with_named_day(line, layout.head, f"at {schedule.clock}")
    else:
        yield from _time_before_mode(head, typed)
        return
    suggestions = suggestions_for(found, [Mode(layout.mode.lower)], layout.options)
    fixes = checked_fixes(line[: head.start].strip(), suggestions)
    yield Lint(problem, span_of(layout.schedule), fixes)


def _time_before_mode(head: Word, typed: str) -> Iterator[Lint]:
    """Yield a lint if the instruction ends in a time, where that reads as part of the schedule."""
    start = max(len(head.text) - _LONGEST_TIME, 0)
    for match in ABOUT_TIME.finditer(head.text, start):
        is_repeated = match[0].lower() in typed.lower()  # `report daily spawn @daily`
        if match.end() == len(head.text) and not is_repeated and not is_now(typed):
            problem = (
                f"{shown(match[0])} is a part of the instruction, "
                f"so this runs {schedule_words(typed)}"
            )
            yield Lint(problem, Word(match[0], head.start + match.start()).span, ())
