"""The questions that a line gets. One in English has each reading as an answer."""

from collections.abc import Iterable
from datetime import datetime

from attrs import evolve

from kanna_ls.jobs.clock import zone_named
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.chat import Question
from kanna_ls.model.turn import Choice, QuestionItem
from kanna_ls.syntax.english.locate import ABOUT_TIME
from kanna_ls.syntax.errors import CronError, shown
from kanna_ls.syntax.message import CronArm, parse_message
from kanna_ls.syntax.messages import listed
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.spec import format_line
from kanna_ls.syntax.timetable import with_date

ITEM, CANCEL = "reading", "Cancel"


def question(error: CronError, zones: Zones, now: datetime) -> Question:
    """Ask which reading is meant."""
    choices: dict[str, Choice] = {}
    left_over: dict[str, None] = {}
    named_zones = set()
    for reading in error.readings:
        line = reading.line
        if isinstance(parsed := parse_message(line), CronArm):
            spec = zones.applied_to(parsed.spec)
            named_zones.add(zone := read_options(spec.options).tz or zones.host)
            schedule = with_date(spec.schedule, zone_named(zone), now)
            line = format_line(evolve(spec, schedule=schedule))
            left_over |= {shown(each[0]): None for each in ABOUT_TIME.finditer(spec.instruction)}
        label = (
            f"{reading.title}, #{len(choices) + 1}" if reading.title in choices else reading.title
        )
        choices[label] = Choice(label, line)
    sentences = ["Is this what you mean?" if len(choices) == 1 else "Which do you mean?"]
    if error.doubt:
        sentences.insert(0, f"{error.doubt[0].upper()}{error.doubt[1:]}.")
    if len(named_zones) == 1:
        sentences.append(f"Times are in {named_zones.pop()}.")
    if left_over:
        sentences.append(f"The instruction keeps {listed(list(left_over)[:5])}.")
    return among_lines(" ".join(sentences), choices.values(), "Change nothing")


def among_lines(text: str, choices: Iterable[Choice], if_cancelled: str) -> Question:
    """Make a question whose answers each have, as their description, the line that they send."""
    answers = (*choices, Choice(CANCEL, if_cancelled))
    return Question("choice", (QuestionItem(ITEM, text, answers),), is_of_line=True)


def chosen_line(answered: Question) -> str | None:
    """Return the line that the answer stands for, or None if it was to cancel."""
    (label,) = answered.answers[ITEM]
    lines = {choice.label: choice.description for choice in answered.items[0].choices}
    return None if label == CANCEL else lines[label]
