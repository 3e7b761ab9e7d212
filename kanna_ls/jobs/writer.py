"""The only writer of jobs, runs and their cards. It stores decisions, and makes none."""

from attrs import evolve, frozen

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.events import CHANGE_SAVED, listens
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import inheritance, lifecycle, traits
from kanna_ls.jobs.policy.budgets import Allowance, charged
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decide import decide
from kanna_ls.jobs.policy.decision import Armed, Decision
from kanna_ls.jobs.policy.events import RunEvent
from kanna_ls.jobs.policy.ticks import midnight
from kanna_ls.jobs.results import cards, messages
from kanna_ls.jobs.results.notifier import Notifier
from kanna_ls.model import actions
from kanna_ls.model.change import Change
from kanna_ls.model.chat import CronArmedEntry, Entry, RunEntry
from kanna_ls.model.check import Check
from kanna_ls.model.job import Cause, Job, JobKind, Run, RunStatus, Trial
from kanna_ls.model.turn import Grant, Usage
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


@frozen
class JobWriter:
    _store: Store
    _config: Config
    _clock: Clock
    _projects: Projects
    _transcripts: Transcripts
    notifier: Notifier

    def record(self, run_id: str, event: RunEvent) -> Decision:
        """Decide and store what follows from an event of a stored run."""
        run = self._store.runs.get(run_id)
        return self.decide(self._store.jobs.get(run.job_id), run, event)

    def decide(self, job: Job, run: Run, event: RunEvent) -> Decision:
        settings = self._config.settings.jobs
        return self.commit(decide(job, run, event, self._clock.now(), settings))

    def commit(self, decision: Decision) -> Decision:
        """Store a decision in one transaction. In what it returns, the run is as stored."""
        with self._store.transaction():
            if decision.run:
                decision.run = self._save_run(decision, decision.run)
            self._store.jobs.save(decision.job)
            self._carry_out(decision)
            self.notifier.follow(decision)
        if not (traits.can_run_again(decision.job) or decision.job.stats.open_run_id):
            self._projects.of_jobs.forget(decision.job.id)
        return decision

    def allowance(self, job: Job, run_id: str | None = None) -> Allowance:
        """Return what a run may spend, by the limits and the spend that its job has now."""
        job = self._store.jobs.find(job.id) or job
        payers, settings = self._store.jobs.ancestors(job), self._config.settings.jobs
        return Allowance(job, payers, self._clock.now(), settings, self._shared(job, run_id))

    def _shared(self, job: Job, run_id: str | None) -> list[Usage]:
        """Return what counts against the job's budget today, and is not in its own totals."""
        if traits.is_task(job):
            return self._store.runs.spent_by_other_tasks(job, midnight(job, self._clock.now()))
        return self._store.runs.spent_by_live_runs(job.id, run_id) if traits.is_backlog(job) else []

    def bad_config(self) -> Reason | None:
        obstacle = self._config.obstacle
        return Reason.of(Cause.BAD_CONFIG, obstacle) if obstacle else None

    def _save_run(self, decision: Decision, run: Run) -> Run:
        job, card, now = traits.for_run(decision.job, run), None, self._clock.now()
        if run.status is RunStatus.SKIPPED:
            if decision.joined_run_id:
                run = self._joined(run, decision.joined_run_id)
            if job.stats.skip_group and job.stats.skip_group.reason is not None:
                card = self._put(job, run, cards.skipped(job, run, now))
        elif not run.tentative:
            summary = run.summary if decision.card_has_summary else None
            card = self._put(job, run, cards.run(job, run, summary, now))
        if card and card.id != run.card_id:
            run = evolve(run, card_id=card.id)
        return self._store.runs.save(run, job.project)

    def _joined(self, skip: Run, group_id: str) -> Run:
        self._store.runs.forget(skip.id)
        if (skip_group := self._store.runs.find(group_id)) is None:
            return evolve(skip, id=group_id)
        return evolve(
            skip_group,
            count=skip_group.count + skip.count,
            cause=skip.cause,
            reason=skip.reason,
            finished_at=skip.finished_at,
        )

    def _put(self, job: Job, run: Run, card: Entry) -> Entry | None:
        if job.ended and self._store.chats.find(job.chat_id) is None:
            return None
        if run.card_id and (old := self._store.entries.find(run.card_id)):
            return self._transcripts.replace(old, card)
        return self._transcripts.add(card)

    def _carry_out(self, decision: Decision) -> None:
        """Store what follows from a decision. The notifier has the part that tells the user."""
        job = decision.job
        if decision.deleted_run_id:
            self._store.runs.forget(decision.deleted_run_id)
        if decision.charge:
            for payer in self._store.jobs.ancestors(job):
                self._store.jobs.save(charged(payer, decision.charge, self._clock.now()))
        if decision.goal is not None:
            self._set_goal(job, decision.run, decision.goal)
        if decision.missed:
            self._transcripts.add(cards.missed(job, decision.missed))
        if decision.armed:
            self._retire_card(job)
            self._align_tasks(job)
            card = cards.armed(job, decision.armed, self._clock.now(), self._config.settings.jobs)
            decision.job = self._store.jobs.save(evolve(job, card_id=card.id))
            self._transcripts.add(card)
        if decision.ended:
            self._retire_card(job)
            self._store.tasks.drop_queued(job.id)
            self._tell_maker(job)
        if decision.left_running:
            self._transcripts.add(cards.left_running(job))

    def _align_tasks(self, job: Job) -> None:
        """Give a job that is armed or updated the rows that it now has in the list of tasks."""
        tasks = self._store.tasks
        if not traits.waits_for_budget(job):
            tasks.drop_queued(job.id)
        if traits.is_task(job):
            tasks.put(job, "", job.spec.instruction)
        else:
            tasks.delete(job.id, "")

    def _retire_card(self, job: Job) -> None:
        """Take the buttons off the card of a job that has ended, or has a newer card."""
        if job.card_id and (card := self._store.entries.find(job.card_id)):
            show_runs = actions.on_job(actions.SHOW_RUNS, job.id)
            self._transcripts.save(evolve(card, actions=(show_runs,)))

    def _tell_maker(self, child: Job) -> None:
        """Note how a loop or a goal has ended, on the job and the run that began it."""
        maker = self._store.jobs.find(child.origin.maker_id or "")
        if maker is None or not child.kind.repeats:
            return
        sequel = messages.sequel(child)
        self._store.jobs.save(evolve(maker, stats=evolve(maker.stats, sequel=sequel)))
        if (run := self._store.runs.find(child.origin.maker_run_id or "")) and run.finished_at:
            self._amend(maker, evolve(run, sequel=f"Then {sequel}."))

    @listens(CHANGE_SAVED)
    def _attach_change(self, change: Change) -> None:
        """Add its change to a run that a crash has ended, whose work is collected later."""
        run = self._store.runs.find(change.origin.run_id or "")
        if run and run.finished_at and not run.change_id:
            self._amend(self._store.jobs.get(run.job_id), evolve(run, change_id=change.id))

    def set_last_check(self, job: Job, check: Check) -> None:
        """Add a loop's last check to the round that it has followed."""
        if run := self._store.runs.last_done(job):
            self._amend(job, evolve(run, check=check))

    def set_trial(self, job_id: str, trial: Trial) -> None:
        """Store how the job's `verify=` does now, and show that on its card."""
        with self._store.transaction():
            job = self._store.jobs.save(evolve(self._store.jobs.get(job_id), trial=trial))
            if isinstance(card := self._store.entries.find(job.card_id or ""), CronArmedEntry):
                self._transcripts.save(cards.with_trial(card, job))

    def add_grant(self, job_id: str, grant: Grant) -> None:
        if (job := self._store.jobs.find(job_id)) and grant not in job.grants:
            with self._store.transaction():
                self._store.jobs.save(evolve(job, grants=(*job.grants, grant)))

    def redraw_last_card(self, job: Job) -> None:
        """Redraw the last run's card, whose buttons follow the job's options."""
        if (run := self._store.runs.last_done(job)) and run.refused_hosts:
            self._amend(job, run)

    def _amend(self, job: Job, run: Run) -> None:
        """Store a new fact about a run that is over. Nothing follows from it."""
        with self._store.transaction():
            old = self._store.entries.find(run.card_id or "")
            if isinstance(old, RunEntry):
                card = cards.run(traits.for_run(job, run), run, old.summary, self._clock.now())
                self._transcripts.replace(old, card)
            self._store.runs.save(run, job.project)

    def _set_goal(self, setter: Job, run: Run | None, text: str) -> None:
        """Arm a goal in each of the job's chats, in the place of any other there."""
        jobs, now, zone = self._store.jobs, self._clock.now(), self._clock.zone().name
        settings = self._config.settings.jobs
        checked, origin = inheritance.goal_of(setter, run.id if run else None, text, settings)
        for chat in filter(None, map(self._store.chats.find, traits.destination_chats(setter))):
            for old in jobs.of_chat(chat.id):
                if old.kind is JobKind.GOAL:
                    self.commit(Decision(old).end(Reason.of(Cause.GOAL_REPLACED, setter.id)))
            goal = lifecycle.new_job(jobs.unused_id(), chat, checked, origin, now, zone)
            self._projects.of_jobs.pass_on(setter.id, goal.id)
            goal = evolve(goal, environment=setter.environment)
            self.commit(Decision(goal, armed=Armed("Set the goal")))

    def set_aside_unreadable(self) -> None:
        """Set aside the jobs that cannot be read, so that one bad row stops no other job."""
        jobs = self._store.jobs
        for job in jobs.live():
            if part := traits.unreadable_part(job):
                jobs.set_aside(job, part)
        for row in jobs.newly_set_aside():
            self.notifier.set_aside(row)

    def close_lost_run(self, job: Job) -> None:
        """Free a job that waits for a run whose row is gone or cannot be read."""
        self.commit(Decision(evolve(job, stats=evolve(job.stats, open_run_id=None))))
