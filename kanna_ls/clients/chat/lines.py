"""Styled lines that fit the screen. Everything drawn passes through `ansi`, and is made safe."""

import io
import os
from collections.abc import Iterable

from rich.color import ColorSystem
from rich.console import Console, RenderableType
from rich.text import Text
from rich.theme import Theme

from kanna_ls.clients.output import escape_controls

Lines = list[Text]

# No backgrounds, and the terminal's own colours: its theme may be light or dark.
_THEME = Theme({"markdown.code": "cyan", "markdown.h2": "bold", "markdown.h3": "bold"})
_console = Console(file=io.StringIO(), theme=_THEME, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> Text:
    return Text(escape_controls(text).expandtabs(4), style)


def wrap(content: RenderableType, width: int) -> Lines:
    options = _console.options.update(width=max(width, 4))
    lines = [
        Text.assemble(*((each.text, each.style or "") for each in segments))
        for segments in _console.render_lines(content, options, pad=False)
    ]
    for line in lines:
        line.rstrip()
    return lines


def hanging(mark: Text, content: RenderableType, width: int) -> Lines:
    """Wrap `content`, with `mark` in the margin of its first line."""
    indent = Text(" " * mark.cell_len)
    lines = wrap(content, width - mark.cell_len)
    return [Text.assemble(indent if n else mark, line) for n, line in enumerate(lines)]


def row(width: int, *parts: tuple[str, str]) -> Text:
    """One line of `(text, style)` parts, cut short if need be."""
    line = Text.assemble(*(plain(text.replace("\n", " "), style) for text, style in parts))
    line.truncate(width, overflow="ellipsis")
    return line


def ansi(lines: Iterable[Text]) -> str:
    return "\n".join(map(_ansi_line, lines))


def _ansi_line(line: Text) -> str:
    styled = []
    for text, style, _ in line.render(_console):
        # Markdown decodes entities and links, so a control character can be born on the way here.
        text = escape_controls(text)
        if style and os.environ.get("NO_COLOR"):
            style = style.without_color
        styled.append(style.render(text, color_system=ColorSystem.STANDARD) if style else text)
    return "".join(styled)
