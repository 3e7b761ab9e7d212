"""One `codex app-server` process."""

import asyncio
from contextlib import suppress

from kanna_ls import __version__
from kanna_ls.agents import failures
from kanna_ls.agents.codex.decoder import CodexDecoder
from kanna_ls.agents.interface import AgentError
from kanna_ls.agents.process import RequestFailed, RpcProcess, no_requests
from kanna_ls.jsonrpc import Handler, Json
from kanna_ls.model.ids import new_id
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner

NAME = "Codex"
_OUR_MESSAGE = "kanna"
_UNWANTED = ("item/commandExecution/outputDelta", "rawResponseItem/completed", "turn/diff/updated")


class AppServer(RpcProcess):
    """A running `codex app-server`, whose notifications and log go to `decoder`."""

    # At times it lingers, though it has stored each turn as it ended.
    exit_seconds = 0.5

    def __init__(
        self, processes: ProcessRunner, decoder: CodexDecoder, handler: Handler = no_requests
    ) -> None:
        super().__init__(NAME, processes, handler)
        self.decoder = decoder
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
        """Delete a thread, with those of its subagents, unless it was also used elsewhere."""
        with suppress(RequestFailed):  # It is gone already, or the user has it open in Codex.
            stored = (await self.call("thread/read", threadId=thread, includeTurns=True))["thread"]
            items = (item for turn in stored["turns"] for item in turn["items"])
            senders = (item.get("clientId") for item in items if item["type"] == "userMessage")
            if all((each or "").startswith(f"{_OUR_MESSAGE}-") for each in senders):
                await self.call("thread/delete", threadId=thread)

    async def send_input(self, method: str, **params: object) -> Json:
        """Start or steer a turn, with a message that the thread will show to be ours."""
        return await self.call(method, clientUserMessageId=new_id(_OUR_MESSAGE), **params)

    async def interrupt_all(self) -> None:
        """Interrupt the turn of every thread, subagents' too."""
        for thread, turn in list(self.decoder.active.items()):
            with suppress(RequestFailed):  # It has just ended.
                await self.call("turn/interrupt", threadId=thread, turnId=turn)

    async def stop_all_but(self, spared: set[str]) -> None:
        """Stop the commands, which outlive an interrupt, except the items in `spared`."""
        background, method = self.decoder.background, "thread/backgroundTerminals"
        threads = {self.decoder.thread, *(each.thread for each in background.commands.values())}
        background.commands_stopped(background.commands.keys() - spared)
        for thread in threads:
            for each in (await self.call(f"{method}/list", threadId=thread))["data"]:
                if each["itemId"] not in spared:
                    process = each["processId"]
                    await self.call(f"{method}/terminate", threadId=thread, processId=process)
        self.decoder.changed.set()

    async def _interrupt_straggler(self) -> None:
        """Interrupt a subagent that was started just as its turn was stopped."""
        with suppress(AgentError):
            if self.decoder.turn.over:
                await self.interrupt_all()

    def _notified(self, method: str, params: Json) -> None:
        if method == "serverRequest/resolved":
            self._withdraw(params["requestId"])
        elif method == "thread/closed" and params["threadId"] in self._unloading:
            self._unloading.pop(params["threadId"]).set()
        self.decoder.feed(method, params)
        if method == "turn/started" and self.decoder.turn.over:
            self._tasks.start(self._interrupt_straggler())

    def _logged(self, line: str) -> None:
        self.decoder.logged(line)

    def _lost(self, exit_reason: str) -> None:
        super()._lost(exit_reason)
        self.decoder.turn.fail(failures.crashed(exit_reason))
