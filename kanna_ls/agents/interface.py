"""What a chat gives a coding agent, and what the agent tells and may ask of the chat."""

from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any

from attrs import field, frozen

from kanna_ls.model.chat import ToolUse
from kanna_ls.model.command import Command
from kanna_ls.model.errors import UserError
from kanna_ls.model.turn import (
    Answers,
    ApprovalAnswer,
    Failure,
    FailureKind,
    Grant,
    McpServer,
    Outcome,
    Permissions,
    PlanStep,
    QuestionItem,
    Usage,
)
from kanna_ls.model.workspace import Workspace

Environment = Mapping[str, str]


@frozen
class UserPrompt:
    """The user's own words. `@path` works in them; a leading slash is no command."""

    text: str


@frozen
class Verbatim:
    """Text that holds a script's or an agent's output. Nothing in it is interpreted."""

    text: str


@frozen
class Invocation:
    """An available skill or command from the catalog, which never has the name of a built-in."""

    command: Command
    arguments: str


TextPrompt = UserPrompt | Verbatim
Prompt = TextPrompt | Invocation


@frozen
class Continue:
    """A request to go on with a failed turn. The session has its prompt, so none is sent."""


@frozen
class Excerpt:
    """Text that goes with a prompt. `label` says where it is from, such as `a.py:10-20`."""

    label: str
    text: str


@frozen
class Image:
    label: str
    media_type: str
    base64: str = field(repr=False)


Attachment = Excerpt | Image


@frozen
class TurnOptions:
    """The settings of a turn besides its prompt."""

    # Told to the model beside the prompt, which stays as it is.
    run_context: str = ""
    attachments: tuple[Attachment, ...] = ()
    # The turn waits this long for the commands that it left running, and then stops them.
    # None: it ends without them, and they run on.
    background: timedelta | None = None
    # No tool call goes ahead until this has returned. The request to the model does not wait.
    before_tools: Callable[[], Awaitable[object]] | None = None


@frozen
class ToolSpec:
    """One of our own tools. It guards itself, so it needs no approval at any level."""

    name: str
    description: str
    schema: Mapping[str, Any]

    @property
    def definition(self) -> dict[str, object]:
        """The tool as MCP lists it."""
        schema = {"type": "object", "properties": {}, **self.schema}
        return {"name": self.name, "description": self.description, "inputSchema": schema}


@frozen
class ToolResult:
    text: str
    failed: bool = False


@frozen
class SessionConfig:
    """The settings that start an agent. When one changes, the chat reopens the session."""

    workspace: Workspace
    model: str | None = None
    # False: the project's own settings, hooks, MCP servers and commands must not load.
    trusted: bool = False
    tools: tuple[ToolSpec, ...] = ()
    effort: str | None = None
    mcp_servers: tuple[McpServer, ...] = ()
    # Under confinement, the workspace's files cannot be altered at all.
    read_only: bool = False


@frozen
class TextDelta:
    """More of the assistant's message `item`. All text arrives this way, once."""

    item: str
    text: str


@frozen
class ToolUpdate:
    """The whole state of the tool call `item`, when it starts and when it ends.

    A command that the turn has left running ends after the turn.
    """

    item: str
    tool: ToolUse
    # The call that started the subagent whose call this is.
    parent: str | None = None


@frozen
class Compacted:
    """The past was replaced by `summary`, which is empty if the agent does not tell it."""

    summary: str


@frozen
class ContextMeasured:
    used: int
    window: int | None


@frozen
class Expanded:
    """The turn's `Invocation` was expanded by us, not by the agent."""


@frozen
class Notice:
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
class UsageUpdate:
    """What the turn has used so far, subagents included."""

    usage: Usage


@frozen
class Waiting:
    """The agent waits to send its request again. With no `text`, the wait is over."""

    text: str


AgentEvent = (
    TextDelta
    | ThinkingDelta
    | ToolUpdate
    | Planned
    | UsageUpdate
    | Waiting
    | Compacted
    | ContextMeasured
    | Expanded
    | Notice
)


class Listener:
    """The chat, as one turn sees it. As it stands here, it is for a turn that only we read.

    Cancelling `approve` or `ask` withdraws the question.
    """

    def emit(self, event: AgentEvent) -> None:
        pass

    async def approve(self, tool: ToolUse, grant: Grant | None = None) -> ApprovalAnswer:
        """Ask whether a tool may run. `grant` is what may be allowed for the rest of the chat."""
        return ApprovalAnswer(False)

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        return {}

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        return ToolResult("No tool can be used now. Answer with text alone.", failed=True)


class SessionOwner:
    """The chat, as its session sees it. As it stands here, it is for one that is thrown away."""

    def save(self, token: str | None) -> None:
        """Keep the opaque token that resumes this session. None has the last one deleted."""

    def adopt(self, turn: Awaitable[Outcome]) -> tuple[Listener, Permissions]:
        """Take on a turn that the idle agent has begun. Returns who hears it, and its level."""
        return Listener(), Permissions.READ


class AgentError(UserError):
    """The agent could not be started. The message names the cause and the way out."""

    def __init__(self, message: str, kind: FailureKind = FailureKind.CRASHED) -> None:
        super().__init__("unavailable", message)
        self.failure = Failure(kind, message)


class SessionLost(AgentError):
    """The session to resume is gone."""


@frozen
class Model:
    id: str
    name: str
    is_default: bool = False


@frozen
class Capabilities:
    """What a provider's agent can do."""

    # As people call it.
    agent: str
    efforts: tuple[str, ...] = ()
    steers: bool = True
    # At the level `read` it changes nothing, even with no sandbox.
    enforces_read: bool = True
    # An error of its API fails the turn, and never passes for an answer.
    tells_errors: bool = True
