"""What every `Session` has in common: taking turns, and compacting by a summary of our own."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from kanna_ls.agents.interface import (
    AgentError,
    Compacted,
    Invocation,
    Listener,
    Prompt,
    Skills,
)
from kanna_ls.agents.turn import Turn
from kanna_ls.model.command import BUILT_INS
from kanna_ls.model.turn import Outcome, Permissions
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

Work = Callable[[Turn], Awaitable[None]]

NOTHING_TO_COMPACT = "There is nothing to compact yet."
EMPTY_SUMMARY = "The model's summary was empty, so nothing was compacted."

_SUMMARY_REQUEST = (
    "Summarise this conversation for an agent that will carry on from your summary alone. Keep "
    "the user's goals and standing instructions, the decisions and their reasons, the files and "
    "commands that matter, what is done and what is left. Use no tool. Reply with the summary "
    "and nothing else."
)


def as_past(recap: str) -> str:
    return (
        "This is the record of our conversation so far. Take it as what has already happened, "
        f"and act only on what comes after it.\n\n<earlier>\n{recap}\n</earlier>"
    )


class Conversation(ABC):
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._tasks = Tasks()
        self._floor = asyncio.Lock()
        self._unfinished: set[Turn] = set()
        # The current turn, or else the latest.
        self._turn = Turn.none()

    async def run(self, prompt: Prompt, permissions: Permissions, skills: Skills) -> Outcome:
        if isinstance(prompt, Invocation) and (problem := _unusable(prompt)):
            return Outcome("failed", error=problem)
        return await self._take(permissions, lambda turn: self._run(turn, prompt, skills))

    async def compact(self, focus: str, skills: Skills) -> Outcome:
        return await self._take(
            self._turn.permissions, lambda turn: self._compact(turn, focus, skills)
        )

    async def interrupt(self) -> None:
        await asyncio.sleep(0)  # A task that was just made for `run` has not begun its turn.
        for turn in self._unfinished:
            turn.stop.set()

    async def close(self) -> None:
        for turn in self._unfinished:
            turn.stop.set()
        await asyncio.shield(self._tasks.start(self._end_agent()))
        await self._tasks.finish()

    @abstractmethod
    async def _run(self, turn: Turn, prompt: Prompt, skills: Skills) -> None:
        """End `turn`, or raise `AgentError`."""

    @abstractmethod
    async def _compact(self, turn: Turn, focus: str, skills: Skills) -> None:
        """End `turn`, or raise `AgentError`."""

    @abstractmethod
    async def _ask_a_copy(self, turn: Turn, request: str) -> None:
        """Run `turn` on a copy of the conversation that is thrown away."""

    @abstractmethod
    async def _start_over(self, past: str) -> None:
        """Go on in a new session that knows only `past`. A failure leaves the old one in place."""

    @abstractmethod
    async def _end_agent(self) -> None: ...

    async def _summarise(self, turn: Turn, focus: str) -> None:
        aside = turn.aside()
        request = f"{_SUMMARY_REQUEST}\n\nThe user adds: {focus}" if focus else _SUMMARY_REQUEST
        await self._ask_a_copy(aside, request)
        turn.usage += aside.usage
        if aside.outcome.status != "completed":
            turn.end_as(aside.outcome)
        elif turn.stop.is_set() or turn.over:
            turn.end("cancelled")
        elif not (summary := aside.text.strip()):
            turn.end("failed", EMPTY_SUMMARY)
        else:
            await self._start_over(as_past(summary))
            turn.emit(Compacted(summary, automatic=False))
            turn.end("completed")

    async def _take(self, permissions: Permissions, work: Work) -> Outcome:
        turn = Turn(self._listener, permissions)
        try:
            return await asyncio.shield(self._begin(turn, work))
        except asyncio.CancelledError:
            turn.stop.set()
            raise

    async def _adopt(self, work: Work) -> Turn:
        """The turn that the agent's output belongs to, now that it has begun one by itself."""
        while self._turn.over and self._unfinished:
            async with self._floor:
                await asyncio.sleep(0)
        if self._turn.over:
            turn = self._turn = Turn(self._listener, Permissions.READ)
            turn.permissions = self._listener.adopt(asyncio.shield(self._begin(turn, work)))
        return self._turn

    def _begin(self, turn: Turn, work: Work) -> asyncio.Task[Outcome]:
        self._unfinished.add(turn)
        return self._tasks.start(self._conduct(turn, work))

    async def _conduct(self, turn: Turn, work: Work) -> Outcome:
        try:
            async with self._floor:
                self._turn = turn
                await work(turn)
        except AgentError as error:
            turn.end("failed", str(error))
        except Exception as error:
            log.exception("A turn failed")
            turn.end("failed", f"kanna-ls could not follow the agent: {error!r}. See its log.")
        finally:
            self._unfinished.discard(turn)
        return turn.outcome


def _unusable(invocation: Invocation) -> str | None:
    command = invocation.command
    if any(command.name == built_in.name for built_in in BUILT_INS):
        return f"/{command.name} is built in, so a file of that name cannot run. Rename the file."
    if not command.available:
        return f"/{command.name} belongs to the project. Trust the project to use it."
    return None
