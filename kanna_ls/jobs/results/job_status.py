"""How a job stands, for lists."""

from collections.abc import Sequence

from attrs import frozen

from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock, zone_named
from kanna_ls.jobs.policy.budgets import Allowance
from kanna_ls.jobs.results import job_summary, messages
from kanna_ls.model.job import Job, JobKind, RunNotes
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import time_words


@frozen
class JobStatus:
    _store: Store
    _config: Config
    _clock: Clock

    def status_text(self, job: Job) -> str | None:
        """What to show in place of the time of its next fire, which would mislead."""
        now, run = self._clock.now(), self._store.runs.open_of(job)
        if run and run.resumes_at:
            return messages.status(job, run, now)
        if not job.is_active:
            return None
        settings, has_spent = self._config.settings.jobs, job.stats.spend.total.tokens
        may_be_spent, payers = has_spent or job.origin.maker_id, self._store.jobs.ancestors(job)
        if may_be_spent and Allowance(job, payers, now, settings).why_no_run():
            return "budget spent"
        return messages.progress(job, run, settings) if job.kind.repeats else None

    def line(self, job: Job) -> str:
        """One job of `/cron list`."""
        now, next_fire = self._clock.now(), job.cursor.next_fire
        facts = [messages.description(job), job.spec.mode if job.kind is JobKind.CRON else job.kind]
        if job.paused:
            facts.append(f"paused: {job.paused_reason}" if job.paused_reason else "paused")
        if status := self.status_text(job):
            facts.append(status)
        elif next_fire:
            facts.append(f"next {time_words(next_fire, now, zone_named(job.cursor.timezone))}")
        if (run := self._store.runs.last_of(job)) and not run.resumes_at:
            facts.append(f"last run {messages.status(job, run, now)}")
        if (done := self._store.runs.last_done(job)) and done.attention:
            facts.append("needs attention")
        if job.stats.spend.total.tokens:
            facts.append(messages.spend(job, now, self._config.settings.jobs))
        lines = [
            f"{job.id}  {messages.title(job)}",
            " · ".join(facts),
            messages.last_summary(job, done),
        ]
        return "\n  ".join(filter(None, lines))

    def listing(self, chat_id: str) -> str:
        jobs = self._store.jobs
        aside = (row for row in jobs.aside.values() if row.chat_id == chat_id)
        notes = (messages.set_aside(row.id, row.part) for row in aside)
        return "\n".join([*map(self.line, jobs.of_chat(chat_id)), *notes])

    def describe(self, verb: str, job: Job, warnings: Sequence[str] = ()) -> str:
        """Tell an agent what it has done to a job."""
        return "\n".join([f"{verb} {job.id}.", *self._terms(job), *warnings])

    def _terms(self, job: Job) -> list[str]:
        return job_summary.terms(job, self._clock.now(), self._config.settings.jobs)

    def whole(self, job: Job) -> str:
        """Describe a job in full, with its terms, its line and its notes."""
        notes = (job.stats.memory or RunNotes()).notes
        parts = [self.line(job), *self._terms(job), f"As a line: {messages.edit_line(job)}"]
        return "\n".join([*parts, *([f"Its notes:\n{notes}"] if notes else [])])
