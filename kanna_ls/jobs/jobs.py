"""The operations on jobs. A button, a typed line and an agent's tool call all end here."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve, frozen

from kanna_ls.chats import questions
from kanna_ls.events import Events, SessionEnded
from kanna_ls.jobs import checks, traits, wording
from kanna_ls.jobs.creation import new_job, with_spec
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.runner import Runner, new_run
from kanna_ls.jobs.ticks import cursor_from
from kanna_ls.model.chat import EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import JOB_PREFIX
from kanna_ls.model.job import Job, JobKind, Run
from kanna_ls.model.limits import SESSION_TASKS, one_line
from kanna_ls.model.spec import JobPatch, JobSpec
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Project
from kanna_ls.syntax.message import CronArm, parse_message
from kanna_ls.syntax.spec import apply_patch, format_update
from kanna_ls.syntax.wording import listed


@frozen
class Plan:
    """A job that has been checked. Checking waits, and `arm` does not: it fits a transaction."""

    chat_id: str
    kind: JobKind
    spec: JobSpec
    permissions: Permissions
    # Further fields of the `Job`.
    fields: dict[str, Any]
    project: Project
    warnings: tuple[str, ...]


class Jobs:
    def __init__(self, machinery: Machinery, runner: Runner, events: Events) -> None:
        self._machinery = machinery
        self._services = machinery.services
        self._store = machinery.services.store
        self._ledger = machinery.ledger
        self._runner = runner
        events.on(SessionEnded, lambda event: self.end_session(event.chat_id))

    def find(self, prefix: str) -> Job:
        """By any unique start of its id. One that has ended counts only if no other matches."""
        start = JOB_PREFIX + prefix.strip().lower().removeprefix(JOB_PREFIX)
        found = self._store.jobs.starting_with(start) if start != JOB_PREFIX else []
        found = [job for job in found if not job.ended] or found
        if not found:
            message = f"There is no job “{one_line(prefix)}”. /cron list shows this chat's jobs."
            raise Refusal("notFound", message, field="jobId")
        if len(found) > 1:
            message = f"“{prefix}” could be {listed([job.id for job in found[:5]], 'or')}."
            raise Refusal("ambiguous", message, field="jobId")
        return found[0]

    def find_live(self, prefix: str) -> Job:
        if (job := self.find(prefix)).ended:
            raise Refusal("notFound", f"{job.id} has ended: {job.ended}.", field="jobId")
        return job

    def select(self, chat_id: str | None = None, project: str | None = None) -> list[Job]:
        jobs = self._store.jobs.of_chat(chat_id) if chat_id else self._store.jobs.live()
        return [job for job in jobs if project in (None, job.project)]

    async def plan(
        self,
        chat_id: str,
        spec: JobSpec,
        kind: JobKind = JobKind.CRON,
        permissions: Permissions = Permissions.AUTO,
        **fields: Any,
    ) -> Plan:
        chat = self._store.chats.get(chat_id)
        checks.check_fields(self._services, kind, spec)
        job = new_job(self._machinery, chat, kind, spec, permissions, **fields)
        project = await self._services.projects.look(chat.project)
        warnings = await checks.warnings_for(self._services, job, project)
        if problem := self._machinery.clock.zone().problem:
            warnings += [] if traits.options_of(job).tz else [problem]
        return Plan(chat_id, kind, spec, permissions, fields, project, tuple(warnings))

    def arm(self, plan: Plan, reply_to: str | None = None) -> Job:
        chat = self._store.chats.get(plan.chat_id)
        job = new_job(self._machinery, chat, plan.kind, plan.spec, plan.permissions, **plan.fields)
        self._check_room(job)
        with self._store.transaction():
            self._store.jobs.save(job)
            self._store.chats.change(
                chat.id, archived=False, title=chat.title or one_line(wording.title(job), 60)
            )
            self._machinery.cards.armed(job, "Armed", plan.warnings, reply_to)
            if traits.needs_model(job) and not plan.project.trusted:
                self._ask_for_trust(chat.id, plan.project)
        return job

    def _check_room(self, job: Job) -> None:
        if job.kind is JobKind.CRON and job.root_id is None:
            return
        alike = [each for each in self.select(job.chat_id) if each.kind is job.kind]
        if job.kind in (JobKind.TASK, JobKind.MONITOR) and len(alike) >= SESSION_TASKS:
            message = f"This chat has {SESSION_TASKS} {job.kind}s already. Delete one first."
            raise Refusal("tooLarge", message)
        if job.kind is JobKind.LOOP and alike:
            raise Refusal("busy", f"This chat has the loop {alike[0].id}. Delete that first.")
        limit = self._machinery.settings.offspring
        if job.root_id and sum(each.root_id == job.root_id for each in self.select()) >= limit:
            message = (
                f"The runs of {job.root_id} may keep at most {limit} jobs of their own making."
            )
            raise Refusal("denied", message)

    def _ask_for_trust(self, chat_id: str, project: Project) -> None:
        asked = self._services.questions
        is_open = any(
            entry.chat_id == chat_id and entry.question and entry.question.type == "trust"
            for entry in asked.open()
        )
        if not is_open and chat_id not in asked.declined_trust:
            asked.post(chat_id, questions.trust(project), None)

    def patched(self, job: Job, patch: JobPatch) -> Job:
        """The job as `update` would leave it."""
        spec = apply_patch(job.spec, patch)
        spec = evolve(spec, instruction=spec.instruction.strip(), schedule=spec.schedule.strip())
        try:
            checks.check_fields(self._services, job.kind, spec)
        except Refusal as refusal:
            refusal.fix = refusal.fix and _as_update(job, refusal.fix)
            raise
        return with_spec(self._machinery, job, spec)

    async def warnings_for(self, prefix: str, patch: JobPatch) -> list[str]:
        """For `update`, which does not wait and so cannot find them itself."""
        job = self.patched(self.find_live(prefix), patch)
        project = await self._services.projects.look(job.project)
        return await checks.warnings_for(self._services, job, project)

    def update(
        self,
        prefix: str,
        patch: JobPatch,
        reply_to: str | None = None,
        warnings: Sequence[str] = (),
        **fields: Any,
    ) -> Job:
        job = evolve(self.patched(self.find_live(prefix), patch), **fields)
        with self._store.transaction():
            self._store.jobs.save(job)
            if not traits.delivers_to(job, "problems"):
                self._store.findings.replace(job, ())
            self._machinery.cards.armed(job, "Updated", warnings, reply_to)
        return job

    def pause(self, prefix: str, reason: str | None = None) -> Job:
        """A run that has begun goes on to its end."""
        if (job := self.find_live(prefix)).paused:
            return job
        return self._store.jobs.change(job.id, paused=True, paused_reason=reason, next_fire=None)

    def pause_all(self, jobs: list[Job], reason: str | None = None) -> list[Job]:
        """Returns those that were not paused before."""
        with self._store.transaction():
            return [self.pause(job.id, reason) for job in jobs if not job.paused]

    def resume(self, prefix: str) -> Job:
        if not (job := self.find_live(prefix)).paused:
            return job
        job = evolve(job, paused=False, paused_reason=None, failure_streak=0, last_skip=None)
        with self._store.transaction():
            self._store.chats.change(job.chat_id, archived=False)
            next_fire = cursor_from(job, self._machinery.clock.now())
            return self._store.jobs.save(evolve(job, next_fire=next_fire))

    def remove(self, prefix: str, reason: str = "it was removed") -> Job:
        job = self.find(prefix)
        # A job that ended by itself leaves its findings, and this is how they are dismissed.
        if job.id not in self._store.findings.of_project(job.project):
            job = self.find_live(prefix)
        with self._store.transaction():
            self._store.findings.replace(job, ())
            return job if job.ended else self._ledger.end_quietly(job, reason)

    def run(self, prefix: str) -> Run:
        job = self.find_live(prefix)
        return self._runner.fire(job, new_run(job, self._machinery.clock.now()), manual=True)

    def end_session(self, chat_id: str) -> None:
        if tasks := [job for job in self.select(chat_id) if job.kind is JobKind.TASK]:
            lines = [f"{job.id}  {wording.title(job)}" for job in tasks]
            text = "\n".join(["These scheduled tasks ended with the session:", *lines])
            with self._store.transaction():
                for job in tasks:
                    self.remove(job.id, "its session ended")
                self._services.transcripts.add(chat_id, EntryKind.NOTICE, text)

    def stop_loops(self, chat_id: str) -> None:
        for job in self.select(chat_id):
            if job.kind is JobKind.LOOP and job.is_active:
                self._ledger.end(job, "you sent a message")


def _as_update(job: Job, fix: str) -> str | None:
    """The checks give a line that would arm a second job or, with no schedule, only options."""
    parsed = parse_message(fix)
    return format_update(job.id, parsed.spec) if isinstance(parsed, CronArm) else None
