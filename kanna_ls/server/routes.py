"""Every method that the server handles or sends. Handlers, schema and spec are held to this."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, get_type_hints

from attrs import frozen
from lsprotocol import types

from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import one_line
from kanna_ls.server import codec
from kanna_ls.server.client import Client
from kanna_ls.server.wire import results

Handler = TypeVar("Handler", bound=Callable[..., Any])


@frozen
class Route:
    """A handler takes the client and its `params`, and its annotations are the wire's types."""

    handler: Callable[..., Any]
    params: type
    result: Any


REQUESTS: dict[str, Route] = {}
COMMANDS: dict[str, Route] = {}
# Standard LSP, with the options that `initialize` announces.
FEATURES: dict[str, tuple[Callable[..., Any], object]] = {}
NOTIFICATIONS: dict[str, type] = {
    "kanna/chat/entry": results.ChatEntry,
    "kanna/chat/delta": results.ChatDelta,
    "kanna/chat/changed": results.OneChat,
    "kanna/chat/removed": results.ChatId,
    "kanna/chat/show": results.ChatId,
    "kanna/job/changed": results.OneJob,
    "kanna/job/removed": results.JobRemoved,
    "kanna/run/changed": results.OneRun,
    "kanna/run/removed": results.RunRemoved,
    "kanna/run/show": results.JobId,
    "kanna/command/changed": results.CommandsChanged,
    "kanna/host/stopping": results.Stopping,
}


def _route(table: dict[str, Route], name: str) -> Callable[[Handler], Handler]:
    def add(handler: Handler) -> Handler:
        hints = get_type_hints(handler)
        table[name] = Route(handler, hints["given"], hints["return"])
        return handler

    return add


def request(method: str) -> Callable[[Handler], Handler]:
    return _route(REQUESTS, method)


def command(name: str) -> Callable[[Handler], Handler]:
    return _route(COMMANDS, name)


def feature(method: str, options: object = None) -> Callable[[Handler], Handler]:
    def add(handler: Handler) -> Handler:
        FEATURES[method] = (handler, options)
        return handler

    return add


async def _execute(client: Client, given: types.ExecuteCommandParams) -> object:
    if (route := COMMANDS.get(given.command)) is None:
        raise Refusal("invalid", f"There is no command {one_line(given.command)}.", field="command")
    if len(given.arguments or ()) != 1 or not isinstance((given.arguments or ())[0], dict):
        raise Refusal("invalid", "arguments must hold one object.", field="arguments")
    result = route.handler(client, codec.structure((given.arguments or ())[0], route.params))
    return await result if inspect.isawaitable(result) else result


def register(client: Client) -> None:
    """Straight into pygls's tables: its decorators inspect every handler for every client."""
    manager = client.protocol.fm
    client.protocol.params_types = {name: route.params for name, route in REQUESTS.items()}
    for name, route in REQUESTS.items():
        manager.features[name] = partial(route.handler, client)
    for name, (handler, options) in FEATURES.items():
        manager.features[name] = partial(handler, client)
        if options:
            manager.feature_options[name] = options
    manager.commands.update(dict.fromkeys(COMMANDS))
    # The stock one goes on running a command that was cancelled.
    manager.add_builtin_feature(types.WORKSPACE_EXECUTE_COMMAND, partial(_execute, client))
