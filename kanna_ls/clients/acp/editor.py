"""The editor, at the other end of our standard input and output."""

import asyncio
import itertools
import json
import logging
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

from kanna_ls.clients.client import Json
from kanna_ls.clients.output import Failure
from kanna_ls.model.errors import OWN_FAULT
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

_CODES = {
    "unreadable": -32700,
    "malformed": -32600,
    "unknown": -32601,
    "invalid": -32602,
    "notFound": -32002,
}
_INTERNAL_ERROR = -32603
_LINE_BYTES = 64 << 20

Handler = Callable[[str, Json], Awaitable[Json]]


class Editor:
    def __init__(self) -> None:
        self._lines = asyncio.Queue[bytes]()
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[object]] = {}
        self.handling = Tasks()

    async def serve(self, handle: Handler) -> None:
        """Until the input ends. Each message is handled while the next ones are read."""
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True).start()
        while line := await self._lines.get():
            if line.strip():
                self._receive(line, handle)

    def leave(self) -> None:
        self._lines.put_nowait(b"")

    def notify(self, method: str, params: Json) -> None:
        self._write({"method": method, "params": params})

    async def call(self, method: str, params: Json) -> object:
        number = next(self._ids)
        self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            self._write({"id": number, "method": method, "params": params})
            return await self._replies[number]
        except asyncio.CancelledError:
            self.notify("$/cancel_request", {"requestId": number})
            raise
        finally:
            del self._replies[number]

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        # Not `sys.stdin`, whose lock this thread would hold while Python shuts down.
        with open(sys.stdin.fileno(), "rb", closefd=False) as stdin, suppress(RuntimeError):
            while line := stdin.readline(_LINE_BYTES):
                loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self.leave)

    def _receive(self, line: bytes, handle: Handler) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            problem = f"Each message must be one line of JSON, of at most {_LINE_BYTES >> 20} MB."
            self._refuse(None, Failure(problem, "unreadable"))
            return
        match message:
            case {"method": str(method)}:
                self.handling.start(self._answer(handle, method, message))
            case {"id": int(number), "result": result}:
                if (reply := self._replies.get(number)) and not reply.done():
                    reply.set_result(result)
            case {"id": int(number), "error": {"message": cause}}:
                if (reply := self._replies.get(number)) and not reply.done():
                    reply.set_exception(Failure(str(cause)))
            case {"error": _}:
                log.warning("The editor reports %s", message["error"])
            case _:
                self._refuse(None, Failure("That is no JSON-RPC message.", "malformed"))

    async def _answer(self, handle: Handler, method: str, message: Json) -> None:
        try:
            result = await handle(method, message.get("params") or {})
        except Exception as error:
            if not isinstance(error, Failure):
                log.exception("Could not handle %s", method)
            if "id" in message:
                failure = error if isinstance(error, Failure) else Failure(OWN_FAULT)
                self._refuse(message["id"], failure)
        else:
            if "id" in message:
                self._write({"id": message["id"], "result": result})

    def _refuse(self, number: object, failure: Failure) -> None:
        code = _CODES.get(failure.reason or "", _INTERNAL_ERROR)
        self._write({"id": number, "error": {"code": code, "message": str(failure)}})

    def _write(self, message: Json) -> None:
        try:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
        except BrokenPipeError:
            self.leave()
