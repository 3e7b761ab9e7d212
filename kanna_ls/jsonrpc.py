"""JSON-RPC 2.0 with no I/O of its own. The terminal imports it, so it does without asyncio."""

import itertools
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

log = logging.getLogger(__name__)

Json = Mapping[str, Any]
# From a request's method and parameters to its result. None: there is no such method.
Handler = Callable[[str, Json], Awaitable[Json | None]]
METHOD_NOT_FOUND, INVALID_PARAMS, INTERNAL_ERROR = -32601, -32602, -32603


class RpcError(Exception):
    """The error with which a request is answered."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class Peer:
    """One end of a connection, which matches each response with its request."""

    def __init__(
        self,
        send: Callable[[Json], None],
        on_notification: Callable[[str, Json], None],
        on_request: Callable[[Json], None] | None = None,
    ) -> None:
        """`on_request` must see that a response is sent. Without it, requests are refused."""
        self._send = send
        self._on_notification = on_notification
        self._on_request = on_request or (lambda request: send(_no_such_method(request)))
        self._ids = itertools.count(1)
        self._pending: dict[int, Future[Any] | asyncio.Future[Any]] = {}

    def request(
        self, method: str, params: Json, reply: "Future[Any] | asyncio.Future[Any]"
    ) -> None:
        """Send a request. `reply` gets its result, or its `RpcError`."""
        number = next(self._ids)
        self._pending[number] = reply
        self._send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})

    def notify(self, method: str, params: Json) -> None:
        self._send({"jsonrpc": "2.0", "method": method, "params": params})

    def receive(self, message: Json) -> None:
        # The other side numbers its own requests too, so only `method` tells them from responses.
        match message:
            case {"method": _, "id": _}:
                self._on_request(message)
            case {"method": method}:
                self._on_notification(method, message.get("params") or {})
            case {"id": number}:
                # A request that could not be read is refused with no id.
                reply = self._pending.pop(number or max(self._pending, default=0), None)
                if reply is None or reply.done():
                    return
                if error := message.get("error"):
                    reply.set_exception(
                        RpcError(error["code"], error["message"], error.get("data"))
                    )
                else:
                    reply.set_result(message.get("result"))

    def close(self, error: Exception) -> None:
        """Fail every request that has no response yet."""
        while self._pending:
            self._pending.popitem()[1].set_exception(error)


async def respond(request: Json, handler: Handler) -> Json:
    """The response to a request, which is an error if its handler fails."""
    try:
        result = await handler(request["method"], request.get("params") or {})
    except RpcError as error:
        return _error(request, error.code, str(error))
    except Exception:
        log.exception("Could not answer %s", request["method"])
        return _error(request, INTERNAL_ERROR, f"kanna-ls failed to answer {request['method']}.")
    if result is None:
        return _no_such_method(request)
    return {"jsonrpc": "2.0", "id": request["id"], "result": result}


def _no_such_method(request: Json) -> Json:
    return _error(request, METHOD_NOT_FOUND, f"kanna-ls has no method {request['method']}.")


def _error(request: Json, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}}
