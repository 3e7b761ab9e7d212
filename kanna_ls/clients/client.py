"""The terminal's end of the protocol: the one module that knows framing and JSON-RPC."""

import itertools
import json
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from types import NoneType
from typing import Any, BinaryIO, Self, TypeVar, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override
from cattrs.preconf.json import make_converter

from kanna_ls import __version__, paths, relay
from kanna_ls.clients.output import Failure
from kanna_ls.clients.watchdog import answer_of
from kanna_ls.server.wire import PROTOCOL_VERSION
from kanna_ls.server.wire.changes import ChangeId
from kanna_ls.server.wire.chats import ChatDelta, ChatEntry, ChatId, OneChat
from kanna_ls.server.wire.host import Popup, Stopping
from kanna_ls.server.wire.inbox import InboxChanged
from kanna_ls.server.wire.jobs import JobId, JobRemoved, OneJob, OneRun
from kanna_ls.server.wire.projects import CommandsChanged

Json = dict[str, Any]
Result = TypeVar("Result")

# For `initialize`, which takes a sound host a millisecond.
_GREETING_SECONDS = 8
_NO_SUCH_METHOD = -32601


class HostLost(Failure):
    def __init__(self) -> None:
        super().__init__(f"The connection to the host was lost. Its log is {paths.log_file()}.")


class OlderHost(Failure):
    def __init__(self) -> None:
        super().__init__(
            "The host that is running is too old for this. It makes way once its turns have ended."
        )


@attrs.frozen
class ChatRemoved:
    chat_id: str


@attrs.frozen
class Diagnostics:
    uri: str
    diagnostics: list[Json]
    version: int | None = None


@attrs.frozen
class Disconnected:
    """The last news of every connection."""


_NEWS: dict[str, type] = {
    "kanna/chat/entry": ChatEntry,
    "kanna/chat/delta": ChatDelta,
    "kanna/chat/changed": OneChat,
    "kanna/chat/removed": ChatRemoved,
    "kanna/chat/show": ChatId,
    "kanna/job/changed": OneJob,
    "kanna/job/removed": JobRemoved,
    "kanna/run/changed": OneRun,
    "kanna/run/show": JobId,
    "kanna/inbox/changed": InboxChanged,
    "kanna/change/show": ChangeId,
    "kanna/command/changed": CommandsChanged,
    "kanna/host/stopping": Stopping,
    "window/showMessage": Popup,
    "textDocument/publishDiagnostics": Diagnostics,
}


_EMPTY: dict[object, object] = {list: (), str: "", bool: False, int: 0}


def _camel_case(kind: type) -> dict[str, Any]:
    names = {each.name: each.name.split("_") for each in attrs.fields(kind)}
    return {
        name: override(rename=first + "".join(map(str.title, rest)))
        for name, (first, *rest) in names.items()
    }


def _reader(kind: type) -> Callable[[Json, type], object]:
    """During an upgrade an older host serves us, and the fields that it lacks read as empty."""
    names = _camel_case(kind)
    read: Callable[[Json, type], object] = make_dict_structure_fn(kind, _converter, **names)
    empty: Json = {}
    for each in attrs.fields(kind):
        name, origin = names[each.name].rename, get_origin(each.type) or each.type
        if each.default is attrs.NOTHING and NoneType in get_args(each.type):
            empty[name] = None
        elif each.default is attrs.NOTHING and origin in _EMPTY:
            empty[name] = _EMPTY[origin]
    return lambda plain, _: read(empty | plain, kind)


_converter: cattrs.Converter = make_converter()
_converter.register_structure_hook_factory(attrs.has, _reader)
_converter.register_unstructure_hook_factory(
    attrs.has,
    lambda kind: make_dict_unstructure_fn(
        kind, _converter, _cattrs_omit_if_default=True, **_camel_case(kind)
    ),
)
_converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)


def to_plain(value: object) -> Json:
    """In the protocol's own names."""
    plain: Json = _converter.unstructure(value)
    return plain


def to_json(value: object) -> str:
    """One line. Being ASCII, it holds no terminal escapes."""
    return json.dumps(to_plain(value))


class Client:
    """`listener` hears each notification as a typed value, on the thread that reads."""

    def __init__(self, connection: socket.socket, listener: Callable[[object], None]) -> None:
        self._connection = connection
        self._listener = listener
        self._ids = itertools.count(1)
        self._waiting: dict[int, tuple[Future[Any], type]] = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def submit(self, method: str, kind: type[Result], /, **params: Any) -> Future[Result]:
        """Parameters that are None are left out."""
        number, future = next(self._ids), Future[Result]()
        future.set_running_or_notify_cancel()
        self._waiting[number] = (future, kind)
        given = {name: value for name, value in params.items() if value is not None}
        self._write({"id": number, "method": method, "params": given})
        return future

    def request(self, method: str, kind: type[Result], /, **params: Any) -> Result:
        return answer_of(self.submit(method, kind, **params))

    def notify(self, method: str, /, **params: Any) -> None:
        self._write({"method": method, "params": params})

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, message: Json) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        try:
            with self._writing:
                self._connection.sendall(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        except OSError as error:
            raise HostLost from error

    def _read(self) -> None:
        try:
            with self._connection.makefile("rb") as stream, suppress(OSError, HostLost):
                while message := _read_message(stream):
                    self._receive(message)
        finally:
            # Closed first, so that a request which comes too late for the loop fails to write.
            with self._writing:
                self._connection.close()
            for future, _ in list(self._waiting.values()):
                future.set_exception(HostLost())
            self._listener(Disconnected())

    def _receive(self, message: Json) -> None:
        if "method" not in message:
            self._answered(message)
        elif "id" in message:
            self._write(
                {"id": message["id"], "error": {"code": _NO_SUCH_METHOD, "message": "Not handled"}}
            )
        elif kind := _NEWS.get(message["method"]):
            self._listener(_converter.structure(message["params"], kind))

    def _answered(self, message: Json) -> None:
        # The host refuses a frame that it cannot read without knowing its id.
        number = message["id"] or max(self._waiting, default=None)
        if number is None:
            return
        future, kind = self._waiting[number]
        if (error := message.get("error")) and error["code"] == _NO_SUCH_METHOD:
            future.set_exception(OlderHost())
        elif error:
            data = error.get("data") or {}
            future.set_exception(Failure(error["message"], data.get("reason"), data.get("fix")))
        else:
            future.set_result(_converter.structure(message.get("result"), kind))
        del self._waiting[number]


def _read_message(stream: BinaryIO) -> Json | None:
    length = 0
    while header := stream.readline().strip():
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    body = stream.read(length)
    return json.loads(body) if body and len(body) == length else None


def connect(
    project: str | None = None,
    listener: Callable[[object], None] = lambda news: None,
    *,
    start: bool = True,
    popups: bool = False,
) -> Client:
    """Raises `relay.NoHost` if none runs and `start` is false."""
    try:
        client = Client(answer_of(_dial(start)), listener)
    except relay.NoHost:
        raise
    except relay.HostError as error:
        raise Failure(str(error)) from error
    folders = [Path(project)] if project else []
    greeting = client.submit(
        "initialize",
        object,
        clientInfo={"name": "kanna-ls", "version": __version__},
        workspaceFolders=[{"uri": each.as_uri(), "name": each.name} for each in folders],
        capabilities={"experimental": {"kanna": {"version": PROTOCOL_VERSION, "popups": popups}}},
    )
    try:
        answer_of(greeting, _GREETING_SECONDS)
    except Failure:
        client.close()
        raise
    client.notify("initialized")
    return client


def _dial(start: bool) -> Future[socket.socket]:
    """In a thread, because dialling a frozen host blocks once its backlog is full."""
    future = Future[socket.socket]()

    def dial() -> None:
        try:
            future.set_result(relay.connect(start=start))
        except Exception as error:  # noqa: BLE001  the waiting thread raises it
            future.set_exception(error)

    threading.Thread(target=dial, daemon=True).start()
    return future
