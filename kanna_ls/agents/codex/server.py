"""One `codex app-server` process."""

import asyncio
from contextlib import suppress
from typing import Protocol

from kanna_ls import __version__
from kanna_ls.agents.process import Refused, RpcProcess, no_requests
from kanna_ls.jsonrpc import Json
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner

NAME = "Codex"
_UNWANTED = ("item/commandExecution/outputDelta", "rawResponseItem/completed", "turn/diff/updated")


class Observer(Protocol):
    """What takes the server's notifications, requests, log lines and end."""

    def notice(self, method: str, params: Json) -> None: ...

    async def answer(self, method: str, params: Json) -> Json | None: ...

    def logged(self, line: str) -> None: ...

    def lost(self, fate: str) -> None: ...


class AppServer(RpcProcess):
    # At times it lingers, though it has stored each turn as it ended.
    exit_seconds = 0.5

    def __init__(self, processes: ProcessRunner, observer: Observer | None = None) -> None:
        super().__init__(NAME, processes, observer.answer if observer else no_requests)
        self._observer = observer
        self._unloading: dict[str, asyncio.Event] = {}

    async def start(self, program: Program, workspace: Workspace) -> None:
        """Start and initialize it. The caller closes the server, also when this fails."""
        await super().start(program, workspace)
        await self.call(
            "initialize",
            clientInfo={"name": "kanna-ls", "version": __version__},
            capabilities={"experimentalApi": True, "optOutNotificationMethods": _UNWANTED},
        )
        self._peer.notify("initialized", {})

    async def add_message(self, thread: str, role: str, text: str) -> None:
        """Add a message to a thread, with no request to the model."""
        item = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
        await self.call("thread/inject_items", threadId=thread, items=[item])

    async def unload(self, thread: str) -> None:
        """Unload a thread, and wait until it can be resumed with other settings."""
        closed = self._unloading[thread] = asyncio.Event()
        await self.call("thread/unsubscribe", threadId=thread)
        await self.expect("thread/unsubscribe", closed.wait())

    async def delete(self, thread: str) -> None:
        """Delete a thread, with those of its subagents."""
        with suppress(Refused):  # It is gone already, or the user has it open in Codex.
            await self.call("thread/delete", threadId=thread)

    def _notified(self, method: str, params: Json) -> None:
        if method == "serverRequest/resolved":
            self._withdraw(params["requestId"])
        elif method == "thread/closed" and params["threadId"] in self._unloading:
            self._unloading.pop(params["threadId"]).set()
        elif self._observer:
            self._observer.notice(method, params)

    def _logged(self, line: str) -> None:
        if self._observer:
            self._observer.logged(line)

    def _lost(self, fate: str) -> None:
        super()._lost(fate)
        if self._observer:
            self._observer.lost(fate)
