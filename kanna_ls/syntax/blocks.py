"""The messages of a `*.kanna` file."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from attrs import frozen

from kanna_ls.syntax.slash import built_in
from kanna_ls.syntax.words import Span, Word

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
# `#### Notes` is a Markdown heading, but a rule of any length separates.
_SEPARATOR = re.compile(r"###(?:#*+$|(?!#)\s*+(.*))")
# `#42` is rather an issue's number.
_COMMENT = re.compile(r"\s*+#(?![0-9])")
_ESCAPED = re.compile(r"\\++\s*+#")


@frozen
class Block:
    """One message. `start` and `end` are its offsets in the file."""

    name: str | None
    # With LF line ends and no trailing white space, however the file was saved.
    text: str
    start: int
    end: int
    # From the block's `###` line to the next one: its comments and blank lines too.
    section: Span
    name_span: Span | None
    # Where each line starts, in `text` and in the file.
    lines: tuple[tuple[int, int], ...]

    @property
    def key(self) -> str:
        """What identifies the block's job."""
        return self.name or self.text

    def file_span(self, span: Span) -> Span:
        """Where a part of `text` is in the file."""
        return Span(self._file_offset(span.start), self._file_offset(span.end))

    def text_offset(self, offset: int) -> int:
        """Where an offset of the file, from `start` to `end`, is in `text`."""
        line = bisect_right(self.lines, offset, key=lambda starts: starts[1]) - 1
        in_text, in_file = self.lines[line]
        line_end = self.lines[line + 1][0] - 1 if line + 1 < len(self.lines) else len(self.text)
        return min(in_text + offset - in_file, line_end)

    def _file_offset(self, offset: int) -> int:
        line = bisect_right(self.lines, offset, key=lambda starts: starts[0]) - 1
        in_text, in_file = self.lines[line]
        return in_file + offset - in_text


def read_blocks(text: str) -> list[Block]:
    """Split a file into its blocks, but for those that hold only comments and blank lines."""
    blocks = []
    opened, name = 0, None
    lines: list[Word] = []
    for match in _LINE.finditer(text, 1 if text.startswith("\ufeff") else 0):
        line = Word(match[1].rstrip(), match.start())
        if separator := _SEPARATOR.fullmatch(line.text):
            if lines:
                blocks.append(_block(name, lines, Span(opened, line.start - 1)))
            opened, lines = line.start, []
            name = Word(separator[1], opened + separator.start(1)) if separator[1] else None
        elif lines:
            lines.append(line)
        elif (first := line.text.lstrip()) and not first.startswith("#"):
            lines.append(Word(first, line.end - len(first)))
    if lines:
        blocks.append(_block(name, lines, Span(opened, len(text))))
    return blocks


def format_blocks(messages: Iterable[tuple[str | None, str]]) -> str:
    """A file of (name, line) pairs, which `read_blocks` reads back."""
    return "\n".join(
        f"{' '.join(['###', *(name or '').split()])}\n{_escape(line.strip())}\n"
        for name, line in messages
    )


def _escape(message: str) -> str:
    *above, last = re.split(r"\r\n|\r|\n", message)
    return "\n".join(
        [
            *(_shielded(line, bool(_SEPARATOR.fullmatch(line.rstrip()))) for line in above),
            _shielded(last, bool(_COMMENT.match(last))),
        ]
    )


def _shielded(line: str, is_special: bool) -> str:
    return f"\\{line}" if is_special or _ESCAPED.match(line) else line


def _block(name: Word | None, lines: list[Word], section: Span) -> Block:
    # A `/cron` line that is commented out must not become the end of the one above it.
    is_cron = built_in(lines[0].text) == "cron"
    while not lines[-1].text or (is_cron and _COMMENT.match(lines[-1].text)):
        lines.pop()
    lines = [Word(w.text[1:], w.start + 1) if _ESCAPED.match(w.text) else w for w in lines]
    starts, offset = [], 0
    for line in lines:
        starts.append((offset, line.start))
        offset += len(line.text) + 1
    return Block(
        name.text if name else None,
        "\n".join(line.text for line in lines),
        lines[0].start,
        lines[-1].end,
        section,
        name.span if name else None,
        tuple(starts),
    )
