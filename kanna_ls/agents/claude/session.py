"""A conversation with one running Claude Code: prompts go in, turns come out."""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress

from kanna_ls.agents import failures
from kanna_ls.agents.claude.approvals import ApprovalHandler
from kanna_ls.agents.claude.cli import NAME, Cli, delete_files, with_flags
from kanna_ls.agents.claude.decoder import ClaudeDecoder
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import (
    AgentError,
    Attachment,
    ContextMeasured,
    Continue,
    Excerpt,
    Invocation,
    Prompt,
    SessionConfig,
    SessionOwner,
    TextPrompt,
    Verbatim,
)
from kanna_ls.agents.process import RequestFailed
from kanna_ls.agents.quota_warnings import QuotaWarner
from kanna_ls.agents.session import CARRY_ON, Session, as_past, excerpt_text
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.catalog.listing import Listing
from kanna_ls.jsonrpc import Json
from kanna_ls.model.command import Command
from kanna_ls.model.turn import FailureKind, Permissions
from kanna_ls.model.workspace import Program
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.files import text_of

log = logging.getLogger(__name__)

# Marks of a message. The CLI finds no command and no `@path` in one that the client composed.
_AS_TYPED: Json = {}
_LITERAL: Json = {"client_composed": True}
_UNANSWERED: Json = {**_LITERAL, "shouldQuery": False}

# None takes a setting back.
_AS_THE_USER_SAYS: Json = {"disableSkillShellExecution": None, "permissions": None}
_SHELL_LINES: dict[Permissions, Json] = {
    Permissions.READ: {**_AS_THE_USER_SAYS, "disableSkillShellExecution": True},
    Permissions.ASK: _AS_THE_USER_SAYS,
    Permissions.EDIT: _AS_THE_USER_SAYS,
    Permissions.AUTO: {**_AS_THE_USER_SAYS, "permissions": {"allow": ["Bash"]}},
}
_DOLLARS = re.compile(r"\$(\d+\.\d+)")
_MEASURE_SECONDS = 10


class ClaudeSession(Session):
    _process: Cli

    def __init__(
        self,
        config: SessionConfig,
        program: Program,
        endpoint: Endpoint,
        quota: QuotaWarner,
        processes: ProcessRunner,
        owner: SessionOwner,
    ) -> None:
        super().__init__(config, owner)
        self._endpoint = endpoint
        self._processes = processes
        self._program = program
        self._quota = quota
        self._process = Cli(processes, self._answer)
        self._decoder = ClaudeDecoder(config.workspace.folder, endpoint, quota)
        self._approvals = ApprovalHandler(config)
        # It has started, and is not being closed.
        self._is_open = False
        self._revision: str | None = None
        self._file_commands: set[str] = set()
        self._own_commands: set[str] = set()
        self._shell_lines: Json = _AS_THE_USER_SAYS
        # The one that the chat had chosen when the session was last used.
        self._last_model = ""
        # The model that was last measured, and its window.
        self._window: tuple[str, int | None] | None = None

    async def _start(self) -> None:
        resumed, _, self._last_model = (self._token or "").partition(" ")
        self._decoder.session_id = resumed
        program = with_flags(self._program, f"--resume={resumed}") if resumed else self._program
        await self._process.start(program, self._config.workspace)
        self._tasks.start(self._read())
        commands = (await self._process.initialize()).get("commands", [])
        if resumed:
            self._decoder.tracker.session_cost = await self._session_cost() or 0
        self._own_commands = _names(each for each in commands if each.get("builtin"))
        self._file_commands = _names(each for each in commands if not each.get("builtin"))
        self._is_open = True

    @property
    def has_background_work(self) -> bool:
        return self.alive and bool(self._decoder.background.running)

    def _save_id(self, session_id: str) -> None:
        """Save the token, which is the session's id and the model, if the chat chose one."""
        self._save(f"{session_id} {self._config.model or ''}".rstrip())

    async def _follow(self, turn: TurnState) -> None:
        await self._apply_level(turn.permissions)
        await self._wait_until_done(turn)
        await self._measure(turn)

    async def _run(self, turn: TurnState, prompt: Prompt | Continue, skills: Listing) -> None:
        await self._prepare(skills)
        await self._apply_level(turn.permissions)
        options = turn.options
        match prompt:
            case Continue():
                content, marks = [_reminder(CARRY_ON)], _LITERAL
            case Invocation():
                line = _text_block(await self._command_line(prompt))
                if await asyncio.to_thread(_has_shell_lines, prompt.command):
                    await turn.may_begin_tool()  # They run before the request, and reach no hook.
                content, marks = [*map(_block, options.attachments), line], _AS_TYPED
            case _:
                content, marks = _message(prompt, options.attachments)
        # The CLI looks for a command and for `@path` in the last block only.
        run_context = [_reminder(options.run_context)] if options.run_context else []
        await self._prompt(turn, [*run_context, *content], marks)
        await self._measure(turn)

    async def _steer(
        self, turn: TurnState, prompt: TextPrompt, attachments: Sequence[Attachment]
    ) -> bool:
        if joins := self._decoder.turn is turn and self.alive:
            self._decoder.expect(self._process.send(*_message(prompt, attachments)), prompt.text)
            turn.unread.append(prompt.text)
        return joins

    async def _stop_background(self) -> None:
        await self._stop_tasks(list(self._decoder.background.running))

    async def _prepare(self, skills: Listing) -> None:
        self._process.require_alive()
        await self._restore_model()
        if self._revision not in (None, skills.revision):
            await self._reload_skills()
        self._revision = skills.revision
        if self._recap:
            await self._tell(as_past(self._recap))
            self._recap = None
            self._save_id(self._decoder.session_id)

    async def _restore_model(self) -> None:
        """Go back to the default model if the chat has, since a resumed session keeps its own."""
        if self._last_model and not self._config.model:
            settings = (await self._process.call("get_settings"))["effective"]
            variables = {**self._config.workspace.environment, **settings.get("env", {})}
            model = variables.get("ANTHROPIC_MODEL") or settings.get("model")
            await self._process.call("set_model", model=model)
        self._last_model = ""

    async def _reload_skills(self) -> None:
        """Reload skills, which unlike `/reload-skills` leaves no trace in the conversation."""
        listed = (await self._process.call("reload_skills"))["skills"]
        self._file_commands = _names(each for each in listed if not each.get("builtin"))

    async def _apply_level(self, permissions: Permissions) -> None:
        """Set what a command file's shell lines may do. They reach no hook and no question."""
        settings = _SHELL_LINES[permissions]
        if settings != self._shell_lines:
            await self._process.call("apply_flag_settings", settings=settings)
            self._shell_lines = settings

    async def _tell(self, past: str) -> None:
        """Add `past` to the conversation, with no request to the model."""
        turn = TurnState()
        await self._prompt(turn, [_text_block(past)], _UNANSWERED)
        if not turn.completed:
            raise AgentError(turn.outcome.error or f"{NAME} did not take the chat's past.")

    async def _command_line(self, invocation: Invocation) -> str:
        command = invocation.command
        if command.name not in self._file_commands:
            await self._reload_skills()  # It may be newer than the process.
        unknown = command.name not in self._file_commands
        gone = command.path and not await asyncio.to_thread(os.path.exists, command.path)
        # Without its file, `/new` would be the CLI's own command, and wipe the conversation.
        if gone or (unknown and command.name in self._own_commands):
            problem = f"/{command.name} cannot run: Claude Code finds no {command.path}."
            raise AgentError(problem, FailureKind.REFUSED)
        return f"/{command.name} {invocation.arguments}".rstrip()

    async def _compact(self, turn: TurnState, focus: str, skills: Listing) -> None:
        await self._prepare(skills)
        if skills.replaces_compact or "compact" in self._file_commands:
            await self._summarise(turn, focus)
        else:
            await self._compact_in_cli(turn, focus)
        await self._measure(turn)

    async def _compact_in_cli(self, turn: TurnState, focus: str) -> None:
        attempt = TurnState(turn.listener, turn.permissions, stop=turn.stop)
        command = _text_block(f"/compact {focus}".rstrip())
        await self._prompt(attempt, [command], _AS_TYPED, compacting=True)
        turn.usage += attempt.usage
        if self._decoder.compaction_error.startswith("Not enough messages"):
            await self._summarise(turn, focus)  # A long recap is a single message.
        else:
            turn.end_as(attempt.outcome)

    async def _ask_a_copy(self, turn: TurnState, request: str) -> None:
        flags = ("--fork-session", "--no-session-persistence")
        async with self._another(self._decoder.session_id, *flags) as copy:
            await copy._prompt(turn, [_text_block(request)], _LITERAL)

    async def _start_over(self, past: str) -> None:
        """A CLI has only one session, so this one ends, and the chat resumes the new one."""
        async with self._another(None) as new:
            try:
                await new._tell(past)
                self._process.require_alive()
            except AgentError:
                await new.close()
                # No chat has this session, so nothing else would delete it.
                abandoned = [new._decoder.session_id]
                try:
                    await delete_files(abandoned, self._config.workspace, self._processes)
                except AgentError as error:  # It must not hide why the compaction failed.
                    log.warning("%s", error)
                raise
        await self._end_agent()
        self._save(None)
        self._save_id(new._decoder.session_id)

    @asynccontextmanager
    async def _another(self, token: str | None, *flags: str) -> AsyncIterator["ClaudeSession"]:
        """A second session, of which the chat knows nothing."""
        program = with_flags(self._program, *flags)
        other = ClaudeSession(
            self._config, program, self._endpoint, self._quota, self._processes, SessionOwner()
        )
        try:
            await other.start(token, None)
            yield other
        finally:
            await other.close()

    async def _prompt(
        self, turn: TurnState, content: Sequence[Json], marks: Json, *, compacting: bool = False
    ) -> None:
        """Send a prompt, and wait until `turn` is over."""
        self._process.require_alive()
        if turn.stop.is_set():
            turn.cancel()
        if not turn.over:
            self._decoder.begin(turn)
            self._decoder.compacting = compacting
            self._decoder.expect(self._process.send(content, marks))
            await self._wait_until_done(turn)

    async def _wait_until_done(self, turn: TurnState) -> None:
        await turn.wait_until_done(self._interrupt, self._stop_commands)
        if not turn.completed:
            with suppress(AgentError):  # A dead CLI has no work left.
                # An interrupt ends subagents too. After `stop_task` they would start a turn.
                if self._decoder.unanswered or self._decoder.background.has_subagents:
                    await self._process.call("interrupt", cancel_queued=True)
                await self._stop_tasks(self._decoder.background.begun_by(turn))

    async def _interrupt(self) -> None:
        turn, answered = self._decoder.turn, self._decoder.answered
        await self._process.call("interrupt", cancel_queued=True)
        if answered:  # No further result will come.
            turn.cancel()

    async def _stop_commands(self) -> None:
        await self._stop_tasks(self._decoder.background.begun_by(self._decoder.turn))

    async def _stop_tasks(self, task_ids: Iterable[str]) -> None:
        """Stop background tasks, which an interrupt spares, so that no turn follows their end."""
        for task_id in task_ids:
            with suppress(RequestFailed):  # It has just ended.
                await self._process.call("stop_task", task_id=task_id)

    async def _answer(self, subtype: str, request: Json) -> Json | None:
        turn = self._decoder.turn
        if subtype == "hook_callback":
            with suppress(AgentError):  # A dead CLI runs no tool.
                await self._price(turn)
                if await turn.may_begin_tool():
                    await self._apply_level(turn.permissions)  # It may have been lowered.
        return await self._approvals.answer(turn, request)

    async def _price(self, turn: TurnState) -> None:
        """Update the turn's cost. It goes on only through tool calls, so this precedes each."""
        tracker = self._decoder.tracker
        if tracker.has_list_prices and (cost := await self._session_cost()) is not None:
            tracker.price(cost, turn)

    async def _session_cost(self) -> float | None:
        # As a number it comes only with a result, or from a request that goes to the network.
        with suppress(RequestFailed):
            if found := _DOLLARS.search((await self._process.call("get_session_cost"))["text"]):
                return float(found[1])
        return None

    async def _read(self) -> None:
        cli, decoder = self._process, self._decoder
        try:
            async for frame in cli.frames():
                begins_turn = self._is_open and _begins_turn(frame)
                if begins_turn and decoder.turn.over:
                    turn = await self._adopt(self._follow)
                    if decoder.turn.over:  # Unless a prompt of ours has come in between.
                        decoder.begin(turn)
                decoder.feed(frame)
                if begins_turn and not self._recap:  # Without its past it must not be resumed.
                    self._save_id(self._decoder.session_id)
        except Exception as error:
            log.exception("Could not decode the output of %s", NAME)
            cli.exit_reason = f"kanna-ls could not follow {NAME}: {error!r}. See its log."
            await cli.kill()
        decoder.turn.fail(failures.crashed(cli.exit_reason or f"{NAME} has ended."))

    async def _measure(self, turn: TurnState) -> None:
        decoder, window = self._decoder, self._window
        if not self.alive:
            return
        used = decoder.tracker.context_used
        if used is None or window is None or window[0] != decoder.model:
            try:
                async with asyncio.timeout(_MEASURE_SECONDS):
                    # A result's `contextWindow` is the model's limit, not the one in force.
                    usage = await self._process.call("get_context_usage", detail="summary")
            except (AgentError, TimeoutError) as error:
                log.warning("Could not measure the context: %r", error)
                return
            window = decoder.model, usage["maxTokens"]
            variables = {**self._config.workspace.environment, **self._program.variables}
            guessed = decoder.model in decoder.tracker.unknown_models
            if guessed and "CLAUDE_CODE_MAX_CONTEXT_TOKENS" not in variables:
                window = decoder.model, None
            if used is None:
                used, window = usage["totalTokens"], self._window or window
            else:
                self._window = window
        turn.emit(ContextMeasured(used, window[1]))

    async def _end_agent(self) -> None:
        turn = self._decoder.turn
        is_idle = self._is_open and turn.over and not self._decoder.background.running
        self._is_open = False
        turn.cancel()
        if not is_idle:
            await self._process.kill()  # It would finish its work first.
        await self._process.aclose()


def _begins_turn(frame: Json) -> bool:
    return frame.get("type") == "system" and frame.get("subtype") == "init"


def _names(commands: Iterable[Json]) -> set[str]:
    return {name for each in commands for name in (each["name"], *each.get("aliases", []))}


def _text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def _message(prompt: TextPrompt, attachments: Sequence[Attachment]) -> tuple[list[Json], Json]:
    """A prompt's content and marks. With attachments, the CLI would read each `@path` again."""
    if attachments or isinstance(prompt, Verbatim):
        words = [_text_block(prompt.text)] if prompt.text or not attachments else []
        return [*map(_block, attachments), *words], _LITERAL
    # After a space the CLI sees no command, and still expands `@path`.
    text = f" {prompt.text}" if prompt.text.startswith("/") else prompt.text
    return [_text_block(text)], _AS_TYPED


def _has_shell_lines(command: Command) -> bool:
    body = text_of(command.path) if command.path else ""
    return "!`" in body or "```!" in body


def _block(attachment: Attachment) -> Json:
    if isinstance(attachment, Excerpt):
        return _text_block(excerpt_text(attachment))
    source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.base64}
    return {"type": "image", "source": source}


def _reminder(text: str) -> Json:
    """A block in the form in which Claude Code tells its model what the user did not type."""
    inert = text.replace("</system-reminder>", "<\\/system-reminder>")
    return _text_block(f"<system-reminder>\n{inert}\n</system-reminder>")
