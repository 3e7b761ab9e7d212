"""One `codex app-server` process, and the JSON-RPC that it speaks."""

import asyncio
import itertools
import json
import logging
import re
from collections import deque
from collections.abc import Mapping
from subprocess import PIPE
from typing import Any, Protocol

from kanna_ls import __version__
from kanna_ls.agents.codex import account
from kanna_ls.agents.endpoint import MESSAGE_BYTES, Endpoint, stopped
from kanna_ls.agents.interface import AgentError, Launch
from kanna_ls.processes import Family
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

Json = Mapping[str, Any]

_REPLY_SECONDS = 60
_EXIT_SECONDS = 2
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_ROUTINE = re.compile(r"\d{4}-\d\d-\d\dT|WARNING: ")
_UNWANTED = [
    "item/commandExecution/outputDelta",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/textDelta",
    "turn/diff/updated",
]


class Refused(AgentError):
    """Codex answered a request with an error."""


class Client(Protocol):
    def notice(self, method: str, params: Json) -> None: ...

    async def answer(self, method: str, params: Json) -> Json | None:
        """None for a request that we do not know."""

    def logged(self, line: str) -> None: ...

    def lost(self, fate: str) -> None: ...


class AppServer:
    def __init__(self, family: Family, client: Client | None = None) -> None:
        # Why the process is gone. That is known only some time after its output has ended.
        self._fate: str | None = None
        self._output_ended = False
        self._family = family
        self._client = client
        self._ids = itertools.count(1)
        # By a request's number, or by the id of a thread that is being closed.
        self._replies: dict[int | str, asyncio.Future[Json]] = {}
        self._answers: dict[object, asyncio.Task[None]] = {}
        self._last_words: deque[str] = deque(maxlen=3)
        self._stdin: asyncio.StreamWriter | None = None
        self._tasks = Tasks()

    @property
    def alive(self) -> bool:
        return not (self._fate or self._output_ended)

    async def start(self, launch: Launch, endpoint: Endpoint) -> None:
        """The caller closes the server, also when this fails."""
        try:
            process = await asyncio.create_subprocess_exec(
                *await asyncio.to_thread(account.command_line, launch, endpoint),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=launch.project,
                env={**launch.environment, **self._family.environment},
                limit=MESSAGE_BYTES,
                start_new_session=True,
            )
        except OSError as error:
            raise AgentError(f"Codex did not start: {error}") from error
        self._stdin = process.stdin
        self._tasks.start(self._attend(process))
        await self.call(
            "initialize",
            clientInfo={"name": "kanna-ls", "version": __version__},
            capabilities={"experimentalApi": True, "optOutNotificationMethods": _UNWANTED},
        )
        self._write({"method": "initialized"})

    async def call(self, method: str, **params: object) -> Json:
        number = next(self._ids)
        reply = await self._request(number, method, params, until=number)
        if error := reply.get("error"):
            raise Refused(f"Codex refused `{method}`: {error['message']}")
        result: Json = reply["result"]
        return result

    async def unload(self, thread: str) -> None:
        """Returns once the thread can be resumed with other settings."""
        params = {"threadId": thread}
        await self._request(next(self._ids), "thread/unsubscribe", params, until=thread)

    async def _request(self, number: int, method: str, params: Json, until: int | str) -> Json:
        if self._fate:
            raise AgentError(self._fate)
        self._replies[until] = asyncio.get_running_loop().create_future()
        try:
            self._write({"id": number, "method": method, "params": params})
            async with asyncio.timeout(_REPLY_SECONDS):
                return await self._replies[until]
        except TimeoutError:
            self._fate = f"Codex did not answer `{method}`. Send a message to start it again."
            await self.kill()
            raise AgentError(self._fate) from None
        finally:
            del self._replies[until]

    async def kill(self) -> None:
        await self._family.end()

    async def close(self) -> None:
        """At the end of its input Codex writes out its threads, and ends their commands."""
        self._fate = self._fate or "Codex was closed."
        if self._stdin:
            self._stdin.close()
        leaving = asyncio.create_task(self._tasks.finish())
        try:
            await asyncio.wait([leaving], timeout=_EXIT_SECONDS)
        finally:
            if not (self._stdin and leaving.done()):
                await self.kill()
        await leaving

    def _write(self, message: Json) -> None:
        if self._stdin and not self._stdin.is_closing():
            # Codex drops a line with half a surrogate pair, and never answers it.
            line = json.dumps(message, ensure_ascii=False).encode(errors="replace")
            self._stdin.write(line + b"\n")

    async def _attend(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        assert process.stderr
        reading_log = self._tasks.start(self._read_log(process.stderr))
        # Its commands outlive a Codex that was killed, and its sandbox leaves orphans that lack
        # the family's marker.
        with self._family.owning(process.pid):
            await self._read_messages(process.stdout)
            self._output_ended = True
            await self.kill()
        exited = self._tasks.start(process.wait())
        await asyncio.wait([reading_log, exited], timeout=_EXIT_SECONDS)
        self._fate = self._fate or stopped("Codex", process.returncode, self._last_words)
        for task in (reading_log, exited, *self._answers.values()):
            task.cancel()
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(AgentError(self._fate))
        if self._client:
            self._client.lost(self._fate)

    async def _read_messages(self, stdout: asyncio.StreamReader) -> None:
        try:
            async for line in stdout:
                # A wrapper script may print a greeting, and a killed Codex half a line.
                if line.startswith(b"{") and line.endswith(b"\n"):
                    self._receive(json.loads(line))
        except Exception as error:
            log.exception("Could not decode Codex's output")
            self._fate = f"kanna-ls could not follow Codex: {error!r}. See its log."

    async def _read_log(self, stderr: asyncio.StreamReader) -> None:
        async for raw in stderr:
            line = _COLOUR.sub("", raw.decode(errors="replace")).strip()
            if line and not _ROUTINE.match(line):
                self._last_words.append(line)
            if self._client:
                self._client.logged(line)

    def _receive(self, message: Json) -> None:
        # Codex numbers its own requests too, so only `method` tells them from replies.
        match message:
            case {"method": method, "id": number}:
                answering = self._answer(number, method, message.get("params", {}))
                self._answers[number] = self._tasks.start(answering)
            case {"method": "serverRequest/resolved", "params": {"requestId": number}}:
                if withdrawn := self._answers.pop(number, None):
                    withdrawn.cancel()
            case {"id": key} | {"method": "thread/closed", "params": {"threadId": key}}:
                if (reply := self._replies.get(key)) and not reply.done():
                    reply.set_result(message)
            case {"method": method} if self._client:
                self._client.notice(method, message.get("params", {}))

    async def _answer(self, number: object, method: str, params: Json) -> None:
        result = None
        try:
            result = await self._client.answer(method, params) if self._client else None
        except Exception:
            log.exception("Could not answer Codex's %s", method)
        self._answers.pop(number, None)
        error = {"code": -32601, "message": f"kanna-ls cannot answer {method}"}
        self._write({"id": number} | ({"error": error} if result is None else {"result": result}))
