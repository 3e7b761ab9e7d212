"""The jobs that take their provider or model from their chat, and so change with it."""

from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from kanna_ls.agents.interface import AgentError
from kanna_ls.agents.registry import Providers
from kanna_ls.chats.cards import KEEP_JOBS
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.traits import runs_on
from kanna_ls.jobs.results import messages
from kanna_ls.model.chat import Action, Chat, NoticeEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job
from kanna_ls.model.spec import JobPatch
from kanna_ls.syntax.messages import plural

NAMED_JOBS = 20


@frozen
class PreviousModel:
    """What a job ran on before its chat changed."""

    job_id: str
    provider: str
    model: str | None


def _words(provider: str, model: str | None) -> str:
    return f"{provider} ({model or 'its default model'})"


def notice(jobs: Sequence[Job], before: Chat, after: Chat) -> NoticeEntry | None:
    moved = [
        job
        for job in jobs
        if traits.starts_turn(job) and runs_on(job, before) != runs_on(job, after)
    ]
    if not moved:
        return None
    lines = [f"{plural(len(moved), 'job')} of this chat will follow the change:"]
    for job in moved[:NAMED_JOBS]:
        lines.append(f"{job.id}: {messages.title(job)}, now on {_words(*runs_on(job, after))}")
    if len(moved) > NAMED_JOBS:
        lines.append(f"and {len(moved) - NAMED_JOBS:,} more")
    card = NoticeEntry(after.id, "\n".join(lines), is_status=True)
    kept = [
        {"jobId": job.id, "provider": provider, "model": model}
        for job in moved
        for provider, model in [runs_on(job, before)]
    ]
    title = "Keep it as it was" if len(moved) == 1 else "Keep them as they were"
    button = Action(title, KEEP_JOBS, {"chatId": after.id, "entryId": card.id, "jobs": kept})
    return evolve(card, actions=(button,))


async def patches(
    kept: Sequence[PreviousModel], chat: Chat, providers: Providers, environment: Mapping[str, str]
) -> dict[str, JobPatch]:
    # What a job of the chat's provider must name in order not to take the chat's model.
    default = None
    if chat.model and any(each.provider == chat.provider and not each.model for each in kept):
        default = await _default_model(providers, chat.provider, environment)
    found = {}
    for each in kept:
        model = each.model or (default if each.provider == chat.provider else None)
        options = {"provider": each.provider} | ({"model": model} if model else {})
        found[each.job_id] = JobPatch(options=options)
    return found


async def _default_model(providers: Providers, name: str, environment: Mapping[str, str]) -> str:
    try:
        models = await providers.get(name).models(environment)
    except AgentError as error:
        raise UserError("unavailable", str(error)) from error
    for model in models:
        if model.is_default:
            return model.id
    raise UserError(
        "unavailable", f"{name} names no default model. Give each job a model= instead."
    )
