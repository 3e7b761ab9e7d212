"""What a message is: a prompt, or one of the three built-ins."""

from collections.abc import Container
from functools import partial

from attrs import frozen

from kanna_ls.syntax.cron_line import CronArm, CronManage, CronUpdate, read_line
from kanna_ls.syntax.errors import CronError, attempt
from kanna_ls.syntax.slash import built_in, slash_call
from kanna_ls.syntax.suggest import with_fixes

__all__ = [
    "Clear",
    "Compact",
    "CronArm",
    "CronError",
    "CronManage",
    "CronUpdate",
    "Message",
    "PlainText",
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
            result = attempt(partial(read_line, names=names), text)
            return with_fixes(result, text, names) if isinstance(result, CronError) else result
        case "clear":
            return Clear()
        case "compact":
            return Compact(arguments)
    return PlainText(text, name, arguments)
