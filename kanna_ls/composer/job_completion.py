"""Modes, schedules and options: what fits after a job's instruction."""

import re
from collections.abc import Mapping
from contextlib import suppress

from kanna_ls.composer.completion_items import Completion, offer, ranked, starting
from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.messages import excerpt
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.syntax.errors import ParseError
from kanna_ls.syntax.fields import fields_for
from kanna_ls.syntax.options import OPTIONS, Option, options_where
from kanna_ls.syntax.schedule import SHORTCUTS, is_schedule
from kanna_ls.syntax.segments import INSTRUCTION_OPTION, MODES, Layout, option_name
from kanna_ls.syntax.template import PLACEHOLDERS
from kanna_ls.syntax.timetable import timetable
from kanna_ls.syntax.words import Word, quote_value
from kanna_ls.syntax.zones import zone_names

_FORMS = (
    *("every 5m", "every 1h", "every 30s", *SHORTCUTS),
    *("0 9 * * 1-5", "*/15 * * * *", "in 20m", "at 15:00"),
)
_AFTER_KEYWORD = {
    "every": ("30s", "1m", "5m", "15m", "30m", "1h", "6h", "24h"),
    "in": ("5m", "20m", "1h", "1d"),
    "at": ("09:00", "12:00", "15:00", "18:00"),
}
_OPEN_PLACEHOLDER = re.compile(r"(?<!\$)\{[a-z_]{0,9}\Z")
_LAST_NAME = re.compile(r"(?<![A-Za-z])[A-Za-z]{0,3}\Z")


def complete_placeholder(typed: Word) -> list[Completion]:
    match = _OPEN_PLACEHOLDER.search(typed.text)
    if match is None or option_name(typed) in ("on", *options_where(lambda it: it.runs_shell)):
        return []
    choices = {f"{{{name}}}": meaning for name, meaning in PLACEHOLDERS.items()}
    return starting(Word(match[0], typed.start + match.start()), choices, "value")


def complete_job_word(
    typed: Word, earlier: Layout, whole: Layout, around: ComposerContext, *, is_update: bool
) -> list[Completion]:
    """`earlier` lays out the line up to `typed`, and `whole` all of it."""
    if whole.mode and whole.mode.start > typed.end:
        return []  # in the instruction
    if earlier.mode is None and not is_update:
        return starting(typed, MODES, "keyword")
    if "=" in typed.text:
        return _values(typed, whole, around)
    schedule = " ".join(word.text for word in earlier.schedule)
    found = [] if earlier.options else _schedules(typed, earlier.schedule, around)
    if is_schedule(schedule) or (is_update and not schedule and not earlier.head):
        found += _option_names(typed, whole, is_update)
    if not earlier.words:
        return starting(typed, MODES, "keyword") + found
    # The mode word before may yet prove to be part of the instruction.
    return found or (starting(typed, MODES, "keyword") if typed.text else [])


def _schedules(typed: Word, before: list[Word], around: ComposerContext) -> list[Completion]:
    opening = "".join(f"{word.text} " for word in before)
    choices: tuple[str, ...] = ()
    if not before:
        choices = _FORMS
    elif len(before) == 1 and before[0].lower in _AFTER_KEYWORD:
        with_units = tuple(typed.text + unit for unit in "mhsd") if typed.text.isdigit() else ()
        choices = with_units + _AFTER_KEYWORD[before[0].lower]
    elif len(before) in (3, 4) and (match := _LAST_NAME.search(typed.text)):
        field = fields_for(5)[len(before)]
        names = dict(zip(field.short_names, field.names, strict=True))
        # After a digit or a star, the field is complete.
        if match[0] or typed.text[-1:] in ("", ",", "-"):
            return starting(Word(match[0], typed.start + match.start()), names, "value")
    described = {}
    for choice in choices:
        with suppress(ParseError):  # `every 2d`, `at 9m`
            described[choice] = timetable(opening + choice, around.zone, around.now).describe()
    return starting(typed, described, "schedule")


def _option_names(typed: Word, whole: Layout, is_update: bool) -> list[Completion]:
    others = (word for word in whole.options if word.start != typed.start)
    used = {option_name(word): word.text.partition("=")[2].strip("\"'") for word in others}

    def fits(option: Option) -> bool:
        if is_update and not whole.head:
            return True  # the job may have what the option needs
        mode = Mode(whole.mode.lower) if whole.mode else Mode.SPAWN
        instruction = whole.head[0].text if whole.head else ""
        return not option.problem_in(JobSpec(instruction, mode, "", {**used, option.name: True}))

    choices = {
        name if option.is_flag else f"{name}=": option.help
        for name, option in OPTIONS.items()
        if name not in used and fits(option)
    }
    if is_update and not whole.head and INSTRUCTION_OPTION not in used:
        choices[f"{INSTRUCTION_OPTION}="] = "A new instruction, in quotes"
    return starting(typed, choices, "option")


def _values(word: Word, whole: Layout, around: ComposerContext) -> list[Completion]:
    name, _, value = word.text.partition("=")
    option = OPTIONS.get(name.lower())
    if option is None or quote_value(value or "x") != (value or "x"):
        return []
    *others, last = value.split(",") if option.is_list else [value]
    typed = Word(last, word.end - len(last))
    if option.name == "tz":
        return _matching(typed, dict.fromkeys(zone_names().values(), ""))
    if option.name == "model":
        return _matching(typed, _models(whole, around))
    if option.name in ("provider", "fallback"):
        return _matching(typed, dict.fromkeys(around.providers or (), ""))
    choices = _destinations(typed, around) if option.name == "to" else option.suggestions
    return starting(typed, {k: v for k, v in choices.items() if k not in others}, "value")


def _matching(typed: Word, choices: Mapping[str, str]) -> list[Completion]:
    return [
        offer(typed, quote_value(name), "value", choices[name])
        for name in ranked(typed.text, choices, str)
    ]


def _models(whole: Layout, around: ComposerContext) -> dict[str, str]:
    """Each with its provider: the line's, if it names one."""
    named = [
        word.text.partition("=")[2] for word in whole.options if option_name(word) == "provider"
    ]
    return {
        model: provider
        for provider, models in (around.models or {}).items()
        if not named or provider == named[0].strip("\"'")
        for model in models
    }


def _destinations(typed: Word, around: ComposerContext) -> Mapping[str, str]:
    if typed.lower.startswith("chat:"):
        return {f"chat:{chat.id}": excerpt(chat.title) for chat in around.chats or ()}
    if typed.lower.startswith("webhook:"):
        return {f"webhook:{name}": "" for name in around.webhooks or ()}
    return OPTIONS["to"].suggestions
