"""Changing a chat's settings, and what that does to its turn and its jobs."""

from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from kanna_ls.chats.cards import KEEP_JOBS
from kanna_ls.chats.chats import ChatPatch, Chats
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.dispatch.choices import CommandChoices
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.traits import runs_on
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.service import Jobs
from kanna_ls.model.chat import Action, Chat, NoticeEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job
from kanna_ls.model.spec import JobPatch
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import plural

NAMED_JOBS = 20


@frozen
class ChatSettings:
    _store: Store
    _projects: Projects
    _choices: CommandChoices
    _transcripts: Transcripts
    _chats: Chats
    _turns: Turns
    _jobs: Jobs

    def update(self, chat_id: str, patch: ChatPatch) -> Chat:
        with self._store.transaction():
            before = self._store.chats.get(chat_id)
            after = self._chats.update(chat_id, patch)
            if patch.archived:
                self._jobs.chat_archived(chat_id)
            if (before.provider, before.model) != (after.provider, after.model) and (
                notice := _followers_notice(self._jobs.select(chat_id), before, after)
            ):
                self._transcripts.add(notice)
            if patch.permissions:
                self._turns.follow_permissions(chat_id)
        return self._store.chats.get(chat_id)

    async def keep_jobs(
        self,
        chat_id: str,
        card_id: str,
        previous: Mapping[str, tuple[str, str | None]],
        clients: Mapping[str, str],
    ) -> None:
        """Have jobs name the provider and model, by their id, that they took from their chat."""
        chat = self._store.chats.get(chat_id)
        environment = await self._projects.environment_for(chat.project, clients)
        live = {job.id for job in self._jobs.select(chat_id)}
        kept = {job_id: ran_on for job_id, ran_on in previous.items() if job_id in live}
        # What a job of the chat's provider must name in order not to take the chat's model.
        default = None
        if chat.model and (chat.provider, None) in kept.values():
            default = await self._default_model(chat.provider, environment)
        revisions = []
        for job_id, (provider, model) in kept.items():
            model = model or (default if provider == chat.provider else None)
            patch = JobPatch(options={"provider": provider} | ({"model": model} if model else {}))
            revisions.append(await self._jobs.plan_update(job_id, patch, keeps_environment=True))
        with self._store.transaction():
            card = self._store.entries.find(card_id)
            if isinstance(card, NoticeEntry) and card.chat_id == chat_id and card.actions:
                for revision in revisions:
                    self._jobs.update(revision)
                self._transcripts.save(evolve(card, actions=()))

    async def _default_model(self, provider: str, environment: Mapping[str, str]) -> str:
        for model in await self._choices.list_models(provider, environment):
            if model.is_default:
                return model.id
        message = f"{provider} names no default model. Give each job a model= instead."
        raise UserError("unavailable", message)


def _words(provider: str, model: str | None) -> str:
    return f"{provider} ({model or 'its default model'})"


def _followers_notice(jobs: Sequence[Job], before: Chat, after: Chat) -> NoticeEntry | None:
    """Name the jobs that take their provider or model from the chat, and so change with it."""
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
