"""Creating and changing chats."""

import asyncio
import shlex
from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from kanna_ls.agents.registry import Providers
from kanna_ls.chats.approvals import grant_id
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.model.chat import (
    AssistantEntry,
    Chat,
    ClearedEntry,
    CompactedEntry,
    Entry,
    ErrorEntry,
    PlanEntry,
    QuestionEntry,
    SwitchedEntry,
    ThinkingEntry,
    ToolEntry,
    UserEntry,
)
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.limits import TITLE_CHARS, one_line
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store
from kanna_ls.syntax.messages import listed

COPIED_ENTRIES = 1_000
# Other clients get a turn after this many.
COPIED_AT_ONCE = 25
# What a copy of a conversation holds. Cards stay with their jobs and changes.
_Spoken = (
    UserEntry
    | AssistantEntry
    | ThinkingEntry
    | PlanEntry
    | ToolEntry
    | QuestionEntry
    | ClearedEntry
    | CompactedEntry
    | ErrorEntry
)


def _checked_model(model: str | None) -> str | None:
    model = (model or "").strip()
    if model.startswith("-") or len(model) > TITLE_CHARS or not model.isprintable():
        raise UserError("invalid", f"“{one_line(model)}” is no model's name.", field="model")
    return model or None


@frozen
class ChatPatch:
    """A change to a chat. None leaves a field as it is."""

    title: str | None = None
    archived: bool | None = None
    unread: bool | None = None
    provider: str | None = None
    model: str | None = None
    permissions: Permissions | None = None
    effort: str | None = None
    # The ids of grants to withdraw.
    revoke: tuple[str, ...] = ()


@frozen
class Chats:
    _store: Store
    _transcripts: Transcripts
    _config: Config
    _projects: Projects
    _providers: Providers

    async def default_provider(self, environment: Mapping[str, str]) -> str:
        """Return the configured provider, else a ready one, else that whose error helps most."""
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
        effort: str | None = None,
        file: str | None = None,
    ) -> Chat:
        if file and (existing := self._store.chats.of_file(file, project)):
            return existing
        if provider is None:
            environment = await self._projects.environment_for(project, environment)
            provider = await self.default_provider(environment)
        self._providers.choose(provider)
        self._config.require()
        permissions = permissions or self._config.settings.permissions
        model, effort = _checked_model(model), self._checked_effort(provider, effort or "")
        return self.add(
            project, title or "", provider, model, permissions, effort=effort, file=file
        )

    def _checked_effort(self, provider: str, effort: str) -> str | None:
        if not (effort := effort.strip().lower()):
            return None
        if effort in (efforts := self._providers.get(provider).capabilities.efforts):
            return effort
        takes = f"takes the effort {listed(efforts, 'or')}" if efforts else "takes no effort"
        raise UserError("invalid", f"{provider} {takes}, not “{one_line(effort)}”.", field="effort")

    def add(
        self,
        project: str,
        title: str,
        provider: str,
        model: str | None,
        permissions: Permissions,
        *,
        effort: str | None = None,
        job_id: str | None = None,
        job_title: str | None = None,
        run_label: str | None = None,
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
            effort=effort,
            job_id=job_id,
            job_title=job_title,
            run_label=run_label,
            file=file,
        )
        return self._store.chats.save(chat)

    def update(self, chat_id: str, patch: ChatPatch) -> Chat:
        chat = self._store.chats.get(chat_id)
        if patch.title is not None:
            if not patch.title.strip():
                raise UserError("invalid", "A title cannot be empty.", field="title")
            chat = evolve(chat, title=one_line(patch.title, TITLE_CHARS), run_label=None)
        if patch.provider is not None and patch.provider != chat.provider:
            chat = self._switch(chat, patch.provider)
        if patch.effort is not None:
            chat = evolve(chat, effort=self._checked_effort(chat.provider, patch.effort))
        if patch.model is not None:
            chat = evolve(chat, model=_checked_model(patch.model))
        chat = evolve(
            chat,
            archived=chat.archived if patch.archived is None else patch.archived,
            unread=chat.unread if patch.unread is None else patch.unread,
            permissions=patch.permissions or chat.permissions,
            grants=tuple(each for each in chat.grants if grant_id(each) not in patch.revoke),
        )
        return self._store.chats.save(chat)

    def _switch(self, chat: Chat, name: str) -> Chat:
        provider = self._providers.choose(name)
        if self._store.turns.any_in(chat.id):
            text = f"Switched from {chat.provider} to {provider.name}"
            self._transcripts.add(SwitchedEntry(chat.id, text))
        effort = chat.effort if chat.effort in provider.capabilities.efforts else None
        return evolve(chat, provider=provider.name, model=None, effort=effort)

    async def resume_command(self, chat: Chat, environment: Mapping[str, str]) -> str | None:
        """The line that resumes it in the agent's own program. A worktree is not for that."""
        name = chat.session_provider or ""
        if not chat.session or chat.session_folder or not self._providers.knows(name):
            return None
        environment = await self._projects.environment_for(chat.project, environment)
        line = self._providers.get(name).resume_command(chat.session, environment)
        return line and f"cd {shlex.quote(chat.project)} && {line}"

    def written_in(self, chat_id: str, topic: str) -> None:
        """Note that the user has sent something. `topic` names a chat that has no title yet."""
        chat = self._store.chats.get(chat_id)
        title, now = chat.title or one_line(topic, 60), self._transcripts.now()
        self._store.chats.save(
            evolve(chat, title=title, written_in=True, archived=False, updated_at=now)
        )

    def branch(self, message_id: str, title: str) -> Chat:
        """A new chat that holds one turn of another. Its agent learns that turn as a recap."""
        entries = self._store.entries
        if (message := entries.message(message_id)) is None:
            raise UserError("notFound", "The chat that held this run has been deleted.")
        answers = entries.answers_to(message, COPIED_ENTRIES)
        copied = [each for each in answers if isinstance(each, AssistantEntry | ToolEntry)]
        with self._store.transaction():
            chat = self._empty_copy(self._store.chats.get(message.chat_id), title)
            return self._copy_into(chat.id, [message, *copied], {})

    async def fork(self, message: UserEntry) -> Chat:
        """A new chat with the past up to that message, which its agent learns as a recap."""
        old = self._store.chats.get(message.chat_id)
        past = self._store.entries.before(message, COPIED_ENTRIES)
        copied = [each for each in past if isinstance(each, _Spoken) and not each.is_unfinished]
        chat = self._empty_copy(old, old.title)
        copies: dict[str | None, Entry] = {}
        for start in range(0, len(copied), COPIED_AT_ONCE):
            await asyncio.sleep(0)
            chat = self._copy_into(chat.id, copied[start : start + COPIED_AT_ONCE], copies)
        return chat

    def _empty_copy(self, old: Chat, title: str) -> Chat:
        with self._store.transaction():
            chat = self.add(
                old.project, title, old.provider, old.model, old.permissions, effort=old.effort
            )
            self._store.worktrees.bind_like(chat.id, old.id)  # a copy stays as confined
        return chat

    def _copy_into(
        self, chat_id: str, originals: Sequence[Entry], copies: dict[str | None, Entry]
    ) -> Chat:
        """Copy entries into a chat. `copies` has those made so far, by their original's id."""
        entries = self._store.entries
        with self._store.transaction():
            chat = self._store.chats.get(chat_id)
            for original in originals:
                seq, asked = entries.next_seq(), copies.get(original.reply_to)
                copy = copies[original.id] = evolve(
                    original,
                    id=new_id("entry"),
                    chat_id=chat.id,
                    seq=seq,
                    place=asked.place if asked else seq,
                    reply_to=asked.id if asked else None,
                    actions=(),
                )
                if isinstance(copy, ToolEntry) and (parent := copies.get(copy.parent_id)):
                    copy = evolve(copy, parent_id=parent.id)
                elif isinstance(copy, UserEntry):
                    entries.copy_attachments(original.id, copy.id)
                elif isinstance(copy, ClearedEntry):
                    chat = evolve(chat, context_from=seq)
                elif isinstance(copy, CompactedEntry) and copy.summary:
                    chat = evolve(chat, context_from=seq - 1)
                entries.save_quietly(copy)
            self._store.chats.save_quietly(chat)
        return chat
