"""The operations on jobs. A button, a typed line and an agent's tool call all end here."""

from collections.abc import Collection, Mapping

from attrs import define, evolve, frozen

from kanna_ls.changes.rules import check_updatable
from kanna_ls.chats.approvals import grant_id
from kanna_ls.config import Config
from kanna_ls.events import SESSION_ENDED, listens
from kanna_ls.jobs import names
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import lifecycle, ticks, traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.validation import JobValidator, ValidatedJob, lowered_permissions
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.change import Change
from kanna_ls.model.chat import Chat
from kanna_ls.model.errors import UserError
from kanna_ls.model.inbox import InboxKind
from kanna_ls.model.job import Cause, Job, JobKind, JobOrigin, Run, RunStatus, ScheduleCursor
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobPatch, JobSpec, Mode
from kanna_ls.model.task import Task, TaskState
from kanna_ls.projects.projects import Projects
from kanna_ls.store.jobs import UnreadableJob
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import CheckedSpec, check_patch

TYPED = JobOrigin(is_typed=True)


@frozen
class ValidatedUpdate:
    """An update that can work: the job as the patch leaves it, and its spec `before`."""

    after: ValidatedJob
    before: JobSpec
    patch: JobPatch
    # The environment of the client that asks. None: of the last one to write in the project.
    client: Mapping[str, str] | None
    keeps_environment: bool


@define(eq=False, repr=False)
class Jobs:
    _store: Store
    _config: Config
    _clock: Clock
    _projects: Projects
    _writer: JobWriter
    _validator: JobValidator
    _dispatcher: RunDispatcher

    def find(self, word: str, near: Collection[str] = ()) -> Job:
        return names.find(self._store.jobs, word, near)

    def find_live(self, word: str, near: Collection[str] = ()) -> Job:
        if (job := self.find(word, near)).ended:
            raise _has_ended(job)
        return job

    def names(self, project: str) -> set[str]:
        jobs = self._store.jobs.view()
        return {job.name.lower() for job in jobs if job.name and job.project == project}

    def select(self, chat_id: str | None = None, project: str | None = None) -> list[Job]:
        jobs = self._store.jobs.of_chat(chat_id) if chat_id else self._store.jobs.live()
        return [job for job in jobs if project in (None, job.project)]

    async def plan(
        self,
        chat: Chat,
        checked: CheckedSpec,
        origin: JobOrigin = TYPED,
        client: Mapping[str, str] | None = None,
    ) -> ValidatedJob:
        """Validate a new job. Its schedule is in the zone of the `client`, or else the host's."""
        if client is not None:
            zones = Zones.of(client, self._clock)
            added = zones.added_to(checked.spec) if origin.file else None
            origin = evolve(origin, added_zone=added)
            checked = evolve(checked, spec=zones.applied_to(checked.spec))
        job = self._new_job(chat, checked, origin)
        self._check_name(job)
        if maker := self._maker(job.origin):
            job = evolve(job, environment=maker.environment, base=maker.base)
            project = await self._projects.look_for_job(maker.id, job.project, maker.environment)
        else:
            project = await self._projects.look(job.project)
        plan = await self._validator.assess(job, checked, chat, project)
        if (problem := self._clock.zone().problem) and not traits.options_of(job).tz:
            return evolve(plan, warnings=(*plan.warnings, problem))
        return plan

    def twin_of(self, job: Job) -> Job | None:
        """Return a job that already does what this typed one would, at the same times."""
        if job.origin.file:
            return None
        chat = self._store.chats.get(job.chat_id)
        for other in self.select(project=job.project):
            if other.kind is not job.kind or other.spec != job.spec:
                continue
            theirs = self._store.chats.find(other.chat_id)
            is_alike = theirs and traits.runs_on(other, theirs) == traits.runs_on(job, chat)
            is_near = other.chat_id == job.chat_id or (job.spec.mode is Mode.SPAWN and is_alike)
            # A second `in 20m` is for another time.
            is_later = ticks.is_one_shot(job) and not job.spec.schedule.lower().startswith("at")
            has_rights = traits.permissions_of(other) is traits.permissions_of(job)
            if is_near and has_rights and not is_later:
                return other
        return None

    def _check_name(self, job: Job) -> None:
        """Refuse a name that is taken, unless applying the job's file may yet free it."""
        name = traits.options_of(job).name
        other = names.holder(self._store.jobs, job, name) if name else None
        if other and not (job.origin.file and other.origin.file == job.origin.file):
            names.name_for(self._store.jobs, job)

    def _maker(self, origin: JobOrigin) -> Job | None:
        return self._store.jobs.find(origin.maker_id) if origin.maker_id else None

    def _new_job(
        self, chat: Chat, checked: CheckedSpec, origin: JobOrigin, wanted_id: str = ""
    ) -> Job:
        now, zone = self._clock.now(), self._clock.zone().name
        if origin.file:
            origin = self.as_in_file(origin)
        elif origin.is_typed:
            origin = evolve(origin, permissions=chat.permissions)
        job_id = self._store.jobs.unused_id(wanted_id)
        return lifecycle.new_job(job_id, chat, checked, origin, now, zone)

    def as_in_file(self, origin: JobOrigin) -> JobOrigin:
        """Return the origin of a file's job: a person's line, with the settings' permissions."""
        level = self._config.settings.permissions
        return evolve(origin, permissions=level, is_typed=True, verbatim=False)

    def arm(self, plan: ValidatedJob, reply_to: str | None = None) -> Job:
        chat = self._store.chats.get(plan.job.chat_id)
        # It keeps the plan's id, under which a loop's first check has noted the judges.
        job = self._new_job(chat, plan.checked, plan.job.origin, plan.job.id)
        self._validator.check_room(job)
        self._validator.check_maker(job)
        job = self._as_found(job, plan.job)
        if maker := self._maker(plan.job.origin):
            self._projects.of_jobs.pass_on(maker.id, job.id)
            job = evolve(job, environment=maker.environment)
        else:
            job = evolve(job, environment=self._projects.keep_for_job(job.id, job.project))
        job, title = lifecycle.with_trial(job, None), one_line(messages.title(job), 60)
        with self._store.transaction():
            title = self._store.chats.get(job.chat_id).title or title
            self._store.chats.update(job.chat_id, archived=False, title=title)
            card = plan.for_card("Started" if traits.is_task(job) else "Armed", reply_to)
            job = self._writer.commit(Decision(job, armed=card)).job
            self._validator.ask_for_trust(job, plan.project)
        return job

    def _as_found(self, job: Job, found: Job) -> Job:
        stats = evolve(job.stats, has_command=job.stats.has_command or found.stats.has_command)
        return evolve(job, name=names.name_for(self._store.jobs, job), stats=stats, base=found.base)

    async def plan_update(
        self,
        word: str,
        patch: JobPatch,
        client: Mapping[str, str] | None = None,
        *,
        keeps_environment: bool = False,
        origin: JobOrigin | None = None,
    ) -> ValidatedUpdate:
        """Validate an update. The job takes the client's environment, but not for a mere button."""
        job = self.find_live(word)
        patch = patch if client is None else Zones.of(client, self._clock).patch_for(job, patch)
        checked = check_patch(job, patch)
        changed = lifecycle.revised(job, checked, self._clock.now(), self._clock.zone().name)
        changed = evolve(changed, origin=origin or changed.origin)
        self._check_name(changed)
        if keeps_environment:
            project = await self._projects.look_for_job(job.id, job.project, job.environment)
        else:
            project = await self._projects.look(job.project, client)
        chat = self._store.chats.get(job.chat_id)
        found = await self._validator.assess(changed, checked, chat, project)
        found = evolve(found, warnings=(*lowered_permissions(job, changed), *found.warnings))
        return ValidatedUpdate(found, job.spec, patch, client, keeps_environment)

    def update(
        self,
        revision: ValidatedUpdate,
        reply_to: str | None = None,
        origin: JobOrigin | None = None,
    ) -> Job:
        job = old = self.find_live(revision.after.job.id)
        # Another update may have come in while this one was planned.
        is_current = job.spec == revision.before
        checked = revision.after.checked if is_current else check_patch(job, revision.patch)
        job = lifecycle.revised(job, checked, self._clock.now(), self._clock.zone().name)
        job = self._as_found(evolve(job, origin=origin or job.origin), revision.after.job)
        if not revision.keeps_environment:
            kept = self._projects.keep_for_job(job.id, job.project, revision.client)
            job = evolve(job, environment=kept)
        job = lifecycle.with_trial(job, old)
        last = self._store.runs.last_of(job)
        if job.paused and last and last.cause is Cause.BASE_GONE and job.spec != old.spec:
            job = lifecycle.resume(job, self._clock.now()).job
        decision = Decision(job, armed=revision.after.for_card("Updated", reply_to))
        if not traits.delivers_to(job, "problems"):
            decision.findings = ()
        with self._store.transaction():
            self._writer.redraw_last_card(job)
            return self._commit_and_go_on(decision)

    def _commit_and_go_on(self, decision: Decision) -> Job:
        """Commit a decision that may let more of a backlog's items run."""
        self._dispatcher.dispatch_items(self._writer.commit(decision).job.id)
        return self._store.jobs.get(decision.job.id)

    def set_block(self, job_id: str, block: str) -> Job:
        job = self._store.jobs.get(job_id)
        job = evolve(job, origin=evolve(job.origin, block=block))
        job = evolve(job, name=names.name_for(self._store.jobs, job))
        return self._writer.commit(Decision(job)).job

    def clear_notes(self, word: str, near: Collection[str] = ()) -> Job:
        job = self.find(word, near)
        return self._writer.commit(Decision(evolve(job, stats=evolve(job.stats, memory=None)))).job

    def revoke(self, word: str, grant: str | None, near: Collection[str] = ()) -> Job:
        """Withdraw the grant with that id, or all of the job's."""
        job = self.find_live(word, near)
        kept = tuple(each for each in job.grants if grant not in (None, grant_id(each)))
        return self._writer.commit(Decision(evolve(job, grants=kept))).job

    def pause(self, word: str, near: Collection[str] = ()) -> Job:
        job = self.find_live(word, near)
        return job if job.paused else self._writer.commit(Decision(job).pause()).job

    def pause_all(self, jobs: list[Job], cause: Cause | None = None) -> list[Job]:
        """Pause these jobs, and return those that were not paused before."""
        reason = Reason.of(cause) if cause else None
        with self._store.transaction():
            decisions = (Decision(job).pause(reason) for job in jobs if not job.paused)
            return [self._writer.commit(decision).job for decision in decisions]

    def resume(self, word: str, near: Collection[str] = ()) -> Job:
        if not (job := self.find_live(word, near)).paused:
            return job
        with self._store.transaction():
            self._store.chats.update(job.chat_id, archived=False)
            return self._commit_and_go_on(lifecycle.resume(job, self._clock.now()))

    def run(self, word: str) -> Run:
        job = self.find(word)
        if not traits.can_run_again(job) or self._store.chats.find(job.chat_id) is None:
            raise _has_ended(job)
        with self._store.transaction():
            return self._dispatcher.run_now(self._revived(job))

    def _revived(self, job: Job) -> Job:
        """Bring back a one-shot that has ended, for one more run."""
        if not job.ended:
            return job
        is_taken = job.name and names.holder(self._store.jobs, job, job.name)
        job = evolve(job, ended=None, end_cause=None, paused=False, paused_reason=None)
        return self._writer.commit(Decision(evolve(job, name=None) if is_taken else job)).job

    def run_task(self, task: Task) -> Run:
        job = self._store.jobs.get(task.job_id)
        if not traits.has_tasks_to_repeat(job) or self._store.chats.find(job.chat_id) is None:
            raise _has_ended(job)
        if task.subject and not traits.is_backlog(job):
            raise UserError("invalid", f"{job.id} is no longer a backlog.")
        if task.state in (TaskState.WORKING, TaskState.QUESTION):
            raise UserError("busy", f"{task.id} is under way already.")
        with self._store.transaction():
            if job.ended:
                self._projects.keep_for_job(job.id, job.project)
            if task.subject:
                return self._dispatcher.fire_by_hand(self._revived(job), task.subject)
            return self._dispatcher.run_now(self._revived(job))

    def stop_task(self, task: Task) -> None:
        """Stop a task's run, or keep it from having one."""
        if self._dispatcher.stop(task.id):
            return
        if task.state is not TaskState.QUEUED:
            raise UserError("invalid", f"{task.id} is not under way.")
        with self._store.transaction():
            self._store.tasks.set_status(task, RunStatus.CANCELLED)
            if not task.subject:
                self.pause(task.job_id)

    def dismiss_task(self, task: Task) -> None:
        """Give up a task that has failed."""
        if task.state is not TaskState.FAILED or self._store.changes.find(task.change_id):
            message = f"{task.id} cannot be dismissed: it has not failed, or has a change."
            raise UserError("invalid", message)
        job = self._store.jobs.get(task.job_id)
        with self._store.transaction():
            self._store.tasks.set_status(task, "dismissed")
            if item := self._store.inbox.find(task.id, InboxKind.FAILED):
                self._store.inbox.delete(item)
            if not (task.subject or job.ended):
                self._remove(job, Reason.of(Cause.REMOVED))
            self._dispatcher.dispatch_items(job.id)

    def update_change(self, change: Change) -> Run:
        """Start a run that moves a change onto today's base, also if its job has ended."""
        check_updatable(change)
        isolation = change.isolation
        assert isolation is not None
        job = self._store.jobs.find(isolation.job_id)
        if job is None or self._store.chats.find(job.chat_id) is None:
            obstacle = "its job's chat was deleted"
        elif not (it := traits.options_of(job)).is_isolated or it.sandbox < isolation.sandbox:
            obstacle = f"{job.id} is no longer confined as it was"
        elif job.stats.open_run_id and not isolation.subject:
            raise UserError("busy", f"{job.id} has a run under way. Update {change.id} after that.")
        else:
            return self._dispatcher.fire_by_hand(job, isolation.subject, change.id)
        message = f"{change.id} cannot be updated, since {obstacle}. Ask for changes instead."
        raise UserError("invalid", message, field="changeId")

    def stop(self, word: str, near: Collection[str] = ()) -> Job:
        """Stop the job's run, and the runs of the loops and goals that its runs began."""
        job = self.find(word, near)
        if not self._dispatcher.stop(job.id):
            raise UserError("invalid", f"{job.id} has no run under way.", field="jobId")
        return job

    def remove(
        self,
        word: str,
        near: Collection[str] = (),
        *,
        cause: Cause = Cause.REMOVED,
        stop: bool = False,
    ) -> Job:
        self._store.reserve.draw()
        if row := names.set_aside(self._store.jobs, word):
            return self._remove(self._placeholder(row), Reason.of(cause))
        job = self.find(word, near)
        # One that ended by itself may have left findings, a loop or a goal.
        has_findings = job.id in self._store.findings.of_project(job.project)
        if job.ended and not (has_findings or self._carrying_on(job)):
            raise _has_ended(job)
        if stop:
            self._dispatcher.stop(job.id)
        return self._remove(job, Reason.of(cause), offers_stop=not stop)

    def _carrying_on(self, job: Job) -> list[Job]:
        """Return the loops and goals that the job's runs began."""
        if not (job.stats.runs_done or job.stats.open_run_id):
            return []
        return [child for child in self._store.jobs.descendants(job.id) if child.kind.repeats]

    def _remove(self, job: Job, reason: Reason, *, offers_stop: bool = False) -> Job:
        with self._store.transaction():
            descendants = self._carrying_on(job)
            for child in descendants:
                self._writer.commit(Decision(child).end(Reason.of(Cause.MAKER_REMOVED, job.id)))
            decision = Decision(self._store.jobs.get(job.id) if descendants else job).end(reason)
            decision.findings = ()
            at_work = (self._dispatcher.is_at_work(each.id) for each in (job, *descendants))
            decision.left_running = offers_stop and any(at_work)
            return self._writer.commit(decision).job

    def _placeholder(self, row: UnreadableJob) -> Job:
        """Return what stands for an unreadable job that is removed, so that its id stays."""
        project = chat.project if (chat := self._store.chats.find(row.chat_id)) else ""
        spec = JobSpec("(a job that could not be read)", Mode.SPAWN, "@yearly")
        cursor = ScheduleCursor(self._clock.now(), "UTC")
        return Job(row.id, row.chat_id, project, JobKind.CRON, spec, cursor.anchor, cursor)

    def stop_loops(self, chat_id: str) -> None:
        for job in self.select(chat_id):
            if job.kind is JobKind.LOOP and job.is_active:
                self._writer.commit(Decision(job).end(Reason.of(Cause.USER_WROTE)))

    def chat_archived(self, chat_id: str) -> None:
        with self._store.transaction():
            self._end_session(chat_id)
            self.pause_all(self.select(chat_id), Cause.CHAT_ARCHIVED)

    def chat_deleted(self, chat_id: str) -> None:
        """Stop and remove the chat's jobs. With its cards gone, nothing else could stop a run."""
        table, reason = self._store.jobs, Reason.of(Cause.CHAT_DELETED)
        with self._store.transaction():
            for row in [row for row in table.aside.values() if row.chat_id == chat_id]:
                self._remove(self._placeholder(row), reason)
            for job_id in [job.id for job in self.select(chat_id)]:
                self._dispatcher.stop(job_id)
                self._remove(table.get(job_id), reason)

    @listens(SESSION_ENDED)
    def _end_session(self, chat_id: str) -> None:
        if tasks := [job for job in self.select(chat_id) if job.kind is JobKind.TASK]:
            with self._store.transaction():
                for job in tasks:
                    self._remove(self._store.jobs.get(job.id), Reason.of(Cause.SESSION_ENDED))
                self._writer.notifier.tasks_ended(chat_id, tasks)


def _has_ended(job: Job) -> UserError:
    return UserError("notFound", f"{job.id} has ended: {job.ended}.", field="jobId")
