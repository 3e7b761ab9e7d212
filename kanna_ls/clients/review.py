"""A change as the terminal shows it for review."""

import os
import textwrap

import click

from kanna_ls.clients.output import harmless, short_path
from kanna_ls.server.wire.changes import Change

UNDO_CAUTION = "Undo also takes back what you yourself edited in these files during that turn."
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def description(change: Change) -> str:
    lines = [f"{change.title} · {short_path(change.project)}", change.text]
    if change.verify_output:
        lines += [
            "The end of verify's output:",
            textwrap.indent(change.verify_output.rstrip(), "  "),
        ]
    return "\n".join(lines)


def file_lines(change: Change) -> list[str]:
    """All of them, where a card has only the first few."""
    lines = [
        f"  {each.status:8} {each.path if each.path.isprintable() else repr(each.path)}"
        for each in change.files
    ]
    unlisted = change.file_count - len(lines)
    return lines + [f"  and {unlisted:,} more"] * bool(unlisted)


def say_diff(diff: str) -> None:
    """Coloured on a terminal. A colour code in a file is part of the change, so it is shown."""
    colours = {} if os.environ.get("NO_COLOR") else DIFF_COLOURS
    for line in visible(diff).rstrip("\n").split("\n"):
        click.secho(line, fg=colours.get(line[:1]))


def visible(diff: str) -> str:
    return harmless(diff.replace("\x1b", "\N{SYMBOL FOR ESCAPE}"))
