"""One `codex app-server` process."""

from kanna_ls import __version__
from kanna_ls.agents.wire.lines import Json
from kanna_ls.agents.wire.rpc import Client, RpcPeer
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner

NAME = "Codex"

_UNWANTED = ("item/commandExecution/outputDelta", "rawResponseItem/completed", "turn/diff/updated")


class AppServer(RpcPeer):
    # At times it lingers, though it has stored each turn as it ended.
    exit_seconds = 0.5

    def __init__(self, processes: ProcessRunner, client: Client | None = None) -> None:
        super().__init__(NAME, processes, client)

    async def start(self, program: Program, workspace: Workspace) -> None:
        """The caller closes the server, also when this fails."""
        await super().start(program, workspace)
        await self.call(
            "initialize",
            clientInfo={"name": "kanna-ls", "version": __version__},
            capabilities={"experimentalApi": True, "optOutNotificationMethods": _UNWANTED},
        )
        self.notify("initialized")

    async def unload(self, thread: str) -> None:
        """Returns once the thread can be resumed with other settings."""
        method = "thread/unsubscribe"
        await self.exchange(thread, self._request(method, {"threadId": thread}), method)

    def _receive(self, message: Json) -> None:
        match message:
            case {"method": "serverRequest/resolved", "params": {"requestId": number}}:
                self.withdraw(number)
            case {"method": "thread/closed", "params": {"threadId": thread}}:
                self.resolve(thread, message)
            case _:
                super()._receive(message)
