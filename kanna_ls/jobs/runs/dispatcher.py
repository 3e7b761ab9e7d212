"""Making runs of stored fires, one at a time for each series, and recording how each ends."""

import asyncio
import logging
from datetime import datetime
from functools import partial

from attrs import Factory, define, evolve

from kanna_ls.chats.turns import Turns
from kanna_ls.events import (
    CHANGE_SAVED,
    CHAT_CHANGED,
    CHAT_REMOVED,
    JOB_CHANGED,
    TEXT_VETTED,
    listens,
)
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import EXCUSED, OBSTACLES, Reason
from kanna_ls.jobs.policy.decide import withdrawal
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.policy.events import Ending, Finished, Fired, HostStopped
from kanna_ls.jobs.policy.stop_conditions import is_spent
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.executor import RunExecutor
from kanna_ls.jobs.runs.live_run import LiveRun, Phase
from kanna_ls.jobs.runs.turns import RunTurns
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.chat import Chat, QuestionEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.job import FEEDBACK, Cause, Fire, Job, Report, Run, RunStatus, Source
from kanna_ls.model.task import Task, TaskState, task_id
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)


def new_run(
    job: Job, at: datetime, *, late: bool = False, count: int = 1, manual: bool = False
) -> Run:
    status = RunStatus.QUEUED
    return Run(
        new_id("run"), job.id, job.chat_id, at, status, late=late, count=count, manual=manual
    )


def _fire_of(item: Task, now: datetime) -> Fire:
    # With one key for all its fires, an item has no second run while one is under way.
    return Fire(item.job_id, item.id, now, {"item": item.text}, subject=item.subject)


@define(eq=False, repr=False)
class RunDispatcher:
    _store: Store
    _clock: Clock
    _writer: JobWriter
    _executor: RunExecutor
    _limiter: RunLimiter
    _usage_limits: UsageLimits
    _workspaces: RunWorkspaces
    _run_turns: RunTurns
    _turns: Turns
    _tasks: Tasks
    # By the job's id or, for an item of its backlog, by that of the task.
    _live: dict[str, LiveRun] = Factory(dict)

    def submit(self, job: Job, fire: Fire) -> Run | None:
        """Store a fire with `job`, whose cursor may have moved. None if it waits, or is known.

        A tick or Run now gets its run at once, be it a skip. No later fire would make up for one of
        another source, so that waits for the job's run to end, or for the next host.
        """
        with self._store.transaction():
            if not self._store.fires.add(fire):
                return None
            if fire.manual or job.kind.source is Source.SCHEDULE:
                return self._dispatch(job, fire)
            return self._dispatch_waiting(job.id)

    def _dispatch_waiting(self, job_id: str) -> Run | None:
        job = self._store.jobs.get(job_id)
        while not (job.stats.open_run_id or self._turns.is_draining):
            if (fire := self._store.fires.of_run(job_id, None)) is None:
                break
            if job.is_active:
                return self._dispatch(job, fire)
            self._store.fires.delete(fire)
        return None

    def dispatch_items(self, job_id: str) -> None:
        """Fire as many of a backlog's items as `open=` has room for. Call it in a transaction."""
        store, now = self._store, self._clock.now()
        job = store.jobs.get(job_id)
        if not (traits.is_backlog(job) and job.is_active) or self._turns.is_draining:
            return
        live = {it.job.origin.subject: it for it in self._all_of(job) if it.job.origin.subject}
        for subject, run in live.items():
            if store.tasks.find(job_id, subject) is None:
                run.interrupt(Finished(RunStatus.CANCELLED, Reason.of(Cause.UNLISTED)))
        options = traits.options_of(job)
        room = options.open - len(live.keys() | store.changes.open_subjects(job_id))
        if options.runs:
            room = min(room, options.runs - job.stats.runs_done - len(live))
        for task in store.tasks.next_items(job_id, room):
            self.submit(store.jobs.get(job_id), _fire_of(task, now))
        if is_spent(job, now) and not (job.stats.open_run_id or job.stats.failure_streak):
            counts = store.tasks.counts(job_id=job_id)
            asked = (it for it in store.entries.unfinished() if isinstance(it, QuestionEntry))
            is_asking = any(it.question.job_id == job_id for it in asked)
            if sum(counts.values()) == counts[TaskState.DONE] and not is_asking:
                self._writer.commit(Decision(job).end(Reason.of(Cause.HAD_ITS_ONE_RUN)))

    @listens(CHANGE_SAVED)
    def _change_saved(self, change: Change) -> None:
        if (it := change.isolation) and it.subject and change.state is not ChangeState.OPEN:
            dispatch = partial(self.dispatch_items, it.job_id)
            self._tasks.start(self._store.write(dispatch, forever=True))

    def _dispatch(self, job: Job, fire: Fire) -> Run:
        last = self._live.get(job.id)
        overlap = Cause.HELD if last and last.waits_for_limit else Cause.OVERLAP
        fired = Fired(self._limiter.chat_is_free(job), self._store.jobs.ancestors(job), overlap)
        run = new_run(job, fire.at, late=fire.late, manual=fire.manual)
        run = evolve(run, updates=fire.updates, subject=fire.subject, item=fire.values.get("item"))
        run = evolve(run, cause_of_follow_up=fire.cause_of_follow_up)
        decision = self._writer.decide(job, run, fired)
        if self._launch(decision, fire):
            self._store.fires.assign(fire, run.id)
        else:
            self._store.fires.delete(fire)
        assert decision.run is not None
        return decision.run

    def _launch(self, decision: Decision, fire: Fire | None) -> bool:
        if decision.run is None or not decision.launches:
            return False
        job, values = decision.job, fire.values if fire else {}
        run = LiveRun(self._store, self._writer, job, decision.run, values)
        if run.checkpoint.agent or not (run.has_waited or traits.trigger_command(job)):
            # At once, so that the next fire of this commit finds the chat taken.
            self._limiter.reserve_chat(run)
        self._live[run.key], run.task = run, self._tasks.start(self._execute(run))
        self._store.on_rollback(lambda: self._abandon(run))
        return True

    def _abandon(self, run: LiveRun) -> None:
        self._live.pop(run.key).task.cancel()
        self._limiter.release(run)

    async def _execute(self, run: LiveRun) -> None:
        job_id = run.job.id
        try:
            ending = await self._executor.execute(run)
            await self._store.write(lambda: self._end(run, ending), forever=True)
        except Exception:
            # A run that stayed open would keep its job from ever firing again.
            log.exception("The run %s broke down", run.id)
            ending = Finished.failed(Cause.OWN_FAULT)
            self._limiter.release(run)
            await self._store.write(lambda: self._end(run, ending), forever=True)
            self._workspaces.collect_leftovers(run.job)
        finally:
            if self._live.get(run.key) is run:
                del self._live[run.key]
        if run.job.kind.source is not Source.SCHEDULE:
            await self._store.write(lambda: self._dispatch_waiting(job_id), forever=True)
        elif traits.is_backlog(job := self._store.jobs.get(job_id)):
            # The next item would fare no better, so it waits for the next fire.
            cause = ending.reason.cause if ending.reason else None
            if not (cause in OBSTACLES or (cause in EXCUSED and job.cursor.next_fire)):
                await self._store.write(lambda: self.dispatch_items(job_id), forever=True)

    def _end(self, run: LiveRun, ending: Ending) -> None:
        run.phase = Phase.ENDING
        fire = self._store.fires.of_run(run.job.id, run.id)
        decision = self._writer.record(run.id, ending)
        self._store.fires.delete_of_run(run.job.id, run.id)
        job, ended = decision.job, decision.run
        has_made_way = ended and ended.updates and ended.status is RunStatus.COMPLETED
        if has_made_way and fire and not fire.updates and not job.ended:
            # The fire's own run has yet to come, and starts from the updated change.
            self.submit(job, fire)

    def _all_of(self, job: Job) -> list[LiveRun]:
        if traits.is_backlog(job):
            return [run for run in self._live.values() if run.job.id == job.id]
        return [run] if (run := self._live.get(job.id)) else []

    @listens(JOB_CHANGED)
    def _job_changed(self, job: Job) -> None:
        for run in self._all_of(job):
            if run.phase in (Phase.WORKING, Phase.ENDING):
                continue
            if not job.is_active and (ending := withdrawal(job, run.stored)):
                run.interrupt(ending)
            elif job.spec != run.job.spec:
                run.wake.set()

    @listens(CHAT_CHANGED, CHAT_REMOVED)
    def _chat_changed(self, chat: Chat) -> None:
        """Wake a run that waits for a limit, if it could no longer go on in this chat."""
        for run in self._live.values() if self._usage_limits.waiting else ():
            waits_here = run.waits_for_limit and run.stored.chat_id == chat.id
            if waits_here and self._run_turns.why_cannot_resume(run):
                run.wake.set()

    def run_now(self, job: Job) -> Run:
        """Fire the job by hand. A run that waits for a usage limit tries the provider instead."""
        if (waiting := self._live.get(job.id)) and waiting.waits_for_limit:
            waiting.ignores_limit = True
            waiting.wake.set()
            return waiting.stored
        return self.fire_by_hand(job)

    def fire_by_hand(self, job: Job, subject: str = "", updates: str | None = None) -> Run:
        """Fire a job or one of its items, whatever `open=` says, or update a change of theirs."""
        if run := self.submit(job, self._manual_fire(job, subject, updates)):
            return run
        raise UserError("busy", f"{task_id(job.id, subject)} has a run under way.")

    def _manual_fire(self, job: Job, subject: str, updates: str | None) -> Fire:
        now, item = self._clock.now(), subject and self._store.tasks.find(job.id, subject)
        fire = _fire_of(item, now) if item else Fire(job.id, new_id("now"), now)
        return evolve(fire, manual=True, updates=updates)

    def follow_up(
        self, job: Job, subject: str, change_id: str, cause: str, feedback: str
    ) -> Run | None:
        """Update a change with what its pull request asks for. None if its series is busy."""
        fire = self._manual_fire(job, subject, change_id)
        is_busy = task_id(job.id, subject) in self._live or self._turns.is_draining
        if is_busy or fire.subject != subject:  # Or its item has left the list.
            return None
        values = {**fire.values, FEEDBACK: feedback} if feedback else fire.values
        return self.submit(job, evolve(fire, values=values, cause_of_follow_up=cause))

    @listens(TEXT_VETTED)
    def _vetted(self, job_id: str) -> None:
        """List a job's issues again, so that an approved one need not wait for the next fire."""
        job = self._store.jobs.get(job_id)
        if traits.options_of(job).issues and job.is_active and not job.stats.open_run_id:
            self.run_now(job)

    def stop(self, job_id: str) -> bool:
        """Stop the runs of a job or an item, and of its loops and goals. False if there is none."""
        ancestors = self._store.jobs.ancestors
        stopped = [
            run
            for run in self._live.values()
            if job_id in (run.job.id, run.key)
            or (run.job.kind.repeats and job_id in (it.id for it in ancestors(run.job)))
        ]
        for run in stopped:
            run.interrupt(Finished(RunStatus.CANCELLED, Reason.of(Cause.STOPPED)))
        return bool(stopped)

    def is_at_work(self, job_id: str) -> bool:
        return any(it.phase is Phase.WORKING for it in self._all_of(self._store.jobs.get(job_id)))

    def report(self, run_id: str | None, report: Report) -> bool:
        """Hand a run its agent's report. False if that is no run under way."""
        if run := next((each for each in self._live.values() if each.id == run_id), None):
            run.report(report)
        return run is not None

    async def until_idle(self, job_id: str) -> None:
        while live := self._all_of(self._store.jobs.get(job_id)):
            await asyncio.wait([each.task for each in live])

    def count_at_work(self) -> int:
        """Count the runs that stopping now would cut short."""
        return sum(run.phase is not Phase.WAITING for run in self._live.values())

    def recover(self, *, handed_over: bool) -> None:
        """Resume or end the runs that the last host left, and dispatch the fires that wait."""
        store = self._store
        with store.transaction():
            self._writer.set_aside_unreadable()
            for run in store.runs.unfinished():
                if job := store.jobs.find(run.job_id):
                    decision = self._writer.decide(job, run, HostStopped(handed_over))
                    self._launch(decision, store.fires.of_run(job.id, run.id))
            store.fires.delete_of_ended_runs()
            for job in store.jobs.live():
                if job.stats.open_run_id and job.id not in self._live:
                    self._writer.close_lost_run(job)
                if job.kind.source is not Source.SCHEDULE:
                    self._dispatch_waiting(job.id)
                elif traits.is_backlog(job):
                    self.dispatch_items(job.id)
