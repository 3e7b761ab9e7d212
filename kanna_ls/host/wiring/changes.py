"""Worktrees and changes."""

from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.clock import Clock


def wire(parts: Parts, clock: Clock) -> None:
    pass
