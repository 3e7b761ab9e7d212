"""Finding a schedule among the words of an instruction."""

import re
from collections.abc import Iterator

from attrs import evolve, frozen

from kanna_ls.syntax.english.interpret import Interpretation, Interpretations, interpret
from kanna_ls.syntax.errors import shown
from kanna_ls.syntax.messages import MONTHS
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
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_NTH = "[0-9]{1,2}(?:st|nd|rd|th)"
_DATE = (
    rf"on\s+(?:the\s+{_NTH}|[0-9]{{1,4}}[-/.][0-9]{{1,2}}|mon|tues?|wed|thu|thurs?|fri|sat|sun)"
    r"|(?:start|beginning|end)\s+of\s+(?:the\s+)?(?:week|month|quarter|year)"
    rf"|(?:{_MONTH})\s+(?:{_NTH}|[0-9]{{1,2}})|(?:{_NTH}|[0-9]{{1,2}})\s+(?:of\s+)?(?:{_MONTH})"
)
NAMES_DAYS = re.compile(
    rf"\b(?:(?:{_DAY})s?|{_DATE}|tomorrow|tonight|next|daily|nightly|weekly|monthly|every|each)\b",
    re.I,
)
OTHER_DAY = re.compile(
    rf"\b(?:tomorrow|tonight|{_DATE}|(?:on|next|this)\s+(?:{_DAY})|next\s+(?:week|month))\b(?!['’]s)",
    re.I,
)
ABOUT_TIME = re.compile(
    rf"{_REPEATS.pattern}|\b(?:{_DAY}|{_DATE}|today|tonight|tomorrow|noon|midnight"
    rf"|(?:hour|dai|night|week|month)ly|(?:this|next|in\s+[0-9]+)\s+{_UNIT}s?"
    r"|[0-9]{1,2}(?::[0-9]{2})?\s?[ap]m|at\s+[0-9]{1,2}:[0-9]{2})\b",
    re.I,
)
# Beside a phrase, such a word shows that a part of the schedule was not understood.
_QUALIFIES = re.compile(
    r"except|excluding|unless|until|till|starting|beginning|between|but|not|only|or|other"
    r"|every|each|twice|times|before|after|during|last|next|past"
)
# So does a zone, a count or a length of time that follows it.
_TRAILS = re.compile(
    r"(?:[A-Z]\w+\s+){1,2}(?i:time)\b|[A-Z]{1,3}[SD]T(?<!POST|TEST|LIST)\b"
    r"|(?i:(?:utc|gmt)?[+-][0-9]|overnight|ish\b|skip(?:ping)?\s+holidays"
    r"|(?:(?:max|up\s+to)\s+)?[0-9]+\s*(?:times|x)\b)"
)
_FOR_A_WHILE = re.compile(
    rf"for\s+(?:\S+\s+){{0,4}}(?:[0-9]+[smhd]|{_UNIT}s?|hrs?|now|today|while|runs|times)\b", re.I
)
_ENDS_IN_COUNT = re.compile(r"\b(?:every|each)\s+[0-9]+$", re.IGNORECASE)
_LINKS = re.compile(r"from|on|at|for|of|in")
# At the edge of a phrase, these belong to the instruction: "say good morning", "daily report".
_NEVER_OPENS = re.compile(r"of|morning|afternoon|evening|night|run|repeat|about")
# These are dates only with a word that links them: "lint first every hour".
_ORDINALS = ("first", "second", "third")
_BY_ORDINAL = re.compile(
    rf"the|of|and|to|other|per|a|[0-9]+|day|business|working|{_DAY}|{_MONTH}"
    r"|mon|tues?|wed|thu|thurs?|fri|sat|sun",
    re.I,
)
_ADJECTIVE = re.compile(r"(?:hour|dai|night|week|month|year)ly|morning|afternoon|evening|night")


@frozen
class PhraseMatch:
    """A schedule that stands among the words of an instruction."""

    instruction: str
    phrase: str
    parsed: Interpretations
    # Where the instruction could also end.
    rival: "PhraseMatch | None" = None


def with_rest_of_schedule(text: str, head: list[Word], schedule: str) -> PhraseMatch | None:
    """Find how a single run's instruction says that it repeats: `every weekday check ci`."""
    found = find_phrase(text, head)
    if not (found and found.parsed.clauses.repeats):
        return None
    if found.parsed.clauses.clocks or interpret(schedule).clauses.delay:
        return found
    phrase = f"{found.phrase} {schedule}"
    # "nightly" in "nightly build" is a part of both.
    instruction = text_of(text, head) if found.phrase == head[0].text else found.instruction
    return PhraseMatch(instruction, phrase, interpret(phrase))


def with_named_day(text: str, head: list[Word], time: str) -> PhraseMatch | None:
    """Take the day of a single run from an end of its instruction: `remind me tomorrow`."""
    count = len(head)
    ends = [(start, count) for start in range(max(count - 3, 1), count)]
    for start, end in (*ends, *((0, end) for end in range(min(count - 1, 3), 0, -1))):
        phrase = f"{phrase_of(text, head[start:end])} {time}"
        if (parsed := interpret(phrase)).readings and parsed.clauses.named_day:
            return PhraseMatch(text_of(text, head[:start] or head[end:]), phrase, parsed)
    return None


def with_end_of_instruction(text: str, head: list[Word], found: PhraseMatch) -> PhraseMatch:
    """Add the reading in which the instruction's last words belong to the schedule."""
    count = len(head)
    spans = ((start, count) for start in range(max(count - _MOST_WORDS, 1), count))
    if not (span := _first(text, head, spans)):
        return found
    words = phrase_of(text, head[span[0] :])
    parsed = interpret(f"{words} {found.phrase}")
    if len(parsed.readings) != 1 or parsed.readings == found.parsed.readings:
        return found
    cause = f"{shown(words)} in the instruction may be a part of the schedule"
    instruction = text_of(text, head[: span[0]])
    return PhraseMatch(instruction, f"{words} {found.phrase}", evolve(parsed, cause=cause), found)


def find_phrase(text: str, words: list[Word]) -> PhraseMatch | None:
    """The schedule at the end of the words, at their start, or else within them."""
    count = len(words)
    reach = min(count, _MOST_WORDS)
    ending = _first(text, words, ((start, count) for start in range(count - reach, count)))
    limit = ending[0] if ending else count
    opening = _first(text, words, ((0, end) for end in range(min(reach, limit), 0, -1)))
    if ending and opening and (found := _from_both_ends(text, words, opening[1], ending[0])):
        return found
    if (span := ending or opening or _within(text, words)) is None:
        return None
    found = _cut_out(text, words, span)
    rest = words[: span[0]] if ending else words[span[1] :] if opening else []
    clauses = found.parsed.clauses
    is_bare_time = clauses.clocks and not (clauses.repeats or clauses.named_day)
    return (is_bare_time and with_named_day(text, rest, found.phrase)) or found


def _cut_out(text: str, words: list[Word], span: tuple[int, int]) -> PhraseMatch:
    before, after = words[: span[0]], words[span[1] :]
    if not before and after and after[0].lower in ("to", "-", "—", "–", "then"):
        after = after[1:]
    phrase = phrase_of(text, words[span[0] : span[1]])
    instruction = " ".join(filter(None, (text_of(text, before).rstrip(","), text_of(text, after))))
    parsed = interpret_or_keep(phrase)
    is_cut_short = _starts_earlier(before, phrase) or _ends_later(text_of(text, after[:6]))
    more_of_it = _REPEATS if parsed.clauses.repeats else NAMES_DAYS
    if is_cut_short or more_of_it.search(instruction) or _ENDS_IN_COUNT.search(instruction[-40:]):
        parsed = Interpretations(
            (), "it is not clear where the schedule starts and ends", parsed.clauses
        )
    fields = phrase.split()
    if not after and len(fields) == 6 and fields[0].isdigit() and is_schedule(phrase):
        return _five_or_six(instruction, fields)
    found, zone = PhraseMatch(instruction, phrase, parsed), parsed.clauses.zone
    is_run_on = bool(after) and words[span[1] - 1].text[-1].isalpha()
    if is_run_on and zone and zone.is_bare_place and parsed.readings:
        return _zone_or_subject(text, words, span, found)
    return found


def _starts_earlier(before: list[Word], phrase: str) -> bool:
    word = before[-1].lower if before else ""
    # "see if it is on every 5m"
    stands_alone = phrase.lower().startswith(("every", "each")) or is_schedule(phrase)
    is_linked = _LINKS.fullmatch(word) and not stands_alone
    return bool(word in ("and", "of") or _QUALIFIES.fullmatch(word) or is_linked)


def _ends_later(rest: str) -> bool:
    word = rest.lower().partition(" ")[0]
    if word == "for":  # "check every hour for new issues"
        return bool(_FOR_A_WHILE.match(rest))
    return bool(_QUALIFIES.fullmatch(word) or _LINKS.fullmatch(word) or _TRAILS.match(rest))


def _zone_or_subject(
    text: str, words: list[Word], span: tuple[int, int], zoned: PhraseMatch
) -> PhraseMatch:
    """Offer a place both as the zone and as a part of the instruction: "at 9am UK sales report"."""
    for end in range(span[1] - 1, span[0], -1):
        parsed = interpret_or_keep(phrase_of(text, words[span[0] : end]))
        if parsed.is_whole and not parsed.clauses.zone:
            place = text_of(text, words[end : span[1]])
            cause = f"{shown(place)} could be the time zone, or a part of the instruction"
            rival = _cut_out(text, words, (span[0], end))
            return evolve(zoned, parsed=evolve(zoned.parsed, cause=cause), rival=rival)
    return zoned


def _five_or_six(instruction: str, fields: list[str]) -> PhraseMatch:
    """Offer a number both as a sixth field and as the instruction's end: "port 8 0 3 * * *"."""
    six, five = " ".join(fields), " ".join(fields[1:])
    cause = f"{shown(fields[0])} could be the second, or a part of the instruction"
    both = [
        PhraseMatch(
            f"{instruction} {fields[0]}", five, evolve(interpret_or_keep(five), cause=cause)
        ),
        PhraseMatch(instruction, six, evolve(interpret_or_keep(six), cause=cause)),
    ]
    likelier, other = both[::-1] if fields[0] == "0" else both
    return evolve(likelier, rival=other)


def _from_both_ends(text: str, words: list[Word], end: int, start: int) -> PhraseMatch | None:
    """Join a schedule that surrounds the instruction, as in "every weekday check ci at 9am"."""
    first, last = phrase_of(text, words[:end]), phrase_of(text, words[start:])
    if (
        interpret_or_keep(first).clauses.repeats == interpret_or_keep(last).clauses.repeats
        or end == start
    ):
        return None
    # "nightly" in "nightly build at 2am" is a part of both.
    instruction = text_of(text, words[end if end > 1 else 0 : start])
    if end == 1 and interpret_or_keep(last).clauses.repeats:
        return None
    both, opening = interpret(f"{first} {last}"), interpret_or_keep(first)
    # "every hour check that the backup ran at 3am"
    is_complete = opening.clauses.repeats and (opening.clauses.clocks or opening.clauses.interval)
    is_apart = words[start - 1].lower not in ("and", "again", "also", "then")
    if is_complete and is_apart and not (both.readings or interpret_or_keep(last).clauses.blocker):
        return _cut_out(text, words, (0, end))
    return PhraseMatch(instruction, f"{first} {last}", both)


def _within(text: str, words: list[Word]) -> tuple[int, int] | None:
    if len(words) > _MOST_SEARCHED:
        return None
    spans = (
        (start, end)
        for start, word in enumerate(words)
        if start
        and word.lower in ("every", "each", "in", "at", "today", "tonight", "tomorrow", "next")
        for end in range(min(len(words) - 1, start + _MOST_WORDS), start + 1, -1)
    )
    return _first(text, words, spans)


def _first(
    text: str, words: list[Word], spans: Iterator[tuple[int, int]]
) -> tuple[int, int] | None:
    """The first of the spans of words that is a schedule by itself."""
    for start, end in spans:
        parsed = interpret_or_keep(phrase_of(text, words[start:end]))
        clauses = parsed.clauses
        says_when = (
            clauses.repeats or clauses.clocks or clauses.delay or parsed.readings or clauses.blocker
        )
        # "say what broke today every day at 6pm", and "every hour list what is due today"
        if clauses.named_day and (clauses.repeats or not (clauses.clocks or clauses.part)):
            continue
        if not (parsed.is_whole and says_when) or _NEVER_OPENS.fullmatch(words[start].lower):
            continue
        # "list certs that expire in 30 days every monday"
        if (clauses.delay and clauses.repeats) or _has_loose_ordinal(words, start, end):
            continue
        if end < len(words) and parsed.readings and _ADJECTIVE.fullmatch(words[end - 1].lower):
            shorter = interpret_or_keep(phrase_of(text, words[start : end - 1]))
            return start, end - (shorter.readings == parsed.readings)
        return start, end
    return None


def _has_loose_ordinal(words: list[Word], start: int, end: int) -> bool:
    """Whether the span opens or ends with a "first" that belongs to the instruction."""
    texts = [word.lower for word in words[start:end]]
    if len(texts) < 2:
        return False
    opens = start > 0 and texts[0] in _ORDINALS and not _BY_ORDINAL.fullmatch(texts[1])
    is_linked = texts[-2] in ("every", "each") or _BY_ORDINAL.fullmatch(texts[-2])
    return opens or (end < len(words) and texts[-1] in _ORDINALS and not is_linked)


def interpret_or_keep(phrase: str) -> Interpretations:
    """Interpret a phrase, but keep a schedule that is already valid as it was typed."""
    if not is_schedule(phrase):
        return interpret(phrase)
    once = phrase.lower().startswith(("at", "in"))
    clauses = interpret(phrase if once else "every 5m").clauses
    return Interpretations((Interpretation(phrase),), None, clauses)


def text_of(text: str, words: list[Word]) -> str:
    return joined(text, words).text if words else ""


def phrase_of(text: str, words: list[Word]) -> str:
    return unwrapped(joined(text, words)).text.rstrip(",:.") if words else ""
