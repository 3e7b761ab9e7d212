"""The valid lines that one with a schedule in English, or with no mode, could stand for."""

import re
from collections.abc import Sequence

from attrs import frozen

from kanna_ls.model.spec import Mode
from kanna_ls.syntax.english.interpret import Interpretation, interpret
from kanna_ls.syntax.english.locate import (
    OTHER_DAY,
    PhraseMatch,
    find_phrase,
    interpret_or_keep,
    phrase_of,
    text_of,
    with_end_of_instruction,
    with_named_day,
    with_rest_of_schedule,
)
from kanna_ls.syntax.english.tokens import tokens
from kanna_ls.syntax.errors import shown
from kanna_ls.syntax.mode_fixes import meant_mode
from kanna_ls.syntax.schedule import is_schedule
from kanna_ls.syntax.segments import Layout, looks_like_option
from kanna_ls.syntax.words import Word, split_end

# As they are offered: spawn first, since it clears no chat.
MODES = (Mode.SPAWN, Mode.INLINE)

_SCHEDULE_START = re.compile(r"[0-9*]|(?:every|at|in|on|from|half|quarter)\b")
_DETERMINERS = ("a", "the", "my", "our", "your", "this", "its", "their", "old", "release")


@frozen
class Candidate:
    """What follows `/cron`, or the id of an update. It has yet to be checked."""

    text: str
    mode: Mode | None
    reading: Interpretation


@frozen
class Suggestions:
    candidates: tuple[Candidate, ...] = ()
    # Why the schedule has not just one reading.
    cause: str | None = None
    # It chose the modes, since the line has none.
    lacks_mode: bool = False


def suggest_for_arm(text: str, layout: Layout) -> Suggestions:
    words, options = split_end(layout.words, looks_like_option)
    if layout.mode is None:
        return _with_no_mode(text, words, options)
    mode, at = Mode(layout.mode.lower), words.index(layout.mode)
    head, tail = words[:at], words[at + 1 :]
    if not tail:
        return suggestions_for(find_phrase(text, head), [mode], options)
    instruction, phrase = text_of(text, head), phrase_of(text, tail)
    if is_schedule(phrase):
        return Suggestions()
    parsed = interpret(phrase)
    if not parsed.is_whole:
        suggestions = _out_of_order(text, head, layout.mode, tail, options)
        # The message has already said that a word follows a valid schedule.
        is_surplus = parsed.clauses.matched == 1 and any(
            is_schedule(text_of(text, tail[:n])) for n in (1, 2)
        )
        return (
            suggestions if suggestions.candidates or is_surplus else Suggestions(cause=parsed.cause)
        )
    if not parsed.clauses.repeats and (found := with_rest_of_schedule(text, head, phrase)):
        return suggestions_for(found, [mode], options)
    is_open = not (parsed.clauses.repeats or parsed.clauses.named_day)
    if is_open and (found := with_named_day(text, head, phrase)):
        return suggestions_for(found, [mode], options)
    if is_open and (day := OTHER_DAY.search(instruction)):
        return Suggestions(
            cause=f"{shown(day[0])} in the instruction may be a part of the schedule"
        )
    found = with_end_of_instruction(text, head, PhraseMatch(instruction, phrase, parsed))
    suggestions = suggestions_for(found, [mode], options)
    return Suggestions(suggestions.candidates[:3], suggestions.cause)


def _out_of_order(
    text: str, head: list[Word], mode: Word, tail: list[Word], options: list[Word]
) -> Suggestions:
    """Suggest lines for one where what follows the mode is not a schedule, or not only that."""
    modes = [Mode(mode.lower)]
    if not head:  # "spawn check ci every hour"
        return suggestions_for(find_phrase(text, tail), modes, options)
    if interpret(phrase_of(text, tail)).clauses.matched:
        return Suggestions()
    if (first := interpret_or_keep(phrase_of(text, head))).readings:  # "every hour spawn check ci"
        return suggestions_for(
            PhraseMatch(text_of(text, tail), text_of(text, head), first), modes, options
        )
    if _SCHEDULE_START.match(" ".join(token.text for token in tokens(tail[0].text[:20]))):
        return Suggestions()
    # In "fix the inline styles every hour", the mode word is no mode.
    return _with_no_mode(text, [*head, mode, *tail], options)


def suggest_for_update(text: str, layout: Layout) -> Suggestions:
    if layout.head:
        return suggest_for_arm(text, layout)
    words, options = split_end(layout.words, looks_like_option)
    phrase = phrase_of(text, words[1:] if layout.mode else words)
    if is_schedule(phrase):
        return Suggestions()
    mode = Mode(layout.mode.lower) if layout.mode else None
    return suggestions_for(PhraseMatch("", phrase, interpret(phrase)), [mode], options)


def _with_no_mode(text: str, words: list[Word], options: list[Word]) -> Suggestions:
    if (found := find_phrase(text, words)) is None:
        return Suggestions()
    # "every day at 9am tidy my notes"
    is_flag = options and "=" not in options[0].text and found.instruction.endswith(words[-1].text)
    if is_flag and (
        options[0].lower in ("notes", "goal", "paused") or words[-1].lower in _DETERMINERS
    ):
        return _with_no_mode(text, [*words, options[0]], options[1:])
    instruction, _, last = found.instruction.rpartition(" ")
    if mode := meant_mode(last):
        return suggestions_for(
            PhraseMatch(instruction, found.phrase, found.parsed), [mode], options
        )
    suggestions = suggestions_for(found, MODES, options)
    return Suggestions(suggestions.candidates[:4], suggestions.cause, lacks_mode=True)


def suggestions_for(
    found: PhraseMatch | None, modes: Sequence[Mode | None], options: list[Word]
) -> Suggestions:
    if found is None:
        return Suggestions()
    typed = [word.text for word in options]
    candidates = []
    for reading in found.parsed.readings:
        wanted = [
            f"{name}={value}"
            for name, value in (("tz", reading.tz), ("runs", reading.runs))
            if value
        ]
        added = [each for each in wanted if each.lower() not in map(str.lower, typed)]
        for mode in modes:
            parts = (found.instruction, mode, reading.schedule, *added, *typed)
            candidates.append(Candidate(" ".join(filter(None, parts)), mode, reading))
    rivals = suggestions_for(found.rival, modes, options).candidates
    return Suggestions((*candidates, *rivals), found.parsed.cause)
