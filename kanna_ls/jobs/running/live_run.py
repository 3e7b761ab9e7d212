"""What this host knows of a run under way, beyond its stored record."""

from collections.abc import Mapping
from typing import Literal

from attrs import define, frozen

from kanna_ls.jobs.rules.events import Concluded, Gated, Report, Skipped
from kanna_ls.model.job import Job


@frozen
class Verdict:
    """What a gate found."""

    command: str
    # For the placeholders.
    values: Mapping[str, str]
    gated: Gated | None
    # None: the run goes on.
    ending: Skipped | Concluded | None


@define(eq=False)
class LiveRun:
    id: str
    # As it was when the run last stood in line.
    job: Job
    # Of a monitor: what its script printed.
    lines: str | None = None
    # Until it is `working`, pausing or removing the job withdraws it.
    phase: Literal["gating", "queued", "working"] = "gating"
    verdict: Verdict | None = None
    report: Report | None = None

    @property
    def gated(self) -> Gated | None:
        return self.verdict.gated if self.verdict else None
