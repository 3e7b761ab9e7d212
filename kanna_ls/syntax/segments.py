"""Which part of a `/cron` line each word is in. It holds for invalid lines too."""

import re

from attrs import frozen

from kanna_ls.model.spec import Mode
from kanna_ls.syntax.errors import nearest
from kanna_ls.syntax.options import FLAGS, OPTIONS
from kanna_ls.syntax.words import DOUBLE_QUOTED, OPENING_QUOTES, QUOTED, Word, split_end

MODES = {
    Mode.INLINE.value: "Run in this chat, with its context cleared first",
    Mode.SPAWN.value: "Run in a new chat each time",
}
# Only `/cron update` takes it.
INSTRUCTION_OPTION = "instruction"

_WORD = re.compile(rf"[\w-]++={QUOTED}(?!\S)|\S+")
_QUOTED_INSTRUCTION = re.compile(rf"\s*+({DOUBLE_QUOTED}|“[^“”]*+”)(?!\S)")


@frozen
class Layout:
    """The words of a line, by part. With no mode word, all but the options is in `head`."""

    head: list[Word]
    mode: Word | None
    schedule: list[Word]
    options: list[Word]

    @property
    def words(self) -> list[Word]:
        return [*self.head, *([self.mode] if self.mode else []), *self.schedule, *self.options]


def lay_out(text: str, start: int) -> Layout:
    """Split `text[start:]` at its last mode word outside a quoted value."""
    words, anchor = _scan(text, start)
    if anchor is None:
        head, options = split_end(words, lambda word: looks_like_option(word) and _is_known(word))
        return Layout(head, None, [], options)
    return Layout(words[:anchor], words[anchor], *split_options(words[anchor + 1 :]))


def split_options(words: list[Word]) -> tuple[list[Word], list[Word]]:
    """The words of the schedule, and those from the first option on."""
    first = next((i for i, word in enumerate(words) if _opens_options(word, i)), len(words))
    return words[:first], words[first:]


def option_name(word: Word) -> str:
    return word.text.partition("=")[0].lower()


def looks_like_option(word: Word) -> bool:
    """Whether it is `name=value` or a flag. A bare "on" or "to" is rather English."""
    return "=" in word.text or word.lower in FLAGS


def _is_known(option: Word) -> bool:
    return option_name(option) in (*OPTIONS, INSTRUCTION_OPTION)


def _opens_options(word: Word, index: int) -> bool:
    if "=" in word.text or word.lower.lstrip("-") in FLAGS:
        return True
    # A schedule has at most six words, so this is where a slip for an option can be.
    if not 0 < index <= 6 or not word.text[0].isalpha():
        return False
    return word.lower in OPTIONS or nearest(word.text, FLAGS) is not None


def _scan(text: str, start: int) -> tuple[list[Word], int | None]:
    words: list[Word] = []
    anchor = None
    if quoted := _QUOTED_INSTRUCTION.match(text, start):
        words.append(Word(quoted[1], quoted.start(1)))
        start = quoted.end()
    for match in _WORD.finditer(text, start):
        word = Word(match[0], match.start())
        if word.lower in MODES:
            anchor = len(words)
        elif anchor is not None and "=" in word.text and is_left_open(word):
            # The rest is inside the quote, so no mode word in it can be the anchor.
            return [*words, Word(text[word.start :].rstrip(), word.start)], anchor
        words.append(word)
    return words, anchor


def is_left_open(word: Word) -> bool:
    value = word.text.partition("=")[2]
    return _is_known(word) and value.startswith(OPENING_QUOTES) and not re.match(QUOTED, value)
