"""The source of monitors: a script whose lines are events."""

import asyncio
from collections import deque
from datetime import datetime

from attrs import Factory, define, evolve

from kanna_ls.events import JOB_CHANGED, listens
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import rate_limit, traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.runs.commands import event_values
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.change import Isolation
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import Cause, Fire, Job, JobKind
from kanna_ls.model.limits import TRIGGER_OUTPUT_BYTES, one_line
from kanna_ls.processes import ProcessRunner, ShellStream
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import plural
from kanna_ls.tasks import Tasks
from kanna_ls.worktrees.leases import Lease

# Lines that come together are one event.
GATHER_SECONDS = 0.2


class _Batch:
    """The lines that no run has had yet."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._size = self._dropped = 0
        self.news = asyncio.Event()

    def __bool__(self) -> bool:
        return bool(self._lines)

    async def fill_from(self, stream: ShellStream) -> None:
        try:
            async for line in stream.lines():
                if self._size >= TRIGGER_OUTPUT_BYTES:
                    self._dropped += 1
                elif line.strip():
                    self._lines.append(line)
                    self._size += len(line) + 1
                    self.news.set()
        finally:
            self.news.set()

    def take(self) -> str:
        cut = [f"[cut: {plural(self._dropped, 'more line')}]"] if self._dropped else []
        text = "\n".join([*self._lines, *cut])
        self._lines, self._size, self._dropped = [], 0, 0
        return text


def is_persistent(job: Job) -> bool:
    return traits.options_of(job).runs != 1


def _script_of(job: Job) -> object:
    """Return all that decides how a monitor's script runs, so that a change restarts it."""
    options = traits.options_of(job)
    isolation = Isolation.of(job.id, job.project, "", options, 0, job.base)
    return options.trigger, options.is_isolated, evolve(isolation, verify=None), job.environment


@define(eq=False, repr=False)
class Monitors:
    _store: Store
    _clock: Clock
    _workspaces: RunWorkspaces
    _processes: ProcessRunner
    _writer: JobWriter
    _dispatcher: RunDispatcher
    _tasks: Tasks
    _watching: dict[str, tuple[object, asyncio.Task[None]]] = Factory(dict)

    def recover(self) -> None:
        """End the monitors that do not outlast a host."""
        for job in self._store.jobs.live():
            if job.kind is JobKind.MONITOR and job.is_active and not is_persistent(job):
                self._writer.commit(Decision(job).end(Reason.of(Cause.NOT_PERSISTENT)))

    async def run(self) -> None:
        try:
            for job in self._store.jobs.live():
                self._align(job)
            await asyncio.Future()
        finally:
            await self._tasks.cancel()

    @listens(JOB_CHANGED)
    def _align(self, job: Job) -> None:
        """Have exactly the job's script running, or none."""
        if job.kind is not JobKind.MONITOR:
            return
        wanted = _script_of(job) if job.is_active else None
        running, task = self._watching.get(job.id, (None, None))
        if wanted == running:
            return
        if task:
            task.cancel()
            del self._watching[job.id]
        if wanted:
            self._watching[job.id] = (wanted, self._tasks.start(self._watch(job)))

    async def _watch(self, job: Job) -> None:
        command = traits.options_of(job).trigger or ""
        try:
            async with (
                self._workspaces.scratch(job) as place,
                self._processes.stream_shell(
                    command, place.workspace if isinstance(place, Lease) else place
                ) as stream,
            ):
                await self._pass_on(job.id, stream)
                result = await stream.wait()
            last_words = one_line(result.stderr[-300:], 300)
            reason = Reason.of(
                Cause.SCRIPT_EXITED, f"{result.exit_code}: {last_words}".rstrip(": ")
            )
        except (OSError, UserError) as error:
            reason = Reason.of(Cause.SCRIPT_NOT_STARTED, error)
        await self._dispatcher.until_idle(job.id)
        await self._store.write(lambda: self._report_death(job.id, reason), forever=True)

    async def _pass_on(self, job_id: str, stream: ShellStream) -> None:
        batch = _Batch()
        turns: deque[datetime] = deque(maxlen=rate_limit.TURNS_AN_HOUR)
        reading = self._tasks.start(batch.fill_from(stream))
        try:
            while batch or not reading.done():
                await batch.news.wait()
                await asyncio.sleep(GATHER_SECONDS)
                # What arrives during a run waits for its end, so a flood makes few turns.
                await self._dispatcher.until_idle(job_id)
                if batch:
                    pause = rate_limit.pause_after(turns, self._clock.now()).total_seconds()
                    # The last lines of a script that has ended need not wait.
                    await asyncio.wait([reading], timeout=pause)
                    await self._dispatcher.until_idle(job_id)
                batch.news.clear()
                if batch and rate_limit.is_too_fast(turns, self._clock.now()):
                    await self._store.write(lambda: self._auto_pause(job_id), forever=True)
                elif batch:
                    turns.append(self._clock.now())
                    await self._fire(job_id, batch.take())
        finally:
            reading.cancel()

    async def _fire(self, job_id: str, lines: str) -> None:
        fire = Fire(job_id, new_id("lines"), self._clock.now(), event_values(lines))
        await self._store.write(
            lambda: self._dispatcher.submit(self._store.jobs.get(job_id), fire), forever=True
        )

    def _auto_pause(self, job_id: str) -> None:
        """Pause the monitor, which ends its script, and so the task that calls this."""
        reason = Reason.of(Cause.TOO_MANY_EVENTS, rate_limit.TURNS_AN_HOUR)
        self._writer.commit(Decision(self._store.jobs.get(job_id)).auto_pause(reason))

    def _report_death(self, job_id: str, reason: Reason) -> None:
        job = self._store.jobs.get(job_id)
        stop = Decision.auto_pause if is_persistent(job) else Decision.end
        self._writer.commit(stop(Decision(job), reason))
