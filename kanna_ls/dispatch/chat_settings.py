"""Changing a chat's settings, and what that does to its turn and its jobs."""

from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from kanna_ls.agents.registry import Providers
from kanna_ls.chats.chats import ChatPatch, Chats
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.dispatch import inherited_settings
from kanna_ls.jobs.service import Jobs
from kanna_ls.model.chat import Chat, NoticeEntry
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


@frozen
class ChatSettings:
    _store: Store
    _projects: Projects
    _providers: Providers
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
                notice := inherited_settings.notice(self._jobs.select(chat_id), before, after)
            ):
                self._transcripts.add(notice)
            if patch.permissions:
                self._turns.follow_permissions(chat_id)
        return self._store.chats.get(chat_id)

    async def keep_jobs(
        self,
        chat_id: str,
        card_id: str,
        kept: Sequence[inherited_settings.PreviousModel],
        clients: Mapping[str, str],
    ) -> None:
        """Have jobs name the provider and model that they used to take from their chat."""
        chat = self._store.chats.get(chat_id)
        environment = await self._projects.environment_for(chat.project, clients)
        live = {job.id for job in self._jobs.select(chat_id)}
        patches = await inherited_settings.patches(
            [each for each in kept if each.job_id in live], chat, self._providers, environment
        )
        revisions = [
            await self._jobs.plan_update(job_id, patch, keeps_environment=True)
            for job_id, patch in patches.items()
        ]
        with self._store.transaction():
            card = self._store.entries.find(card_id)
            if isinstance(card, NoticeEntry) and card.chat_id == chat_id and card.actions:
                for revision in revisions:
                    self._jobs.update(revision)
                self._transcripts.save(evolve(card, actions=()))
