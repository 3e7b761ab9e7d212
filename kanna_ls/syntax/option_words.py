"""The options of a typed line, each one by itself."""

import re
from itertools import pairwise

from kanna_ls.model.spec import JobSpec
from kanna_ls.syntax.errors import ParseError, begins, nearest, shown
from kanna_ls.syntax.option_values import BadValue
from kanna_ls.syntax.options import OPTIONS, Option
from kanna_ls.syntax.segments import INSTRUCTION_OPTION, option_name
from kanna_ls.syntax.words import QUOTED, Span, Word, quote_value, unquote_value

# What other schedulers call them.
_OTHER_NAMES = {
    "timezone": "tz",
    "zone": "tz",
    "cron_tz": "tz",
    "trigger_cmd": "trigger",
    "trigger_on": "on",
    "goal_template": "template",
    "set_goal": "goal",
    "deliver_to": "to",
    "reasoning_effort": "effort",
    "isolate": "worktree",
    "isolated": "worktree",
    "sandboxed": "sandbox",
}


def read_option_words(words: list[Word]) -> dict[str, str | bool]:
    options: dict[str, str | bool] = {}
    for name, value in read_option_changes(words).items():
        if value is None:
            word = next(word for word in words if option_name(word) == name)
            raise _needs_value(word, OPTIONS[name], word is words[-1])
        options[name] = value
    return options


def read_option_changes(words: list[Word]) -> dict[str, str | bool | None]:
    """Read the options of `/cron update`, where a name and `=` with nothing after it gives None."""
    options: dict[str, str | bool | None] = {}
    for word, following in pairwise(words):
        _refuse_comma(word, following)
    for word in words:
        is_last = word is words[-1]
        option = _look_up(word, is_last)
        if option.name in options:
            raise ParseError(f"the option {shown(option.name)} is given twice", word.span)
        options[option.name] = _read_value(word, option, is_last)
    return options


def check_rules(spec: JobSpec, words: list[Word]) -> None:
    """Raise for the first of `words` whose option this job cannot have."""
    for word in words:
        if problem := OPTIONS[name := option_name(word)].problem_in(spec):
            raise ParseError(f"the option {shown(name)} {problem}", word.span)


def typed_value(word: Word) -> str:
    """What follows `name=`, without its quotes."""
    name, _, typed = word.text.partition("=")
    value = unquote_value(typed)
    if value is not None:
        return value
    if re.match(QUOTED, typed):
        raise ParseError(
            f"the value of {shown(name)} goes on after its closing quote — "
            "double a quote to keep it in the value",
            word.span,
        )
    raise ParseError(
        f"the quote after {shown(name + '=')} is not closed", word.span, unfinished=True
    )


def value_span(word: Word) -> Span:
    return Span(min(word.start + len(option_name(word)) + 1, word.end), word.end)


def _refuse_comma(word: Word, following: Word) -> None:
    name = option_name(word).removesuffix(",")
    option = OPTIONS.get(name)
    # A comma may well end a shell command, a template or a regex.
    is_free_text = option and (option.policy.runs_shell or name in ("template", "on"))
    if is_free_text or not word.text.endswith(","):
        return
    comma = Span(word.end - 1, word.end)
    if option_name(following).removesuffix(",") in OPTIONS:
        raise ParseError("options are separated by spaces, with no comma", comma, "")
    if option and option.is_list:
        gap = Span(word.end, following.start)
        message = f"{name}: the list must have no space after its comma"
        raise ParseError(message, comma, "", replaces=gap)


def _look_up(word: Word, is_last: bool) -> Option:
    name, equals, _ = word.text.partition("=")
    if option := OPTIONS.get(name.lower()):
        return option
    bare = name.lower().lstrip("-")
    meant = _OTHER_NAMES.get(bare) or (
        bare if bare in OPTIONS else nearest(bare, [each for each in OPTIONS if len(each) > 2])
    )
    if equals or meant:
        advice = "/cron help lists the options"
    else:
        advice = "options follow the schedule, and a value with spaces needs quotes"
    raise ParseError(
        f"unknown option {shown(name or word.text)} — {advice}",
        Span(word.start, word.start + len(name)) if name else word.span,
        meant,
        unfinished=is_last and not equals and begins(name, [*OPTIONS, INSTRUCTION_OPTION]),
    )


def _read_value(word: Word, option: Option, is_last: bool) -> str | bool | None:
    if "=" not in word.text:
        if option.is_flag:
            return True
        raise _needs_value(word, option, is_last)
    value = typed_value(word)
    if not value.strip():
        return None
    if option.read is None:
        correction = option.name if value.lower() in ("true", "yes", "on") else None
        raise ParseError(f"the option {shown(option.name)} takes no value", word.span, correction)
    try:
        option.read(value)
    except BadValue as bad:
        raise ParseError(
            f"{option.name}: {bad.message}",
            value_span(word),
            bad.correction and quote_value(bad.correction),
            unfinished=is_last and bad.unfinished,
        ) from None
    return value


def _needs_value(word: Word, option: Option, is_last: bool) -> ParseError:
    if option.is_flag:
        return ParseError(f"the option {shown(option.name)} takes no value", word.span, option.name)
    message = f"the option {shown(option.name)} needs a value, as in {option.usage}"
    return ParseError(message, word.span, unfinished=is_last)
