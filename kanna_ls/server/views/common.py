"""Times, buttons and usage."""

from collections.abc import Iterable
from datetime import datetime

from lsprotocol import types

from kanna_ls.model.chat import Action
from kanna_ls.model.turn import Usage
from kanna_ls.server.wire import common as wire
from kanna_ls.syntax.messages import usage_words


def time(at: datetime | None) -> str | None:
    return at.isoformat() if at else None


def actions(buttons: Iterable[Action]) -> list[wire.Action]:
    return [wire.Action(each.title, each.command, [each.argument]) for each in buttons]


def lsp_command(action: Action) -> types.Command:
    return types.Command(title=action.title, command=action.command, arguments=[action.argument])


def usage(used: Usage) -> wire.Usage:
    return wire.Usage(used.input_tokens, used.output_tokens, used.cost, usage_words(used))
