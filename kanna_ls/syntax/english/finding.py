"""Finding a schedule among the words of an instruction."""

import re
from collections.abc import Iterator

from attrs import evolve, frozen

from kanna_ls.syntax.english.meaning import Meaning, Reading, meaning_of
from kanna_ls.syntax.mistakes import shown
from kanna_ls.syntax.schedule import is_schedule
from kanna_ls.syntax.words import Word, joined, unwrapped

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
NAMES_DAYS = re.compile(
    rf"\b(?:(?:{_DAY})s?|tomorrow|tonight|next|daily|nightly|weekly|monthly|every|each)\b", re.I
)
OTHER_DAY = re.compile(rf"\b(?:tomorrow|(?:on|next)\s+(?:{_DAY}|week|month))\b", re.I)
# Beside a phrase, such a word shows that a part of the schedule was not understood.
_QUALIFIES = re.compile(
    r"except|excluding|unless|until|till|starting|beginning|between|but|not|only|or|other"
    r"|every|each|twice|times|before|after|during|last|next|past"
)
_ENDS_IN_COUNT = re.compile(r"\b(?:every|each)\s+[0-9]+$", re.IGNORECASE)
_LINKS = re.compile(r"from|on|at|for|of|in")
# At the edge of a phrase, these belong to the instruction: "say good morning", "daily report".
_NEVER_OPENS = re.compile(r"of|today|morning|afternoon|evening|night")
_ADJECTIVE = re.compile(r"(?:hour|dai|night|week|month|year)ly|morning|afternoon|evening|night")


@frozen
class Found:
    """A schedule that stands among the words of an instruction."""

    instruction: str
    phrase: str
    meaning: Meaning
    # Where the instruction could also end.
    rival: "Found | None" = None


def with_rest_of_schedule(text: str, head: list[Word], schedule: str) -> Found | None:
    """For a single run whose instruction says how it repeats: `every weekday check ci`."""
    found = find_phrase(text, head)
    if not (found and found.meaning.said.repeats):
        return None
    if found.meaning.said.clocks or meaning_of(schedule).said.delay:
        return found
    phrase = f"{found.phrase} {schedule}"
    # "nightly" in "nightly build" is a part of both.
    instruction = text_of(text, head) if found.phrase == head[0].text else found.instruction
    return Found(instruction, phrase, meaning_of(phrase))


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
    phrase = phrase_of(text, words[span[0] : span[1]])
    instruction = " ".join(filter(None, (text_of(text, before).rstrip(","), text_of(text, after))))
    meaning = any_meaning(phrase)
    is_cut_short = _goes_on(before[-1:], phrase) or _goes_on(after[:1], "")
    more_of_it = _REPEATS if meaning.said.repeats else NAMES_DAYS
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
        Found(f"{instruction} {fields[0]}", five, evolve(any_meaning(five), cause=cause)),
        Found(instruction, six, evolve(any_meaning(six), cause=cause)),
    ]
    likelier, other = both[::-1] if fields[0] == "0" else both
    return evolve(likelier, rival=other)


def _from_both_ends(text: str, words: list[Word], end: int, start: int) -> Found | None:
    """As in "every weekday check ci at 9am"."""
    first, last = phrase_of(text, words[:end]), phrase_of(text, words[start:])
    if any_meaning(first).said.repeats == any_meaning(last).said.repeats or end == start:
        return None
    # "nightly" in "nightly build at 2am" is a part of both.
    instruction = text_of(text, words[end if end > 1 else 0 : start])
    if end == 1 and any_meaning(last).said.repeats:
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
        meaning = any_meaning(phrase_of(text, words[start:end]))
        said = meaning.said
        says_when = said.repeats or said.clocks or said.delay or meaning.readings or said.obstacle
        if not (meaning.is_whole and says_when) or _NEVER_OPENS.fullmatch(words[start].lower):
            continue
        if end < len(words) and said.zone and said.zone.is_bare_city:
            continue
        if end < len(words) and meaning.readings and _ADJECTIVE.fullmatch(words[end - 1].lower):
            shorter = any_meaning(phrase_of(text, words[start : end - 1]))
            return start, end - (shorter.readings == meaning.readings)
        return start, end
    return None


def any_meaning(phrase: str) -> Meaning:
    """A schedule that is already valid stays as it was typed."""
    if not is_schedule(phrase):
        return meaning_of(phrase)
    once = phrase.lower().startswith(("at", "in"))
    said = meaning_of(phrase if once else "every 5m").said
    return Meaning((Reading(phrase),), None, said)


def text_of(text: str, words: list[Word]) -> str:
    return joined(text, words).text if words else ""


def phrase_of(text: str, words: list[Word]) -> str:
    return unwrapped(joined(text, words)).text.rstrip(",:.") if words else ""
