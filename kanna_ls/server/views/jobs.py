"""Jobs and their runs on the wire."""

import asyncio
from collections.abc import Iterable
from datetime import datetime

from kanna_ls.chats.approvals import grant_id, grant_words
from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock, zone_named
from kanna_ls.jobs.files.reconcile import drifted
from kanna_ls.jobs.policy import budgets, traits
from kanna_ls.jobs.results import buttons, messages
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.model.job import Job, Run
from kanna_ls.model.spec import JobSpec
from kanna_ls.server.views.common import actions, mirror, usage
from kanna_ls.server.wire import jobs as wire
from kanna_ls.server.wire.chats import Grant
from kanna_ls.store.store import Store


class JobViews:
    def __init__(self, store: Store, config: Config, clock: Clock, job_status: JobStatus) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._job_status = job_status
        # The jobs whose file said something else at the last listing, as they were then.
        self._drifted: dict[str, JobSpec] = {}

    async def note_drift(self, listed: Iterable[Job]) -> None:
        """Note the jobs whose file on disk no longer says what they do."""
        of_files = [job for job in listed if job.origin.file]
        changed = await asyncio.to_thread(drifted, of_files) if of_files else set()
        for job in of_files:
            if job.id in changed:
                self._drifted[job.id] = job.spec
            else:
                self._drifted.pop(job.id, None)

    def run(self, it: Run) -> wire.Run:
        return run(it, self._store.jobs.get(it.job_id), self._clock.now())

    def runs(self, page: list[Run]) -> list[wire.Run]:
        """Convert runs, but for those of a job that cannot be read."""
        jobs = {job_id: self._store.jobs.find(job_id) for job_id in {it.job_id for it in page}}
        return [run(it, job, self._clock.now()) for it in page if (job := jobs[it.job_id])]

    def job(self, it: Job) -> wire.Job:
        now, settings = self._clock.now(), self._config.settings.jobs
        fire, zone = it.cursor.next_fire, it.cursor.timezone
        last_run, last_done = self._store.runs.last_of(it), self._store.runs.last_done(it)
        daily = budgets.per_day(it, now, settings)
        return mirror(
            wire.Job,
            it,
            source=it.kind.source.value,
            title=messages.task(it),
            instruction=it.spec.instruction,
            mode=it.spec.mode.value,
            schedule=it.spec.schedule,
            description=messages.description(it),
            timezone=zone,
            options=dict(it.spec.options),
            permissions=traits.permissions_of(it).value,
            next_fire=fire.astimezone(zone_named(zone)).isoformat() if fire else None,
            last_run=run(last_run, it, now) if last_run else None,
            spend=wire.Spend(
                today=usage(budgets.spent_today(it, now)),
                total=usage(it.stats.spend.total),
                per_day=usage(daily) if daily else None,
                text=messages.spend(it, now, settings),
            ),
            edit_line=messages.edit_line(it),
            actions=actions(buttons.in_list(it)),
            standing=self._job_status.status_text(it),
            attention=last_done is not None and last_done.attention,
            last_summary=messages.last_summary(it, last_done),
            notes=it.stats.memory.notes if it.stats.memory else None,
            file=it.origin.file,
            file_changed=self._drifted.get(it.id) == it.spec,
            grants=[
                Grant(grant_id(each), grant_words(each), actions((buttons.revoke(it, each),)))
                for each in it.grants
            ],
        )


def run(it: Run, job: Job, now: datetime) -> wire.Run:
    check, job = it.check, traits.for_run(job, it)
    return mirror(
        wire.Run,
        it,
        project=job.project,
        job_title=messages.task(job),
        job_name=job.name,
        label=messages.label(job, it, now),
        result=messages.result(it),
        warnings=list(messages.run_warnings(it)),
        verified=check.is_verified if check else None,
        verify_output=check.output if check else None,
    )
