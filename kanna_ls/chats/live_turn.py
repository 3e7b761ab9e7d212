"""A turn in memory, from its request to its outcome."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from typing import Any, ClassVar, Protocol

from attrs import define, field, frozen

from kanna_ls.agents.interface import Continue, Prompt, ToolResult, ToolSpec
from kanna_ls.model.chat import ToolUse, UserEntry
from kanna_ls.model.turn import ApprovalAnswer, Failure, Grant, Origin, Outcome, Permissions, Usage
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Project
from kanna_ls.syntax.message import Clear, Compact


@frozen
class AgentInitiatedTurn:
    """A turn that the agent has begun by itself."""

    outcome: Awaitable[Outcome]


@frozen
class JobGrants:
    """What "Allow for this job" has allowed. The job keeps it, and may lose it during a turn."""

    read: Callable[[], tuple[Grant, ...]]
    add: Callable[[Grant], None]


@frozen
class TurnRequest:
    chat_id: str
    work: Prompt | Continue | Clear | Compact | AgentInitiatedTurn
    origin: Origin
    # None, here and in the next two: the chat's, as it is when the turn begins.
    permissions: Permissions | None = None
    provider: str | None = None
    model: str | None = None
    # Clear the context first.
    fresh: bool = False
    # Keep trying for this long while the API is overloaded or cannot be reached.
    patience: timedelta = timedelta(0)
    # On whose behalf it runs. Chats only record these, and hand them on to the tools.
    job_id: str | None = None
    run_id: str | None = None
    job_grants: JobGrants | None = None
    # Told when the turn starts and stops waiting for an answer.
    on_waiting: Callable[[bool], None] | None = None
    # Told of all that the turn has used, whenever that grows.
    on_usage: Callable[[Usage], None] | None = None
    # Told why a retry waits, and "" when the wait is over.
    on_delay: Callable[[str], None] | None = None
    # A job's view of the project, with its own environment. None: the chat's.
    project: Project | None = None
    # An isolated run's folder. Its agent has ended by the time that the turn has an outcome.
    workspace: Workspace | None = None
    effort: str | None = None
    # As in `Extras`.
    run_context: str = ""
    background: timedelta | None = None

    @property
    def is_users(self) -> bool:
        """Whether the turn is the user's, and so has the chat's grants, effort and MCP servers."""
        return self.origin is not Origin.RUN and self.job_id is None


@define(eq=False)
class LiveTurn:
    request: TurnRequest
    # The `user` entry. An adopted turn has none.
    message: UserEntry | None
    permissions: Permissions = Permissions.READ
    # The project's own settings were left out.
    untrusted: bool = False
    # The agent has been handed the message.
    reached_agent: bool = False
    # Set while a message can join it.
    at_work: asyncio.Event = field(factory=asyncio.Event)
    workspace: Workspace | None = None
    steered: list[UserEntry] = field(factory=list)
    # As in `Outcome`, from all of the agent's tries.
    unread: Counter[str] = field(factory=Counter)
    # Their text, by entry.
    open_questions: dict[str, str] = field(factory=dict)
    # Set whenever one is asked or closed.
    questions_changed: asyncio.Event = field(factory=asyncio.Event)
    # In all, and before the agent's present try.
    usage: Usage = Usage()
    earlier_usage: Usage = Usage()
    # What it altered in the checkout, once it is over.
    change_id: str | None = None
    stopping: asyncio.Event = field(factory=asyncio.Event)
    # Why it is being stopped, if that makes it a failure.
    fault: Failure | None = None
    outcome: asyncio.Future[Outcome] = field(
        factory=lambda: asyncio.get_running_loop().create_future()
    )

    def stop(self) -> None:
        self.stopping.set()

    def fail(self, cause: Failure) -> None:
        """Stop it, and end it as failed."""
        if not self.stopping.is_set():
            self.fault = cause
            self.stop()

    def has_spent(self, in_this_try: Usage) -> None:
        self.usage = self.earlier_usage + in_this_try
        if self.request.on_usage:
            self.request.on_usage(self.usage)

    @property
    def question(self) -> str | None:
        """What it is waiting to have answered."""
        return next(iter(self.open_questions.values()), None)

    @property
    def reply_to(self) -> str | None:
        return self.message.id if self.message else None

    @property
    def is_begun_work(self) -> bool:
        """Whether it is a run's, or one that the agent has begun by itself."""
        return self.message is None or self.request.origin is Origin.RUN

    @property
    def is_attended(self) -> bool:
        return self.request.origin in (Origin.USER, Origin.REPAIR)


Approve = Callable[[ToolUse], Awaitable[ApprovalAnswer]]


class Toolbox(Protocol):
    """Our own tools, which every agent is offered."""

    specs: ClassVar[tuple[ToolSpec, ...]]

    async def call(
        self, turn: LiveTurn, approve: Approve, name: str, arguments: Mapping[str, Any]
    ) -> ToolResult: ...
