"""One job under the pure rules, with no host and no store."""

from datetime import UTC, datetime, timedelta
from itertools import count

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy import lifecycle
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.decide import decide, withdrawal
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.jobs.policy.events import (
    Began,
    Finished,
    Fired,
    HostStopped,
    Result,
    Skipped,
    UsageLimitHit,
)
from kanna_ls.jobs.policy.ticks import advanced, due_ticks
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import (
    Cause,
    JobKind,
    JobOrigin,
    ModelChoice,
    Report,
    Run,
    RunCheckpoint,
    RunStatus,
    TriggerResult,
)
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.model.turn import Permissions, Usage
from kanna_ls.syntax.checked import check_fields, checked_line
from kanna_ls.syntax.message import parse_message

SECOND, MINUTE, HOUR, DAY = (
    timedelta(**{unit: 1}) for unit in ("seconds", "minutes", "hours", "days")
)
START = datetime(2027, 1, 4, tzinfo=UTC)
CHAT = Chat("chat-home", "/project", "claude", Permissions.ASK, START, START)
TOKENS = Usage(900, 100, 0.5)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def checked(line):
    """`loop` and `goal` stand for those jobs, with any options after them."""
    kind, *words = line.split()
    if kind not in ("loop", "goal"):
        return checked_line(parse_message(f"/cron {line}"))
    options = dict(word.split("=") for word in words)
    options |= {"trigger": "verify"} if kind == "loop" else {}
    return check_fields(JobSpec("work", Mode.INLINE, "", options), JobKind(kind))


class Story:
    """`tell("fire begin fail")` calls those methods in turn."""

    def __init__(self, line, now=START, zone="UTC", **settings):
        self.now, self.settings = now, JobSettings(**settings)
        self.job = lifecycle.new_job("cron-story", CHAT, checked(line), JobOrigin(), now, zone)
        self.runs, self.decisions, self._ids = {}, [], count()

    def tell(self, steps):
        for step in steps.split():
            getattr(self, step)()
        return self

    def take(self, decision):
        self.job, run = decision.job, decision.run
        self.decisions.append(decision)
        if run:
            # As `writer.py` does.
            has_card = not run.tentative and run.status is not RunStatus.SKIPPED
            self.runs[run.id] = evolve(run, card_id="card") if has_card else run
        if decision.deleted_run_id:
            del self.runs[decision.deleted_run_id]
        if group := decision.joined_run_id:
            total = self.runs[group].count + self.runs.pop(run.id).count
            self.runs[group] = evolve(run, id=group, count=total)

    def happen(self, event, run=None):
        self.take(decide(self.job, run or self.open, event, self.now, self.settings))

    @property
    def open(self):
        return self.runs.get(self.job.stats.open_run_id)

    @property
    def history(self):
        """Such as `completed overlap×2`: a skip or a failure goes by its cause."""
        return " ".join(
            f"{run.cause or run.status}{f'×{run.count}' * (run.count > 1)}"
            for run in self.runs.values()
            if not run.tentative
        )

    @property
    def standing(self):
        return self.job.ended or (f"paused: {self.job.paused_reason}" if self.job.paused else "")

    def told(self, field):
        """That field of each decision so far."""
        return [getattr(decision, field) for decision in self.decisions]

    def new_run(self, manual=False):
        run_id = f"run-{next(self._ids)}"
        return Run(run_id, self.job.id, CHAT.id, self.now, RunStatus.QUEUED, manual=manual)

    def fire(self, chat_is_free=True):
        if tick := self.job.cursor.next_fire:
            self.now = max(self.now, tick)
            self.job = advanced(self.job, due_ticks(self.job, self.now, tick).next_fire, self.now)
        self.happen(Fired(chat_is_free), self.new_run())

    def fire_busy(self):
        self.fire(chat_is_free=False)

    def by_hand(self):
        self.happen(Fired(), self.new_run(manual=True))

    def begin(self):
        self.happen(Began(CHAT.id, "entry-message"))

    def complete(self, report=None):
        checkpoint = RunCheckpoint(trigger_result=self._gated(), usage=TOKENS, report=report)
        self.happen(
            Finished(RunStatus.COMPLETED, None, evolve(checkpoint, answer="fine"), Result("fine"))
        )

    def hold(self):
        agent = ModelChoice("claude") if self.open.started_at else None
        self.happen(UsageLimitHit(self.now + HOUR, RunCheckpoint(agent=agent)))

    def ok(self):
        self.tell("fire begin complete")

    def meet_goal(self):
        self.complete(Report("fine", goal="met"))

    def give_up(self):
        self.complete(Report("fine", goal="blocked"))

    def fail(self):
        reason = Reason.of(Cause.TURN_FAILED, "no")
        self.happen(Finished(RunStatus.FAILED, reason, RunCheckpoint(trigger_result=self._gated())))

    def bad(self):
        self.tell("fire begin fail")

    def break_gate(self):
        self.happen(Finished(RunStatus.FAILED, Reason.of(Cause.STEP_FAILED, "not found")))

    def stop(self):
        self.happen(Finished(RunStatus.CANCELLED))

    def press_stop(self):
        self.happen(Finished(RunStatus.CANCELLED, Reason.of(Cause.STOPPED)))

    def unmet(self):
        self.happen(Skipped(Reason.of(Cause.UNMET), self._gated()))

    def no_key(self):
        self.happen(Skipped(Reason.of(Cause.PROVIDER_NOT_READY, "no key")))

    def _gated(self):
        command = self.job.spec.options.get("trigger")
        return TriggerResult(command, "digest") if command else None

    def pause(self):
        self.take(Decision(self.job).pause())
        self._withdraw()

    def remove(self):
        self.take(Decision(self.job).end(Reason.of(Cause.REMOVED)))
        self._withdraw()

    def _withdraw(self):
        is_queued = self.open and self.open.status is RunStatus.QUEUED
        if is_queued and (ending := withdrawal(self.job, self.open)):
            self.happen(ending)

    def resume(self):
        self.take(lifecycle.resume(self.job, self.now))

    def next_day(self):
        self.now += DAY

    def crash(self):
        self.happen(HostStopped(handed_over=False))

    def upgrade(self):
        self.happen(HostStopped(handed_over=True))
