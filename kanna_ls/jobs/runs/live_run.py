"""What this host knows of a run under way, beyond its stored record."""

import asyncio
from typing import Literal

from attrs import define, evolve

from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.model.job import Job, RunCheckpoint


@define(eq=False)
class LiveRun:
    id: str
    # As it was when the run last stood in line.
    job: Job
    checkpoint: RunCheckpoint
    # The user asked for it, so it tries a provider that is held.
    ignores_usage_limit: bool = False
    # It has waited for a limit, so it also waits for its chat.
    waited_for_limit: bool = False
    # Until it is `working`, pausing or removing the job withdraws it. Nothing stops its `ending`.
    phase: Literal["gating", "queued", "working", "ending"] = "gating"
    turn: LiveTurn | None = None
    # The user has stopped it, so no step follows its turn.
    is_stopped: bool = False
    # The worktree that it has, and must give back.
    folder_id: str | None = None
    # Ends its wait for a limit, so that it looks again.
    nudged: asyncio.Event | None = None

    def warn(self, *warnings: str) -> None:
        joined = dict.fromkeys((*self.checkpoint.warnings, *warnings))
        self.checkpoint = evolve(self.checkpoint, warnings=tuple(joined))

    def nudge(self) -> None:
        if self.nudged:
            self.nudged.set()
