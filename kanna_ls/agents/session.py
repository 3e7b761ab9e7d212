"""A session with an agent: taking turns, and compacting by a summary of our own."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from kanna_ls.agents import failures
from kanna_ls.agents.interface import (
    AgentError,
    Attachment,
    Compacted,
    Continue,
    Excerpt,
    Expanded,
    Invocation,
    Listener,
    Prompt,
    SessionConfig,
    SessionOwner,
    TextPrompt,
    TurnOptions,
)
from kanna_ls.agents.process import AgentProcess
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.catalog.expand import expand
from kanna_ls.catalog.listing import Listing
from kanna_ls.model.turn import FailureKind, Outcome, Permissions
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

Work = Callable[[TurnState], Awaitable[None]]

CARRY_ON = (
    "Your last request failed on the provider's side, and can now be made again. Anything that "
    "you had running in the background was stopped. Carry on with the task from where you were."
)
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


def excerpt_text(excerpt: Excerpt) -> str:
    return f"The user attached {excerpt.label}:\n<attachment>\n{excerpt.text}\n</attachment>\n"


async def expanded(invocation: Invocation, turn: TurnState) -> str:
    """The prompt for an agent that cannot resolve a command itself."""
    command = invocation.command
    try:
        text = await asyncio.to_thread(expand, command, invocation.arguments)
    except OSError as error:
        raise AgentError(f"/{command.name} cannot run: {error}.", FailureKind.REFUSED) from error
    turn.emit(Expanded())
    return text


class Session(ABC):
    """One conversation with a live agent, one turn at a time.

    `run` and `compact` report every failure, a dead agent too, in their `Outcome`.
    """

    _process: AgentProcess

    def __init__(self, config: SessionConfig, owner: SessionOwner) -> None:
        self._config = config
        self._owner = owner
        # What resumes the session, once it can be resumed.
        self._token: str | None = None
        # The chat's past, which a new session is told before its first prompt.
        self._recap: str | None = None
        self._tasks = Tasks()
        self._turn_lock = asyncio.Lock()
        self._unfinished: set[TurnState] = set()
        # The current turn, or else the latest.
        self._turn = TurnState.none()

    @property
    def alive(self) -> bool:
        """Whether the agent still runs. If not, the chat opens the session again."""
        return self._process.alive

    @property
    def has_background_work(self) -> bool:
        """Whether a command that the agent left running would end with `close`."""
        return False

    async def start(self, token: str | None, recap: str | None) -> None:
        """Start the agent. The caller closes the session if this fails or is cancelled."""
        self._token, self._recap = token, None if token else recap
        await self._start()

    async def run(
        self,
        listener: Listener,
        prompt: Prompt | Continue,
        permissions: Permissions,
        skills: Listing,
        options: TurnOptions,
    ) -> Outcome:
        """Take a turn, and wait for its subagents. Unless it completes, all that it began stops."""

        async def work(turn: TurnState) -> None:
            await self._run(turn, prompt, skills)
            if turn.completed and not (turn.acted or isinstance(prompt, Continue)):
                turn.warn("The agent said and did nothing.")

        return await self._take(TurnState(listener, permissions, options), work)

    async def compact(self, listener: Listener, focus: str, skills: Listing) -> Outcome:
        """Replace the past with a summary, and emit `Compacted`. A failure changes nothing."""
        if not (self._token or self._recap):
            return Outcome.failed(failures.refused("There is nothing to compact yet."))
        turn = TurnState(listener, self._turn.permissions)
        return await self._take(turn, lambda turn: self._compact(turn, focus, skills))

    async def steer(self, prompt: TextPrompt, attachments: Sequence[Attachment] = ()) -> bool:
        """Add a message to the running turn. False if the model did not get it."""
        await asyncio.sleep(0)  # As in `interrupt`.
        turn = next((each for each in self._unfinished if not each.over), self._turn)
        await turn.under_way.wait()
        if turn.over or turn.stop.is_set():
            return False
        return await self._steer(turn, prompt, attachments)

    def restrict(self, permissions: Permissions) -> None:
        """Lower the level of the running turn, from its next tool call. It never raises it."""
        for turn in (self._turn, *self._unfinished):
            turn.restrict(permissions)

    async def interrupt(self) -> None:
        """Make the current `run` or `compact` end soon, as cancelled, however new it is.

        An agent that does not obey must be closed.
        With neither under way, stop the commands that earlier turns left running.
        """
        await asyncio.sleep(0)  # A task that was just made for `run` has not begun its turn.
        for turn in self._unfinished:
            turn.stop.set()
        if not self._unfinished:
            with suppress(AgentError):  # A dead agent has no commands left.
                await self._stop_background()

    async def close(self) -> None:
        """End the agent and every command that it started. The token stays good."""
        for turn in self._unfinished:
            turn.stop.set()
        await asyncio.shield(self._tasks.start(self._end_agent()))
        await self._tasks.finish()

    @abstractmethod
    async def _start(self) -> None: ...

    @abstractmethod
    async def _run(self, turn: TurnState, prompt: Prompt | Continue, skills: Listing) -> None:
        """Send a prompt and end `turn`, or raise `AgentError`."""

    async def _steer(
        self, turn: TurnState, prompt: TextPrompt, attachments: Sequence[Attachment]
    ) -> bool:
        """Add a message to `turn`. False if it cannot take one now."""
        return False

    async def _stop_background(self) -> None:  # noqa: B027
        """End the commands that earlier turns left running."""

    async def _compact(self, turn: TurnState, focus: str, skills: Listing) -> None:
        """Compact the conversation and end `turn`, or raise `AgentError`."""
        await self._summarise(turn, focus)

    @abstractmethod
    async def _ask_a_copy(self, turn: TurnState, request: str) -> None:
        """Run `turn` on a copy of the conversation that is thrown away."""

    @abstractmethod
    async def _start_over(self, past: str) -> None:
        """Go on in a new session that knows only `past`. A failure leaves the old one in place."""

    async def _end_agent(self) -> None:
        await self._process.aclose()

    def _save(self, token: str | None) -> None:
        if token != self._token:
            self._token = token
            self._owner.save(token)

    async def _summarise(self, turn: TurnState, focus: str) -> None:
        hidden = TurnState(stop=turn.stop)
        request = f"{_SUMMARY_REQUEST}\n\nThe user adds: {focus}" if focus else _SUMMARY_REQUEST
        await self._ask_a_copy(hidden, request)
        turn.usage += hidden.usage
        if not hidden.completed:
            turn.end_as(hidden.outcome)
        elif turn.stop.is_set() or turn.over:
            turn.cancel()
        elif not (summary := hidden.text.strip()):
            turn.fail(failures.refused(EMPTY_SUMMARY))
        else:
            await self._start_over(as_past(summary))
            turn.emit(Compacted(summary))
            turn.complete()

    async def _take(self, turn: TurnState, work: Work) -> Outcome:
        try:
            return await asyncio.shield(self._begin(turn, work))
        except asyncio.CancelledError:
            turn.stop.set()
            raise

    async def _adopt(self, work: Work) -> TurnState:
        """The turn that the agent's output belongs to, now that it has begun one by itself."""
        while self._turn.over and self._unfinished:
            async with self._turn_lock:
                await asyncio.sleep(0)
        if self._turn.over:
            turn = self._turn = TurnState()
            outcome = asyncio.shield(self._begin(turn, work))
            turn.listener, turn.permissions = self._owner.adopt(outcome)
        return self._turn

    def _begin(self, turn: TurnState, work: Work) -> asyncio.Task[Outcome]:
        self._unfinished.add(turn)
        return self._tasks.start(self._execute(turn, work))

    async def _execute(self, turn: TurnState, work: Work) -> Outcome:
        try:
            async with self._turn_lock:
                self._turn = turn
                await work(turn)
        except AgentError as error:
            turn.fail(error.failure)
        except Exception as error:
            log.exception("A turn failed")
            fault = f"kanna-ls could not follow the agent: {error!r}. See its log."
            turn.fail(failures.crashed(fault))
        finally:
            self._unfinished.discard(turn)
        # What a run has left stays within the limits, since nobody is there to look.
        if not (self._unfinished or self.has_background_work or turn.waits_for_commands):
            self._process.mark_idle()
        return turn.outcome
