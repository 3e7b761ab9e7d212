"""Usage limits: which agent a run uses while one is held, and how long the run waits."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from kanna_ls.jobs.policy import traits
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import Job, ModelChoice, RunCheckpoint


def agents_for(job: Job, home: Chat, checkpoint: RunCheckpoint) -> list[ModelChoice]:
    """List who may work, the preferred first. Work that one has begun goes to no other."""
    if checkpoint.agent and checkpoint.acted:
        return [checkpoint.agent]
    options = traits.options_of(job)

    def agent(provider: str, model: str | None) -> ModelChoice:
        return ModelChoice(provider, model or (home.model if provider == home.provider else None))

    own = agent(options.provider or home.provider, options.model)
    has_other = options.fallback not in (None, own.provider)
    return [own, agent(options.fallback, None)] if options.fallback and has_other else [own]


def choose(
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
