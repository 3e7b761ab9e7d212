"""What the writer meant, when a line's mode is missing, misspelt or in the wrong place."""

from itertools import pairwise

from kanna_ls.model.spec import Mode
from kanna_ls.syntax.errors import ParseError, begins, nearest, shown
from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.schedule import MISSING_SCHEDULE, is_schedule, looks_like_schedule
from kanna_ls.syntax.segments import INSTRUCTION_OPTION, MODES, Layout
from kanna_ls.syntax.words import Span, Word, joined, span_of, split_end
from kanna_ls.syntax.zones import zone_names

# One slip from a mode, yet likely to end an instruction: "check the site is online every 5m".
_ORDINARY_WORDS = {"online", "incline", "pawn", "spain", "shawn"}
# As copied from a usage line, or typed like a flag.
_DECORATION = "-<>[]()`*"
# The longest schedule that gets a fix has seven words.
_REACH = 8
_MODE_ADVICE = "inline runs in this chat, spawn in a new one"


def missing_mode(text: str, layout: Layout) -> ParseError:
    words = layout.head
    if error := misspelt_mode(layout.words):
        return error
    if tails := _schedules_ending(text, words):
        message = f"missing mode before the schedule — {_MODE_ADVICE}"
        return ParseError(message, span_of(words[-tails[0] :]))
    return ParseError(
        f"missing mode and schedule after the instruction, as in inline every 5m — {_MODE_ADVICE}",
        layout.words[-1].span,
        unfinished=True,
    )


def misspelt_mode(words: list[Word]) -> ParseError | None:
    """A word that is nearly a mode, just before what is nearly a schedule."""
    words, _ = split_end(words, lambda word: "=" in word.text)
    for word, following in reversed(list(pairwise(words[-_REACH - 2 :]))):
        if looks_like_schedule(following.text) and (mode := meant_mode(word.text)):
            return ParseError(f"unknown mode {shown(word.text)}", word.span, mode.value)
    return None


def meant_mode(word: str) -> Mode | None:
    """The mode that a word is a slip for."""
    if word.lower() in _ORDINARY_WORDS or word.lower() in MODES:
        return None
    meant = nearest(word.lower().removeprefix("mode=").strip(_DECORATION), MODES)
    return Mode(meant) if meant else None


def missing_schedule(text: str, layout: Layout, mode: Word) -> ParseError:
    if tails := _schedules_ending(text, layout.head):
        schedule = joined(text, layout.head[-tails[0] :])
        return ParseError(
            "the schedule belongs after the mode",
            Span(schedule.start, mode.end),
            # In "port 8 0 3 * * *" the 8 could be a field or the end of the instruction.
            f"{mode.text} {schedule.text}" if len(tails) == 1 else None,
        )
    if len(tails := _schedules_ending(text, layout.options)) == 1:
        schedule = joined(text, layout.options[-tails[0] :])
        options = joined(text, layout.options[: -tails[0]])
        return ParseError(
            "the schedule belongs before the options",
            schedule.span,
            f"{schedule.text} {options.text}",
            replaces=span_of(layout.options),
        )
    return ParseError(MISSING_SCHEDULE, mode.span, unfinished=not layout.options)


def bad_schedule(text: str, layout: Layout, error: ParseError) -> ParseError:
    """Return `error`, unless the words after the mode are better explained another way."""
    words = layout.schedule
    # "fix the inline styles spwan @daily": the last mode word is part of the instruction.
    if misspelt := misspelt_mode(words):
        return misspelt
    tails = [count for count in _schedules_ending(text, words) if count < len(words)]
    if layout.mode and len(tails) == 1 and not looks_like_schedule(words[0].text):
        stray, schedule = joined(text, words[: -tails[0]]), joined(text, words[-tails[0] :])
        return ParseError(
            f"unexpected {shown(stray.text)} before the schedule — "
            "the order is instruction, mode, schedule",
            stray.span,
            None if layout.head else f"{stray.text} {layout.mode.text} {schedule.text}",
            replaces=Span(layout.mode.start, schedule.end),
        )
    *before, last = words
    follows_schedule = bool(before) and is_schedule(joined(text, before).text)
    if follows_schedule and last.lower in zone_names():
        message = f"the time zone {shown(last.text)} needs tz= before it"
        return ParseError(message, last.span, f"tz={last.text}")
    if layout.options:
        error.unfinished = False
    elif follows_schedule and begins(last.text, [*OPTIONS, INSTRUCTION_OPTION]):
        message = f"unknown option {shown(last.text)} — /cron help lists the options"
        return ParseError(message, last.span, unfinished=True)
    return error


def _schedules_ending(text: str, words: list[Word]) -> list[int]:
    """Each number of last words that makes a valid schedule, fewest first."""
    counts = range(1, min(len(words), 6) + 1)
    return [count for count in counts if is_schedule(joined(text, words[-count:]).text)]
