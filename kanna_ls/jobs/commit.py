"""The only writer of jobs, runs and their cards. It stores decisions, and makes none."""

from attrs import evolve

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results import cards
from kanna_ls.jobs.results.announcer import Announcer
from kanna_ls.jobs.rules import effects, lifetime, traits
from kanna_ls.jobs.rules.causes import because
from kanna_ls.jobs.rules.decide import decide
from kanna_ls.jobs.rules.effects import Decision
from kanna_ls.jobs.rules.events import RunEvent
from kanna_ls.jobs.rules.spending import charged
from kanna_ls.model.chat import ChatStatus, Entry
from kanna_ls.model.job import Cause, Job, JobKind, Run, RunStatus
from kanna_ls.store.store import Store


class Committer:
    def __init__(
        self,
        store: Store,
        config: Config,
        clock: Clock,
        transcripts: Transcripts,
        announcer: Announcer,
    ) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._transcripts = transcripts
        self.announcer = announcer

    def record(self, run_id: str, event: RunEvent) -> Decision:
        """For a stored run."""
        run = self._store.runs.get(run_id)
        return self.decide(self._store.jobs.get(run.job_id), run, event)

    def decide(self, job: Job, run: Run, event: RunEvent) -> Decision:
        settings = self._config.settings.jobs
        return self.commit(decide(job, run, event, self._clock.now(), settings))

    def commit(self, decision: Decision) -> Decision:
        """All of it, or nothing. In what it returns, the run is as stored."""
        with self._store.transaction():
            if decision.run:
                decision.run = self._save_run(decision, decision.run)
            self._store.jobs.save(decision.job)
            for effect in decision.effects:
                self._carry_out(decision.job, effect)
            self.announcer.follow(decision)
        return decision

    def _save_run(self, decision: Decision, run: Run) -> Run:
        job, card = decision.job, None
        if run.status is RunStatus.SKIPPED:
            for effect in decision.effects:
                if isinstance(effect, effects.Join):
                    run = self._joined(run, effect.run_id)
            if job.tally.stretch and job.tally.stretch.reason is not None:
                card = self._put(job, run, cards.skipped(job, run))
        elif not run.tentative:
            summary = run.summary if decision.card_has_summary else None
            card = self._put(job, run, cards.run(job, run, summary))
        if card and card.id != run.card_id:
            run = evolve(run, card_id=card.id)
        return self._store.runs.save(run, job.project)

    def _joined(self, skip: Run, stretch_id: str) -> Run:
        self._store.runs.forget(skip.id)
        if (stretch := self._store.runs.find(stretch_id)) is None:
            return evolve(skip, id=stretch_id)
        return evolve(
            stretch,
            count=stretch.count + skip.count,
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

    def _carry_out(self, job: Job, effect: effects.Effect) -> None:
        """The effects on what is stored. The announcer has those that tell the user."""
        match effect:
            case effects.Missed(count, since):
                self._transcripts.add(cards.missed(job, count, since))
            case effects.Armed():
                self._transcripts.add(cards.armed(job, effect, self._config.settings.jobs))
            case effects.Forget(run):
                self._store.runs.forget(run.id)
            case effects.Charge(payer_id, usage):
                if payer := self._store.jobs.find(payer_id):
                    self._store.jobs.save(charged(payer, usage, self._clock.now()))
            case effects.SetGoal(text):
                self._set_goal(job, text)
            case effects.Retain(count):
                self._archive_surplus(job, count)

    def _set_goal(self, setter: Job, text: str) -> None:
        """A chat has one goal, so this one replaces any other."""
        jobs, now, zone = self._store.jobs, self._clock.now(), self._clock.zone().name
        checked, origin = lifetime.goal_of(setter, text, self._config.settings.jobs)
        for chat in filter(None, map(self._store.chats.find, traits.destination_chats(setter))):
            for old in jobs.of_chat(chat.id):
                if old.kind is JobKind.GOAL:
                    self.commit(lifetime.end(old, because(Cause.GOAL_REPLACED, setter.id)))
            goal = lifetime.new_job(jobs.unused_id(), chat, checked, origin, now, zone)
            self.commit(Decision(goal, None, [effects.Armed("Set the goal")]))

    def _archive_surplus(self, job: Job, retained: int) -> None:
        chats = self._store.chats
        for chat in [each for each in chats.spawned_by(job.id) if not each.written_in][retained:]:
            if chat.status is ChatStatus.IDLE and not chat.has_active_job:
                chats.save(evolve(chat, archived=True))

    def set_aside_unreadable(self) -> None:
        """So that one bad row stops no other job."""
        jobs = self._store.jobs
        for job in jobs.live():
            if part := traits.unreadable_part(job):
                jobs.set_aside(job, part)
        for row in jobs.newly_set_aside():
            self.announcer.set_aside(row)

    def close_lost_run(self, job: Job) -> None:
        """The job waits for a run whose row is gone or cannot be read."""
        self.commit(Decision(evolve(job, tally=evolve(job.tally, open_run_id=None))))
