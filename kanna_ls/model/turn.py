"""What a turn may do, what it asks, and how it ends."""

from enum import StrEnum
from typing import Literal, Self

from attrs import frozen


class Permissions(StrEnum):
    """From narrowest to widest."""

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
    """Input tokens include cached ones. `cost` is in US dollars, and None where unknown."""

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


@frozen
class Outcome:
    """How a turn ended. `text` is the final answer; `error` names the cause and the way out."""

    status: Literal["completed", "failed", "cancelled"]
    text: str = ""
    error: str | None = None
    usage: Usage = Usage()
    denied_tools: tuple[str, ...] = ()
    # The API gave no HTTP answer at all, and the agent had done nothing: safe to try again.
    unreachable: bool = False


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
