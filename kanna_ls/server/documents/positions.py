"""Converts between our paths and offsets, and a client's URIs and positions."""

import os
import re
from bisect import bisect_right
from pathlib import Path
from urllib.parse import unquote

from lsprotocol import types

from kanna_ls.syntax.words import Span

# Not `str.splitlines`, which pygls uses: that also splits at U+2028 and form feeds.
_LINE_END = re.compile(r"\r\n|\r|\n")
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, text: str, encoding: str) -> None:
        self._text = text
        self._codec, self._unit_bytes = _UNITS[encoding]
        breaks = list(_LINE_END.finditer(text))
        self._starts = [0, *(each.end() for each in breaks)]
        self._ends = [*(each.start() for each in breaks), len(text)]

    def offset(self, position: types.Position) -> int:
        """Convert a position. One past the end of its line, or of the text, stands for that end."""
        if position.line >= len(self._starts):
            return len(self._text)
        start = self._starts[position.line]
        line = self._text[start : self._ends[position.line]].encode(self._codec)
        before = line[: position.character * self._unit_bytes]
        return start + len(before.decode(self._codec, errors="ignore"))

    def line(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def position(self, offset: int) -> types.Position:
        line = self.line(offset)
        before = self._text[self._starts[line] : min(offset, self._ends[line])]
        units = len(before.encode(self._codec)) // self._unit_bytes
        return types.Position(line=line, character=units)

    def range(self, span: Span) -> types.Range:
        return types.Range(start=self.position(span.start), end=self.position(span.end))

    def whole_lines(self, lines: types.Range) -> Span:
        start, end = (min(each.line, len(self._starts) - 1) for each in (lines.start, lines.end))
        return Span(self._starts[start], self._ends[end])


def path_of(uri: str) -> str | None:
    """Return the path of a `file:` URI, with its symlinks, as the client knows it."""
    scheme, _, rest = uri.partition(":")
    path = unquote("/" + rest.removeprefix("//").partition("/")[2], errors="surrogateescape")
    return os.path.normpath(path) if scheme == "file" and "\0" not in path else None


def is_within(path: str, folder: str) -> bool:
    return Path(path).is_relative_to(folder)
