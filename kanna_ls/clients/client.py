"""A blocking connection to the host, with typed results and notifications."""

import json
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import attrs

from kanna_ls import __version__, jsonrpc, paths, relay
from kanna_ls.clients.conversion import from_plain
from kanna_ls.clients.output import ClientError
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
_PROMPT_SECONDS = 0.25


class HostLost(ClientError):
    def __init__(self) -> None:
        super().__init__(f"The connection to the host was lost. Its log is {paths.log_file()}.")


class VersionMismatch(ClientError):
    """The host lacks a method, or sends what this version cannot read."""

    def __init__(self) -> None:
        super().__init__(
            "The running host is of another version, and cannot do this. An older host makes way "
            "once its turns have ended, or at once after `kanna-ls stop`."
        )


@attrs.frozen
class RemovedChat:
    chat_id: str


@attrs.frozen
class PublishedDiagnostics:
    uri: str
    diagnostics: list[Json]
    version: int | None = None


@attrs.frozen
class Disconnected:
    """The last notification of every connection."""

    failure: ClientError


_NOTIFICATIONS: dict[str, type] = {
    "kanna/chat/entry": ChatEntry,
    "kanna/chat/delta": ChatDelta,
    "kanna/chat/changed": OneChat,
    "kanna/chat/removed": RemovedChat,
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
    "textDocument/publishDiagnostics": PublishedDiagnostics,
}


def result_of(reply: Future[object], kind: type[Result]) -> Result:
    """The typed result of a request that has been answered. Raises `ClientError`."""
    try:
        return _structure(reply.result(), kind)
    except jsonrpc.RpcError as error:
        if error.code == jsonrpc.METHOD_NOT_FOUND:
            raise VersionMismatch from error
        data = error.data or {}
        raise ClientError(str(error), data.get("reason"), data.get("fix")) from error


def _structure(plain: object, kind: type[Result]) -> Result:
    try:
        return from_plain(plain, kind)
    except (TypeError, ValueError) as error:
        raise VersionMismatch from error


class HostClient:
    """A connection to the host. `listener` gets each notification on the thread that reads."""

    def __init__(self, connection: socket.socket, listener: Callable[[object], None]) -> None:
        self._connection = connection
        self._listener = listener
        self._peer = jsonrpc.Peer(self._write, self._notified)
        self._writing = threading.RLock()
        threading.Thread(target=self._read, daemon=True).start()

    def submit(self, method: str, /, **params: Any) -> Future[object]:
        """Send a request, without the parameters that are None. `result_of` reads the reply."""
        reply = Future[object]()
        reply.set_running_or_notify_cancel()
        given = {name: value for name, value in params.items() if value is not None}
        with self._writing:
            self._peer.request(method, given, reply)
        return reply

    def request(self, method: str, kind: type[Result], /, **params: Any) -> Result:
        return result_of(_watched(self.submit(method, **params)), kind)

    def notify(self, method: str, /, **params: Any) -> None:
        self._peer.notify(method, params)

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, message: jsonrpc.Json) -> None:
        try:
            with self._writing:
                self._connection.sendall(relay.framed(message))
        except OSError as error:
            raise HostLost from error

    def _read(self) -> None:
        failure: ClientError = HostLost()
        try:
            with self._connection.makefile("rb") as stream, suppress(OSError):
                while body := relay.read_message(stream):
                    self._peer.receive(json.loads(body))
        except ClientError as error:
            failure = error
        finally:
            # Closed first, so that a request which comes too late for the loop fails to write.
            with self._writing:
                self._connection.close()
                self._peer.close(failure)
            self._listener(Disconnected(failure))

    def _notified(self, method: str, params: jsonrpc.Json) -> None:
        if kind := _NOTIFICATIONS.get(method):
            self._listener(_structure(params, kind))


def connect(
    project: str | None = None,
    listener: Callable[[object], None] = lambda event: None,
    *,
    start: bool = True,
    popups: bool = False,
) -> HostClient:
    """Connect and initialize. Raises `relay.NoHost` if none runs and `start` is false."""
    try:
        client = HostClient(_watched(_dial(start)).result(), listener)
    except relay.NoHost:
        raise
    except relay.HostError as error:
        raise ClientError(str(error)) from error
    folders = [Path(project)] if project else []
    greeting = client.submit(
        "initialize",
        clientInfo={"name": "kanna-ls", "version": __version__},
        workspaceFolders=[{"uri": each.as_uri(), "name": each.name} for each in folders],
        capabilities={"experimental": {"kanna": {"version": PROTOCOL_VERSION, "popups": popups}}},
    )
    try:
        result_of(_watched(greeting, _GREETING_SECONDS), object)
    except ClientError:
        client.close()
        raise
    client.notify("initialized")
    return client


def request(method: str, kind: type[Result], cwd: str | None = None, /, **params: Any) -> Result:
    """Make one request, on a connection of its own whose folder is `project`, or else `cwd`."""
    with connect(params.get("project") or cwd) as client:
        return client.request(method, kind, **params)


def _watched(future: Future[Result], timeout: float = float("inf")) -> Future[Result]:
    """Wait for `future`, and return it. A host that answers at once is never looked at."""
    if not wait([future], _PROMPT_SECONDS).done:
        from kanna_ls.clients.watchdog import watch

        watch(future, timeout)
    return future


def _dial(start: bool) -> Future[socket.socket]:
    """Dial the host in a thread, because a frozen one blocks once its backlog is full."""
    future = Future[socket.socket]()

    def dial() -> None:
        try:
            future.set_result(relay.connect(start=start))
        except Exception as error:  # noqa: BLE001  the waiting thread raises it
            future.set_exception(error)

    threading.Thread(target=dial, daemon=True).start()
    return future
