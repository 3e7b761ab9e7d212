"""The words of a line, where they are, and the rules for quotes."""

import re
from collections.abc import Callable
from typing import NamedTuple


class Span(NamedTuple):
    """A range of offsets in code points. `end` is exclusive."""

    start: int
    end: int

    def shifted(self, by: int) -> "Span":
        return Span(self.start + by, self.end + by)

    def touches(self, offset: int) -> bool:
        return self.start <= offset <= self.end


NOWHERE = Span(0, 0)


class Word(NamedTuple):
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @property
    def lower(self) -> str:
        return self.text.lower()


# Possessive, so that no input makes them backtrack.
DOUBLE_QUOTED = r'"(?:[^"]++|"")*+"'
QUOTED = rf"(?:{DOUBLE_QUOTED}|'(?:[^']++|'')*+'|“[^“”]*+”|‘[^‘’]*+’)"
OPENING_QUOTES = ('"', "'", "“", "‘")

_PLAIN_WORD = re.compile(r"\S+")
_DOUBLE_QUOTED = re.compile(DOUBLE_QUOTED)
_QUOTED = re.compile(QUOTED)
_BARE_VALUE = re.compile(r"""[^\s"'“‘]+""")
_CLOSING = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’"}


def split_words(text: str, start: int = 0) -> list[Word]:
    return [Word(match[0], match.start()) for match in _PLAIN_WORD.finditer(text, start)]


def word_span_at(text: str, offset: int) -> Span:
    """The word that touches `offset`. Empty if there is white space on both sides."""
    before, after = _PLAIN_WORD.match(text[:offset][::-1]), _PLAIN_WORD.match(text, offset)
    return Span(offset - (before.end() if before else 0), after.end() if after else offset)


def split_end(words: list[Word], test: Callable[[Word], bool]) -> tuple[list[Word], list[Word]]:
    """Split off the last words, for as long as they pass `test`."""
    end = len(words)
    while end and test(words[end - 1]):
        end -= 1
    return words[:end], words[end:]


def span_of(words: list[Word]) -> Span:
    return Span(words[0].start, words[-1].end)


def joined(text: str, words: list[Word]) -> Word:
    """The stretch of `text` that `words` cover, with its white space as typed."""
    return Word(text[words[0].start : words[-1].end], words[0].start)


def unwrapped(word: Word) -> Word:
    """Drop quotes or back-ticks of any kind from round a schedule or an id."""
    text = word.text
    if len(text) < 2 or _CLOSING.get(text[0]) != text[-1]:
        return word
    inner = text[1:-1].lstrip()
    return Word(inner.rstrip(), word.end - 1 - len(inner))


def unquote_value(typed: str) -> str | None:
    """An option's value without its quotes. None if they do not close at its end."""
    if not typed.startswith(OPENING_QUOTES):
        return typed
    if not _QUOTED.fullmatch(typed):
        return None
    return typed[1:-1].replace(typed[0] * 2, typed[0])


def quote_value(value: str) -> str:
    if _BARE_VALUE.fullmatch(value):
        return value
    return f"'{value}'" if '"' in value and "'" not in value else double_quoted(value)


def double_quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def unquote_instruction(typed: str) -> str:
    """Drop double quotes from round the whole of it. `"a" or "b"` is not wrapped, and stays."""
    if _DOUBLE_QUOTED.fullmatch(typed):
        return typed[1:-1].replace('""', '"').strip()
    if len(typed) < 2 or typed[0] not in '"“' or typed[-1] not in '"”':
        return typed
    inner = typed[1:-1]
    first = re.search('["“”]', inner)
    nested = first is None or first[0] == "“" or inner[: first.start()][-1:].isspace()
    return inner.strip() if nested else typed
