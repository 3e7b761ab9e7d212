"""An agent's process, which speaks one JSON object a line, with requests going both ways."""

import asyncio
import json
import logging
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Awaitable, Hashable
from typing import Any, TypeVar

from kanna_ls import jsonrpc
from kanna_ls.agents.failures import stopped
from kanna_ls.agents.interface import AgentError
from kanna_ls.jsonrpc import Json
from kanna_ls.model.limits import one_line, without_colours
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import Piped, ProcessRunner
from kanna_ls.tasks import Tasks, first_of, is_set_within

log = logging.getLogger(__name__)

Result = TypeVar("Result")
REPLY_SECONDS = 60
# Room for one line, which may hold images or a whole file.
_LINE_BYTES = 64 << 20
_EXIT_SECONDS = 2
# Log lines, which do not say why a program stopped.
_ROUTINE = re.compile(r"\d{4}-\d\d-\d\dT|WARNING: ")


class RequestFailed(AgentError):
    """The agent answered a request with an error."""


class AgentProcess(ABC):
    """A running agent, whose messages a subclass reads. `name` is what people call it."""

    # How long it has to leave by itself, before it is sent SIGTERM.
    exit_seconds: float = _EXIT_SECONDS

    def __init__(self, name: str, processes: ProcessRunner) -> None:
        self.name = name
        # Why the process is gone. That is known only some time after it has died.
        self.exit_reason: str | None = None
        self._processes = processes
        self._child: Piped | None = None
        self._ended = asyncio.get_running_loop().create_future()
        self._stderr_tail: deque[str] = deque(maxlen=3)
        self._tasks = Tasks()

    @abstractmethod
    def _receive(self, message: Json) -> None: ...

    def _logged(self, line: str) -> None:  # noqa: B027
        """Take note of a line of its standard error."""

    def _lost(self, exit_reason: str) -> None:  # noqa: B027
        """Take note that it has ended, with all that it started."""

    @property
    def alive(self) -> bool:
        child = self._child
        return bool(
            child and not (self.exit_reason or child.over.is_set() or child.stdout.at_eof())
        )

    async def start(self, program: Program, workspace: Workspace) -> None:
        try:
            self._child = await self._processes.open(program, workspace, line_bytes=_LINE_BYTES)
        except OSError as error:
            raise AgentError(f"{self.name} did not start: {error}") from error
        self._tasks.start(self._read_output(self._child))

    def write(self, message: Json) -> None:
        if self._child:
            # Codex drops a line with half a surrogate pair, and never answers it.
            line = json.dumps(message, ensure_ascii=False).encode(errors="replace")
            self._child.write(line + b"\n")

    def mark_idle(self) -> None:
        """Note that it has nothing to do until it is next written to."""
        if self._child:
            self._child.is_idle = True

    def require_alive(self) -> None:
        if self.exit_reason:
            raise AgentError(self.exit_reason)

    async def expect(
        self, what: str, reply: Awaitable[Result], seconds: float | None = REPLY_SECONDS
    ) -> Result:
        """Wait for `reply`, or raise `AgentError` if the agent ends. A silent agent is killed."""
        waiting = asyncio.ensure_future(reply)
        try:
            has_news = await first_of(waiting, self._ended, timeout=seconds)
            if waiting.done():
                return waiting.result()
        finally:
            waiting.cancel()
        if not has_news:
            self.exit_reason = (
                f"{self.name} did not answer `{what}`. Send a message to start it again."
            )
            await self.kill()
        raise AgentError(self.exit_reason or "")

    async def kill(self) -> None:
        if self._child:
            await self._child.end()

    async def aclose(self) -> None:
        """Close the agent's input, at which it saves its session and leaves, and then kill it."""
        self.exit_reason = self.exit_reason or f"{self.name} was closed."
        if self._child:
            self._child.close_input()
            try:
                await is_set_within(self._child.exited, self.exit_seconds)
            finally:
                await self.kill()
        await self._tasks.finish()

    async def _read_output(self, child: Piped) -> None:
        reading_log = self._tasks.start(self._read_log(child.stderr))
        try:
            async for line in child.stdout:
                # A wrapper script may print a greeting, and a killed agent half a line.
                if line.startswith(b"{") and line.endswith(b"\n"):
                    self._receive(json.loads(line))
            # Ending it now would hide its own exit code.
            await is_set_within(child.exited, _EXIT_SECONDS)
        except Exception as error:
            log.exception("Could not decode the output of %s", self.name)
            self.exit_reason = f"kanna-ls could not follow {self.name}: {error!r}. See its log."
        await child.end()
        await asyncio.wait([reading_log], timeout=_EXIT_SECONDS)
        if child.excess:
            self.exit_reason = f"{self.name} was stopped, with all that it ran: {child.excess}"
        self.exit_reason = self.exit_reason or stopped(
            self.name, child.exit_code, self._stderr_tail
        )
        reading_log.cancel()
        self._ended.set_result(None)
        self._lost(self.exit_reason)

    async def _read_log(self, stderr: asyncio.StreamReader) -> None:
        async for raw in stderr:
            line = without_colours(raw.decode(errors="replace")).strip()
            if line and not _ROUTINE.match(line):
                self._stderr_tail.append(line)
            self._logged(line)


class RpcProcess(AgentProcess):
    """An agent that speaks JSON-RPC. `handler` answers its requests, each in a task."""

    def __init__(self, name: str, processes: ProcessRunner, handler: jsonrpc.Handler) -> None:
        super().__init__(name, processes)
        self._handler = handler
        self._peer = jsonrpc.Peer(self._send, self._notified, self._serve)
        self._serving: dict[Hashable, asyncio.Task[None]] = {}

    async def call(self, method: str, **params: object) -> Json:
        """Send a request that is answered at once. Raises `RequestFailed`, or `AgentError`."""
        self.require_alive()
        self._peer.request(method, params, reply := asyncio.Future[Any]())
        try:
            return await self.expect(method, reply) or {}
        except jsonrpc.RpcError as error:
            raise RequestFailed(f"{self.name} refused `{method}`: {error}") from error

    def _send(self, message: Json) -> None:
        self.write(message)

    def _notified(self, method: str, params: Json) -> None:
        """Take note of a notification."""

    def _receive(self, message: Json) -> None:
        self._peer.receive(message)

    def _serve(self, request: Json) -> None:
        async def serve() -> None:
            self._send(await jsonrpc.respond(request, self._handler))

        self._serving[request["id"]] = task = self._tasks.start(serve())
        task.add_done_callback(lambda _: self._serving.pop(request["id"], None))

    def _withdraw(self, request_id: Hashable) -> None:
        if serving := self._serving.get(request_id):
            serving.cancel()

    def _lost(self, exit_reason: str) -> None:
        for serving in self._serving.values():
            serving.cancel()


async def no_requests(method: str, params: Json) -> None:
    """The handler for an agent that is given no turn, and so has nothing to ask."""


async def delete_sessions(
    agent: str, deleting: Program, workspace: Workspace, processes: ProcessRunner
) -> None:
    """Run a program that deletes sessions, in their sandbox if any. Raises `AgentError`."""
    try:
        done = await processes.run(deleting, workspace)
    except OSError as error:
        raise AgentError(f"Could not delete {agent}'s sessions: {error}") from error
    if done.exit_code:
        raise AgentError(f"Could not delete {agent}'s sessions: {one_line(done.stderr)}")
