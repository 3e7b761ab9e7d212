"""Finding a run an agent that is at no usage limit, and waiting until there is one."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from kanna_ls.agents.registry import Providers
from kanna_ls.config import Config
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import Cause, Job, ModelChoice, RunCheckpoint
from kanna_ls.model.turn import Failure
from kanna_ls.store.store import Store
from kanna_ls.store.usage_limits import EVERY_MODEL
from kanna_ls.syntax.messages import duration_words
from kanna_ls.tasks import sleep_until

Environment = Mapping[str, str]


class UsageLimits:
    def __init__(self, store: Store, config: Config, clock: Clock, providers: Providers) -> None:
        self._store = store
        self._table = store.usage_limits
        self._config = config
        self._clock = clock
        self._providers = providers
        # Each wakes a run that waits.
        self.waiting: set[asyncio.Event] = set()

    async def choose(self, run: LiveRun, ignores_limit: bool) -> ModelChoice | datetime:
        """Return who works, or when somebody can. If nobody will, the run ends."""
        job, environment = run.job, run.workspace.environment
        home = self._store.chats.get(job.chat_id)
        own, *others = agents_for(job, home, run.checkpoint)
        if missing := await self._providers.get(own.provider).missing(environment):
            run.give_up_if(Reason.of(Cause.PROVIDER_NOT_READY, missing))
        resets = {own: self.until(own, environment)}
        for other in others if resets[own] else ():
            if missing := await self._providers.get(other.provider).missing(environment):
                run.warn(f"The fallback {other.provider} is not ready: {missing}")
            else:
                resets[other] = self.until(other, environment)
        choice = first_free(resets, ignores_usage_limit=ignores_limit)
        longest = self._config.settings.jobs.hold_for
        if isinstance(choice, datetime) and choice - self._clock.now() > longest:
            words = messages.moment(job, choice), duration_words(longest)
            run.give_up_if(Reason.of(Cause.LIMIT_TOO_LONG, *words))
        if isinstance(choice, ModelChoice) and choice != own:
            run.warn(f"It ran on {choice.provider}, because {own.provider} was at a usage limit.")
        return choice

    def until(self, agent: ModelChoice, environment: Environment) -> datetime | None:
        """Return when this agent's limit ends. None if it is at none."""
        return self._table.until(self._account(agent, environment), agent.model, self._clock.now())

    def _account(self, agent: ModelChoice, environment: Environment) -> str:
        return self._providers.get(agent.provider).account(environment)

    def record_limit(
        self, agent: ModelChoice, environment: Environment, limit: Failure, met_before: int
    ) -> datetime:
        """Store the limit that a turn has met, and return when it ends."""
        until = reset_time(limit.retry_at, met_before, self._clock.now())
        model = agent.model if limit.one_model else EVERY_MODEL
        self._table.hold(self._account(agent, environment), until, model)
        return until

    async def clear_limit(self, agent: ModelChoice, environment: Environment) -> None:
        """Forget a limit that has ended early, as a turn that worked has shown."""
        if self.until(agent, environment):
            account = self._account(agent, environment)
            await self._store.write(lambda: self._table.lift(account, agent.model), forever=True)
            for wake in self.waiting:
                wake.set()

    async def wait(
        self, until: datetime, wake: asyncio.Event, is_needed: Callable[[], bool]
    ) -> None:
        self.waiting.add(wake)
        try:
            await sleep_until(until, self._clock.now, wake, is_needed)
        finally:
            self.waiting.discard(wake)


def agents_for(job: Job, home: Chat, checkpoint: RunCheckpoint) -> list[ModelChoice]:
    """List who may work, the preferred first. Work that one has begun goes to no other."""
    if checkpoint.agent and checkpoint.acted:
        return [checkpoint.agent]
    own, fallback = ModelChoice(*traits.runs_on(job, home)), traits.options_of(job).fallback
    if fallback is None or fallback == own.provider:
        return [own]
    return [own, ModelChoice(fallback, home.model if fallback == home.provider else None)]


def first_free(
    resets: Mapping[ModelChoice, datetime | None], *, ignores_usage_limit: bool
) -> ModelChoice | datetime:
    """Return the first agent at no limit, or else the earliest reset."""
    for agent, until in resets.items():
        if until is None or ignores_usage_limit:
            return agent
    return min(filter(None, resets.values()))


def reset_time(retry_at: datetime | None, limits_met: int, now: datetime) -> datetime:
    """Return when to try again. Each wait doubles if the provider refuses past its own time."""
    if retry_at and retry_at > now:
        return retry_at
    return now + timedelta(seconds=2 << min(limits_met, 20))
