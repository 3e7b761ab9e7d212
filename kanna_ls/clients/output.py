"""Plain output. Whatever a model, a script or a file name holds reaches the terminal as text."""

import re
import shlex
import sys
from datetime import UTC, datetime
from enum import IntEnum
from pathlib import Path
from typing import NoReturn

import click

from kanna_ls.syntax.messages import time_words


class Exit(IntEnum):
    FAILED = 1
    NEEDS_ANSWER = 3
    UNPROVEN = 4
    TIMED_OUT = 124
    INTERRUPTED = 130

    def now(self) -> NoReturn:
        raise click.exceptions.Exit(self.value)


class ClientError(Exception):
    """An error that the user reads. `reason` is the protocol's, if the host refused."""

    def __init__(self, message: str, reason: str | None = None, fix: str | None = None) -> None:
        super().__init__(f"{message}\nTry: {fix}" if fix and fix not in message else message)
        self.reason = reason


# Scripts colour their output. That is dropped, where any other control character is shown.
_COLOUR = re.compile(r"\x1b\[[0-9;]*m|\r(?=\n)")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    def picture(match: re.Match[str]) -> str:
        code = ord(match[0])
        return chr(0x2400 + code) if code < 0x20 else "\N{REPLACEMENT CHARACTER}"

    return _CONTROL.sub(picture, _COLOUR.sub("", text))


def say(text: str = "", *, end: str = "\n") -> None:
    click.echo(escape_controls(text) + end, nl=False)


def remark(text: str) -> None:
    """Print on standard error: for the person, and not for a program that reads the result."""
    click.echo(escape_controls(text), err=True)


def confirm(question: str) -> None:
    """Ask a question, and exit unless the answer is yes."""
    try:
        confirmed = click.confirm(escape_controls(question), err=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        remark("")
        raise ClientError("Nothing was changed. Add --yes where nobody can be asked.") from None
    if not confirmed:
        remark("Nothing was changed.")
        Exit.FAILED.now()


def when(time: str) -> str:
    """A time from the protocol, on this terminal's clock."""
    offline = datetime.fromisoformat(time).astimezone()
    return time_words(offline, datetime.now(UTC), offline.tzinfo or UTC)


def short_path(path: str) -> str:
    home = Path.home()
    return str("~" / Path(path).relative_to(home)) if Path(path).is_relative_to(home) else path


def command(*words: str) -> str:
    """A `kanna-ls` command that can be pasted into a shell."""
    return shlex.join(["kanna-ls", *words])
