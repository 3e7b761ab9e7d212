"""A run in memory, from its launch to its end."""

import asyncio
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Any

from attrs import evolve

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decide import given_up
from kanna_ls.jobs.policy.events import Ending, Finished, Progressed, RunEvent
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.job import Job, Report, Run, RunCheckpoint
from kanna_ls.model.spec import JobOptions
from kanna_ls.model.task import task_id
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Project
from kanna_ls.store.store import Store
from kanna_ls.worktrees.leases import Lease


class Phase(Enum):
    """What a run is doing just now, which decides what may interrupt it."""

    # Pausing or removing the job withdraws a run in these two.
    PREPARING = auto()
    WAITING = auto()
    WORKING = auto()
    # Nothing stops it any more.
    ENDING = auto()


class RunEnded(Exception):
    """Raised by a step after which no other follows."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class LiveRun:
    """What the steps of a run know of it. Only its `checkpoint` outlasts a host."""

    # As it was last looked at, which is done before the first step.
    project: Project
    task: asyncio.Task[None]

    def __init__(
        self, store: Store, writer: JobWriter, job: Job, run: Run, values: Mapping[str, str]
    ) -> None:
        self._store, self._writer = store, writer
        self.id, self.phase = run.id, Phase.PREPARING
        self.key = task_id(job.id, run.subject)
        self.checkpoint = run.checkpoint or RunCheckpoint(updates=run.updates)
        self.job = traits.for_run(traits.as_begun(job, self.checkpoint.spec), run)
        # Of its fire.
        self.values = values
        self.lease: Lease | None = None
        # A run that has waited is not skipped for a chat or a worktree that is busy just then.
        self.has_waited = run.checkpoint is not None
        self.ignores_limit = run.manual and not self.has_waited
        # Set to have a run that waits for a usage limit look again.
        self.wake = asyncio.Event()
        self.interruption: Finished | None = None
        self.stop_step: Callable[[], object] = lambda: None

    @property
    def stored(self) -> Run:
        return self._store.runs.get(self.id)

    @property
    def options(self) -> JobOptions:
        return traits.options_of(self.job)

    @property
    def workspace(self) -> Workspace:
        return (self.lease or self.project).workspace

    @property
    def placeholders(self) -> Mapping[str, str]:
        result = self.checkpoint.trigger_result
        return result.values if result else self.values

    @property
    def waits_for_limit(self) -> bool:
        return self.phase is not Phase.ENDING and self.stored.resumes_at is not None

    def current_job(self) -> Job:
        job = traits.as_begun(self._store.jobs.get(self.job.id), self.checkpoint.spec)
        return traits.for_run(job, self.stored)

    def update(self, **fields: Any) -> None:
        self.checkpoint = evolve(self.checkpoint, **fields)

    def warn(self, *warnings: str | None) -> None:
        joined = dict.fromkeys((*self.checkpoint.warnings, *filter(None, warnings)))
        self.update(warnings=tuple(joined))

    def report(self, report: Report) -> None:
        earlier = self.checkpoint.report
        notes = earlier.notes if earlier and report.notes is None else report.notes
        self.update(report=evolve(report, notes=notes))

    async def record(self, event: RunEvent, *, forever: bool = False) -> None:
        await self._store.write(lambda: self._writer.record(self.id, event), forever=forever)

    async def record_step(self, note: str | None = None) -> None:
        await self.record(Progressed(self.checkpoint, note))

    def give_up_if(self, reason: Reason | None) -> None:
        if reason:
            raise RunEnded(given_up(reason, self.checkpoint))

    def interrupt(self, ending: Finished) -> None:
        """End the run at whatever step. What it has written is still collected."""
        if not (self.phase is Phase.ENDING or self.interruption):
            self.interruption = ending
            self.stop_step()
