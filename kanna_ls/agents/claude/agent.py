"""One running Claude Code and its one session: prompts go in, turns come out."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

from kanna_ls.agents import failures
from kanna_ls.agents.claude.approvals import ApprovalHandler
from kanna_ls.agents.claude.cli import NAME, Cli, CliArguments, new_prompt_id
from kanna_ls.agents.claude.decoder import ClaudeDecoder
from kanna_ls.agents.interface import AgentError, Listener, SessionConfig, SessionSaved
from kanna_ls.agents.process import RequestFailed
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import Permissions
from kanna_ls.processes import ProcessRunner
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

# Marks of a message. The CLI finds no command and no `@path` in one that the client composed.
AS_TYPED: Json = {}
LITERAL: Json = {"client_composed": True}
_UNANSWERED: Json = {**LITERAL, "shouldQuery": False}

# None takes a setting back.
_AS_THE_USER_SAYS: Json = {"disableSkillShellExecution": None, "permissions": None}
_SHELL_LINES: dict[Permissions, Json] = {
    Permissions.READ: {**_AS_THE_USER_SAYS, "disableSkillShellExecution": True},
    Permissions.ASK: _AS_THE_USER_SAYS,
    Permissions.EDIT: _AS_THE_USER_SAYS,
    Permissions.AUTO: {**_AS_THE_USER_SAYS, "permissions": {"allow": ["Bash"]}},
}
_DOLLARS = re.compile(r"\$(\d+\.\d+)")


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


class ClaudeAgent:
    def __init__(
        self, config: SessionConfig, decoder: ClaudeDecoder, processes: ProcessRunner, model: str
    ) -> None:
        """`model` is the one that the chat had chosen when the session was last used."""
        self.cli = Cli(processes, self._answer)
        self.decoder = decoder
        # Where output goes, and whose permissions hold.
        self.turn = TurnState.none()
        # Gives the turn for what the CLI begins by itself.
        self.adopt: Callable[[], Awaitable[TurnState]] | None = None
        self.file_commands: set[str] = set()
        self.own_commands: set[str] = set()
        self._config = config
        self._last_model = model
        self._approvals = ApprovalHandler(config)
        self._shell_lines: Json = _AS_THE_USER_SAYS
        self._tasks = Tasks()

    async def start(self, arguments: CliArguments) -> None:
        if resumed := self.decoder.session_id:
            arguments = arguments.with_flags(f"--resume={resumed}")
        try:
            await self.cli.start(arguments.program, arguments.workspace)
            self._tasks.start(self._read())
            commands = (await self.cli.initialize()).get("commands", [])
            if resumed:
                self.decoder.tracker.session_cost = await self._session_cost() or 0
        except BaseException:
            await self.cli.kill()
            await self.close()
            raise
        self.own_commands = _names(each for each in commands if each.get("builtin"))
        self.file_commands = _names(each for each in commands if not each.get("builtin"))

    @property
    def token(self) -> str:
        """The session's id, and the model if the chat chose one."""
        return f"{self.decoder.session_id} {self._config.model or ''}".rstrip()

    async def restore_model(self) -> None:
        """Go back to the default model if the chat has, since a resumed session keeps its own."""
        if self._last_model and not self._config.model:
            settings = (await self.cli.call("get_settings"))["effective"]
            variables = {**self._config.workspace.environment, **settings.get("env", {})}
            model = variables.get("ANTHROPIC_MODEL") or settings.get("model")
            await self.cli.call("set_model", model=model)
        self._last_model = ""

    async def reload_skills(self) -> None:
        """Reload skills, which unlike `/reload-skills` leaves no trace in the conversation."""
        listed = (await self.cli.call("reload_skills"))["skills"]
        self.file_commands = _names(each for each in listed if not each.get("builtin"))

    async def apply_level(self, permissions: Permissions) -> None:
        """Set what a command file's shell lines may do. They reach no hook and no question."""
        settings = _SHELL_LINES[permissions]
        if settings != self._shell_lines:
            await self.cli.call("apply_flag_settings", settings=settings)
            self._shell_lines = settings

    async def tell(self, past: str) -> None:
        """Add `past` to the conversation, with no request to the model."""
        turn = TurnState(Listener(), Permissions.READ)
        await self.prompt(turn, [text_block(past)], _UNANSWERED)
        if not turn.completed:
            raise AgentError(turn.outcome.error or f"{NAME} did not take the chat's past.")

    async def prompt(self, turn: TurnState, content: Sequence[Json], marks: Json) -> None:
        """Send a prompt, and wait until `turn` is over."""
        if self._begin(turn):
            self.add_message(content, marks)
            await self.wait_until_done(turn)

    async def compact(self, turn: TurnState, focus: str) -> None:
        if self._begin(turn):
            self.decoder.compacting = True
            self.add_message([text_block(f"/compact {focus}".rstrip())], AS_TYPED)
            await self.wait_until_done(turn)

    def _begin(self, turn: TurnState) -> bool:
        self.cli.require_alive()
        if turn.stop.is_set():
            turn.cancel()
        if not turn.over:
            self.turn = turn
            self.decoder.begin(turn)
        return not turn.over

    def add_message(self, content: Sequence[Json], marks: Json) -> str:
        """Send a message, and return its id. The current turn lasts until it is answered."""
        uuid = new_prompt_id()
        self.decoder.expect(uuid)
        self.cli.send(uuid, content, marks)
        return uuid

    async def wait_until_done(self, turn: TurnState) -> None:
        await turn.wait_until_done(self._interrupt, self.cli.kill, self._stop_commands)
        if not turn.completed:
            with suppress(AgentError):  # A dead CLI has no work left.
                # An interrupt ends subagents too. After `stop_task` they would start a turn.
                if self.decoder.unanswered or self.decoder.background.has_subagents:
                    await self.cli.call("interrupt", cancel_queued=True)
                await self.stop_tasks(self.decoder.background.begun_by(turn))

    async def _interrupt(self) -> None:
        turn, answered = self.turn, self.decoder.answered
        await self.cli.call("interrupt", cancel_queued=True)
        if answered:  # No further result will come.
            turn.cancel()

    async def _stop_commands(self) -> None:
        await self.stop_tasks(self.decoder.background.begun_by(self.turn))

    async def stop_tasks(self, task_ids: Iterable[str]) -> None:
        """Stop background tasks, which an interrupt spares, so that no turn follows their end."""
        for task_id in task_ids:
            with suppress(RequestFailed):  # It has just ended.
                await self.cli.call("stop_task", task_id=task_id)

    async def _answer(self, subtype: str, request: Json) -> Json | None:
        turn = self.turn
        if subtype == "hook_callback":
            with suppress(AgentError):  # A dead CLI runs no tool.
                await self._price(turn)
                if await turn.may_begin_tool():
                    await self.apply_level(turn.permissions)  # It may have been lowered.
        return await self._approvals.answer(turn, request)

    async def _price(self, turn: TurnState) -> None:
        """Update the turn's cost. It goes on only through tool calls, so this precedes each."""
        tracker = self.decoder.tracker
        if tracker.has_list_prices and (cost := await self._session_cost()) is not None:
            tracker.price(cost, turn)

    async def _session_cost(self) -> float | None:
        # As a number it comes only with a result, or from a request that goes to the network.
        with suppress(RequestFailed):
            if found := _DOLLARS.search((await self.cli.call("get_session_cost"))["text"]):
                return float(found[1])
        return None

    async def _read(self) -> None:
        try:
            async for frame in self.cli.frames():
                if self.adopt and self.turn.over and _begins_turn(frame):
                    turn = await self.adopt()
                    if self.turn.over:  # Unless a prompt of ours has come in between.
                        self.turn = turn
                        self.decoder.begin(turn)
                self.decoder.feed(frame, self.turn)
                if _begins_turn(frame):
                    self.turn.emit(SessionSaved(self.token))
        except Exception as error:
            log.exception("Could not decode the output of %s", NAME)
            self.cli.exit_reason = f"kanna-ls could not follow {NAME}: {error!r}. See its log."
            await self.cli.kill()
        self.turn.fail(failures.crashed(self.cli.exit_reason or f"{NAME} has ended."))

    async def close(self) -> None:
        self.adopt = None
        busy = not self.turn.over or self.decoder.background.running
        self.turn.cancel()
        if busy:
            await self.cli.kill()  # It would finish its work first.
        await self.cli.close()
        await self._tasks.finish()


def _begins_turn(frame: Json) -> bool:
    return frame.get("type") == "system" and frame.get("subtype") == "init"


def _names(commands: Iterable[Json]) -> set[str]:
    return {name for each in commands for name in (each["name"], *each.get("aliases", []))}
