"""What a chat needs from a coding agent, and what the agent may ask of the chat."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Protocol

from attrs import frozen

from kanna_ls.model.chat import ToolUse
from kanna_ls.model.command import Command
from kanna_ls.model.turn import (
    Answers,
    Failure,
    FailureKind,
    McpServer,
    Outcome,
    Permissions,
    PlanStep,
    QuestionItem,
    Usage,
)

Environment = Mapping[str, str]


@frozen
class Typed:
    """The user's own words. `@path` works in them; a leading slash is no command."""

    text: str


@frozen
class Verbatim:
    """Text that holds a script's or an agent's output. Nothing in it is interpreted."""

    text: str


@frozen
class Invocation:
    """A skill or command from the catalog."""

    command: Command
    arguments: str


Prompt = Typed | Verbatim | Invocation


@frozen
class Continue:
    """Go on with a turn that failed. The session holds its prompt, so none is sent."""


@frozen
class Excerpt:
    """Text that goes with a prompt. `label` says where it is from, such as `a.py:10-20`."""

    label: str
    text: str


@frozen
class Image:
    media_type: str
    base64: str


Attachment = Excerpt | Image


@frozen
class Extras:
    """What a turn may have besides its prompt."""

    # Told to the model beside the prompt, which stays as it is.
    briefing: str = ""
    attachments: tuple[Attachment, ...] = ()
    # The turn waits this long for the commands that it left running, and then stops them.
    # None: it ends without them, and they run on.
    background: timedelta | None = None
    # No tool call goes ahead until this has returned. The request to the model does not wait.
    before_tools: Callable[[], Awaitable[object]] | None = None


NO_EXTRAS = Extras()


@frozen
class ToolSpec:
    """One of our own tools. It guards itself, so it needs no approval at any level."""

    name: str
    description: str
    schema: Mapping[str, Any]


@frozen
class ToolResult:
    text: str
    failed: bool = False


@frozen
class Launch:
    """How an agent is started. When any of it changes, the chat closes and resumes the session."""

    project: Path
    environment: Environment
    model: str | None
    # False: the project's own settings, hooks, MCP servers and commands must not load.
    trusted: bool
    tools: tuple[ToolSpec, ...]
    effort: str | None = None
    mcp_servers: tuple[McpServer, ...] = ()


@frozen
class Skills:
    """The catalog as it stands when a turn starts."""

    # Differs whenever a file was added, changed or removed.
    revision: str
    # What the model may pick up by itself.
    roster: tuple[Command, ...]
    # A file named `compact` has replaced Claude Code's own command.
    replaces_compact: bool


@frozen
class SessionSaved:
    """`token` resumes this session. It is opaque, and the latest one counts."""

    token: str


@frozen
class TextDelta:
    """More of the assistant's message `item`. All text arrives this way, once."""

    item: str
    text: str


@frozen
class ToolUpdate:
    """The whole state of the tool call `item`, when it starts and when it ends."""

    item: str
    tool: ToolUse
    # The call that started the subagent whose call this is.
    parent: str | None = None


@frozen
class Compacted:
    """The model now goes on from `summary`, which is empty if the agent does not tell it."""

    summary: str
    automatic: bool


@frozen
class ContextMeasured:
    used: int
    window: int | None


@frozen
class Expanded:
    """The turn's `Invocation` was expanded by us, not by the agent."""


@frozen
class Remark:
    """Something that the user should read in the transcript."""

    text: str


@frozen
class ThinkingDelta:
    """More of the model's reasoning `item`."""

    item: str
    text: str


@frozen
class Planned:
    """The agent's whole plan, as it now stands."""

    steps: tuple[PlanStep, ...]


@frozen
class Spent:
    """What the turn has used so far, subagents included."""

    usage: Usage


@frozen
class Waiting:
    """The agent waits to send its request again. With no `text`, the wait is over."""

    text: str


@frozen
class BackgroundEnded:
    """The command `item`, which an earlier turn left running, has ended. No turn need be on."""

    item: str
    tool: ToolUse


WorkEvent = ThinkingDelta | Planned | Spent | Waiting | BackgroundEnded
AgentEvent = SessionSaved | TextDelta | ToolUpdate | Compacted | ContextMeasured | Expanded | Remark


class Listener(Protocol):
    """The chat, as its agent sees it. Cancelling `approve` or `ask` withdraws the question."""

    def emit(self, event: AgentEvent) -> None: ...

    async def approve(self, tool: ToolUse) -> bool: ...

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers: ...

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult: ...

    def adopt(self, turn: Awaitable[Outcome]) -> Permissions:
        """The idle agent has begun a turn by itself. Returns what that turn may do."""


class AgentError(Exception):
    """The agent could not be started. The message names the cause and the way out."""

    def __init__(self, message: str, kind: FailureKind = FailureKind.CRASHED) -> None:
        super().__init__(message)
        self.failure = Failure(kind, message)


class SessionLost(AgentError):
    """The session to resume is gone."""


class Session(Protocol):
    """One conversation with a live agent, one turn at a time.

    `run` and `compact` report every failure, a dead agent too, in their `Outcome`.
    """

    @property
    def alive(self) -> bool:
        """False once the agent has died: the chat then opens the session again."""

    @property
    def has_background_work(self) -> bool:
        """A command that the agent left running would end with `close`."""

    async def run(self, prompt: Prompt, permissions: Permissions, skills: Skills) -> Outcome: ...

    async def compact(self, focus: str, skills: Skills) -> Outcome:
        """On success emit `Compacted`. Otherwise the conversation stays as it was."""

    async def interrupt(self) -> None:
        """Make the current `run` or `compact` end soon, as cancelled, however new it is."""

    async def close(self) -> None:
        """End the agent and every command that it started. The token stays good."""


@frozen
class Model:
    id: str
    name: str
    is_default: bool = False


class Provider(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...

    async def missing(self, environment: Environment) -> str | None:
        """What keeps it from working and how to mend that, or None when it is ready. Quick."""

    async def models(self, environment: Environment) -> list[Model]:
        """Raises `AgentError`."""

    def login_command(self, environment: Environment) -> list[str]:
        """The provider's own login. Raises `AgentError` if it has none, or no binary."""

    async def open(
        self, launch: Launch, listener: Listener, *, token: str | None, recap: str | None
    ) -> Session:
        """Resume `token`, or start a session that knows `recap` as its past.

        Raises `AgentError`. Leaves no process behind when it fails or is cancelled.
        """
