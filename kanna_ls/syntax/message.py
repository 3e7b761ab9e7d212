"""What a message is: a prompt, or one of the three built-ins."""

from collections.abc import Container
from functools import partial

from attrs import frozen

from kanna_ls.model import limits
from kanna_ls.syntax.cron_line import CronArm, CronManage, CronUpdate, read_cron
from kanna_ls.syntax.errors import CronError, ParseError, attempt
from kanna_ls.syntax.slash import built_in, slash_call, slash_word
from kanna_ls.syntax.suggest import with_fixes
from kanna_ls.syntax.usage import CRON_HELP
from kanna_ls.syntax.words import Span

__all__ = [
    "CRON_HELP",
    "Clear",
    "Compact",
    "CronArm",
    "CronError",
    "CronManage",
    "CronUpdate",
    "Message",
    "PlainText",
    "Span",
    "parse_message",
    "slash_call",
]


@frozen
class PlainText:
    """A prompt. `name` is set when it opens with `/name`, which may or may not be a command."""

    text: str
    name: str | None = None
    arguments: str = ""


@frozen
class Clear:
    pass


@frozen
class Compact:
    # Empty if none was given.
    focus: str = ""


Message = PlainText | Clear | Compact | CronArm | CronManage | CronUpdate | CronError


def parse_message(text: str, names: Container[str] = ()) -> Message:
    """Parse a message in linear time, and never raise. Spans are offsets into `text`.

    `names` are those of the jobs that `/cron update` may name, in lower case.
    """
    name, arguments = slash_call(text) or (None, "")
    match built_in(text):
        case "cron":
            return _parse_cron_line(text, names)
        case "clear":
            return Clear()
        case "compact":
            return Compact(arguments)
    return PlainText(text, name, arguments)


def _parse_cron_line(text: str, names: Container[str]) -> Message:
    read = partial(read_line, names=names)
    result = attempt(read, text)
    if isinstance(result, CronError) and (command := slash_word(text)):
        return with_fixes(result, text, command, names, read)
    return result


def read_line(text: str, names: Container[str] = ()) -> CronArm | CronManage | CronUpdate:
    """Parse a text that opens with `/cron`. Raises `ParseError`."""
    command = slash_word(text)
    assert command is not None  # no correction touches the first word
    if len(text) > limits.CRON_LINE_CHARS:
        raise ParseError(too_long(len(text)), command.span, repairable=False)
    return read_cron(text, command.end, names)


def too_long(size: int) -> str:
    return (
        f"the line has {size:,} characters, and the limit is {limits.CRON_LINE_CHARS:,}"
        " — put the instruction in a file or a skill, and name that"
    )
