"""One running Claude Code and its one session: prompts go in, turns come out."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from uuid import uuid4

from kanna_ls.agents.claude.cli import Cli, Frame
from kanna_ls.agents.claude.decoder import Decoder
from kanna_ls.agents.claude.guard import Guard
from kanna_ls.agents.endpoint import Endpoint
from kanna_ls.agents.interface import AgentError, Launch, SessionSaved
from kanna_ls.agents.turn import Turn, Unheard
from kanna_ls.model.turn import Permissions
from kanna_ls.processes import Family
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

# None takes a setting back.
_AS_THE_USER_SAYS: Frame = {"disableSkillShellExecution": None, "permissions": None}
_SHELL_LINES: dict[Permissions, Frame] = {
    Permissions.READ: {**_AS_THE_USER_SAYS, "disableSkillShellExecution": True},
    Permissions.ASK: _AS_THE_USER_SAYS,
    Permissions.EDIT: _AS_THE_USER_SAYS,
    Permissions.AUTO: {**_AS_THE_USER_SAYS, "permissions": {"allow": ["Bash"]}},
}


class Agent:
    def __init__(self, launch: Launch, endpoint: Endpoint, family: Family, token: str | None):
        self.cli = Cli(launch, endpoint, family)
        session_id, _, self._last_model = (token or "").partition(" ")
        self.decoder = Decoder(launch.project, endpoint, session_id or None)
        self._launch = launch
        # Where output goes, and whose permissions hold.
        self.turn = Turn.none()
        # Gives the turn for what the CLI begins by itself.
        self.adopt: Callable[[], Awaitable[Turn]] | None = None
        # Why the process is gone.
        self.fate: str | None = None
        self.file_commands: set[str] = set()
        self.own_commands: set[str] = set()
        self._guard = Guard(launch, self.decoder, lambda: self.turn)
        self._shell_lines: Frame = _AS_THE_USER_SAYS
        self._tasks = Tasks()

    async def start(self, *, as_copy: bool = False) -> None:
        await self.cli.start(self._guard, self.decoder.session_id, as_copy=as_copy)
        commands = self.cli.info.get("commands", [])
        self.own_commands = _names(each for each in commands if each.get("builtin"))
        self.file_commands = _names(each for each in commands if not each.get("builtin"))
        self._tasks.start(self._read())

    @property
    def token(self) -> str:
        """The session's id, and the model if the chat chose one."""
        return f"{self.decoder.session_id} {self._launch.model or ''}".rstrip()

    async def restore_model(self) -> None:
        """A resumed session keeps its model, also when the chat has gone back to the default."""
        if self._last_model and not self._launch.model:
            settings = (await self.cli.control("get_settings"))["effective"]
            variables = {**self._launch.environment, **settings.get("env", {})}
            model = variables.get("ANTHROPIC_MODEL") or settings.get("model")
            await self.cli.control("set_model", model=model)
        self._last_model = ""

    async def reload_skills(self) -> None:
        """As `/reload-skills`, but it leaves no trace in the conversation."""
        listed = (await self.cli.control("reload_skills"))["skills"]
        self.file_commands = _names(each for each in listed if not each.get("builtin"))

    async def restrict(self, permissions: Permissions) -> None:
        """The shell lines of a command file reach no hook and no question, only the settings."""
        settings = _SHELL_LINES[permissions]
        if settings != self._shell_lines:
            await self.cli.control("apply_flag_settings", settings=settings)
            self._shell_lines = settings

    async def tell(self, past: str) -> None:
        """Add `past` to the conversation, with no request to the model."""
        turn = Turn(Unheard(), Permissions.READ)
        await self.prompt(turn, past, client_composed=True, shouldQuery=False)
        if turn.outcome.status != "completed":
            raise AgentError(turn.outcome.error or "Claude Code did not take the chat's past.")

    async def prompt(self, turn: Turn, text: str, compaction: bool = False, **marks: bool) -> None:
        """Returns once `turn` is over. With `client_composed` nothing in `text` is interpreted."""
        if self.fate:
            raise AgentError(self.fate)
        if turn.stop.is_set():
            turn.end("cancelled")
        if turn.over:
            return
        prompt_id = str(uuid4())
        self.turn = turn
        self.decoder.expect(prompt_id, compaction=compaction)
        await self.cli.send(text, prompt_id, **marks)
        await self.see_out(turn)

    async def see_out(self, turn: Turn) -> None:
        await turn.see_out(self._interrupt, self.cli.kill)
        if turn.outcome.status != "completed" and not self.fate:
            await self._stop_subagents()

    async def _interrupt(self) -> None:
        turn, held = self.turn, self.decoder.held is not None
        await self._stop_subagents()
        await self.cli.control("interrupt", cancel_queued=True)
        if held:
            turn.end("cancelled")

    async def _stop_subagents(self) -> None:
        for task_id in self.decoder.subagents:
            await self.cli.control("stop_task", task_id=task_id)

    async def _read(self) -> None:
        try:
            async for frame in self.cli.frames():
                if self.adopt and self.turn.over and _begins_turn(frame):
                    turn = await self.adopt()
                    if self.turn.over:  # Unless a prompt of ours has come in between.
                        self.turn = turn
                        self.decoder.expect(None)
                self.decoder.feed(frame, self.turn)
                if _begins_turn(frame):
                    self.turn.emit(SessionSaved(self.token))
        except AgentError as error:
            self.fate = self.fate or str(error)
        except Exception as error:
            log.exception("Could not decode Claude Code's output")
            self.fate = f"kanna-ls could not follow Claude Code: {error!r}. See its log."
        self.decoder.background = []
        self.turn.end("failed", self.fate)
        await self.cli.kill()

    async def close(self) -> None:
        self.fate, self.adopt = self.fate or "Claude Code was closed.", None
        busy = not self.turn.over or self.decoder.background
        self.turn.end("cancelled")
        if busy:
            await self.cli.kill()  # It would finish its work first.
        await self.cli.close()
        await self._tasks.finish()


def _begins_turn(frame: Frame) -> bool:
    return frame.get("type") == "system" and frame.get("subtype") == "init"


def _names(commands: Iterable[Frame]) -> set[str]:
    return {name for each in commands for name in (each["name"], *each.get("aliases", []))}
