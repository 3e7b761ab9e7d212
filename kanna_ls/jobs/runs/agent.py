"""The step of a run in which an agent works: one turn."""

import asyncio
import time
from contextlib import suppress

from attrs import evolve, frozen

from kanna_ls.agents.interface import Continue, UserPrompt, Verbatim
from kanna_ls.agents.registry import Providers
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.live_turn import LiveTurn, TurnRequest
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.budgets import reached_cap
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Answered, Asked, Began, Finished, StatusNoteSet
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.runs.briefing import briefing
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.jobs.runs.workspaces import RunWorkspace
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.chat import UserEntry
from kanna_ls.model.errors import StorageError
from kanna_ls.model.job import Cause, ModelChoice, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Mode
from kanna_ls.model.turn import Failure, FailureKind, Origin, Outcome, Usage
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import duration_words, listed

GOING_ON = "Continuing after the usage limit"


@frozen
class TurnSpec:
    """What one turn of a run is for."""

    agent: ModelChoice
    chat_id: str
    work: UserPrompt | Verbatim | Continue
    # It gives a session the job's prompt. Otherwise it goes on in the one that has it.
    is_opening: bool


class AgentStep:
    def __init__(
        self,
        store: Store,
        config: Config,
        clock: Clock,
        providers: Providers,
        chats: Chats,
        turns: Turns,
        writer: JobWriter,
        seats: RunLimiter,
    ) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._providers = providers
        self._chats = chats
        self._turns = turns
        self._writer = writer
        self._seats = seats

    def chat_for(self, live: LiveRun, agent: ModelChoice) -> str:
        """Where the run works. A chat of its own follows it to a fallback."""
        job, run = live.job, self._store.runs.get(live.id)
        if run.message_id and run.chat_id != job.chat_id:
            self._store.chats.change(
                run.chat_id, lambda chat: evolve(chat, provider=agent.provider, model=agent.model)
            )
        if run.message_id or job.spec.mode is Mode.INLINE:
            return run.chat_id
        title, moment = one_line(messages.title(job), 50), messages.moment(job, run.scheduled_at)
        return self._chats.add(
            job.project,
            f"{title} · {moment}",
            agent.provider,
            agent.model,
            self._store.chats.get(job.chat_id).permissions,
            effort=self._effort(live, agent),
            job_id=job.id,
            job_title=title,
            run_label=moment,
        ).id

    async def take_turn(
        self, live: LiveRun, site: RunWorkspace, ask: TurnSpec
    ) -> str | Failure | Finished:
        """The answer, or the usage limit that it met, or how the run ends."""
        timeout = traits.timeout_of(live.job, self._config.settings.jobs)
        turn = live.turn = await self._store.write(lambda: self._start(live, site, ask))
        live.phase, began, overdue = "working", time.monotonic(), None
        await asyncio.wait(
            [turn.outcome], timeout=timeout.total_seconds() - live.checkpoint.seconds
        )
        if not turn.outcome.done():
            overdue = Reason.of(Cause.TIMED_OUT, duration_words(timeout))
            if question := turn.question:
                overdue = Reason.of(
                    Cause.UNANSWERED, duration_words(timeout), one_line(question, 200)
                )
            turn.stop()
            await asyncio.wait([turn.outcome])
        live.turn, outcome = None, turn.outcome.result()
        self._take_stock(live, ask, turn, outcome, time.monotonic() - began)
        return _what_came_of(outcome, reached_cap(live.job, live.checkpoint.usage), overdue)

    def _start(self, live: LiveRun, site: RunWorkspace, ask: TurnSpec) -> LiveTurn:
        job, options, settings = live.job, traits.options_of(live.job), self._config.settings.jobs
        request = TurnRequest(
            ask.chat_id,
            ask.work,
            Origin.RUN,
            traits.permissions_of(job),
            ask.agent.provider,
            ask.agent.model,
            fresh=ask.is_opening and not options.keep_context,
            patience=settings.retry_for,
            job_id=job.id,
            run_id=live.id,
            on_waiting=lambda is_waiting: self._show_waiting(live, is_waiting),
            on_usage=lambda usage: _stop_at_cap(live, usage),
            on_delay=lambda text: self.note(live, text or None),
            project=site.project,
            workspace=site.tree.workspace if site.tree else None,
            effort=self._effort(live, ask.agent),
            briefing=self._briefing(live, site) if ask.is_opening else "",
            background=settings.background,
        )
        text = GOING_ON if isinstance(ask.work, Continue) else ask.work.text
        message = UserEntry(ask.chat_id, text, origin=Origin.RUN, job_id=job.id)
        earlier = self._store.runs.get(live.id).message_id
        turn = self._turns.start(request, message, "queue" if earlier else "refuse")
        prompt_id = earlier if earlier and not ask.is_opening else message.id
        self._writer.record(live.id, Began(ask.chat_id, prompt_id, live.checkpoint.usage))
        return turn

    def _effort(self, live: LiveRun, agent: ModelChoice) -> str | None:
        """A fallback that does not know the level works at its own."""
        options = traits.options_of(live.job)
        is_known = options.effort in self._providers.get(agent.provider).capabilities.efforts
        return options.effort if is_known or agent.provider != options.fallback else None

    def _briefing(self, live: LiveRun, site: RunWorkspace) -> str:
        job, open_change = (
            self._store.jobs.get(live.job.id),
            site.tree.open_change if site.tree else None,
        )
        return briefing(job, self._store.runs.last_done(job), open_change, self._clock.now())

    def note(self, live: LiveRun, note: str | None) -> None:
        # Only the card misses it, and the store has told the user.
        with suppress(StorageError):
            if (run := self._store.runs.get(live.id)).note != note and run.status.is_live:
                self._writer.record(live.id, StatusNoteSet(note))

    def _show_waiting(self, live: LiveRun, is_waiting: bool) -> None:
        if is_waiting:
            self._seats.slots.free(live.id)
        else:
            self._seats.slots.take_back(live.id)
        self._writer.record(live.id, Asked() if is_waiting else Answered())

    def _take_stock(
        self, live: LiveRun, ask: TurnSpec, turn: LiveTurn, outcome: Outcome, seconds: float
    ) -> None:
        before, options = live.checkpoint, traits.options_of(live.job)
        live.checkpoint = evolve(
            before,
            agent=ask.agent,
            acted=before.acted or outcome.failure is None or outcome.failure.acted,
            seconds=before.seconds + seconds,
            usage=before.usage + outcome.usage,
            change_id=turn.change_id or before.change_id,
        )
        live.warn(*outcome.warnings)
        if outcome.denied_tools:
            live.warn(f"Denied: {listed(list(dict.fromkeys(outcome.denied_tools)))}.")
        if turn.untrusted:
            live.warn("The project is not trusted, so only your own settings were used.")
        limits = {"budget": options.budget or self._config.settings.jobs.budget, "cap": options.cap}
        for name, limit in limits.items():
            if (
                limit
                and limit.unit == "usd"
                and outcome.usage.tokens
                and outcome.usage.cost is None
            ):
                live.warn(f"This provider tells no cost, so give the {name} in tokens: 500k.")


def _stop_at_cap(live: LiveRun, in_turn: Usage) -> None:
    if live.turn and (reason := reached_cap(live.job, live.checkpoint.usage + in_turn)):
        live.turn.fail(Failure(FailureKind.REFUSED, reason.words))


def _what_came_of(
    outcome: Outcome, capped: Reason | None, overdue: Reason | None
) -> str | Failure | Finished:
    if capped:
        return Finished(RunStatus.FAILED, capped, answer=outcome.text)
    if outcome.status == "completed":
        return outcome.text
    if overdue:
        return Finished(RunStatus.FAILED, overdue, answer=outcome.text)
    if outcome.failure is None:
        return Finished(RunStatus.CANCELLED, answer=outcome.text)
    if outcome.failure.kind is FailureKind.LIMIT:
        return outcome.failure
    reason = Reason.of(Cause.TURN_FAILED, outcome.failure.message)
    return Finished(RunStatus.FAILED, reason, answer=outcome.text)
