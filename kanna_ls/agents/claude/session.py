"""A conversation with Claude Code."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable

from kanna_ls.agents.claude.agent import Agent
from kanna_ls.agents.conversation import NOTHING_TO_COMPACT, Conversation, as_past
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import (
    AgentError,
    ContextMeasured,
    Invocation,
    Launch,
    Listener,
    Prompt,
    SessionSaved,
    Skills,
    Typed,
    Verbatim,
)
from kanna_ls.agents.turn import Turn
from kanna_ls.processes import Children

log = logging.getLogger(__name__)

_MEASURE_SECONDS = 10


class ClaudeSession(Conversation):
    _agent: Agent

    def __init__(
        self,
        launch: Launch,
        endpoint: Endpoint,
        children: Children,
        listener: Listener,
        window_of: Callable[[str], Awaitable[int | None]],
    ) -> None:
        super().__init__(listener)
        self._launch = launch
        self._endpoint = endpoint
        self._children = children
        self._window_of = window_of
        self._recap: str | None = None
        self._revision: str | None = None
        # The model that was last measured, and its window.
        self._window: tuple[str, int | None] | None = None

    async def start(self, token: str | None, recap: str | None) -> None:
        self._recap = None if token else recap
        self._take_on(await self._start_agent(token))

    @property
    def alive(self) -> bool:
        return self._agent.fate is None

    @property
    def has_background_work(self) -> bool:
        return bool(self._agent.decoder.background)

    async def _start_agent(self, token: str | None, *, as_copy: bool = False) -> Agent:
        agent = Agent(self._launch, self._endpoint, self._children.family(), token)
        await agent.start(as_copy=as_copy)
        return agent

    def _take_on(self, agent: Agent) -> None:
        self._agent, self._revision = agent, None
        agent.adopt = lambda: self._adopt(self._follow)

    async def _follow(self, turn: Turn) -> None:
        await self._agent.restrict(turn.permissions)
        await self._agent.see_out(turn)
        await self._measure(turn)

    async def _run(self, turn: Turn, prompt: Prompt, skills: Skills) -> None:
        await self._prepare(turn, skills)
        await self._agent.restrict(turn.permissions)
        match prompt:
            case Typed(text):
                # After a space the CLI sees no command, and still expands `@path`.
                await self._agent.prompt(turn, f" {text}" if text.startswith("/") else text)
            case Verbatim(text):
                await self._agent.prompt(turn, text, client_composed=True)
            case Invocation():
                await self._agent.prompt(turn, await self._command_line(prompt))
        await self._measure(turn)

    async def _prepare(self, turn: Turn, skills: Skills) -> None:
        if self._agent.fate:
            raise AgentError(self._agent.fate)
        await self._agent.restore_model()
        if self._revision not in (None, skills.revision):
            await self._agent.reload_skills()
        self._revision = skills.revision
        if self._recap:
            await self._agent.tell(as_past(self._recap))
            self._recap = None
            self._announce_session()

    async def _command_line(self, invocation: Invocation) -> str:
        agent, command = self._agent, invocation.command
        if command.name not in agent.file_commands:
            await agent.reload_skills()  # It may be newer than the process.
        unknown = command.name not in agent.file_commands
        gone = command.path and not await asyncio.to_thread(os.path.exists, command.path)
        # Without its file, `/new` would be the CLI's own command, and wipe the conversation.
        if gone or (unknown and command.name in agent.own_commands):
            raise AgentError(f"/{command.name} cannot run: Claude Code finds no {command.path}.")
        return f"/{command.name} {invocation.arguments}".rstrip()

    async def _compact(self, turn: Turn, focus: str, skills: Skills) -> None:
        await self._prepare(turn, skills)
        agent = self._agent
        if agent.decoder.session_id is None:
            raise AgentError(NOTHING_TO_COMPACT)
        if skills.replaces_compact or "compact" in agent.file_commands:
            await self._summarise(turn, focus)
        else:
            await self._compact_in_cli(turn, focus)
        await self._measure(turn)

    async def _compact_in_cli(self, turn: Turn, focus: str) -> None:
        attempt = Turn(self._listener, turn.permissions, turn.stop)
        await self._agent.prompt(attempt, f"/compact {focus}".rstrip(), compaction=True)
        turn.usage += attempt.usage
        if self._agent.decoder.compaction_error.startswith("Not enough messages"):
            await self._summarise(turn, focus)  # A long recap is a single message.
        else:
            turn.end_as(attempt.outcome)

    async def _ask_a_copy(self, turn: Turn, request: str) -> None:
        copy = await self._start_agent(self._agent.decoder.session_id, as_copy=True)
        try:
            await copy.prompt(turn, request, client_composed=True)
        finally:
            await copy.close()

    async def _start_over(self, past: str) -> None:
        spare = await self._start_agent(None)
        try:
            await spare.tell(past)
            if fate := self._agent.fate:
                raise AgentError(fate)
            old = self._agent
            self._take_on(spare)
            self._announce_session()
            spare = old
        finally:
            await spare.close()

    def _announce_session(self) -> None:
        self._listener.emit(SessionSaved(self._agent.token))

    async def _measure(self, turn: Turn) -> None:
        agent = self._agent
        decoder, window = agent.decoder, self._window
        if agent.fate:
            return
        used = decoder.context_used
        if used is None or window is None or window[0] != decoder.model:
            try:
                async with asyncio.timeout(_MEASURE_SECONDS):
                    # A result's `contextWindow` is the model's limit, not the one in force.
                    usage = await agent.cli.control("get_context_usage", detail="summary")
            except (AgentError, TimeoutError) as error:
                log.warning("Could not measure the context: %r", error)
                return
            window = decoder.model, usage["maxTokens"]
            told = "CLAUDE_CODE_MAX_CONTEXT_TOKENS" in self._launch.environment
            if not decoder.knows_model and not told:
                window = decoder.model, await self._window_of(decoder.model)
            if used is None:
                used, window = usage["totalTokens"], self._window or window
            else:
                self._window = window
        turn.emit(ContextMeasured(used, window[1]))

    async def _end_agent(self) -> None:
        await self._agent.close()
