"""A child process that speaks one JSON object a line, with requests going both ways."""

import asyncio
import json
import logging
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Coroutine, Hashable, Mapping
from contextlib import suppress
from typing import Any

from kanna_ls.agents.failures import stopped
from kanna_ls.agents.interface import AgentError
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import Piped, ProcessRunner
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

Json = Mapping[str, Any]

REPLY_SECONDS = 60
# Room for one line, which may hold images or a whole file.
_LINE_BYTES = 64 << 20
_EXIT_SECONDS = 2
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Log lines, which do not say why a program stopped.
_ROUTINE = re.compile(r"\d{4}-\d\d-\d\dT|WARNING: ")


class Refused(AgentError):
    """The agent answered a request with an error."""


class JsonLines(ABC):
    """A subclass knows what the messages mean. `name` is the agent's, as people call it."""

    # How long it has to leave by itself, before it is sent SIGTERM.
    exit_seconds: float = _EXIT_SECONDS

    def __init__(self, name: str, processes: ProcessRunner) -> None:
        self.name = name
        # Why the process is gone. That is known only some time after it has died.
        self.fate: str | None = None
        self._processes = processes
        self._child: Piped | None = None
        self._replies: dict[Hashable, asyncio.Future[Json]] = {}
        self._answers: dict[Hashable, asyncio.Task[None]] = {}
        self._last_words: deque[str] = deque(maxlen=3)
        self._tasks = Tasks()

    @abstractmethod
    def _receive(self, message: Json) -> None: ...

    @abstractmethod
    def _logged(self, line: str) -> None:
        """A line of its standard error."""

    @abstractmethod
    def _lost(self, fate: str) -> None:
        """It has ended, with all that it started."""

    @property
    def alive(self) -> bool:
        child = self._child
        return bool(child and not (self.fate or child.over.is_set() or child.stdout.at_eof()))

    async def start(self, program: Program, workspace: Workspace) -> None:
        try:
            self._child = await self._processes.open(program, workspace, line_bytes=_LINE_BYTES)
        except OSError as error:
            raise AgentError(f"{self.name} did not start: {error}") from error
        self._tasks.start(self._attend(self._child))

    def write(self, message: Json) -> None:
        if self._child:
            # Codex drops a line with half a surrogate pair, and never answers it.
            line = json.dumps(message, ensure_ascii=False).encode(errors="replace")
            self._child.write(line + b"\n")

    async def exchange(
        self, key: Hashable, request: Json, what: str, seconds: float | None = REPLY_SECONDS
    ) -> Json:
        """Send `request`, and wait for `resolve(key, ...)`. An agent that stays silent is ended."""
        if self.fate:
            raise AgentError(self.fate)
        self._replies[key] = asyncio.get_running_loop().create_future()
        try:
            self.write(request)
            async with asyncio.timeout(seconds):
                return await self._replies[key]
        except TimeoutError:
            self.fate = f"{self.name} did not answer `{what}`. Send a message to start it again."
            await self.kill()
            raise AgentError(self.fate) from None
        finally:
            del self._replies[key]

    def resolve(self, key: Hashable, reply: Json) -> None:
        if (waiting := self._replies.get(key)) and not waiting.done():
            waiting.set_result(reply)

    def serve(self, key: Hashable, answering: Coroutine[Any, Any, None]) -> None:
        """Answer a request of the agent's, while its other messages go on."""
        self._answers[key] = task = self._tasks.start(answering)
        task.add_done_callback(lambda _: self._answers.pop(key, None))

    def withdraw(self, key: Hashable) -> None:
        if answering := self._answers.get(key):
            answering.cancel()

    async def kill(self) -> None:
        if self._child:
            await self._child.end()

    async def close(self) -> None:
        """At the end of its input an agent writes out its session, and leaves."""
        self.fate = self.fate or f"{self.name} was closed."
        if self._child:
            self._child.close_input()
            try:
                await _exit_of(self._child, self.exit_seconds)
            finally:
                await self.kill()
        await self._tasks.finish()

    async def _attend(self, child: Piped) -> None:
        reading_log = self._tasks.start(self._read_log(child.stderr))
        try:
            async for line in child.stdout:
                # A wrapper script may print a greeting, and a killed agent half a line.
                if line.startswith(b"{") and line.endswith(b"\n"):
                    self._receive(json.loads(line))
            await _exit_of(child, _EXIT_SECONDS)  # Ending it now would hide its own exit code.
        except Exception as error:
            log.exception("Could not decode the output of %s", self.name)
            self.fate = f"kanna-ls could not follow {self.name}: {error!r}. See its log."
        await child.end()
        await asyncio.wait([reading_log], timeout=_EXIT_SECONDS)
        self.fate = self.fate or stopped(self.name, child.exit_code, self._last_words)
        for task in (reading_log, *self._answers.values()):
            task.cancel()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(AgentError(self.fate))
        self._lost(self.fate)

    async def _read_log(self, stderr: asyncio.StreamReader) -> None:
        async for raw in stderr:
            line = _COLOUR.sub("", raw.decode(errors="replace")).strip()
            if line and not _ROUTINE.match(line):
                self._last_words.append(line)
            self._logged(line)


async def _exit_of(child: Piped, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await child.exited.wait()
