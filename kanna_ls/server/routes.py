"""Every method that the server handles or sends. Handlers, schema and spec are held to this.

A handler's annotations say what it needs. Its first parameter is its input, `client` is the caller,
and any other is a part of the host, which is found by its type.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, get_type_hints

from attrs import frozen
from lsprotocol import types

from kanna_ls.events import Event, Events
from kanna_ls.model.errors import StorageError, UserError
from kanna_ls.model.limits import one_line
from kanna_ls.server import codec
from kanna_ls.server.client import Client
from kanna_ls.store.store import Store

Handler = TypeVar("Handler", bound=Callable[..., Any])

_PER_CALL = ("client", "return")


@frozen
class Route:
    handler: Callable[..., Any]
    hints: Mapping[str, Any]
    # Of a standard feature: what `initialize` announces.
    options: object = None

    @property
    def params(self) -> type:
        kind: type = self.hints["given"]
        return kind

    @property
    def result(self) -> Any:
        return self.hints["return"]


REQUESTS: dict[str, Route] = {}
COMMANDS: dict[str, Route] = {}
FEATURES: dict[str, Route] = {}
NOTIFICATIONS: dict[str, type] = {}
_LISTENERS: list[tuple[Event[Any], Route]] = []


def _route(
    table: dict[str, Route], name: str, options: object = None
) -> Callable[[Handler], Handler]:
    def add(handler: Handler) -> Handler:
        table[name] = Route(handler, get_type_hints(handler), options)
        return handler

    return add


def request(method: str) -> Callable[[Handler], Handler]:
    return _route(REQUESTS, method)


def command(name: str) -> Callable[[Handler], Handler]:
    return _route(COMMANDS, name)


def feature(method: str, options: object = None) -> Callable[[Handler], Handler]:
    """Register the handler of a standard LSP method."""
    return _route(FEATURES, method, options)


def notification(method: str, params: type) -> str:
    NOTIFICATIONS[method] = params
    return method


def listener(event: Event[Any]) -> Callable[[Handler], Handler]:
    def add(handler: Handler) -> Handler:
        _LISTENERS.append((event, Route(handler, get_type_hints(handler))))
        return handler

    return add


class Router:
    """Gives each handler the parts that it asks for. One that is missing fails the start."""

    def __init__(self, store: Store, events: Events, part_of: Callable[[type], object]) -> None:
        self._store = store

        def bind(route: Route) -> Callable[..., Any]:
            _, *hints = route.hints.items()
            wanted = {name: kind for name, kind in hints if name not in _PER_CALL}
            return partial(route.handler, **{name: part_of(kind) for name, kind in wanted.items()})

        routes = (*REQUESTS.values(), *COMMANDS.values(), *FEATURES.values())
        self._bound = {route.handler: bind(route) for route in routes}
        for event, route in _LISTENERS:
            events.on(event, bind(route))

    def attach(self, client: Client) -> None:
        """Put the routes straight into pygls's tables, since its decorators are slow."""
        manager = client.protocol.fm
        client.protocol.params_types = {name: route.params for name, route in REQUESTS.items()}
        for name, route in REQUESTS.items():
            manager.features[name] = partial(self._call_with_retry, route, client)
        for name, route in FEATURES.items():
            manager.features[name] = self._for_client(route, client)
            if route.options:
                manager.feature_options[name] = route.options
        manager.commands.update(dict.fromkeys(COMMANDS))
        # The stock one goes on running a command that was cancelled.
        manager.add_builtin_feature(types.WORKSPACE_EXECUTE_COMMAND, partial(self._execute, client))

    def _for_client(self, route: Route, client: Client) -> Callable[[Any], Any]:
        bound = self._bound[route.handler]
        return partial(bound, client=client) if "client" in route.hints else bound

    def _call_with_retry(self, route: Route, client: Client, given: object) -> object:
        """The answer, or an awaitable for it. A handler that never waits is answered at once."""
        call = partial(self._for_client(route, client), given)
        if inspect.iscoroutinefunction(route.handler):
            return self._store.retry_if_locked(call)
        try:
            return call()
        except StorageError as error:
            if error.kind != "locked":
                raise
        return self._store.write(call)

    def _execute(self, client: Client, given: types.ExecuteCommandParams) -> object:
        if (route := COMMANDS.get(given.command)) is None:
            text = f"There is no command {one_line(given.command)}."
            raise UserError("invalid", text, field="command")
        match given.arguments:
            case [dict() as argument]:
                params: object = codec.structure(argument, route.params)
                return self._call_with_retry(route, client, params)
        raise UserError("invalid", "arguments must hold one object.", field="arguments")
