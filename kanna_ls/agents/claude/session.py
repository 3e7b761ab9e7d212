"""A conversation with Claude Code."""

import asyncio
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kanna_ls.agents.claude.agent import AS_TYPED, LITERAL, ClaudeAgent, text_block
from kanna_ls.agents.claude.cli import CliArguments, delete_files
from kanna_ls.agents.claude.decoder import ClaudeDecoder
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import (
    AgentError,
    Attachment,
    ContextMeasured,
    Continue,
    Excerpt,
    Invocation,
    Listener,
    Prompt,
    SessionConfig,
    SessionSaved,
    TextPrompt,
    Verbatim,
)
from kanna_ls.agents.quota_warnings import QuotaWarner
from kanna_ls.agents.session import CARRY_ON, Session, as_past, excerpt_text, nothing_to_compact
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.catalog.listing import Listing
from kanna_ls.jsonrpc import Json
from kanna_ls.model.command import Command
from kanna_ls.model.turn import FailureKind
from kanna_ls.processes import ProcessRunner

log = logging.getLogger(__name__)

_MEASURE_SECONDS = 10


class ClaudeSession(Session):
    _agent: ClaudeAgent

    def __init__(
        self,
        config: SessionConfig,
        arguments: CliArguments,
        endpoint: Endpoint,
        quota: QuotaWarner,
        processes: ProcessRunner,
        listener: Listener,
    ) -> None:
        super().__init__(config, listener)
        self._endpoint = endpoint
        self._processes = processes
        self._arguments = arguments
        self._quota = quota
        self._recap: str | None = None
        self._revision: str | None = None
        # The model that was last measured, and its window.
        self._window: tuple[str, int | None] | None = None

    async def start(self, token: str | None, recap: str | None) -> None:
        self._recap = recap
        self._use_agent(await self._start_agent(token))

    @property
    def has_background_work(self) -> bool:
        return self.alive and bool(self._agent.decoder.background.running)

    async def _start_agent(self, token: str | None, *flags: str) -> ClaudeAgent:
        session_id, _, model = (token or "").partition(" ")
        folder = self._config.workspace.folder
        decoder = ClaudeDecoder(folder, self._endpoint, self._quota, session_id or None)
        agent = ClaudeAgent(self._config, decoder, self._processes, model)
        await agent.start(self._arguments.with_flags(*flags))
        return agent

    def _use_agent(self, agent: ClaudeAgent) -> None:
        self._agent, self._process, self._revision = agent, agent.cli, None
        agent.adopt = lambda: self._adopt(self._follow)

    async def _follow(self, turn: TurnState) -> None:
        await self._agent.apply_level(turn.permissions)
        await self._agent.wait_until_done(turn)
        await self._measure(turn)

    async def _run(self, turn: TurnState, prompt: Prompt | Continue, skills: Listing) -> None:
        await self._prepare(skills)
        await self._agent.apply_level(turn.permissions)
        options = turn.options
        match prompt:
            case Continue():
                content, marks = [_reminder(CARRY_ON)], LITERAL
            case Invocation():
                line = text_block(await self._command_line(prompt))
                if await asyncio.to_thread(_has_shell_lines, prompt.command):
                    await turn.may_begin_tool()  # They run before the request, and reach no hook.
                content, marks = [*map(_block, options.attachments), line], AS_TYPED
            case _:
                content, marks = _message(prompt, options.attachments)
        # The CLI looks for a command and for `@path` in the last block only.
        run_context = [_reminder(options.run_context)] if options.run_context else []
        await self._agent.prompt(turn, [*run_context, *content], marks)
        await self._measure(turn)

    async def _steer(
        self, turn: TurnState, prompt: TextPrompt, attachments: Sequence[Attachment]
    ) -> bool:
        if joins := self._agent.turn is turn and self.alive:
            message_id = self._agent.add_message(*_message(prompt, attachments))
            self._agent.decoder.steered[message_id] = prompt.text
            turn.unread.append(prompt.text)
        return joins

    async def _stop_background(self) -> None:
        await self._agent.stop_tasks(list(self._agent.decoder.background.running))

    async def _prepare(self, skills: Listing) -> None:
        self._agent.cli.require_alive()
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
            problem = f"/{command.name} cannot run: Claude Code finds no {command.path}."
            raise AgentError(problem, FailureKind.REFUSED)
        return f"/{command.name} {invocation.arguments}".rstrip()

    async def _compact(self, turn: TurnState, focus: str, skills: Listing) -> None:
        await self._prepare(skills)
        agent = self._agent
        if agent.decoder.session_id is None:
            raise nothing_to_compact()
        if skills.replaces_compact or "compact" in agent.file_commands:
            await self._summarise(turn, focus)
        else:
            await self._compact_in_cli(turn, focus)
        await self._measure(turn)

    async def _compact_in_cli(self, turn: TurnState, focus: str) -> None:
        attempt = TurnState(self._listener, turn.permissions, stop=turn.stop)
        await self._agent.compact(attempt, focus)
        turn.usage += attempt.usage
        if self._agent.decoder.compaction_error.startswith("Not enough messages"):
            await self._summarise(turn, focus)  # A long recap is a single message.
        else:
            turn.end_as(attempt.outcome)

    async def _ask_a_copy(self, turn: TurnState, request: str) -> None:
        copy = await self._start_agent(
            self._agent.decoder.session_id, "--fork-session", "--no-session-persistence"
        )
        try:
            await copy.prompt(turn, [text_block(request)], LITERAL)
        finally:
            await copy.close()

    async def _start_over(self, past: str) -> None:
        spare = await self._start_agent(None)
        try:
            await spare.tell(past)
            self._agent.cli.require_alive()
            old = self._agent
            self._use_agent(spare)
            self._announce_session()
            spare = old
        finally:
            await spare.close()
            await self._delete_files(spare)

    async def _delete_files(self, abandoned: ClaudeAgent) -> None:
        try:
            await delete_files([abandoned.token], self._config.workspace, self._processes)
        except AgentError as error:
            log.warning("%s", error)

    def _announce_session(self) -> None:
        self._listener.emit(SessionSaved(self._agent.token))

    async def _measure(self, turn: TurnState) -> None:
        agent = self._agent
        decoder, window = agent.decoder, self._window
        if not self.alive:
            return
        used = decoder.tracker.context_used
        if used is None or window is None or window[0] != decoder.model:
            try:
                async with asyncio.timeout(_MEASURE_SECONDS):
                    # A result's `contextWindow` is the model's limit, not the one in force.
                    usage = await agent.cli.call("get_context_usage", detail="summary")
            except (AgentError, TimeoutError) as error:
                log.warning("Could not measure the context: %r", error)
                return
            window = decoder.model, usage["maxTokens"]
            variables = {
                **self._arguments.workspace.environment,
                **self._arguments.program.variables,
            }
            guessed = decoder.model in decoder.tracker.unknown_models
            if guessed and "CLAUDE_CODE_MAX_CONTEXT_TOKENS" not in variables:
                window = decoder.model, None
            if used is None:
                used, window = usage["totalTokens"], self._window or window
            else:
                self._window = window
        turn.emit(ContextMeasured(used, window[1]))

    async def _end_agent(self) -> None:
        if hasattr(self, "_agent"):  # One that fails to start has closed itself.
            await self._agent.close()


def _message(prompt: TextPrompt, attachments: Sequence[Attachment]) -> tuple[list[Json], Json]:
    """A prompt's content and marks. With attachments, the CLI would read each `@path` again."""
    if attachments or isinstance(prompt, Verbatim):
        words = [text_block(prompt.text)] if prompt.text or not attachments else []
        return [*map(_block, attachments), *words], LITERAL
    # After a space the CLI sees no command, and still expands `@path`.
    text = f" {prompt.text}" if prompt.text.startswith("/") else prompt.text
    return [text_block(text)], AS_TYPED


def _has_shell_lines(command: Command) -> bool:
    with suppress(OSError):
        body = Path(command.path).read_bytes() if command.path else b""
        return b"!`" in body or b"```!" in body
    return False


def _block(attachment: Attachment) -> Json:
    if isinstance(attachment, Excerpt):
        return text_block(excerpt_text(attachment))
    source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.base64}
    return {"type": "image", "source": source}


def _reminder(text: str) -> Json:
    """A block in the form in which Claude Code tells its model what the user did not type."""
    inert = text.replace("</system-reminder>", "<\\/system-reminder>")
    return text_block(f"<system-reminder>\n{inert}\n</system-reminder>")
