"""Takes fires from the sources, and gives each run a task that sees it through to its record."""

import asyncio
import logging
from datetime import datetime

from attrs import evolve

from kanna_ls.events import Events, JobChanged
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decide import withdrawal
from kanna_ls.jobs.policy.effects import Decision, Launch
from kanna_ls.jobs.policy.events import Ending, Finished, Fired, HostStopped
from kanna_ls.jobs.policy.kinds import KINDS
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.course import Course
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import Cause, Job, Report, Run, RunCheckpoint, RunStatus
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

_BROKE_DOWN = Finished(RunStatus.FAILED, Reason.of(Cause.OWN_FAULT))


def new_run(
    job: Job, at: datetime, *, late: bool = False, count: int = 1, manual: bool = False
) -> Run:
    status = RunStatus.QUEUED
    return Run(
        new_id("run"), job.id, job.chat_id, at, status, late=late, count=count, manual=manual
    )


class Runner:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        writer: JobWriter,
        seats: RunLimiter,
        course: Course,
        events: Events,
    ) -> None:
        self._store = store
        self._clock = clock
        self._writer = writer
        self._seats = seats
        self._course = course
        self._tasks = Tasks()
        # By job.
        self._live: dict[str, tuple[LiveRun, asyncio.Task[None]]] = {}
        events.on(JobChanged, lambda event: self._job_changed(event.job))

    def fire(self, job: Job, run: Run, lines: str | None = None) -> Run:
        """Store `job`, whose cursor may have moved, with its run. The work follows the commit."""
        overlap = Cause.HELD if self._held(job.id) else Cause.OVERLAP
        with self._store.transaction():
            fired = Fired(self._seats.chat_is_free(job), self._store.jobs.ancestors(job), overlap)
            decision = self._writer.decide(job, run, fired)
            self._launch(decision, lines)
        assert decision.run is not None
        return decision.run

    def fire_now(self, job_id: str, *, manual: bool = False, lines: str | None = None) -> Run:
        job = self._store.jobs.get(job_id)
        return self.fire(job, new_run(job, self._clock.now(), manual=manual), lines)

    def _launch(self, decision: Decision, lines: str | None = None) -> None:
        if (run := decision.run) is None or Launch() not in decision.effects:
            return
        waited_for_limit, checkpoint = (
            run.checkpoint is not None,
            run.checkpoint or RunCheckpoint(lines),
        )
        live = LiveRun(
            run.id, decision.job, checkpoint, run.manual and not waited_for_limit, waited_for_limit
        )
        live.folder_id = traits.folder_id(live.job) if waited_for_limit else None
        if checkpoint.agent or not (waited_for_limit or traits.gate_command(live.job)):
            # At once, so that the next fire of this commit finds the chat taken.
            self._seats.reserve_chat(live)
        self._live[live.job.id] = (live, self._tasks.start(self._see_through(live)))
        self._store.on_rollback(lambda: self._abandon(live))

    def _abandon(self, live: LiveRun) -> None:
        self._live.pop(live.job.id)[1].cancel()
        self._seats.release(live)

    async def _see_through(self, live: LiveRun) -> None:
        try:
            ending = await self._course.follow(live)
        except Exception:
            log.exception("The run %s broke down", live.id)
            ending = _BROKE_DOWN
        await self._end(live, ending)

    async def _end(self, live: LiveRun, ending: Ending) -> None:
        live.phase = "ending"
        try:
            self._seats.release(live)
            wound_up = await self._course.wind_up(live, ending)
            await self._store.write(lambda: self._writer.record(live.id, wound_up), forever=True)
        except Exception:
            # A run that stayed open would keep its job from ever firing again.
            log.exception("The end of the run %s could not be recorded", live.id)
            await self._store.write(lambda: self._writer.record(live.id, _BROKE_DOWN), forever=True)
        finally:
            if self._of(live.job.id) is live:
                del self._live[live.job.id]

    def _of(self, job_id: str) -> LiveRun | None:
        return self._live[job_id][0] if job_id in self._live else None

    def _held(self, job_id: str) -> LiveRun | None:
        live = self._of(job_id)
        is_held = live and live.phase != "ending" and self._store.runs.get(live.id).resumes_at
        return live if is_held else None

    def _job_changed(self, job: Job) -> None:
        if (live := self._of(job.id)) is None or live.phase in ("working", "ending"):
            return
        if not job.is_active and (ending := withdrawal(job, self._store.runs.get(live.id))):
            self._cut_short(live, ending)
        elif live.nudged and job.spec != live.job.spec:
            live.nudge()

    def _cut_short(self, live: LiveRun, ending: Finished) -> None:
        async def end_after(task: asyncio.Task[None]) -> None:
            await asyncio.wait([task])
            await self._end(live, ending)

        task = self._live[live.job.id][1]
        task.cancel()
        live.phase = "ending"
        self._live[live.job.id] = (live, self._tasks.start(end_after(task)))

    def stop(self, job_id: str) -> bool:
        """Its run and those of its loops and goals, at whatever step. False if there is none."""
        rounds = (live for live, _ in self._live.values() if KINDS[live.job.kind].repeats)
        ancestors = self._store.jobs.ancestors
        descendants = [
            live for live in rounds if any(it.id == job_id for it in ancestors(live.job))
        ]
        stopped = [*filter(None, [self._of(job_id)]), *descendants]
        for live in stopped:
            if live.turn:
                live.is_stopped = True
                live.turn.stop()
            elif live.phase != "ending":
                self._cut_short(live, Finished(RunStatus.CANCELLED, Reason.of(Cause.STOPPED)))
        return bool(stopped)

    def is_at_work(self, job_id: str) -> bool:
        return (live := self._of(job_id)) is not None and live.phase == "working"

    def try_now(self, job_id: str) -> Run | None:
        """The job's run that waits for a limit, if it has one."""
        if (live := self._held(job_id)) is None:
            return None
        live.ignores_usage_limit = True
        live.nudge()
        return self._store.runs.get(live.id)

    def report(self, job_id: str, run_id: str | None, report: Report) -> bool:
        """False if that is not the job's run under way."""
        if (live := self._of(job_id)) is None or live.id != run_id:
            return False
        earlier = live.checkpoint.report
        if earlier and report.notes is None:
            report = evolve(report, notes=earlier.notes)
        live.checkpoint = evolve(live.checkpoint, report=report)
        return True

    async def until_idle(self, job_id: str) -> None:
        while held := self._live.get(job_id):
            await asyncio.wait([held[1]])

    def count_at_work(self) -> int:
        """Those that stopping now would cut short."""
        return sum(live.phase != "queued" for live, _ in self._live.values())

    def recover(self, *, handed_over: bool) -> None:
        """Settle what the last host left."""
        with self._store.transaction():
            self._writer.set_aside_unreadable()
            for run in self._store.runs.unfinished():
                if job := self._store.jobs.find(run.job_id):
                    self._launch(self._writer.decide(job, run, HostStopped(handed_over)))
            for job in self._store.jobs.live():
                if job.stats.open_run_id and job.id not in self._live:
                    self._writer.close_lost_run(job)

    async def close(self) -> None:
        await self._tasks.cancel()
