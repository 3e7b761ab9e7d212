"""Lines that can be read, but cannot do what they say.

They are errors only in what is newly typed. `read_schedule` accepts them, so stored jobs go on.
"""

import re

from kanna_ls.model.spec import Mode
from kanna_ls.syntax.english.candidates import suggestions_for
from kanna_ls.syntax.english.locate import PhraseMatch, with_rest_of_schedule
from kanna_ls.syntax.errors import ParseError, shown
from kanna_ls.syntax.fields import valid_fields
from kanna_ls.syntax.schedule import Delay, Moment, is_schedule, read_schedule
from kanna_ls.syntax.segments import Layout
from kanna_ls.syntax.timetable import schedule_words
from kanna_ls.syntax.values import length_text
from kanna_ls.syntax.words import NOWHERE, Span, joined, span_of, unquote_instruction, unwrapped

# Of each of six fields: what it starts again with, its unit in seconds, and how many values it has.
STEPS = (
    *(("minute", 1, 60), ("hour", 60, 60), ("day", 3_600, 24), ("month", 86_400, 31)),
    *(("year", 0, 12), ("week", 86_400, 7)),
)
_STEP = re.compile(r"(?:\*|0-59|0-23|1-31|1-12)/0*([0-9]{1,9})")
_MONTHS = re.compile(r"(every|Every|in|In)\s+([0-9]{1,2})M")
# Cheap, and true of every instruction that says how it repeats.
_MAY_REPEAT = re.compile(r"every|each|days|ends|ings|nights|ly\b|\b(?:a|per)\s+(?:day|week)", re.I)


def refuse_contradictions(text: str, layout: Layout) -> None:
    """Raise `ParseError` if a line that arms a job would do something other than it says."""
    typed = joined(text, layout.schedule)
    if error := schedule_contradiction(unwrapped(typed).text, typed.span):
        raise error
    if layout.mode and (found := repeating_phrase(text, layout)):
        lines = suggestions_for(found, [Mode(layout.mode.lower)], layout.options).candidates
        raise ParseError(
            "this would run only once, though its instruction says that it repeats — "
            "give a schedule that repeats, or put the instruction in double quotes",
            typed.span,
            lines[0].text if len(lines) == 1 else None,
            replaces=span_of(layout.words),
        )


def schedule_contradiction(schedule: str, span: Span = NOWHERE) -> ParseError | None:
    """Return the error of a schedule that means something other than it says, if it does."""
    if (match := _MONTHS.fullmatch(schedule)) and 0 < (count := int(match[2])) <= 12:
        monthly = "@monthly" if count == 1 else f"0 0 1 */{count} *"
        is_delay = match[1].lower() == "in"
        message = (
            f"M stands for minutes, so this would run {schedule_words(schedule)} — "
            f"if you mean that, write {schedule.lower()}"
        )
        meant = f"in {count * 30}d" if is_delay else None if 12 % count else monthly
        return ParseError(message, span, meant)
    if "/" not in schedule or not valid_fields(texts := schedule.split()):
        return None
    for index, (_, _, size) in enumerate(STEPS):
        if lone_step(texts, index) > size:
            problem, interval = step_problem(texts, index, "would run")
            return ParseError(problem, span, interval)
    return None


def lone_step(texts: list[str], index: int) -> int:
    """Return the step of a field that is nothing but a step, and else 1. The second is field 0."""
    return int(match[1]) if (match := _STEP.fullmatch(["0", *texts][-6:][index])) else 1


def step_problem(texts: list[str], index: int, verb: str) -> tuple[str, str | None]:
    """Say what an uneven step does, and return the interval that was meant if there is one."""
    six, (within, unit, _) = ["0", *texts][-6:], STEPS[index]
    problem = (
        f"the step in {shown(six[index])} starts again with each {within}, "
        f"so this {verb} {schedule_words(' '.join(texts))}"
    )
    seconds = lone_step(texts, index) * unit
    is_unrestricted = set(six[index + 1 :]) == {"*"} and 0 < seconds < 10**9
    return problem, f"every {length_text(seconds, 'smh')}" if is_unrestricted else None


def repeating_phrase(text: str, layout: Layout) -> PhraseMatch | None:
    """Find how the instruction of a single run says that it repeats. Quotes make it mere text."""
    if not (layout.head and layout.schedule):
        return None
    head, typed = joined(text, layout.head).text, unwrapped(joined(text, layout.schedule)).text
    match read_schedule(typed) if is_schedule(typed) else None:
        case Moment(None, clock):
            typed = f"at {clock}"  # padded, so that it is on the 24-hour clock
        case Delay():
            pass
        case _:
            return None
    if unquote_instruction(head) != head or not _MAY_REPEAT.search(head):
        return None
    return with_rest_of_schedule(text, layout.head, typed)
