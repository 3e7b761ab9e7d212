"""The valid lines that one with a schedule in English, or with no mode, could stand for."""

import re
from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from kanna_ls.model.spec import Mode
from kanna_ls.syntax.english.meaning import Meaning, Reading, meaning_of
from kanna_ls.syntax.english.tokens import tokens
from kanna_ls.syntax.layout import Layout
from kanna_ls.syntax.misplaced import meant_mode
from kanna_ls.syntax.mistakes import shown
from kanna_ls.syntax.options import FLAGS
from kanna_ls.syntax.schedule import is_schedule
from kanna_ls.syntax.words import Word, joined, unwrapped

# As they are offered: spawn first, since it clears no chat.
MODES = (Mode.SPAWN, Mode.INLINE)

_MOST_WORDS = 20
# A phrase is sought in the middle of an instruction only if that is this short.
_MOST_SEARCHED = 60
_DAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun|week|work)day|weekend|weeknight"
_UNIT = (
    rf"(?:{_DAY}|sec(?:ond)?|min(?:ute)?|hour|day|week|month|year|morning|afternoon|evening|night)"
)
_REPEATS = re.compile(
    rf"\b(?:every|each)\s+(?:other\s+|[0-9]+\s*)?{_UNIT}s?\b|\b(?:{_DAY})s\b", re.I
)
_NAMES_DAYS = re.compile(
    rf"\b(?:(?:{_DAY})s?|tomorrow|tonight|next|daily|nightly|weekly|monthly|every|each)\b", re.I
)
_OTHER_DAY = re.compile(rf"\b(?:tomorrow|(?:on|next)\s+(?:{_DAY}|week|month))\b", re.I)
# Beside a phrase, such a word shows that a part of the schedule was not understood.
_QUALIFIES = re.compile(
    r"except|excluding|unless|until|till|starting|beginning|between|but|not|only|or|other"
    r"|every|each|twice|times|before|after|during|last|next|past"
)
_SCHEDULE_START = re.compile(r"[0-9*]|(?:every|at|in|on|from|half|quarter)\b")
_ENDS_IN_COUNT = re.compile(r"\b(?:every|each)\s+[0-9]+$", re.IGNORECASE)
_LINKS = re.compile(r"from|on|at|for|of|in")
# At the edge of a phrase, these belong to the instruction: "say good morning", "daily report".
_NEVER_OPENS = re.compile(r"of|today|morning|afternoon|evening|night")
_ADJECTIVE = re.compile(r"(?:hour|dai|night|week|month|year)ly|morning|afternoon|evening|night")
_DETERMINERS = ("a", "the", "my", "our", "your", "this", "its", "their", "old", "release")


@frozen
class Found:
    """A schedule that stands among the words of an instruction."""

    instruction: str
    phrase: str
    meaning: Meaning
    # Where the instruction could also end.
    rival: "Found | None" = None


@frozen
class Candidate:
    """What follows `/cron`, or the id of an update. It has yet to be checked."""

    text: str
    mode: Mode | None
    reading: Reading


@frozen
class Guess:
    candidates: tuple[Candidate, ...] = ()
    # Why the schedule has not just one reading.
    cause: str | None = None
    # All but the schedule is in its place, so nothing else was guessed.
    is_in_place: bool = False
    # It chose the modes, since the line has none.
    lacks_mode: bool = False


def guess_arm(text: str, layout: Layout) -> Guess:
    words, options = _before_options(layout.words, layout.mode)
    if layout.mode is None:
        return _with_no_mode(text, words, options)
    mode, at = Mode(layout.mode.lower), words.index(layout.mode)
    head, tail = words[:at], words[at + 1 :]
    if not tail:
        return offer(find_phrase(text, head), [mode], options)
    instruction, phrase = _text(text, head), _phrase(text, tail)
    if is_schedule(phrase):
        return Guess()
    meaning = meaning_of(phrase)
    if not meaning.is_whole:
        if head and (first := _meaning(_phrase(text, head))).readings and not meaning.said.clauses:
            guess = offer(Found(_text(text, tail), instruction, first), [mode], options)
        elif head:  # in "fix the inline styles every hour", the mode word is no mode
            opens_schedule = meaning.said.clauses or _SCHEDULE_START.match(
                " ".join(w.text for w in tokens(tail[0].text[:20]))
            )
            guess = Guess() if opens_schedule else _with_no_mode(text, words, options)
        else:
            guess = offer(find_phrase(text, tail), [mode], options)
        is_surplus = (
            any(is_schedule(_text(text, tail[:n])) for n in (1, 2)) and meaning.said.clauses == 1
        )
        return guess if guess.candidates or is_surplus else Guess(cause=meaning.cause)
    if not meaning.said.repeats and (found := with_rest_of_schedule(text, head, phrase)):
        return offer(found, [mode], options)
    if not meaning.said.repeats and (day := _OTHER_DAY.search(instruction)):
        return Guess(cause=f"{shown(day[0])} in the instruction may be a part of the schedule")
    guess = offer(Found(instruction, phrase, meaning), [mode], options)
    # "write the daily summary spawn at 9am" may be meant to repeat.
    is_in_place = meaning.said.repeats or not _NAMES_DAYS.search(instruction)
    return Guess(guess.candidates, guess.cause, is_in_place)


def guess_update(text: str, layout: Layout) -> Guess:
    if layout.head:
        return guess_arm(text, layout)
    words, options = _before_options(layout.words, layout.mode)
    phrase = _phrase(text, words[1:] if layout.mode else words)
    if is_schedule(phrase):
        return Guess()
    mode = Mode(layout.mode.lower) if layout.mode else None
    return offer(Found("", phrase, meaning_of(phrase)), [mode], options)


def with_rest_of_schedule(text: str, head: list[Word], schedule: str) -> Found | None:
    """For a single run whose instruction says how it repeats: `every weekday check ci`."""
    found = find_phrase(text, head)
    if not (found and found.meaning.said.repeats):
        return None
    if found.meaning.said.clocks or meaning_of(schedule).said.delay:
        return found
    phrase = f"{found.phrase} {schedule}"
    return Found(found.instruction, phrase, meaning_of(phrase))


def find_phrase(text: str, words: list[Word]) -> Found | None:
    """The schedule at the end of the words, at their start, or else within them."""
    count = len(words)
    reach = min(count, _MOST_WORDS)
    ending = _first(text, words, ((start, count) for start in range(count - reach, count)))
    limit = ending[0] if ending else count
    opening = _first(text, words, ((0, end) for end in range(min(reach, limit), 0, -1)))
    if ending and opening and (found := _from_both_ends(text, words, opening[1], ending[0])):
        return found
    span = ending or opening or _within(text, words)
    if span is None:
        return None
    before, after = words[: span[0]], words[span[1] :]
    if not before and after and after[0].lower in ("to", "-", "—", "–", "then"):
        after = after[1:]
    phrase = _phrase(text, words[span[0] : span[1]])
    instruction = " ".join(filter(None, (_text(text, before).rstrip(","), _text(text, after))))
    meaning = _meaning(phrase)
    is_cut_short = _goes_on(before[-1:], phrase) or _goes_on(after[:1], "")
    more_of_it = _REPEATS if meaning.said.repeats else _NAMES_DAYS
    if is_cut_short or more_of_it.search(instruction) or _ENDS_IN_COUNT.search(instruction[-40:]):
        meaning = Meaning((), "it is not clear where the schedule starts and ends", meaning.said)
    if (
        ending
        and len(fields := phrase.split()) == 6
        and fields[0].isdigit()
        and is_schedule(phrase)
    ):
        return _five_or_six(instruction, fields)
    return Found(instruction, phrase, meaning)


def _goes_on(beside: list[Word], phrase: str) -> bool:
    # "see if it is on every 5m"
    stands_alone = phrase.lower().startswith(("every", "each")) or is_schedule(phrase)
    return any(
        _QUALIFIES.fullmatch(word.lower) or (_LINKS.fullmatch(word.lower) and not stands_alone)
        for word in beside
    )


def _five_or_six(instruction: str, fields: list[str]) -> Found:
    """In "port 8 0 3 * * *", the 8 could be a field or the end of the instruction."""
    six, five = " ".join(fields), " ".join(fields[1:])
    cause = f"{shown(fields[0])} could be the second, or a part of the instruction"
    both = [
        Found(f"{instruction} {fields[0]}", five, evolve(_meaning(five), cause=cause)),
        Found(instruction, six, evolve(_meaning(six), cause=cause)),
    ]
    likelier, other = both[::-1] if fields[0] == "0" else both
    return evolve(likelier, rival=other)


def _from_both_ends(text: str, words: list[Word], end: int, start: int) -> Found | None:
    """As in "every weekday check ci at 9am"."""
    first, last = _phrase(text, words[:end]), _phrase(text, words[start:])
    if _meaning(first).said.repeats == _meaning(last).said.repeats or end == start:
        return None
    # "nightly" in "nightly build at 2am" is a part of both.
    instruction = _text(text, words[end if end > 1 else 0 : start])
    if end == 1 and _meaning(last).said.repeats:
        return None
    return Found(instruction, f"{first} {last}", meaning_of(f"{first} {last}"))


def _within(text: str, words: list[Word]) -> tuple[int, int] | None:
    if len(words) > _MOST_SEARCHED:
        return None
    spans = (
        (start, end)
        for start, word in enumerate(words)
        if start and word.lower in ("every", "each", "in", "at")
        for end in range(min(len(words) - 1, start + _MOST_WORDS), start + 1, -1)
    )
    return _first(text, words, spans)


def _first(
    text: str, words: list[Word], spans: Iterator[tuple[int, int]]
) -> tuple[int, int] | None:
    """The first of the spans of words that is a schedule by itself."""
    for start, end in spans:
        meaning = _meaning(_phrase(text, words[start:end]))
        said = meaning.said
        says_when = said.repeats or said.clocks or said.delay or meaning.readings or said.obstacle
        if not (meaning.is_whole and says_when) or _NEVER_OPENS.fullmatch(words[start].lower):
            continue
        if end < len(words) and said.zone and said.zone.is_bare_city:
            continue
        if end < len(words) and meaning.readings and _ADJECTIVE.fullmatch(words[end - 1].lower):
            shorter = _meaning(_phrase(text, words[start : end - 1]))
            return start, end - (shorter.readings == meaning.readings)
        return start, end
    return None


def _meaning(phrase: str) -> Meaning:
    """A schedule that is already valid stays as it was typed."""
    if not is_schedule(phrase):
        return meaning_of(phrase)
    once = phrase.lower().startswith(("at", "in"))
    said = meaning_of(phrase if once else "every 5m").said
    return Meaning((Reading(phrase),), None, said)


def _with_no_mode(text: str, words: list[Word], options: list[Word]) -> Guess:
    if (found := find_phrase(text, words)) is None:
        return Guess()
    # "every day at 9am tidy my notes"
    is_flag = options and "=" not in options[0].text and found.instruction.endswith(words[-1].text)
    if is_flag and (options[0].lower in ("notes", "goal") or words[-1].lower in _DETERMINERS):
        return _with_no_mode(text, [*words, options[0]], options[1:])
    instruction, _, last = found.instruction.rpartition(" ")
    if mode := meant_mode(last):
        return offer(Found(instruction, found.phrase, found.meaning), [mode], options)
    guess = offer(found, MODES, options)
    return Guess(guess.candidates[:4], guess.cause, lacks_mode=True)


def offer(found: Found | None, modes: Sequence[Mode | None], options: list[Word]) -> Guess:
    if found is None:
        return Guess()
    typed = [word.text for word in options]
    candidates = []
    for reading in found.meaning.readings:
        wanted = [
            f"{name}={value}"
            for name, value in (("tz", reading.tz), ("runs", reading.runs))
            if value
        ]
        added = [each for each in wanted if each.lower() not in map(str.lower, typed)]
        for mode in modes:
            parts = (found.instruction, mode, reading.schedule, *added, *typed)
            candidates.append(Candidate(" ".join(filter(None, parts)), mode, reading))
    rivals = offer(found.rival, modes, options).candidates
    return Guess((*candidates, *rivals), found.meaning.cause)


def _before_options(words: list[Word], mode: Word | None) -> tuple[list[Word], list[Word]]:
    """Not as `lay_out` splits them, which takes "on" and "to" for options."""
    end = len(words)
    while end and words[end - 1] != mode:
        if "=" not in words[end - 1].text and words[end - 1].lower not in FLAGS:
            break
        end -= 1
    return words[:end], words[end:]


def _text(text: str, words: list[Word]) -> str:
    return joined(text, words).text if words else ""


def _phrase(text: str, words: list[Word]) -> str:
    return unwrapped(joined(text, words)).text.rstrip(",:.") if words else ""
