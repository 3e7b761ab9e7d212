"""A draft or a `.kanna` file, as the messages that it holds."""

import re
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from kanna_ls.model import limits
from kanna_ls.syntax.blocks import Block, read_blocks
from kanna_ls.syntax.message import CronError, Message, parse_message
from kanna_ls.syntax.words import Span

_LINE_END = re.compile(r"\r\n|\r|\n")


class Part(NamedTuple):
    """The spans in `message` count in `block.text`."""

    block: Block
    message: Message


@frozen
class Document:
    text: str
    # A `.kanna` file, which holds several messages. Otherwise one draft.
    is_file: bool = False

    @cached_property
    def parts(self) -> list[Part]:
        if len(self.text) > limits.DOCUMENT_CHARS:
            problem = (
                f"the text has {len(self.text):,} characters, "
                f"and the limit is {limits.DOCUMENT_CHARS:,}"
            )
            return [Part(_whole(self.text[:1]), CronError(problem, span=Span(0, 1)))]
        blocks = read_blocks(self.text) if self.is_file else [_whole(self.text)]
        return [Part(block, parse_message(block.text)) for block in blocks]

    def line_of(self, offset: int) -> int:
        """Counted from 1."""
        return len(_LINE_END.findall(self.text, 0, offset)) + 1

    def part_at(self, offset: int) -> Part | None:
        """The message whose section, with its name and comments, holds `offset`."""
        return next((part for part in self.parts if part.block.section.touches(offset)), None)


def _whole(text: str) -> Block:
    return Block(None, text, 0, len(text), Span(0, len(text)), None, ((0, 0),))
