"""Our tools as an MCP server over HTTP.

Not every agent starts a stdio server, and from inside a sandbox one could not reach the host.
"""

import asyncio
import json
import secrets
from collections.abc import Sequence
from contextlib import closing, suppress
from http import HTTPStatus

import h11

from kanna_ls.agents.interface import ToolSpec
from kanna_ls.agents.mcp import OUR_SERVER, CallTool, serve_tools
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import McpServer
from kanna_ls.tasks import Tasks

_REQUEST_BYTES = 4 << 20
_REQUEST_SECONDS = 30


class ToolServer:
    """One session's MCP server. Anybody here can reach its port, so it demands a secret."""

    def __init__(self, tools: Sequence[ToolSpec], call: CallTool) -> None:
        self._tools = tools
        self._call = call
        self._authorization = f"Bearer {secrets.token_urlsafe()}"
        self._server: asyncio.Server | None = None
        self._tasks = Tasks()

    async def start(self) -> McpServer:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._tasks.start(self._serve(reader, writer))

        self._server = await asyncio.start_server(accept, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/mcp"
        return McpServer(OUR_SERVER, url=url, headers=(("Authorization", self._authorization),))

    async def close(self) -> None:
        if self._server:
            self._server.close()
        await self._tasks.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        http = h11.Connection(h11.SERVER)
        with closing(writer), suppress(OSError, h11.ProtocolError):  # The client has left.
            status, reply = await self._respond(http, reader)
            body = json.dumps(reply).encode() if reply else b""
            headers = [
                ("Content-Type", "application/json"),
                ("Content-Length", str(len(body))),
                ("Connection", "close"),
            ]
            for event in (h11.Response(status_code=status, headers=headers), h11.Data(body)):
                writer.write(http.send(event))
            await writer.drain()

    async def _respond(
        self, http: h11.Connection, reader: asyncio.StreamReader
    ) -> tuple[HTTPStatus, Json | None]:
        async def next_event() -> object:
            while (event := http.next_event()) is h11.NEED_DATA:
                http.receive_data(await reader.read(1 << 16))
            return event

        body = bytearray()
        async with asyncio.timeout(_REQUEST_SECONDS):
            if not isinstance(request := await next_event(), h11.Request):
                raise ConnectionResetError
            given = dict(request.headers).get(b"authorization", b"")
            if not secrets.compare_digest(given, self._authorization.encode()):
                return HTTPStatus.FORBIDDEN, None
            while isinstance(event := await next_event(), h11.Data):
                body += event.data
                if len(body) > _REQUEST_BYTES:
                    return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, None
        if request.method != b"POST":
            return HTTPStatus.METHOD_NOT_ALLOWED, None
        try:
            message = json.loads(body)
        except (ValueError, RecursionError):
            return HTTPStatus.BAD_REQUEST, None
        match message:
            case {"id": _, "method": _}:
                return HTTPStatus.OK, await serve_tools(message, self._tools, self._call)
        return HTTPStatus.ACCEPTED, None
