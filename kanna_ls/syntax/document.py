"""A draft or a `.kanna` file, as the messages that it holds."""

import re
from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

from attrs import field, frozen

from kanna_ls.model import limits
from kanna_ls.syntax.blocks import Block, read_blocks
from kanna_ls.syntax.message import CronError, Message, parse_message
from kanna_ls.syntax.words import Span

_LINE_END = re.compile(r"\r\n|\r|\n")


class Part(NamedTuple):
    """A block and its parsed message, whose spans count in `block.text`."""

    block: Block
    message: Message


@frozen(eq=False)
class Document:
    text: str
    # A `.kanna` file, which holds several messages. Otherwise one draft.
    is_file: bool = False
    # By their text. Pass it on from one version to the next, and only what changed is parsed.
    parsed: dict[str, Message] = field(factory=dict, repr=False)

    @cached_property
    def parts(self) -> list[Part]:
        if len(self.text) > limits.DOCUMENT_CHARS:
            problem = (
                f"the text has {len(self.text):,} characters, "
                f"and the limit is {limits.DOCUMENT_CHARS:,}"
            )
            return [Part(_whole(self.text[:1]), CronError(problem, span=Span(0, 1)))]
        blocks = read_blocks(self.text) if self.is_file else [_whole(self.text)]
        known = self.parsed
        parts = [Part(each, known.get(each.text) or parse_message(each.text)) for each in blocks]
        known.clear()
        known.update((block.text, message) for block, message in parts)
        return parts

    def line_of(self, offset: int) -> int:
        """Return the number of the line that holds `offset`, counted from 1."""
        return len(_LINE_END.findall(self.text, 0, offset)) + 1

    def part_at(self, offset: int) -> Part | None:
        """The message whose section, with its name and comments, holds `offset`."""
        index = bisect_left(self.parts, offset, key=lambda part: part.block.section.end)
        return next(
            (p for p in self.parts[index : index + 1] if p.block.section.touches(offset)), None
        )


def _whole(text: str) -> Block:
    return Block(None, text, 0, len(text), Span(0, len(text)), None, ((0, 0),))
