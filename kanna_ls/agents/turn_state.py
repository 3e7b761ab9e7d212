"""A turn in progress: what the agent has done so far, what it waits for, and how it ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from attrs import evolve

from kanna_ls.agents.interface import (
    AgentError,
    AgentEvent,
    Listener,
    TextDelta,
    ThinkingDelta,
    ToolResult,
    ToolUpdate,
    TurnOptions,
    UsageUpdate,
    Waiting,
)
from kanna_ls.agents.permissions import READ_ONLY
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import (
    Answers,
    ApprovalAnswer,
    Failure,
    Grant,
    Outcome,
    Permissions,
    QuestionItem,
    Usage,
)
from kanna_ls.syntax.messages import duration_words

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")
Stop = Callable[[], Awaitable[object]]

# Both agents ignore an interrupt that comes before the turn is under way, so it is repeated.
_INTERRUPT_EVERY_SECONDS = 0.1


class TurnState:
    def __init__(
        self,
        listener: Listener | None = None,
        permissions: Permissions = Permissions.READ,
        options: TurnOptions | None = None,
        stop: asyncio.Event | None = None,
    ) -> None:
        """With no `listener`, it is a turn that the chat does not see."""
        self.listener = listener or Listener()
        self.permissions = permissions
        self.options = options or TurnOptions()
        self.stop = stop or asyncio.Event()
        self.text = ""
        self.usage = Usage()
        self.acted = False
        self.running_tools: dict[str, ToolUse] = {}
        # The texts of steered messages, until the agent hands them to the model.
        self.unread: list[str] = []
        # The agent has the prompt, or never will.
        self.under_way = asyncio.Event()
        # The agent has answered, and the turn waits for its background commands alone.
        self.only_commands_left = asyncio.Event()
        self._parents: dict[str, str] = {}
        self._denied: dict[str, None] = {}
        self._warnings: dict[str, None] = {}
        self._waiting = False
        self._calls: set[asyncio.Future[Any]] = set()
        self._approvals: set[asyncio.Future[Any]] = set()
        self._ended = asyncio.Event()
        self._ending = Outcome("cancelled")

    @staticmethod
    def none() -> "TurnState":
        """A placeholder until there is a turn. It is over, and allows nothing."""
        turn = TurnState()
        turn.complete()
        return turn

    @property
    def over(self) -> bool:
        return self._ended.is_set()

    @property
    def completed(self) -> bool:
        return self._ending.status == "completed"

    @property
    def waits_for_commands(self) -> bool:
        return self.options.background is not None

    @property
    def outcome(self) -> Outcome:
        return evolve(
            self._ending,
            text=self.text if self.completed else "",
            usage=self.usage,
            denied_tools=tuple(self._denied),
            warnings=tuple(self._warnings),
            unread=() if self.completed else tuple(self.unread),
        )

    def emit(self, event: AgentEvent) -> None:
        self.listener.emit(event)

    def has_read(self, text: str | None) -> None:
        if text in self.unread:
            self.unread.remove(text)

    def say(self, item: str, text: str) -> None:
        if text and not self.over:
            self.acted = True
            self._report(TextDelta(item, text))

    def think(self, item: str, text: str) -> None:
        if text and not self.over:
            self._report(ThinkingDelta(item, text))

    def show(self, item: str, tool: ToolUse, parent: str | None = None) -> None:
        """Report the state of a tool call. `parent` need only be given the first time."""
        if self.over:
            return
        self.acted = True
        if parent:
            self._parents[item] = parent
        if tool.status == "running":
            self.running_tools[item] = tool
        else:
            self.running_tools.pop(item, None)
        self._report(ToolUpdate(item, tool, self._parents.get(item)))

    def show_ended(self, item: str, tool: ToolUse) -> None:
        """Report the end of background work, which may come after that of the turn."""
        if self.completed:
            self.emit(ToolUpdate(item, tool, self._parents.get(item)))
        else:
            self.show(item, tool)

    def spend(self, total: Usage) -> None:
        if total != self.usage and not self.over:
            self.usage = total
            self.emit(UsageUpdate(total))

    def wait_to_retry(self, text: str) -> None:
        if not self.over:
            self._waiting = True
            self.emit(Waiting(text))

    def _report(self, event: AgentEvent) -> None:
        self._end_wait()
        self.emit(event)

    def _end_wait(self) -> None:
        if self._waiting:
            self._waiting = False
            self.emit(Waiting(""))

    def deny(self, name: str) -> None:
        self._denied[name] = None

    def warn(self, text: str) -> None:
        self._warnings[one_line(text, 300)] = None

    def restrict(self, permissions: Permissions) -> None:
        if self.permissions.exceeds(permissions):
            self.permissions = permissions
            if permissions is Permissions.READ:
                for approval in self._approvals:
                    approval.cancel()

    async def may_begin_tool(self) -> bool:
        """Wait for whatever must come before any tool call. False if the turn is ending."""
        if self.options.before_tools:
            await self._consult(self.options.before_tools, None, self._calls)
        return not (self.over or self.stop.is_set())

    async def approve(self, tool: ToolUse, grant: Grant | None = None) -> ApprovalAnswer:
        """Decide on something that the agent will not do unasked, and note a denial."""
        decision = ApprovalAnswer(self.permissions is Permissions.AUTO)
        if self.permissions in (Permissions.ASK, Permissions.EDIT):
            decision = await self._consult(
                lambda: self.listener.approve(tool, grant), decision, self._approvals
            )
        if self.permissions is Permissions.READ:  # It may have been lowered meanwhile.
            decision = ApprovalAnswer(False, READ_ONLY)
        elif not decision.allowed and decision.reason:
            decision = ApprovalAnswer(False, f"The user said no: {decision.reason}")
        if not decision.allowed:
            self.deny(tool.name)
        return decision

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        nothing: Answers = {}
        return await self._consult(lambda: self.listener.ask(items), nothing, self._calls)

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        late = ToolResult("The turn is over.", failed=True)
        return await self._consult(
            lambda: self.listener.call_tool(name, arguments), late, self._calls
        )

    async def _consult(
        self,
        call: Callable[[], Awaitable[Answer]],
        otherwise: Answer,
        open_calls: set[asyncio.Future[Any]],
    ) -> Answer:
        """Await a call to the listener. If it is cancelled, as at the turn's end, `otherwise`."""
        if self.over:
            return otherwise
        pending = asyncio.ensure_future(call())
        open_calls.add(pending)
        try:
            await asyncio.wait([pending])
        finally:
            pending.cancel()
            open_calls.discard(pending)
        return otherwise if pending.cancelled() else pending.result()

    def complete(self) -> None:
        self.end_as(Outcome("completed"))

    def cancel(self) -> None:
        self.end_as(Outcome("cancelled"))

    def fail(self, failure: Failure) -> None:
        if self.stop.is_set():
            self.cancel()
        else:
            self.end_as(Outcome.failed(evolve(failure, acted=self.acted)))

    def end_as(self, ending: Outcome) -> None:
        """End the turn, unless it has ended already."""
        if self.over:
            return
        for item, tool in list(self.running_tools.items()):
            if ending.status == "completed":
                self.show(item, evolve(tool, status="completed", output="Left running."))
            else:
                self.show(item, evolve(tool, status="failed", output="Cut short."))
        self._end_wait()
        for pending in self._calls | self._approvals:
            pending.cancel()
        self._ending = ending
        self._ended.set()
        self.under_way.set()

    async def wait_until_done(self, interrupt: Stop, stop_commands: Stop | None = None) -> None:
        """Wait for the end. Once `stop` is set, interrupt the agent until it obeys or is closed.

        After `stop_commands` the turn ends as it would without those that it left running.
        """
        self.under_way.set()
        watches = [
            asyncio.create_task(self._stop_when_told(interrupt)),
            asyncio.create_task(self._stop_commands_in_time(stop_commands)),
        ]
        try:
            await self._ended.wait()
        finally:
            for watch in watches:
                watch.cancel()

    async def _stop_when_told(self, interrupt: Stop) -> None:
        while await self.stop.wait():
            with suppress(AgentError):  # too early or too late
                await interrupt()
            await asyncio.sleep(_INTERRUPT_EVERY_SECONDS)

    async def _stop_commands_in_time(self, stop_commands: Stop | None) -> None:
        if (timeout := self.options.background) is None or stop_commands is None:
            return
        await self.only_commands_left.wait()
        await asyncio.sleep(timeout.total_seconds())
        while await self.only_commands_left.wait():
            self.only_commands_left.clear()
            for tool in self.running_tools.values():
                self.warn(
                    f"Stopped `{one_line(tool.input)}`, which still ran in the background after "
                    f"{duration_words(timeout)}. `background` under [jobs] sets that time."
                )
            with suppress(AgentError):  # A dead agent ends the turn too.
                await stop_commands()
