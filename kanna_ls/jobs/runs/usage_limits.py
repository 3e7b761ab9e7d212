"""Finding a run an agent that is not at a usage limit, and waiting until there is one."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

from attrs import evolve

from kanna_ls.agents.registry import Providers
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.events import ChatChanged, ChatRemoved, Events
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import usage_limits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import UsageLimitHit
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.job import Cause, ModelChoice
from kanna_ls.model.spec import Mode
from kanna_ls.model.turn import Failure
from kanna_ls.store.store import Store
from kanna_ls.store.usage_limits import UsageLimitTable
from kanna_ls.syntax.messages import duration_words

# asyncio's timers stand still while the machine sleeps, so the wall clock is read this often.
LONGEST_NAP_SECONDS = 30

Environment = Mapping[str, str]


class UsageLimits:
    def __init__(
        self,
        store: Store,
        config: Config,
        clock: Clock,
        providers: Providers,
        turns: Turns,
        writer: JobWriter,
        events: Events,
    ) -> None:
        self._store = store
        self._table = UsageLimitTable(store)
        self._config = config
        self._clock = clock
        self._providers = providers
        self._turns = turns
        self._writer = writer
        self._waiting: set[LiveRun] = set()
        events.on(ChatChanged, lambda event: self._chat_changed(event.chat.id))
        events.on(ChatRemoved, lambda event: self._chat_changed(event.chat.id))

    async def choose(
        self, live: LiveRun, environment: Environment
    ) -> ModelChoice | datetime | Reason:
        """Who works, or when somebody can, or why nobody will."""
        job, now = live.job, self._clock.now()
        own, *others = usage_limits.agents_for(
            job, self._store.chats.get(job.chat_id), live.checkpoint
        )
        if missing := await self._providers.get(own.provider).missing(environment):
            return Reason.of(Cause.PROVIDER_NOT_READY, missing)
        held = {own: self.until(own, environment)}
        for other in others if held[own] else ():
            if missing := await self._providers.get(other.provider).missing(environment):
                live.warn(f"The fallback {other.provider} is not ready: {missing}")
            else:
                held[other] = self.until(other, environment)
        choice, longest = (
            usage_limits.choose(held, ignores_usage_limit=live.ignores_usage_limit),
            self._config.settings.jobs,
        )
        if isinstance(choice, datetime) and choice - now > longest.hold_for:
            words = messages.moment(job, choice), duration_words(longest.hold_for)
            return Reason.of(Cause.LIMIT_TOO_LONG, *words)
        if isinstance(choice, ModelChoice) and choice != own:
            live.warn(f"It ran on {choice.provider}, because {own.provider} was at a usage limit.")
        return choice

    def until(self, agent: ModelChoice, environment: Environment) -> datetime | None:
        return self._table.until(self._account(agent, environment), agent.model, self._clock.now())

    def _account(self, agent: ModelChoice, environment: Environment) -> str:
        return self._providers.get(agent.provider).account(environment)

    async def place(
        self, live: LiveRun, agent: ModelChoice, environment: Environment, limit: Failure
    ) -> None:
        """The run's own turn has met the limit."""
        met, account = live.checkpoint.limits_met, self._account(agent, environment)
        until = usage_limits.reset_time(limit.retry_at, met, self._clock.now())
        live.checkpoint, live.ignores_usage_limit = (
            evolve(live.checkpoint, limits_met=met + 1),
            False,
        )

        def hold() -> None:
            if limit.one_model:
                self._table.hold_model(account, agent.model, until)
            else:
                self._table.hold_account(account, until)
            self._writer.record(live.id, UsageLimitHit(until, live.checkpoint))

        await self._store.write(hold, forever=True)

    async def lift(self, agent: ModelChoice, environment: Environment) -> None:
        """A turn has worked, so a limit has ended early."""
        if self.until(agent, environment):
            account = self._account(agent, environment)
            await self._store.write(lambda: self._table.lift(account, agent.model), forever=True)
            for live in self._waiting:
                live.nudge()

    async def wait(self, live: LiveRun, until: datetime) -> None:
        """Returns early if something has changed that could let the run go on, or end it."""
        nudged = live.nudged = asyncio.Event()
        live.phase, live.waited_for_limit = "queued", True
        self._waiting.add(live)
        try:
            if self._store.runs.get(live.id).resumes_at != until:
                held = UsageLimitHit(until, live.checkpoint)
                await self._store.write(lambda: self._writer.record(live.id, held), forever=True)
            while not nudged.is_set() and (left := until - self._clock.now()).total_seconds() > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left.total_seconds(), LONGEST_NAP_SECONDS)):
                        await nudged.wait()
        finally:
            live.nudged = None
            self._waiting.discard(live)

    async def go_on_waiting(self, live: LiveRun) -> None:
        """After a restart. Its key may come only with the first client, so it is not asked for."""
        until = self._store.runs.get(live.id).resumes_at
        if until and not live.ignores_usage_limit:
            await self.wait(live, until)

    def obstacle(self, live: LiveRun) -> Reason | None:
        """Why a run that has had a turn cannot have another in the same session."""
        run = self._store.runs.get(live.id)
        if run.message_id is None:
            return None
        if run.checkpoint and not self._turns.can_continue(run.message_id):
            return Reason.of(Cause.SESSION_CLEARED)
        # The user's turn waits for the worktree, and the run's next would wait behind that turn.
        is_bound = live.folder_id is not None and live.job.spec.mode is Mode.SPAWN
        if is_bound and self._turns.is_busy(run.chat_id) and not self._turns.is_draining:
            return Reason.of(Cause.CHAT_TAKEN_OVER)
        return None

    def _chat_changed(self, chat_id: str) -> None:
        for live in self._waiting:
            if self._store.runs.get(live.id).chat_id == chat_id and self.obstacle(live):
                live.nudge()
