"""Trying a job's `verify=` with no model, so that a broken set-up is seen before the night."""

import asyncio

from attrs import Factory, define

from kanna_ls.events import JOB_CHANGED, listens
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.runs.checks import RunChecks
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, Trial
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks


@define(eq=False, repr=False)
class Trials:
    """Runs each job's pending trial. One that a crash cuts off is run by the next host."""

    _store: Store
    _writer: JobWriter
    _workspaces: RunWorkspaces
    _checks: RunChecks
    _tasks: Tasks
    # By job: what is being tried.
    _running: dict[str, tuple[object, asyncio.Task[Trial]]] = Factory(dict)

    def recover(self) -> None:
        for job in self._store.jobs.live():
            self._align(job)

    async def run(self, job: Job) -> Trial:
        """Try the job now, or wait for the trial that is under way."""
        if not traits.options_of(job).verify:
            message = f"{job.id} has no verify= to try. Give it one, or run the job."
            raise UserError("invalid", message, field="jobId")
        self._writer.set_trial(job.id, Trial())
        while running := self._running.get(job.id):
            await asyncio.wait([running[1]])
            if not running[1].cancelled():
                return running[1].result()
        raise UserError("notFound", f"{job.id} has ended, or lost its verify=.", field="jobId")

    @listens(JOB_CHANGED)
    def _align(self, job: Job) -> None:
        """Have exactly the job's pending trial running, or none."""
        is_pending = job.trial is not None and job.trial.state == "pending" and not job.ended
        wanted = traits.check_setup(job) if is_pending else None
        running, task = self._running.get(job.id, (None, None))
        if wanted == running:
            return
        if task and task is not asyncio.current_task():
            task.cancel()
        self._running.pop(job.id, None)
        if wanted:
            self._running[job.id] = (wanted, self._tasks.start(self._try(job)))

    async def _try(self, job: Job) -> Trial:
        try:
            async with self._workspaces.scratch(job) as place:
                base = await self._checks.trial(job, place)
            trial = Trial("passed" if base.passed else "failed", base.output, base.hint)
        except UserError as error:
            trial = Trial("broken", error.message)
        await self._store.write(lambda: self._writer.set_trial(job.id, trial), forever=True)
        return trial
