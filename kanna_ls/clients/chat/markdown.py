"""Markdown as a chat needs it: a block at a time, and with nothing left out."""

from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, JustifyMethod, RenderResult
from rich.syntax import Syntax

from kanna_ls.clients.output import escape_controls

# With HTML on, rich drops the `<String>` of `List<String>`. A definition `[1]: url` would go too.
_parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_parser.disable("reference")


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar[dict[str, JustifyMethod]] = {}


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme=self.theme, word_wrap=True)


class Markdown(markdown.Markdown):
    elements: ClassVar[dict[str, type[markdown.MarkdownElement]]] = {
        **markdown.Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = _parser.parse(escape_controls(text))
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":
                    child.type = "hardbreak"
                elif child.type == "image":
                    child.type, child.tag, child.children = "text", "", None
                    child.content = f"{child.content} ({child.attrs['src']})"


def finished_length(text: str) -> int:
    """How much of a text that is still streaming is whole blocks, which more text cannot change."""
    # The last line may yet turn into anything, such as one more item of the list above it.
    lines = text.split("\n")[:-1]
    tokens = _parser.parse("\n".join(lines).replace("\r", " "))
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    return sum(len(line) + 1 for line in lines[: starts[-1]]) if len(starts) > 1 else 0


def end_of_block(text: str, height: int) -> str:
    """Enough of a long block to fill `height` lines, so that a redraw stays quick."""
    first, *rest = text.lstrip("\n").split("\n")
    # The first two lines make it a code block or a table.
    return "\n".join([first, *rest[:1], *rest[1:][-height:]])
