"""What a `/cron` line says: as typed, and understood."""

import math
from collections.abc import Mapping
from datetime import timedelta
from enum import StrEnum
from typing import Literal

from attrs import field, frozen

from kanna_ls.model.turn import Permissions, Usage


class Mode(StrEnum):
    INLINE = "inline"
    SPAWN = "spawn"


# Each value as typed, without its quotes, and True for a flag.
TypedOptions = Mapping[str, str | bool]

ConditionKind = Literal["non_empty", "exit_zero", "exit_non_zero", "changed", "always", "regex"]
DestinationKind = Literal["chat", "notify", "problems", "webhook"]

# From least to most. No model takes them all.
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@frozen
class JobSpec:
    """What a `/cron` line says. `schedule` is as typed, and empty for the other sources."""

    instruction: str
    mode: Mode
    schedule: str
    options: TypedOptions = field(factory=dict)


@frozen
class JobPatch:
    """A change to a `JobSpec`. None leaves a field alone; an option set to None is removed."""

    instruction: str | None = None
    mode: Mode | None = None
    schedule: str | None = None
    options: Mapping[str, str | bool | None] = field(factory=dict)
    # Drop the options that `options` does not name.
    replaces_options: bool = False


@frozen
class Condition:
    kind: ConditionKind
    pattern: str = ""


@frozen
class Destination:
    """Where a result goes. `target` is the chat's id or the webhook's name."""

    kind: DestinationKind
    target: str = ""


@frozen
class Budget:
    """An allowance: a day's as `budget=`, and a run's as `cap=`."""

    amount: float
    unit: Literal["usd", "tokens"]

    @property
    def dollars(self) -> float:
        return self.amount if self.unit == "usd" else self.amount / TOKENS_PER_DOLLAR

    def count(self, usage: Usage) -> float:
        """Return how much of it this usage takes, in its unit."""
        if self.unit == "tokens":
            return usage.tokens
        return usage.tokens / TOKENS_PER_DOLLAR if usage.cost is None else usage.cost

    @property
    def in_tokens(self) -> "Budget":
        """Return what it comes to where no cost is known."""
        return self if self.unit == "tokens" else Budget(self.amount * TOKENS_PER_DOLLAR, "tokens")


# What counts as a dollar where a provider tells no cost, so that a limit in dollars still holds.
TOKENS_PER_DOLLAR = 2_000_000
# `cap=none` and `budget=none`.
UNLIMITED = Budget(math.inf, "usd")


@frozen
class JobOptions:
    """A job's options, as typed values."""

    tz: str | None = None
    runs: int | None = None
    expires: timedelta | None = None
    jitter: bool = False
    paused: bool = False
    catchup: timedelta | None = None
    keep_context: bool = False
    trigger: str | None = None
    on: Condition = Condition("non_empty")
    template: str | None = None
    goal: bool = False
    to: tuple[Destination, ...] = ()
    provider: str | None = None
    model: str | None = None
    permissions: Permissions | None = None
    timeout: timedelta | None = None
    budget: Budget | None = None
    # Infinite for `failures=none`.
    failures: float | None = None
    retain: int | None = None
    name: str | None = None
    notes: bool = False
    effort: str | None = None
    cap: Budget | None = None
    fallback: str | None = None
    trigger_timeout: timedelta | None = None
    worktree: bool = False
    sandbox: bool = False
    base: str | None = None
    setup: str | None = None
    # In lower case, each with its port if it has one. `*.example.org` stands for the subdomains.
    hosts: tuple[str, ...] = ()
    verify: str | None = None
    # Globs, where one with `!` takes files out.
    judges: tuple[str, ...] = ()
    rounds: int = 3
    # `draft` or `ready`.
    pr: str | None = None
    followups: int = 5
    each: str | None = None
    issues: str | None = None
    open: int = 3

    @property
    def is_isolated(self) -> bool:
        """Whether the job has a checkout of its own. `sandbox` implies `worktree`."""
        return self.worktree or self.sandbox
