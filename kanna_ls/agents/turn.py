"""One turn in progress: what the agent has done so far, what it waits for, and how it ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, TypeVar

from attrs import evolve

from kanna_ls.agents.interface import (
    AgentError,
    AgentEvent,
    Listener,
    TextDelta,
    ToolResult,
    ToolUpdate,
)
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.turn import (
    Answers,
    Failure,
    FailureKind,
    Outcome,
    Permissions,
    QuestionItem,
    Usage,
)

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")
Status = Literal["completed", "failed", "cancelled"]

# Both agents ignore an interrupt that comes before the turn is under way, so it is repeated.
_INTERRUPT_EVERY_SECONDS = 0.1
_INTERRUPT_FOR_SECONDS = 10


class Turn:
    def __init__(
        self, listener: Listener, permissions: Permissions, stop: asyncio.Event | None = None
    ) -> None:
        self.permissions = permissions
        self.stop = stop or asyncio.Event()
        self.emit = listener.emit
        self.text = ""
        self.usage = Usage()
        self.running_tools: dict[str, ToolUse] = {}
        self._listener = listener
        self._acted = False
        self._denied: dict[str, None] = {}
        self._calls: set[asyncio.Future[Any]] = set()
        self._ended = asyncio.Event()
        self._ending = Outcome("failed")

    @staticmethod
    def none() -> "Turn":
        """Stands for the current turn until there is one. It is over, and allows nothing."""
        turn = Turn(Unheard(), Permissions.READ)
        turn.end("completed")
        return turn

    def aside(self) -> "Turn":
        """A turn that the chat does not see, and that stops when this one is told to."""
        return Turn(Unheard(), Permissions.READ, self.stop)

    @property
    def over(self) -> bool:
        return self._ended.is_set()

    @property
    def outcome(self) -> Outcome:
        text = self.text if self._ending.status == "completed" else ""
        return evolve(self._ending, text=text, usage=self.usage, denied_tools=tuple(self._denied))

    def say(self, item: str, text: str) -> None:
        if text and not self.over:
            self._acted = True
            self.emit(TextDelta(item, text))

    def show(self, item: str, tool: ToolUse) -> None:
        if self.over:
            return
        self._acted = True
        if tool.status == "running":
            self.running_tools[item] = tool
        else:
            self.running_tools.pop(item, None)
        self.emit(ToolUpdate(item, tool))

    def deny(self, name: str) -> None:
        self._denied[name] = None

    async def approve(self, tool: ToolUse) -> bool:
        """Decide on something that the agent will not do unasked."""
        if self.permissions is Permissions.AUTO:
            return True
        if self.permissions is Permissions.READ:
            return False
        return await self._consult(lambda: self._listener.approve(tool), False)

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        nothing: Answers = {}
        return await self._consult(lambda: self._listener.ask(items), nothing)

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        late = ToolResult("The turn is over.", failed=True)
        return await self._consult(lambda: self._listener.call_tool(name, arguments), late)

    async def _consult(self, call: Callable[[], Awaitable[Answer]], otherwise: Answer) -> Answer:
        """The end of the turn withdraws the call."""
        if self.over:
            return otherwise
        pending = asyncio.ensure_future(call())
        self._calls.add(pending)
        try:
            await asyncio.wait([pending])
        finally:
            pending.cancel()
            self._calls.discard(pending)
        if pending.cancelled():
            return otherwise
        if error := pending.exception():
            log.error("The chat could not answer its agent", exc_info=error)
        return pending.result()

    def end(self, status: Status, error: str | None = None, *, no_answer: bool = False) -> None:
        """The first ending counts. `no_answer`: the API gave no HTTP answer."""
        if self.over:
            return
        if status == "failed" and self.stop.is_set():
            status, error, no_answer = "cancelled", None, False
        for item, tool in list(self.running_tools.items()):
            if status == "completed":
                self.show(item, evolve(tool, status="completed", output="Left running."))
            else:
                self.show(item, evolve(tool, status="failed", output="Cut short."))
        for pending in self._calls:
            pending.cancel()
        kind = FailureKind.UNREACHABLE if no_answer else FailureKind.REFUSED
        failure = Failure(kind, error, acted=self._acted) if error else None
        self._ending = Outcome(
            status, error=error, unreachable=no_answer and not self._acted, failure=failure
        )
        self._ended.set()

    def end_as(self, other: Outcome) -> None:
        self.end(other.status, other.error, no_answer=other.unreachable)

    async def see_out(
        self, interrupt: Callable[[], Awaitable[object]], kill: Callable[[], Awaitable[object]]
    ) -> None:
        """Wait for the end. Once `stop` is set, interrupt the agent, and at last kill it."""
        stopping = asyncio.create_task(self._stop_when_told(interrupt, kill))
        try:
            await self._ended.wait()
        finally:
            stopping.cancel()

    async def _stop_when_told(
        self, interrupt: Callable[[], Awaitable[object]], kill: Callable[[], Awaitable[object]]
    ) -> None:
        await self.stop.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_INTERRUPT_FOR_SECONDS):
                while True:
                    with suppress(AgentError):  # too early or too late
                        await interrupt()
                    await asyncio.sleep(_INTERRUPT_EVERY_SECONDS)
        await kill()
        self.end("cancelled")


class Unheard:
    """The listener of a turn that only we read."""

    def emit(self, event: AgentEvent) -> None:
        pass

    async def approve(self, tool: ToolUse) -> bool:
        return False

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        return {}

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        return ToolResult("No tool can be used now. Answer with text alone.", failed=True)

    def adopt(self, turn: Awaitable[Outcome]) -> Permissions:
        return Permissions.READ
