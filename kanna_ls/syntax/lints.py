"""Valid lines that seldom mean what they say."""

import re
from collections.abc import Iterator

from attrs import frozen

from kanna_ls.model.chat import Correction
from kanna_ls.model.spec import Mode
from kanna_ls.syntax.describe import consecutive
from kanna_ls.syntax.english.candidates import suggestions_for
from kanna_ls.syntax.english.locate import with_rest_of_schedule
from kanna_ls.syntax.errors import shown
from kanna_ls.syntax.fields import valid_fields
from kanna_ls.syntax.message import CronArm, CronUpdate, Message, parse_message, read_line
from kanna_ls.syntax.messages import plural
from kanna_ls.syntax.pattern import Pattern
from kanna_ls.syntax.schedule import Delay, Moment, read_schedule
from kanna_ls.syntax.segments import Layout, option_name
from kanna_ls.syntax.suggest import checked_fixes, schedule_words
from kanna_ls.syntax.values import length_text
from kanna_ls.syntax.words import Span, joined, span_of, unwrapped

# Of the first four of six fields: what it counts, that in seconds, and how many there are.
_STEPS = (("minute", 1, 60), ("hour", 60, 60), ("day", 3_600, 24), ("month", 86_400, 31))
_STEP = re.compile(r"(?:\*|0-59|0-23)/0*([0-9]{1,6})")
_MONTHS = re.compile(r"(every|Every|in|In)\s+([0-9]{1,2})M")
# Cheap, and true of every instruction that says how it repeats.
_MAY_REPEAT = re.compile(r"every|each|days|ends|ings|nights|ly\b|\b(?:a|per)\s+(?:day|week)", re.I)
# A day field that starts with `*` makes both count. These steps add only the 1st, and Sunday.
_AND_THE_FIRST, _AND_SUNDAY = "*/32", "*/8"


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
    return found[:1] or list(_repeats_in_words(line, typed, layout))


def _title(meant: str) -> str:
    schedule, trigger_result, _ = meant.partition(" trigger=")
    if trigger_result:
        return "Let a trigger check the weekday"
    return f"Run {schedule_words(schedule)} ({schedule})"


def _of_schedule(typed: str, layout: Layout) -> Iterator[tuple[str, list[str]]]:
    """Each problem, with the schedules that may have been meant."""
    if (match := _MONTHS.fullmatch(typed)) and (count := int(match[2])) <= 12:
        if match[1].lower() == "in":
            meant = [f"in {count * 30}d"]
        else:
            meant = ["@monthly" if count == 1 else f"0 0 1 */{count} *"] * (12 % count == 0)
        yield f"M stands for minutes, so this runs {schedule_words(typed)}", [*meant, typed.lower()]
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
    six = ["0", *texts][-6:]
    for index, (within, unit, size) in enumerate(_STEPS):
        step = int(match[1]) if (match := _STEP.fullmatch(six[index])) else 1
        # `*/7` is a little uneven, and `*/45` is nothing like every 45 minutes.
        if step > size or (step * 2 > size > step and within != "month"):
            problem = (
                f"the step in {shown(six[index])} starts again with each {within}, "
                f"so this runs {schedule_words(' '.join(texts))}"
            )
            is_unrestricted = set(six[index + 1 :]) == {"*"} and step * unit < 10**9
            yield problem, [f"every {length_text(step * unit, 'smh')}"] * is_unrestricted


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


def _repeats_in_words(line: str, typed: str, layout: Layout) -> Iterator[Lint]:
    schedule = read_schedule(typed)
    if not (layout.head and layout.mode and isinstance(schedule, Moment | Delay)):
        return
    if isinstance(schedule, Moment):
        if schedule.day:
            return
        typed = f"at {schedule.clock}"  # padded, so that it is on the 24-hour clock
    head = joined(line, layout.head)
    if _MAY_REPEAT.search(head.text) and (found := with_rest_of_schedule(line, layout.head, typed)):
        suggestions = suggestions_for(found, [Mode(layout.mode.lower)], layout.options)
        fixes = checked_fixes(line[: head.start].strip(), suggestions, read_line)
        problem = "this runs only once, though its instruction says that it repeats"
        yield Lint(problem, span_of(layout.schedule), fixes)
