"""Converts core types to wire types: field by field, in slices, and buttons and usage."""

import asyncio
import time
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from functools import cache
from typing import Any, TypeVar, cast

import attrs
from lsprotocol import types

from kanna_ls.model.chat import Action, Correction, ToolUse
from kanna_ls.model.check import Check
from kanna_ls.model.turn import Choice, PlanStep, Usage
from kanna_ls.server.wire import chats as wire_chats
from kanna_ls.server.wire import common as wire
from kanna_ls.server.wire.syntax import LineFix
from kanna_ls.syntax.messages import usage_words

Core = TypeVar("Core")
Wire = TypeVar("Wire")

SLICE_SECONDS = 0.004

_NESTED: dict[type, type] = {
    Check: wire.Check,
    Choice: wire_chats.Choice,
    Correction: LineFix,
    PlanStep: wire_chats.PlanStep,
    ToolUse: wire_chats.Tool,
}


def mirror(kind: type[Wire], source: object, /, **own: object) -> Wire:
    """Make a `kind` of `own` and, for its other fields, the source's attributes of their names."""
    names = _shared_fields(cast(Hashable, kind), cast(Hashable, type(source)))
    return kind(**{n: _plain(getattr(source, n)) for n in names if n not in own}, **own)


@cache
def _shared_fields(kind: Any, source: Any) -> list[str]:
    offered = {*attrs.fields_dict(source), *dir(source)}  # fields and properties
    return [each.name for each in attrs.fields(kind) if each.name in offered]


def _plain(value: object) -> object:
    match value:
        case None | str() | int():
            return value
        case datetime():
            return value.isoformat()
        case tuple():
            return list(map(_plain, value))
        case Action():
            return actions([value])[0]
        case Usage():
            return usage(value)
    return mirror(_NESTED[type(value)], value) if type(value) in _NESTED else value


async def in_slices(convert: Callable[[Core], Wire], items: Iterable[Core]) -> list[Wire]:
    """Convert many items, and let other clients have their turn meanwhile."""
    converted, began = [], time.monotonic()
    for item in items:
        converted.append(convert(item))
        if time.monotonic() - began >= SLICE_SECONDS:
            await asyncio.sleep(0)
            began = time.monotonic()
    return converted


async def current_views(
    convert: Callable[[Core], Wire], select: Callable[[], list[Core]]
) -> list[Wire]:
    """Convert in slices what `select` gives, and catch up with what has changed meanwhile."""
    first = select()  # It keeps them alive, so that no other item gets one of their ids.
    views = dict(zip(map(id, first), await in_slices(convert, first), strict=True))
    return [views[id(item)] if id(item) in views else convert(item) for item in select()]


def actions(buttons: Iterable[Action]) -> list[wire.Action]:
    return [wire.Action(each.title, each.command, [each.argument]) for each in buttons]


def lsp_command(action: Action) -> types.Command:
    return types.Command(title=action.title, command=action.command, arguments=[action.argument])


def usage(used: Usage) -> wire.Usage:
    return wire.Usage(used.input_tokens, used.output_tokens, used.cost, usage_words(used))
