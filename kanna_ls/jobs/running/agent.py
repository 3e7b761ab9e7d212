"""The step of a run in which an agent works."""

import asyncio

from attrs import frozen

from kanna_ls.agents.interface import Typed, Verbatim
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.live_turn import LiveTurn, TurnRequest
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.jobs.commit import Committer
from kanna_ls.jobs.results import wording
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.causes import because
from kanna_ls.jobs.rules.events import Answered, Asked, Began, Finished, LinedUp, Work
from kanna_ls.jobs.running.live_run import LiveRun
from kanna_ls.jobs.running.seats import Seats
from kanna_ls.model.chat import Chat, UserEntry
from kanna_ls.model.job import Cause, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Mode
from kanna_ls.model.turn import Origin, Outcome
from kanna_ls.store.store import Store
from kanna_ls.syntax.wording import duration_words, listed

SUMMARY_CHARS = 200


@frozen
class Answer:
    text: str
    work: Work


class AgentStep:
    def __init__(
        self,
        store: Store,
        config: Config,
        chats: Chats,
        turns: Turns,
        committer: Committer,
        seats: Seats,
    ) -> None:
        self._store = store
        self._config = config
        self._chats = chats
        self._turns = turns
        self._committer = committer
        self.seats = seats

    async def line_up(self, live: LiveRun) -> bool:
        """Wait until the agent may start. False if the chat is busy."""
        if not self.seats.reserve_chat(live):
            return False
        if self._store.runs.get(live.id).tentative:
            await self._store.patiently(lambda: self._committer.record(live.id, LinedUp()))
        return await self.seats.take(live)

    async def take_turn(self, live: LiveRun, prompt: Typed | Verbatim) -> Answer | Finished:
        """After `line_up`. `Finished` is a turn that did not get to its answer."""
        turn = await self._store.patiently(lambda: self._start(live, prompt))
        live.phase = "working"
        timeout = traits.options_of(live.job).timeout or self._config.settings.jobs.timeout
        in_time, _ = await asyncio.wait([turn.outcome], timeout=timeout.total_seconds())
        if not in_time:
            turn.stop()
            await asyncio.wait([turn.outcome])
        self.seats.release(live)
        outcome = turn.outcome.result()
        work = self._work(live, turn, outcome)
        if outcome.status == "completed":
            return Answer(outcome.text, work)
        if not in_time:
            why = because(Cause.TIMED_OUT, duration_words(timeout))
            return Finished(RunStatus.FAILED, why, live.gated, work)
        if outcome.status == "failed":
            why = because(Cause.TURN_FAILED, outcome.error)
            return Finished(RunStatus.FAILED, why, live.gated, work)
        return Finished(RunStatus.CANCELLED, None, live.gated, work)

    def _start(self, live: LiveRun, prompt: Typed | Verbatim) -> LiveTurn:
        job, options = live.job, traits.options_of(live.job)
        chat = self._store.chats.get(job.chat_id)
        if job.spec.mode is Mode.SPAWN:
            chat = self._spawn(live, chat)
        request = TurnRequest(
            chat.id,
            prompt,
            Origin.RUN,
            traits.permissions_of(job),
            options.provider,
            options.model,
            fresh=not options.keep_context,
            patience=self._config.settings.jobs.retry_for,
            job_id=job.id,
            run_id=live.id,
            on_waiting=lambda is_waiting: self._show_waiting(live, is_waiting),
        )
        message = UserEntry(chat.id, prompt.text, origin=Origin.RUN, job_id=job.id)
        turn = self._turns.start(request, message, "refuse")
        self._committer.record(live.id, Began(chat.id, message.id))
        return turn

    def _spawn(self, live: LiveRun, home: Chat) -> Chat:
        job, options = live.job, traits.options_of(live.job)
        provider = options.provider or home.provider
        model = options.model or (home.model if provider == home.provider else None)
        moment = wording.moment(job, self._store.runs.get(live.id).scheduled_at)
        title = f"{one_line(wording.title(job), 50)} · {moment}"
        return self._chats.add(job.project, title, provider, model, home.permissions, job_id=job.id)

    def _show_waiting(self, live: LiveRun, is_waiting: bool) -> None:
        if is_waiting:
            self.seats.slots.free(live.id)
        else:
            self.seats.slots.take_back(live.id)
        self._committer.record(live.id, Asked() if is_waiting else Answered())

    def _work(self, live: LiveRun, turn: LiveTurn, outcome: Outcome) -> Work:
        warnings = []
        if outcome.denied_tools:
            warnings.append(f"Denied: {listed(list(dict.fromkeys(outcome.denied_tools)))}.")
        if turn.untrusted:
            warnings.append("The project is not trusted, so only your own settings were used.")
        budget = traits.options_of(live.job).budget or self._config.settings.jobs.budget
        if budget and budget.unit == "usd" and outcome.usage.tokens and outcome.usage.cost is None:
            warnings.append("This provider tells no cost, so give the budget in tokens: 500k.")
        summary = one_line(live.report.summary if live.report else outcome.text, SUMMARY_CHARS)
        return Work(summary or None, outcome.usage, tuple(warnings), live.report)
