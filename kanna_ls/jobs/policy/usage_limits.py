"""Usage limits: which agent a run uses while one is held, and how long the run waits."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from kanna_ls.jobs.policy import traits
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import Job, ModelChoice, RunCheckpoint


def agents_for(job: Job, home: Chat, checkpoint: RunCheckpoint) -> list[ModelChoice]:
    """In order of preference. Work that one has begun is not handed to another."""
    if checkpoint.agent and checkpoint.acted:
        return [checkpoint.agent]
    options = traits.options_of(job)

    def agent(provider: str, model: str | None) -> ModelChoice:
        return ModelChoice(provider, model or (home.model if provider == home.provider else None))

    own = agent(options.provider or home.provider, options.model)
    has_other = options.fallback not in (None, own.provider)
    return [own, agent(options.fallback, None)] if options.fallback and has_other else [own]


def choose(
    held_until: Mapping[ModelChoice, datetime | None], *, ignores_usage_limit: bool
) -> ModelChoice | datetime:
    """The first that is not held, or else the earliest reset. Run now tries the first anyway."""
    for agent, until in held_until.items():
        if until is None or ignores_usage_limit:
            return agent
    return min(filter(None, held_until.values()))


def reset_time(retry_at: datetime | None, limits_met: int, now: datetime) -> datetime:
    """A provider may still refuse after the time that it named. Then each wait is longer."""
    if retry_at and retry_at > now:
        return retry_at
    return now + timedelta(seconds=2 << min(limits_met, 20))
