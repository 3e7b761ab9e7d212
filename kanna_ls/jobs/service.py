"""The operations on jobs. A button, a typed line and an agent's tool call all end here."""

from attrs import evolve, frozen

from kanna_ls.config import Config
from kanna_ls.events import Events, SessionEnded
from kanna_ls.jobs.admission import Admission
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.commit import Committer
from kanna_ls.jobs.results import wording
from kanna_ls.jobs.rules import effects, lifetime, traits
from kanna_ls.jobs.rules.causes import because
from kanna_ls.jobs.rules.effects import Decision
from kanna_ls.jobs.running.runner import Runner
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import JOB_PREFIX
from kanna_ls.model.job import Cause, Job, JobKind, JobOrigin, Run
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobPatch, JobSpec
from kanna_ls.projects.projects import Project
from kanna_ls.store.jobs import SetAside
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import CheckedSpec, check_patch
from kanna_ls.syntax.wording import listed

TYPED = JobOrigin()


@frozen
class Plan:
    """A job that can work. Finding that out waits, and `arm` does not: it fits a transaction."""

    chat_id: str
    checked: CheckedSpec
    origin: JobOrigin
    project: Project
    warnings: tuple[str, ...]


@frozen
class Revision:
    """The same for `update`. `job` is as the patch leaves it, and `before` its spec until then."""

    job: Job
    before: JobSpec
    patch: JobPatch
    checked: CheckedSpec
    warnings: tuple[str, ...]


class Jobs:
    def __init__(
        self,
        store: Store,
        config: Config,
        clock: Clock,
        committer: Committer,
        admission: Admission,
        runner: Runner,
        events: Events,
    ) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._committer = committer
        self._admission = admission
        self._runner = runner
        events.on(SessionEnded, lambda event: self._end_session(event.chat_id))

    def find(self, prefix: str) -> Job:
        """By any unique start of its id. One that has ended counts only if no other matches."""
        found = self._store.jobs.starting_with(start) if (start := _id_start(prefix)) else []
        found = [job for job in found if not job.ended] or found
        if not found and (row := self._set_aside(prefix)):
            raise Refusal("invalid", wording.set_aside(row.id, row.part), field="jobId")
        if not found:
            message = f"There is no job “{one_line(prefix)}”. /cron list shows this chat's jobs."
            raise Refusal("notFound", message, field="jobId")
        if len(found) > 1:
            message = f"“{prefix}” could be {listed([job.id for job in found[:5]], 'or')}."
            raise Refusal("ambiguous", message, field="jobId")
        return found[0]

    def _set_aside(self, prefix: str) -> SetAside | None:
        """The unreadable job that `prefix` names, if it names no other."""
        jobs, start = self._store.jobs, _id_start(prefix)
        rows = [row for row in jobs.aside.values() if start and row.id.startswith(start)]
        return rows[0] if len(rows) == 1 and not jobs.starting_with(start) else None

    def find_live(self, prefix: str) -> Job:
        if (job := self.find(prefix)).ended:
            raise Refusal("notFound", f"{job.id} has ended: {job.ended}.", field="jobId")
        return job

    def select(self, chat_id: str | None = None, project: str | None = None) -> list[Job]:
        jobs = self._store.jobs.of_chat(chat_id) if chat_id else self._store.jobs.live()
        return [job for job in jobs if project in (None, job.project)]

    def listing(self, chat_id: str) -> str:
        now, last_of = self._clock.now(), self._store.runs.last_of
        lines = [wording.listing(job, last_of(job), now) for job in self.select(chat_id)]
        aside = (row for row in self._store.jobs.aside.values() if row.chat_id == chat_id)
        return "\n".join([*lines, *(wording.set_aside(row.id, row.part) for row in aside)])

    def describe(self, verb: str, job: Job) -> str:
        return "\n".join([f"{verb} {job.id}.", *wording.terms(job, self._config.settings.jobs)])

    async def plan(self, chat_id: str, checked: CheckedSpec, origin: JobOrigin = TYPED) -> Plan:
        job = self._new_job(chat_id, checked, origin)
        project, warnings = await self._admission.examine(job)
        if (problem := self._clock.zone().problem) and not traits.options_of(job).tz:
            warnings.append(problem)
        return Plan(chat_id, checked, origin, project, tuple(warnings))

    def _new_job(self, chat_id: str, checked: CheckedSpec, origin: JobOrigin) -> Job:
        job_id, chat = self._store.jobs.unused_id(), self._store.chats.get(chat_id)
        now, zone = self._clock.now(), self._clock.zone().name
        return lifetime.new_job(job_id, chat, checked, origin, now, zone)

    def arm(self, plan: Plan, reply_to: str | None = None) -> Job:
        job = self._new_job(plan.chat_id, plan.checked, plan.origin)
        self._admission.check_room(job)
        title = one_line(wording.title(job), 60)
        with self._store.transaction():
            self._store.chats.change(
                job.chat_id, lambda chat: evolve(chat, archived=False, title=chat.title or title)
            )
            armed = effects.Armed("Armed", plan.warnings, reply_to)
            self._committer.commit(Decision(job, None, [armed]))
            self._admission.ask_for_trust(job, plan.project)
        return job

    async def plan_update(self, prefix: str, patch: JobPatch) -> Revision:
        job = self.find_live(prefix)
        checked = check_patch(job, patch)
        changed = lifetime.revised(job, checked, self._clock.now(), self._clock.zone().name)
        _, warnings = await self._admission.examine(changed)
        return Revision(changed, job.spec, patch, checked, tuple(warnings))

    def update(
        self, revision: Revision, reply_to: str | None = None, origin: JobOrigin | None = None
    ) -> Job:
        job = self.find_live(revision.job.id)
        # Another update may have come in while this one was planned.
        is_current = job.spec == revision.before
        checked = revision.checked if is_current else check_patch(job, revision.patch)
        job = lifetime.revised(job, checked, self._clock.now(), self._clock.zone().name)
        armed = effects.Armed("Updated", revision.warnings, reply_to)
        decision = Decision(evolve(job, origin=origin or job.origin), None, [armed])
        if not traits.delivers_to(job, "problems"):
            decision.effects.append(effects.SetFindings())
        return self._committer.commit(decision).job

    def set_block(self, job_id: str, block: str) -> None:
        job = self._store.jobs.get(job_id)
        self._committer.commit(Decision(evolve(job, origin=evolve(job.origin, block=block))))

    def pause(self, prefix: str) -> Job:
        job = self.find_live(prefix)
        return job if job.paused else self._committer.commit(lifetime.pause(job)).job

    def pause_all(self, jobs: list[Job], cause: Cause | None = None) -> list[Job]:
        """Returns those that were not paused before."""
        why = because(cause) if cause else None
        with self._store.transaction():
            decisions = (lifetime.pause(job, why) for job in jobs if not job.paused)
            return [self._committer.commit(decision).job for decision in decisions]

    def resume(self, prefix: str) -> Job:
        if not (job := self.find_live(prefix)).paused:
            return job
        with self._store.transaction():
            self._store.chats.change(job.chat_id, lambda chat: evolve(chat, archived=False))
            return self._committer.commit(lifetime.resume(job, self._clock.now())).job

    def remove(self, prefix: str, cause: Cause = Cause.REMOVED) -> Job:
        if row := self._set_aside(prefix):
            return self._remove(self._stand_in(row), cause)
        job = self.find(prefix)
        # A job that ended by itself leaves its findings, and this is how they are dismissed.
        if job.ended and job.id not in self._store.findings.of_project(job.project):
            self.find_live(prefix)
        return self._remove(job, cause)

    def _remove(self, job: Job, cause: Cause) -> Job:
        decision = lifetime.end(job, because(cause))
        decision.effects.append(effects.SetFindings())
        return self._committer.commit(decision).job

    def _stand_in(self, row: SetAside) -> Job:
        """What takes the place of an unreadable job that is removed, so that its id stays."""
        chat = self._store.chats.find(row.chat_id)
        return lifetime.stand_in(
            row.id, row.chat_id, chat.project if chat else "", self._clock.now()
        )

    def run(self, prefix: str) -> Run:
        return self._runner.fire_now(self.find_live(prefix).id, manual=True)

    def stop_loops(self, chat_id: str) -> None:
        for job in self.select(chat_id):
            if job.kind is JobKind.LOOP and job.is_active:
                self._committer.commit(lifetime.end(job, because(Cause.USER_WROTE)))

    def chat_archived(self, chat_id: str) -> None:
        with self._store.transaction():
            self._end_session(chat_id)
            self.pause_all(self.select(chat_id), Cause.CHAT_ARCHIVED)

    def chat_deleted(self, chat_id: str) -> None:
        aside = [row for row in self._store.jobs.aside.values() if row.chat_id == chat_id]
        with self._store.transaction():
            for job in (*self.select(chat_id), *map(self._stand_in, aside)):
                self._remove(job, Cause.CHAT_DELETED)

    def _end_session(self, chat_id: str) -> None:
        if tasks := [job for job in self.select(chat_id) if job.kind is JobKind.TASK]:
            with self._store.transaction():
                for job in tasks:
                    self._remove(job, Cause.SESSION_ENDED)
                self._committer.announcer.tasks_ended(chat_id, tasks)

    async def restart_problems(self) -> list[str]:
        return await self._admission.restart_problems()

    async def prune_runs(self) -> None:
        if keep := self._config.settings.jobs.keep_runs:
            spared = {job.tally.last_run_id for job in self._store.jobs.view()}
            await self._store.runs.prune(self._clock.now() - keep, spared)


def _id_start(prefix: str) -> str:
    """Empty if it would match every job."""
    rest = prefix.strip().lower().removeprefix(JOB_PREFIX)
    return rest and JOB_PREFIX + rest
