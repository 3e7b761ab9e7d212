"""Tables and paragraphs that fit a terminal. Lines break between words, and nothing is cut."""

import re
import shutil
import sys
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

from kanna_ls.clients.output import escape_controls

Row = Sequence[str]

_GAP = "  "
# With less room than this, the last column reads better under its row.
_TEXT_COLUMNS = 30
# With the spaces before it. A [button's title] or a `command` counts as one.
_WORD = re.compile(r" *(?:\[[^][]{1,30}\]|`[^`]{1,40}`|[^ ])+")


def terminal_width() -> int:
    """The columns of standard output. A pipe has no limit, so a program gets one line a row."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def table(header: Row, rows: Sequence[Row]) -> str:
    """A table for standard output. Free text belongs in the last column."""
    return "\n".join(laid_out([header, *rows], terminal_width()))


def laid_out(rows: Sequence[Row], width: int) -> list[str]:
    """The text of each row, with its cells in columns. It takes several lines if it must."""
    cells = [[" ".join(escape_controls(cell).split()) for cell in row] for row in rows]
    *columns, texts = zip(*cells, strict=True)
    widths = [max(map(_width, column)) for column in columns]
    room = width - sum(widths) - len(_GAP) * len(widths)
    if room >= min(_TEXT_COLUMNS, max(map(_width, texts))) or not columns:
        return [_side_by_side(row, [*widths, room]) for row in cells]
    _narrow(widths, columns, excess=-room - len(_GAP))
    return [
        f"{_side_by_side(row, widths)}\n{wrapped(text, width, 2 * _GAP)}".rstrip()
        for *row, text in cells
    ]


def wrapped(line: str, width: int, indent: str = "") -> str:
    return "\n".join(indent + each for each in _lines(line, width - len(indent)))


def _narrow(widths: list[int], columns: Sequence[Row], excess: int) -> None:
    """Take `excess` from the widest columns, but leave each the room for its longest word."""
    least = [
        max((_width(word.strip()) for cell in column for word in _WORD.findall(cell)), default=0)
        for column in columns
    ]
    for _ in range(excess):
        if spare := [index for index, width in enumerate(widths) if width > least[index]]:
            widths[max(spare, key=widths.__getitem__)] -= 1


def _side_by_side(row: Row, widths: Sequence[int]) -> str:
    def joined(parts: Row) -> str:
        pairs = zip(parts[:-1], widths, strict=False)
        padded = [part + " " * (width - _width(part)) for part, width in pairs]
        return _GAP.join([*padded, parts[-1]]).rstrip()

    return "\n".join(map(joined, zip_longest(*map(_lines, row, widths), fillvalue="")))


def _lines(text: str, width: int) -> list[str]:
    """Break text between words. `textwrap` would count a wide character as one column."""
    if _width(text) <= width:
        return [text]
    lines = [""]
    for word in _WORD.findall(text.rstrip()):
        if not lines[-1] or _width(lines[-1] + word) <= width:
            lines[-1] += word
        else:
            lines.append(word.lstrip())
    return lines


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(each) in ("W", "F") for each in text)
