"""The only way out of a sandbox: an HTTP proxy, and plain ports for servers on this machine.

It opens only the requests for a provider whose key it must add. All else passes as it is.
"""

import asyncio
import base64
import logging
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit

import h11
from attrs import Factory, define, frozen

from kanna_ls.network import proxy_for, tls_context
from kanna_ls.sandbox.hosts import NetworkPolicy, Target
from kanna_ls.sandbox.keys import Keys, RequestKeys
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

# The host has few file descriptors, and a run must not use them up. Further connections wait.
_CONNECTIONS = 128
_HEAD_SECONDS = 30
_CONNECT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_NOT_FORWARDED = (b"host", b"connection", b"upgrade", b"proxy-connection", b"proxy-authorization")


@frozen
class _Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    @classmethod
    async def accept(cls, connection: socket.socket, tls: ssl.SSLContext | None) -> "_Connection":
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        # With a callback, `start_tls` takes the server's side.
        protocol = asyncio.StreamReaderProtocol(reader, lambda *_: None)
        transport, _ = await loop.connect_accepted_socket(lambda: protocol, connection, ssl=tls)
        return cls(reader, asyncio.StreamWriter(transport, protocol, reader, loop))

    async def send(self, data: bytes | None) -> None:
        self.writer.write(data or b"")
        await self.writer.drain()

    async def next_event(self, http: h11.Connection) -> object:
        while (event := http.next_event()) is h11.NEED_DATA:
            http.receive_data(await self.reader.read(_CHUNK_BYTES))
        return event


class _HttpError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        body = f"kanna-ls: {reason}\n".encode()
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Length: {len(body)}\r\n"
        self.response = (
            f"{head}Content-Type: text/plain\r\nConnection: close\r\n\r\n".encode() + body
        )


@define(eq=False, repr=False)
class Proxy:
    """The proxy of one sandboxed process and its descendants."""

    _reach: NetworkPolicy
    # The one outside the sandbox, which may name a proxy of the user's.
    _environment: Mapping[str, str]
    _refused: Callable[[Target], None]
    _keys: Keys
    _trusted: ssl.SSLContext | None = None
    _room: asyncio.Semaphore = Factory(lambda: asyncio.Semaphore(_CONNECTIONS))
    _tasks: Tasks = Factory(Tasks)

    def serve(self, listener: socket.socket) -> None:
        self._listen(listener, self._handle_request)

    def forward(self, listener: socket.socket, target: Target) -> None:
        scheme = self._keys.schemes.get(target)
        handle = self._add_keys if scheme else self._forward_connection
        self._listen(listener, partial(handle, target), target if scheme == "https" else None)

    async def close(self) -> None:
        await self._tasks.cancel()

    def _listen(
        self,
        listener: socket.socket,
        handle: Callable[[_Connection], Awaitable[None]],
        tls_as: Target | None = None,
    ) -> None:
        async def handle_connection(connection: socket.socket) -> None:
            # Either end may hang up at any moment.
            with suppress(OSError, h11.ProtocolError):
                tls = await asyncio.to_thread(_server_context, tls_as) if tls_as else None
                client = await _Connection.accept(connection, tls)
                with closing(client.writer):
                    await handle(client)

        async def accept() -> None:
            while True:
                try:
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:
                    # As when the host is out of file descriptors for a moment.
                    log.warning("The proxy could not accept a connection: %s", error)
                    await asyncio.sleep(1)
                    continue
                await self._room.acquire()
                attending = self._tasks.start(handle_connection(connection))
                attending.add_done_callback(lambda _: self._room.release())

        listener.setblocking(False)
        self._tasks.start(accept()).add_done_callback(lambda _: listener.close())

    async def _forward_connection(self, target: Target, client: _Connection) -> None:
        server = _Connection(*await asyncio.open_connection(target.host, target.port))
        with closing(server.writer):
            await self._exchange(_copy(client, server), server, client)

    async def _handle_request(self, client: _Connection) -> None:
        async with _serving(client) as (request, http):
            url, target = _destination(request)
            tunnel = request.method == b"CONNECT"
            scheme = "https" if tunnel else "http"
            if self._keys.schemes.get(target) == scheme and self._reach.allows(target):
                if tunnel:
                    tls = await asyncio.to_thread(_server_context, target)
                    client.writer.write(_ESTABLISHED)
                    await client.writer.start_tls(tls)
                    await self._add_keys(target, client)
                else:
                    await self._relay_with_keys(target, _path_of(url), request, http, client)
                return
            upstream = self._upstream(target, scheme)
            server = await self._connect(target, upstream)
            with closing(server.writer):
                if tunnel:
                    if upstream:
                        await _tunnel_through(server, upstream, target)
                    await client.send(_ESTABLISHED)
                    await server.send(http.trailing_data[0])
                    sending = _copy(client, server)
                else:
                    head = _upstream_request(request, target, scheme, _path_of(url), upstream)
                    sending = _send_request(head, http, client, server)
                await self._exchange(sending, server, client)

    async def _add_keys(self, target: Target, client: _Connection) -> None:
        """Stand in for a provider's server."""
        async with _serving(client) as (request, http):
            await self._relay_with_keys(target, request.target.decode(), request, http, client)

    async def _relay_with_keys(
        self,
        target: Target,
        path: str,
        request: h11.Request,
        http: h11.Connection,
        client: _Connection,
    ) -> None:
        scheme = self._keys.schemes[target]
        if not path.startswith("/"):  # A whole URL would beat the `Host` that we set.
            raise _HttpError(HTTPStatus.BAD_REQUEST, "a request for the provider needs a path.")
        try:
            keys = await self._keys.for_request(target, path)
        except OSError as error:
            raise _HttpError(HTTPStatus.UNAUTHORIZED, str(error)) from error
        upstream = self._upstream(target, scheme)
        server = await self._connect(target, upstream)
        with closing(server.writer):
            if scheme == "https":
                await self._secure(server, target, upstream)
                upstream = None
            is_socket = not upstream and dict(request.headers).get(b"upgrade") == b"websocket"
            head = _upstream_request(request, target, scheme, path, upstream, is_socket=is_socket)
            sending = _send_request(keys.added_to(head), http, client, server, is_socket=is_socket)
            await self._exchange(sending, server, client, keys)

    async def _secure(
        self, server: _Connection, target: Target, upstream: SplitResult | None
    ) -> None:
        try:
            self._trusted = self._trusted or await asyncio.to_thread(tls_context, self._environment)
            if upstream:
                await _tunnel_through(server, upstream, target)
            await server.writer.start_tls(self._trusted, server_hostname=target.host)
        except OSError as error:
            reason = f"{target.authority} gave no secure connection: {error}"
            raise _HttpError(HTTPStatus.BAD_GATEWAY, reason) from error

    async def _exchange(
        self,
        sending: Awaitable[None],
        server: _Connection,
        client: _Connection,
        keys: RequestKeys | None = None,
    ) -> None:
        """Copy bytes both ways until the server has no more to say."""

        async def send() -> None:
            try:
                await sending
            except (OSError, h11.ProtocolError):
                server.writer.transport.abort()

        sender = self._tasks.start(send())
        try:
            await (_copy_answer(server, client, keys) if keys else _copy(server, client))
        finally:
            sender.cancel()

    def _upstream(self, target: Target, scheme: str) -> SplitResult | None:
        url = proxy_for(f"{scheme}://{target.authority}", self._environment, or_all=True)
        if not url or target.is_this_machine:
            return None
        try:
            upstream = urlsplit(url)
            if upstream.scheme in ("http", "https") and Target.of_url(upstream.geturl()):
                return upstream
        except ValueError:
            pass  # Its text may hold a password, so the answer is the same as for SOCKS.
        raise _HttpError(HTTPStatus.BAD_GATEWAY, "the user's proxy is not an http(s):// URL.")

    async def _connect(self, target: Target, upstream: SplitResult | None) -> _Connection:
        # Before any lookup, since a lookup carries its name out too.
        if not self._reach.allows(target):
            reason = f"this job's sandbox may not reach {target.authority}."
            if self._reach.could_allow(target):
                self._refused(target)
                reason += f" The user can allow it with hosts={target.as_option}"
            raise _HttpError(HTTPStatus.FORBIDDEN, reason)
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                addresses = await _look_up(target, needed=upstream is None)
                if not self._reach.may_connect(target, addresses):
                    reason = f"{target.host} leads to this machine or to a link-local address."
                    raise _HttpError(HTTPStatus.FORBIDDEN, reason)
                if upstream is None:
                    return await _open_first(addresses, target.port)
                proxy, secure = Target.of_url(upstream.geturl()), upstream.scheme == "https"
                return _Connection(
                    *await asyncio.open_connection(proxy.host, proxy.port, ssl=secure)
                )
        except OSError as error:
            reason = f"{target.authority} could not be reached: {str(error) or 'it timed out'}"
            raise _HttpError(HTTPStatus.BAD_GATEWAY, reason) from error


@asynccontextmanager
async def _serving(client: _Connection) -> AsyncIterator[tuple[h11.Request, h11.Connection]]:
    """Read the head of a request, and answer it if the block raises `_HttpError`."""
    http = h11.Connection(h11.SERVER)
    async with asyncio.timeout(_HEAD_SECONDS):
        request = await client.next_event(http)
    if not isinstance(request, h11.Request):
        raise ConnectionResetError
    try:
        yield request, http
    except _HttpError as declined:
        await client.send(declined.response)
        # Closing on a body that is still coming would reset the connection, and lose the answer.
        async with asyncio.timeout(_HEAD_SECONDS):
            while isinstance(await client.next_event(http), h11.Data):
                pass


def _server_context(target: Target) -> ssl.SSLContext:
    from kanna_ls.sandbox.certificates import server_context  # A login does without it.

    return server_context(target.host)


def _path_of(url: SplitResult) -> str:
    return (url.path or "/") + (f"?{url.query}" if url.query else "")


def _destination(request: h11.Request) -> tuple[SplitResult, Target]:
    text = request.target.decode("latin-1")
    with suppress(ValueError):
        url = urlsplit(f"//{text}" if request.method == b"CONNECT" else text)
        if request.method == b"CONNECT" or url.scheme == "http":
            return url, Target.of_url(url.geturl())
    raise _HttpError(HTTPStatus.BAD_REQUEST, "this proxy takes CONNECT, or an http:// URL.")


async def _look_up(target: Target, *, needed: bool) -> list[str]:
    """Resolve a name. Behind a proxy of the user's, this machine may know no outside names."""
    loop = asyncio.get_running_loop()
    try:
        found = await loop.getaddrinfo(target.host, target.port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        if needed:
            raise
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def _open_first(addresses: list[str], port: int) -> _Connection:
    """Connect by address, because a second lookup might give one that was never checked."""
    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS / len(addresses)):
                return _Connection(*await asyncio.open_connection(address, port))
    return _Connection(*await asyncio.open_connection(addresses[-1], port))


def _credentials(upstream: SplitResult | None) -> Iterator[tuple[bytes, bytes]]:
    if upstream and upstream.username:
        login = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
        yield b"Proxy-Authorization", b"Basic " + base64.b64encode(login.encode())


async def _tunnel_through(server: _Connection, upstream: SplitResult, target: Target) -> None:
    http = h11.Connection(h11.CLIENT)
    headers = [(b"Host", target.authority.encode()), *_credentials(upstream)]
    await server.send(
        http.send(h11.Request(method="CONNECT", target=target.authority, headers=headers))
    )
    try:
        # Only its head, since what follows belongs to the tunnel.
        http.receive_data(await server.reader.readuntil(b"\r\n\r\n"))
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError) as error:
        raise _HttpError(HTTPStatus.BAD_GATEWAY, "the user's proxy gave no answer.") from error
    status = getattr(http.next_event(), "status_code", None)
    if status != HTTPStatus.OK:
        raise _HttpError(HTTPStatus.BAD_GATEWAY, f"the user's proxy answered {status}.")


def _upstream_request(
    request: h11.Request,
    target: Target,
    scheme: str,
    path: str,
    upstream: SplitResult | None,
    *,
    is_socket: bool = False,
) -> h11.Request:
    """Return the request for the host that was checked, whatever its own `Host` says."""
    host = target.authority.removesuffix(":443" if scheme == "https" else ":80")
    kept = [each for each in request.headers.raw_items() if each[0].lower() not in _NOT_FORWARDED]
    upgrade = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]
    return h11.Request(
        method=request.method,
        target=f"http://{host}{path}" if upstream else path,
        headers=[
            (b"Host", host.encode()),
            *kept,
            *_credentials(upstream),
            *(upgrade if is_socket else [(b"Connection", b"close")]),
        ],
    )


async def _send_request(
    head: h11.Request,
    incoming: h11.Connection,
    client: _Connection,
    server: _Connection,
    *,
    is_socket: bool = False,
) -> None:
    """Send one request only: a second on the connection would pass the user's proxy unchecked."""
    outgoing = h11.Connection(h11.CLIENT)
    await server.send(outgoing.send(head))
    while isinstance(event := await client.next_event(incoming), h11.Data):
        await server.send(outgoing.send(event))
    await server.send(outgoing.send(h11.EndOfMessage()))
    if is_socket:
        await _copy(client, server)
        server.writer.close()


async def _copy_answer(server: _Connection, client: _Connection, keys: RequestKeys) -> None:
    data = await server.reader.read(_CHUNK_BYTES)
    if data.startswith(b"HTTP/1.1 101"):
        # A WebSocket's last byte must not be held back.
        await client.send(data)
        await _copy(server, client)
        return
    while data:
        await client.send(keys.redact(data))
        data = await server.reader.read(_CHUNK_BYTES)
    await client.send(keys.redact(b""))


async def _copy(source: _Connection, sink: _Connection) -> None:
    while data := await source.reader.read(_CHUNK_BYTES):
        await sink.send(data)
    if sink.writer.can_write_eof():
        sink.writer.write_eof()
