"""The only way out of a sandbox: an HTTP proxy, and plain ports for servers on this machine."""

import asyncio
import base64
import logging
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import h11
from attrs import frozen

from kanna_ls.sandbox.hosts import NetworkPolicy, Target
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

# The host has few file descriptors, and a run must not use them up. Further connections wait.
_CONNECTIONS = 128
_HEAD_SECONDS = 30
_CONNECT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_NOT_FORWARDED = (b"host", b"connection", b"upgrade", b"proxy-connection", b"proxy-authorization")


@frozen
class _Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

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


class Proxy:
    """The proxy of one sandboxed process and its descendants."""

    def __init__(
        self,
        reach: NetworkPolicy,
        environment: Mapping[str, str],
        refused: Callable[[Target], None],
    ) -> None:
        # `environment` is the one outside, which may name a proxy of the user's.
        self._reach = reach
        self._environment = environment
        self._refused = refused
        self._room = asyncio.Semaphore(_CONNECTIONS)
        self._tasks = Tasks()

    def serve(self, listener: socket.socket) -> None:
        self._listen(listener, self._handle_request)

    def forward(self, listener: socket.socket, target: Target) -> None:
        self._listen(listener, partial(self._forward_connection, target))

    async def close(self) -> None:
        await self._tasks.cancel()

    def _listen(
        self, listener: socket.socket, handle: Callable[[_Connection], Awaitable[None]]
    ) -> None:
        async def handle_connection(connection: socket.socket) -> None:
            client = _Connection(*await asyncio.open_connection(sock=connection))
            # Either end may hang up at any moment.
            with closing(client.writer), suppress(OSError, h11.ProtocolError):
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
        http = h11.Connection(h11.SERVER)
        async with asyncio.timeout(_HEAD_SECONDS):
            request = await client.next_event(http)
        if not isinstance(request, h11.Request):
            return
        tunnel = request.method == b"CONNECT"
        with ExitStack() as stack:
            try:
                url, target = _destination(request)
                upstream = self._upstream(target, "https" if tunnel else "http")
                server = await self._connect(target, upstream)
                stack.callback(server.writer.close)
                if tunnel and upstream:
                    await _tunnel_through(server, upstream, target)
            except _HttpError as declined:
                await client.send(declined.response)
                return
            if tunnel:
                await client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
                await server.send(http.trailing_data[0])
                sending = _copy(client, server)
            else:
                sending = _send_request(
                    _upstream_request(request, url, upstream), http, client, server
                )
            await self._exchange(sending, server, client)

    async def _exchange(
        self, sending: Awaitable[None], server: _Connection, client: _Connection
    ) -> None:
        """Copy bytes both ways until the server has no more to say."""

        async def send() -> None:
            try:
                await sending
            except (OSError, h11.ProtocolError):
                server.writer.transport.abort()

        sender = self._tasks.start(send())
        try:
            await _copy(server, client)
        finally:
            sender.cancel()

    def _upstream(self, target: Target, scheme: str) -> SplitResult | None:
        def setting(name: str) -> str:
            return self._environment.get(name) or self._environment.get(name.upper(), "")

        url = setting(f"{scheme}_proxy") or setting("all_proxy")
        exempt = proxy_bypass_environment(target.authority, {"no": setting("no_proxy")})
        if not url or exempt or target.is_this_machine:
            return None
        try:
            upstream = urlsplit(url if "://" in url else f"http://{url}")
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
    request: h11.Request, url: SplitResult, upstream: SplitResult | None
) -> h11.Request:
    """Return the request for the host that was checked, whatever its own `Host` says."""
    host = url.netloc.rpartition("@")[2]
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    kept = [each for each in request.headers.raw_items() if each[0].lower() not in _NOT_FORWARDED]
    return h11.Request(
        method=request.method,
        target=f"http://{host}{path}" if upstream else path,
        headers=[
            (b"Host", host.encode()),
            *kept,
            *_credentials(upstream),
            (b"Connection", b"close"),
        ],
    )


async def _send_request(
    head: h11.Request, incoming: h11.Connection, client: _Connection, server: _Connection
) -> None:
    """Send one request only: a second on the connection would pass the user's proxy unchecked."""
    outgoing = h11.Connection(h11.CLIENT)
    await server.send(outgoing.send(head))
    while isinstance(event := await client.next_event(incoming), h11.Data):
        await server.send(outgoing.send(event))
    await server.send(outgoing.send(h11.EndOfMessage()))


async def _copy(source: _Connection, sink: _Connection) -> None:
    while data := await source.reader.read(_CHUNK_BYTES):
        await sink.send(data)
    if sink.writer.can_write_eof():
        sink.writer.write_eof()
