"""What a turn may do, what it asks, and how it ends."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from attrs import frozen


class Permissions(StrEnum):
    """What a turn may do without asking, from narrowest to widest."""

    READ = "read"
    ASK = "ask"
    EDIT = "edit"
    AUTO = "auto"

    def exceeds(self, other: Self) -> bool:
        order = list(Permissions)
        return order.index(self) > order.index(other)


PERMISSION_WORDS = {
    Permissions.READ: "looks, and changes nothing",
    Permissions.ASK: "asks before edits and commands",
    Permissions.EDIT: "edits files, and asks before commands",
    Permissions.AUTO: "all tools are approved, except what your settings deny",
}


class Origin(StrEnum):
    """Who started a turn. `AGENT` is one that the agent began when a background command ended."""

    USER = "user"
    RUN = "run"
    REPAIR = "repair"
    AGENT = "agent"


@frozen
class Usage:
    """Tokens used, cached ones included, and their `cost` in US dollars where that is known."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(costs) if costs else None,
        )


class FailureKind(StrEnum):
    # A plan's usage limit. It ends at a known time.
    LIMIT = "limit"
    # Overload, a 5xx or throttling.
    OVERLOADED = "overloaded"
    # No connection, or one that was dropped.
    UNREACHABLE = "unreachable"
    # No key or login, or a bad one.
    AUTH = "auth"
    CREDIT = "credit"
    # The request itself is the trouble, so the same one would fail again.
    REFUSED = "refused"
    # The agent, or kanna-ls, broke down.
    CRASHED = "crashed"


@frozen
class Failure:
    """Why a turn failed. Policy reads `kind`; `message` names the cause and the way out."""

    kind: FailureKind
    message: str
    # When a limit ends.
    retry_at: datetime | None = None
    # The agent had already said something or called a tool.
    acted: bool = False
    # The limit is on the turn's model alone, and others still work.
    one_model: bool = False

    @property
    def is_transient(self) -> bool:
        """Whether the same request may well work in a few seconds."""
        return self.kind in (FailureKind.OVERLOADED, FailureKind.UNREACHABLE)


@frozen
class Outcome:
    """How a turn ended. `text` is the final answer."""

    status: Literal["completed", "failed", "cancelled"]
    text: str = ""
    usage: Usage = Usage()
    denied_tools: tuple[str, ...] = ()
    failure: Failure | None = None
    # What went amiss without failing the turn, each as a sentence.
    warnings: tuple[str, ...] = ()
    # The texts of messages that joined the turn, which was cut short before the model read them.
    unread: tuple[str, ...] = ()

    @classmethod
    def failed(cls, failure: Failure) -> Self:
        return cls("failed", failure=failure)

    @property
    def error(self) -> str | None:
        return self.failure.message if self.failure else None


@frozen
class Grant:
    """What a chat or a job is allowed for good: one exact command, or edits of the project."""

    kind: Literal["command", "edits"]
    command: str = ""


@frozen
class ApprovalAnswer:
    """The answer to an approval. The model is given the `reason` for a no."""

    allowed: bool
    reason: str = ""


StepStatus = Literal["pending", "running", "completed"]


@frozen
class PlanStep:
    text: str
    status: StepStatus


@frozen
class McpServer:
    """An MCP server that a client hands in: a program to start, or else an address."""

    name: str
    command: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    url: str | None = None
    headers: tuple[tuple[str, str], ...] = ()


@frozen
class Choice:
    label: str
    description: str = ""


@frozen
class QuestionItem:
    id: str
    text: str
    choices: tuple[Choice, ...]
    header: str = ""
    multi_select: bool = False
    free_text: bool = False


# By item id: the chosen labels, or the user's own words.
Answers = dict[str, list[str]]
