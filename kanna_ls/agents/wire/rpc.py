"""JSON-RPC with an agent."""

import itertools
import logging
from typing import Protocol

from kanna_ls.agents.wire.lines import REPLY_SECONDS, Json, JsonLines, Refused
from kanna_ls.processes import ProcessRunner

log = logging.getLogger(__name__)

_NO_SUCH_METHOD, _INTERNAL_ERROR = -32601, -32603


class RpcError(Refused):
    def __init__(self, message: str, error: Json) -> None:
        super().__init__(message)
        # As the agent sent it: `code`, `message` and perhaps `data`.
        self.error = error


class Client(Protocol):
    """Our side of the talk."""

    def notice(self, method: str, params: Json) -> None: ...

    async def answer(self, method: str, params: Json) -> Json | None:
        """None for a request that we do not know."""

    def logged(self, line: str) -> None: ...

    def lost(self, fate: str) -> None: ...


class RpcPeer(JsonLines):
    def __init__(self, name: str, processes: ProcessRunner, client: Client | None = None) -> None:
        super().__init__(name, processes)
        self._client = client
        self._ids = itertools.count(1)

    async def call(self, method: str, **params: object) -> Json:
        """A request that is answered at once. Raises `RpcError`, or `AgentError` if it is gone."""
        return await self.call_within(REPLY_SECONDS, method, params)

    async def call_within(self, seconds: float | None, method: str, params: Json) -> Json:
        request = self._request(method, params)
        reply = await self.exchange(request["id"], request, method, seconds)
        if error := reply.get("error"):
            raise RpcError(f"{self.name} refused `{method}`: {error['message']}", error)
        return reply.get("result") or {}

    def notify(self, method: str, **params: object) -> None:
        self.write({"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {}))

    def _request(self, method: str, params: Json) -> Json:
        return {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}

    def _receive(self, message: Json) -> None:
        # The agent numbers its own requests too, so only `method` tells them from replies.
        match message:
            case {"method": method, "id": number}:
                self.serve(number, self._answer(number, method, message.get("params") or {}))
            case {"id": number}:
                self.resolve(number, message)
            case {"method": method} if self._client:
                self._client.notice(method, message.get("params") or {})

    async def _answer(self, number: object, method: str, params: Json) -> None:
        result, code = None, _NO_SUCH_METHOD
        try:
            result = await self._client.answer(method, params) if self._client else None
        except Exception:
            log.exception("Could not answer %s of %s", method, self.name)
            code = _INTERNAL_ERROR
        error = {"code": code, "message": f"kanna-ls cannot answer {method}"}
        reply = {"error": error} if result is None else {"result": result}
        self.write({"jsonrpc": "2.0", "id": number, **reply})

    def _logged(self, line: str) -> None:
        if self._client:
            self._client.logged(line)

    def _lost(self, fate: str) -> None:
        if self._client:
            self._client.lost(fate)
