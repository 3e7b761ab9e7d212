"""Creating and changing chats."""

from collections.abc import Mapping
from typing import Any

from attrs import evolve

from kanna_ls.chats.services import Services
from kanna_ls.model.chat import Chat, EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import new_id
from kanna_ls.model.limits import TITLE_CHARS, one_line
from kanna_ls.model.turn import Permissions

COPIED_ENTRIES = 1_000


def _checked_model(model: str | None) -> str | None:
    model = (model or "").strip()
    if model.startswith("-") or len(model) > TITLE_CHARS or not model.isprintable():
        raise Refusal("invalid", f"“{one_line(model)}” is no model's name.", field="model")
    return model or None


class Chats:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store

    async def default_provider(self, environment: Mapping[str, str]) -> str:
        """The configured one, else one that is ready, else the one whose error helps most."""
        providers = self._services.providers
        configured = self._services.config.settings.provider
        return configured or await providers.first_ready(environment) or providers.names()[0]

    async def create(
        self,
        project: str,
        environment: Mapping[str, str],
        *,
        title: str | None = None,
        provider: str | None = None,
        model: str | None = None,
        permissions: Permissions | None = None,
        file: str | None = None,
    ) -> Chat:
        if file and (existing := self._store.chats.of_file(file)):
            return existing
        if provider is None:
            environment = await self._services.projects.environment_for(project, environment)
            provider = await self.default_provider(environment)
        self._services.providers.get(provider)
        permissions = permissions or self._services.config.settings.permissions
        return self.add(
            project, title or "", provider, _checked_model(model), permissions, file=file
        )

    def add(
        self,
        project: str,
        title: str,
        provider: str,
        model: str | None,
        permissions: Permissions,
        **fields: Any,
    ) -> Chat:
        now = self._services.transcripts.now()
        title = one_line(title, TITLE_CHARS)
        chat = Chat(
            new_id("chat"), project, provider, permissions, now, now, title, model, **fields
        )
        return self._store.chats.save(chat)

    def update(
        self,
        chat_id: str,
        *,
        title: str | None = None,
        archived: bool | None = None,
        unread: bool | None = None,
        provider: str | None = None,
        model: str | None = None,
        permissions: Permissions | None = None,
    ) -> Chat:
        chat = self._store.chats.get(chat_id)
        if title is not None:
            if not title.strip():
                raise Refusal("invalid", "A title cannot be empty.", field="title")
            chat = evolve(chat, title=one_line(title, TITLE_CHARS))
        if provider is not None and provider != chat.provider:
            chat = evolve(chat, provider=self._services.providers.get(provider).name, model=None)
        if model is not None:
            chat = evolve(chat, model=_checked_model(model))
        plain: dict[str, Any] = {"archived": archived, "unread": unread, "permissions": permissions}
        given = {name: value for name, value in plain.items() if value is not None}
        return self._store.chats.save(evolve(chat, **given))

    def written_in(self, chat_id: str, topic: str) -> None:
        """The user has sent something. `topic` names a chat that has no title yet."""
        chat = self._store.chats.get(chat_id)
        self._store.chats.change(
            chat_id,
            title=chat.title or one_line(topic, 60),
            written_in=True,
            archived=False,
            updated_at=self._services.transcripts.now(),
        )

    def branch(self, message_id: str, title: str) -> Chat:
        """A new chat that holds one turn of another. Its agent learns that turn as a recap."""
        entries = self._store.entries
        if (message := entries.find(message_id)) is None:
            raise Refusal("notFound", "The chat that held this run has been deleted.")
        old = self._store.chats.get(message.chat_id)
        replies = [
            entry
            for entry in entries.after(old.id, message.seq, COPIED_ENTRIES)
            if entry.reply_to == message.id and entry.kind in (EntryKind.ASSISTANT, EntryKind.TOOL)
        ]
        with self._store.transaction():
            chat = self.add(old.project, title, old.provider, old.model, old.permissions)
            reply_to = None
            for entry in (message, *replies):
                ids: dict[str, Any] = {"id": new_id("entry"), "seq": entries.next_seq()}
                copy = entries.save(evolve(entry, chat_id=chat.id, reply_to=reply_to, **ids))
                reply_to = reply_to or copy.id
        return chat
