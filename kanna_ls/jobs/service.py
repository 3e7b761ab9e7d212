"""The operations on jobs. A button, a typed line and an agent's tool call all end here."""

from collections.abc import Collection, Mapping

from attrs import evolve, frozen

from kanna_ls.events import Events, SessionEnded
from kanna_ls.jobs import names
from kanna_ls.jobs.admission import Admission, Assessment
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.commit import Committer
from kanna_ls.jobs.results import wording
from kanna_ls.jobs.results.overview import Overview
from kanna_ls.jobs.rules import effects, lifetime, traits
from kanna_ls.jobs.rules.causes import Why, because
from kanna_ls.jobs.rules.effects import Decision
from kanna_ls.jobs.rules.kinds import KINDS
from kanna_ls.jobs.running.runner import Runner
from kanna_ls.model.chat import Chat
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Cause, Job, JobKind, JobOrigin, Run
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobPatch, JobSpec
from kanna_ls.projects.projects import Projects
from kanna_ls.store.jobs import SetAside
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import CheckedSpec, check_patch

TYPED = JobOrigin()


@frozen
class Plan:
    """A job that can work. Finding that out waits, and `arm` does not: it fits a transaction."""

    chat_id: str
    checked: CheckedSpec
    origin: JobOrigin
    found: Assessment

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.found.warnings


@frozen
class Revision:
    """The same for `update`. `job` is as the patch leaves it, and `before` its spec until then."""

    job: Job
    before: JobSpec
    patch: JobPatch
    checked: CheckedSpec
    found: Assessment
    # The environment of the client that asks. None: of the last one to write in the project.
    client: Mapping[str, str] | None
    keeps_environment: bool

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.found.warnings


class Jobs:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        projects: Projects,
        committer: Committer,
        admission: Admission,
        runner: Runner,
        overview: Overview,
        events: Events,
    ) -> None:
        self._store = store
        self._clock = clock
        self._projects = projects
        self._committer = committer
        self._admission = admission
        self._runner = runner
        self._overview = overview
        events.on(SessionEnded, lambda event: self._end_session(event.chat_id))

    def find(self, word: str, near: Collection[str] = ()) -> Job:
        return names.find(self._store.jobs, word, near)

    def find_live(self, word: str, near: Collection[str] = ()) -> Job:
        if (job := self.find(word, near)).ended:
            raise _has_ended(job)
        return job

    def id_of(self, word: str, near: Collection[str]) -> str:
        """Also of a job that cannot be read."""
        row = names.set_aside(self._store.jobs, word)
        return row.id if row else self.find(word, near).id

    def names(self, project: str) -> set[str]:
        jobs = self._store.jobs.view()
        return {job.name.lower() for job in jobs if job.name and job.project == project}

    def select(self, chat_id: str | None = None, project: str | None = None) -> list[Job]:
        jobs = self._store.jobs.of_chat(chat_id) if chat_id else self._store.jobs.live()
        return [job for job in jobs if project in (None, job.project)]

    def standing(self, job: Job) -> str | None:
        return self._overview.standing(job)

    def line(self, job: Job) -> str:
        return self._overview.line(job)

    def listing(self, chat_id: str) -> str:
        return self._overview.listing(chat_id)

    def describe(self, verb: str, job: Job) -> str:
        return "\n".join([f"{verb} {job.id}.", *self._overview.terms(job)])

    async def plan(self, chat_id: str, checked: CheckedSpec, origin: JobOrigin = TYPED) -> Plan:
        found = await self._assess(self._store.chats.get(chat_id), checked, origin)
        return Plan(chat_id, checked, origin, found)

    async def try_out(self, chat: Chat, checked: CheckedSpec, origin: JobOrigin) -> tuple[str, ...]:
        """The refusal or the warnings that `plan` would give, in a chat that need not be stored."""
        return (await self._assess(chat, checked, origin)).warnings

    async def _assess(self, chat: Chat, checked: CheckedSpec, origin: JobOrigin) -> Assessment:
        job = self._new_job(chat, checked, origin)
        self._check_name(job)
        if maker := self._maker(origin):
            job = evolve(job, environment=maker.environment)
            project = await self._projects.look_for_job(maker.id, job.project, maker.environment)
        else:
            project = await self._projects.look(job.project)
        found = await self._admission.assess(job, chat, project)
        if (problem := self._clock.zone().problem) and not traits.options_of(job).tz:
            return evolve(found, warnings=(*found.warnings, problem))
        return found

    def _check_name(self, job: Job) -> None:
        """Applying a file may yet take the name from another of its jobs."""
        name = traits.options_of(job).name
        other = names.holder(self._store.jobs, job, name) if name else None
        if other and not (job.origin.file and other.origin.file == job.origin.file):
            names.name_for(self._store.jobs, job)

    def _maker(self, origin: JobOrigin) -> Job | None:
        return self._store.jobs.find(origin.maker_id) if origin.maker_id else None

    def _new_job(self, chat: Chat, checked: CheckedSpec, origin: JobOrigin) -> Job:
        now, zone = self._clock.now(), self._clock.zone().name
        return lifetime.new_job(self._store.jobs.unused_id(), chat, checked, origin, now, zone)

    def arm(self, plan: Plan, reply_to: str | None = None) -> Job:
        job = self._new_job(self._store.chats.get(plan.chat_id), plan.checked, plan.origin)
        self._admission.check_room(job)
        self._admission.check_maker(job)
        job = self._as_found(job, plan.found)
        if maker := self._maker(plan.origin):
            self._projects.pass_on(maker.id, job.id)
            job = evolve(job, environment=maker.environment)
        else:
            job = evolve(job, environment=self._projects.keep_for_job(job.id, job.project))
        title = one_line(wording.title(job), 60)
        with self._store.transaction():
            self._store.chats.change(
                job.chat_id, lambda chat: evolve(chat, archived=False, title=chat.title or title)
            )
            card = plan.found.for_card("Armed", job, reply_to)
            job = self._committer.commit(Decision(job, None, [card])).job
            self._admission.ask_for_trust(job, plan.found.project)
        return job

    def _as_found(self, job: Job, found: Assessment) -> Job:
        tally = evolve(job.tally, has_command=job.tally.has_command or found.has_command)
        return evolve(job, name=names.name_for(self._store.jobs, job), tally=tally)

    async def plan_update(
        self,
        word: str,
        patch: JobPatch,
        client: Mapping[str, str] | None = None,
        *,
        keeps_environment: bool = False,
    ) -> Revision:
        """A job takes the environment of the client that updates it, but not for a mere button."""
        job = self.find_live(word)
        checked = check_patch(job, patch)
        changed = lifetime.revised(job, checked, self._clock.now(), self._clock.zone().name)
        self._check_name(changed)
        if keeps_environment:
            project = await self._projects.look_for_job(job.id, job.project, job.environment)
        else:
            project = await self._projects.look(job.project, client)
        found = await self._admission.assess(changed, self._store.chats.get(job.chat_id), project)
        return Revision(changed, job.spec, patch, checked, found, client, keeps_environment)

    def update(
        self, revision: Revision, reply_to: str | None = None, origin: JobOrigin | None = None
    ) -> Job:
        job = self.find_live(revision.job.id)
        # Another update may have come in while this one was planned.
        is_current = job.spec == revision.before
        checked = revision.checked if is_current else check_patch(job, revision.patch)
        job = lifetime.revised(job, checked, self._clock.now(), self._clock.zone().name)
        job = self._as_found(evolve(job, origin=origin or job.origin), revision.found)
        if not revision.keeps_environment:
            kept = self._projects.keep_for_job(job.id, job.project, revision.client)
            job = evolve(job, environment=kept)
        decision = Decision(job, None, [revision.found.for_card("Updated", job, reply_to)])
        if not traits.delivers_to(job, "problems"):
            decision.effects.append(effects.SetFindings())
        with self._store.transaction():
            self._committer.redraw_last_card(job)
            return self._committer.commit(decision).job

    def set_block(self, job_id: str, block: str) -> None:
        job = self._store.jobs.get(job_id)
        self._rename(evolve(job, origin=evolve(job.origin, block=block)))

    def _rename(self, job: Job) -> None:
        self._committer.commit(Decision(evolve(job, name=names.name_for(self._store.jobs, job))))

    def name_by_headings(self) -> None:
        """For jobs that an earlier version armed from a file."""
        with self._store.transaction():
            for job in self._store.jobs.live():
                is_nameless = job.origin.file and not (job.name or traits.options_of(job).name)
                if is_nameless and names.name_for(self._store.jobs, job):
                    self._rename(job)

    def clear_notes(self, word: str) -> Job:
        job = self.find(word)
        return self._committer.commit(
            Decision(evolve(job, tally=evolve(job.tally, memory=None)))
        ).job

    def pause(self, word: str) -> Job:
        job = self.find_live(word)
        return job if job.paused else self._committer.commit(lifetime.pause(job)).job

    def pause_all(self, jobs: list[Job], cause: Cause | None = None) -> list[Job]:
        """Returns those that were not paused before."""
        why = because(cause) if cause else None
        with self._store.transaction():
            decisions = (lifetime.pause(job, why) for job in jobs if not job.paused)
            return [self._committer.commit(decision).job for decision in decisions]

    def resume(self, word: str) -> Job:
        if not (job := self.find_live(word)).paused:
            return job
        with self._store.transaction():
            self._store.chats.change(job.chat_id, lambda chat: evolve(chat, archived=False))
            return self._committer.commit(lifetime.resume(job, self._clock.now())).job

    def run(self, word: str) -> Run:
        job = self.find(word)
        if not traits.can_run_again(job) or self._store.chats.find(job.chat_id) is None:
            raise _has_ended(job)
        if held := self._runner.try_now(job.id):
            return held
        with self._store.transaction():
            if job.ended:
                is_taken = job.name and names.holder(self._store.jobs, job, job.name)
                revived = evolve(lifetime.revive(job), name=None if is_taken else job.name)
                self._committer.commit(Decision(revived))
            return self._runner.fire_now(job.id, manual=True)

    def stop(self, word: str) -> Job:
        """Its run, and the runs of the loops and goals that carry on from its runs."""
        job = self.find(word)
        if not self._runner.stop(job.id):
            raise Refusal("invalid", f"{job.id} has no run under way.", field="jobId")
        return job

    def remove(self, word: str, cause: Cause = Cause.REMOVED, *, stop: bool = False) -> Job:
        if row := names.set_aside(self._store.jobs, word):
            return self._remove(self._stand_in(row), because(cause))
        job = self.find(word)
        # One that ended by itself may have left findings, a loop or a goal.
        has_findings = job.id in self._store.findings.of_project(job.project)
        if job.ended and not (has_findings or self._carrying_on(job)):
            raise _has_ended(job)
        if stop:
            self._runner.stop(job.id)
        return self._remove(job, because(cause), offers_stop=not stop)

    def _carrying_on(self, job: Job) -> list[Job]:
        """The loops and goals that its runs began."""
        if not (job.tally.runs_done or job.tally.open_run_id):
            return []
        return [heir for heir in self._store.jobs.heirs(job.id) if KINDS[heir.kind].goes_round]

    def _remove(self, job: Job, why: Why, *, offers_stop: bool = False) -> Job:
        with self._store.transaction():
            heirs = self._carrying_on(job)
            for heir in heirs:
                self._committer.commit(lifetime.end(heir, because(Cause.MAKER_REMOVED, job.id)))
            decision = lifetime.end(self._store.jobs.get(job.id) if heirs else job, why)
            decision.effects.append(effects.SetFindings())
            if offers_stop and any(self._runner.is_at_work(each.id) for each in (job, *heirs)):
                decision.effects.append(effects.LeftRunning())
            return self._committer.commit(decision).job

    def _stand_in(self, row: SetAside) -> Job:
        """What takes the place of an unreadable job that is removed, so that its id stays."""
        project = chat.project if (chat := self._store.chats.find(row.chat_id)) else ""
        return lifetime.stand_in(row.id, row.chat_id, project, self._clock.now())

    def stop_loops(self, chat_id: str) -> None:
        for job in self.select(chat_id):
            if job.kind is JobKind.LOOP and job.is_active:
                self._committer.commit(lifetime.end(job, because(Cause.USER_WROTE)))

    def chat_archived(self, chat_id: str) -> None:
        with self._store.transaction():
            self._end_session(chat_id)
            self.pause_all(self.select(chat_id), Cause.CHAT_ARCHIVED)

    def chat_deleted(self, chat_id: str) -> None:
        """With its cards gone, nothing could stop a run that went on."""
        table, why = self._store.jobs, because(Cause.CHAT_DELETED)
        with self._store.transaction():
            for row in [row for row in table.aside.values() if row.chat_id == chat_id]:
                self._remove(self._stand_in(row), why)
            for job_id in [job.id for job in self.select(chat_id)]:
                self._runner.stop(job_id)
                self._remove(table.get(job_id), why)

    def _end_session(self, chat_id: str) -> None:
        if tasks := [job for job in self.select(chat_id) if job.kind is JobKind.TASK]:
            with self._store.transaction():
                for job in tasks:
                    self._remove(self._store.jobs.get(job.id), because(Cause.SESSION_ENDED))
                self._committer.announcer.tasks_ended(chat_id, tasks)

    async def restart_problems(self) -> list[str]:
        return await self._admission.restart_problems()


def _has_ended(job: Job) -> Refusal:
    return Refusal("notFound", f"{job.id} has ended: {job.ended}.", field="jobId")
