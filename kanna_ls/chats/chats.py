"""Creating and changing chats."""

from collections.abc import Mapping

from attrs import evolve, frozen

from kanna_ls.agents.registry import Providers
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.model.chat import AssistantEntry, Chat, ToolEntry
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import new_id
from kanna_ls.model.limits import TITLE_CHARS, one_line
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store

COPIED_ENTRIES = 1_000


def _checked_model(model: str | None) -> str | None:
    model = (model or "").strip()
    if model.startswith("-") or len(model) > TITLE_CHARS or not model.isprintable():
        raise Refusal("invalid", f"“{one_line(model)}” is no model's name.", field="model")
    return model or None


@frozen
class ChatPatch:
    """None leaves a field as it is."""

    title: str | None = None
    archived: bool | None = None
    unread: bool | None = None
    provider: str | None = None
    model: str | None = None
    permissions: Permissions | None = None


class Chats:
    def __init__(
        self,
        store: Store,
        transcripts: Transcripts,
        config: Config,
        projects: Projects,
        providers: Providers,
    ) -> None:
        self._store = store
        self._transcripts = transcripts
        self._config = config
        self._projects = projects
        self._providers = providers

    async def default_provider(self, environment: Mapping[str, str]) -> str:
        """The configured one, else one that is ready, else the one whose error helps most."""
        providers = self._providers
        configured = self._config.settings.provider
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
            environment = await self._projects.environment_for(project, environment)
            provider = await self.default_provider(environment)
        self._providers.get(provider)
        permissions = permissions or self._config.settings.permissions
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
        *,
        job_id: str | None = None,
        file: str | None = None,
    ) -> Chat:
        now = self._transcripts.now()
        chat = Chat(
            new_id("chat"),
            project,
            provider,
            permissions,
            created_at=now,
            updated_at=now,
            title=one_line(title, TITLE_CHARS),
            model=model,
            job_id=job_id,
            file=file,
        )
        return self._store.chats.save(chat)

    def update(self, chat_id: str, patch: ChatPatch) -> Chat:
        chat = self._store.chats.get(chat_id)
        if patch.title is not None:
            if not patch.title.strip():
                raise Refusal("invalid", "A title cannot be empty.", field="title")
            chat = evolve(chat, title=one_line(patch.title, TITLE_CHARS))
        if patch.provider is not None and patch.provider != chat.provider:
            chat = evolve(chat, provider=self._providers.get(patch.provider).name, model=None)
        if patch.model is not None:
            chat = evolve(chat, model=_checked_model(patch.model))
        chat = evolve(
            chat,
            archived=chat.archived if patch.archived is None else patch.archived,
            unread=chat.unread if patch.unread is None else patch.unread,
            permissions=patch.permissions or chat.permissions,
        )
        return self._store.chats.save(chat)

    def written_in(self, chat_id: str, topic: str) -> None:
        """The user has sent something. `topic` names a chat that has no title yet."""
        chat = self._store.chats.get(chat_id)
        title, now = chat.title or one_line(topic, 60), self._transcripts.now()
        self._store.chats.save(
            evolve(chat, title=title, written_in=True, archived=False, updated_at=now)
        )

    def branch(self, message_id: str, title: str) -> Chat:
        """A new chat that holds one turn of another. Its agent learns that turn as a recap."""
        entries = self._store.entries
        if (message := entries.message(message_id)) is None:
            raise Refusal("notFound", "The chat that held this run has been deleted.")
        old = self._store.chats.get(message.chat_id)
        answers = entries.answers_to(message, COPIED_ENTRIES)
        with self._store.transaction():
            chat = self.add(old.project, title, old.provider, old.model, old.permissions)
            place = entries.next_seq()
            first = evolve(message, id=new_id("entry"), chat_id=chat.id, seq=place, place=place)
            entries.save(first)
            for answer in answers:
                if isinstance(answer, AssistantEntry | ToolEntry):
                    copy = evolve(answer, id=new_id("entry"), chat_id=chat.id, reply_to=first.id)
                    entries.save(evolve(copy, seq=entries.next_seq(), place=place))
        return chat
