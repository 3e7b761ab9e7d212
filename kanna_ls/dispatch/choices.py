"""What the argument of each chat command can be, for completing it and for carrying it out."""

import logging
from collections.abc import Mapping

from kanna_ls.agents.interface import Model
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.listing import Listing
from kanna_ls.changes import messages
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.chat import Chat
from kanna_ls.model.command import SETTINGS
from kanna_ls.model.errors import UserError
from kanna_ls.model.turn import PERMISSION_WORDS
from kanna_ls.store.store import Store
from kanna_ls.syntax.chat_commands import DEFAULT, Choices

log = logging.getLogger(__name__)

RECENT_CHANGES = 50


class CommandChoices:
    def __init__(self, store: Store, providers: Providers) -> None:
        self._store = store
        self._providers = providers
        # By provider, as last listed: each model's id and name.
        self.models: dict[str, dict[str, str]] = {}

    def of(self, name: str, chat: Chat | None, commands: Listing) -> Choices:
        """Return a command's choices. With no chat yet, those of every provider are offered."""
        known = self._providers.names()
        providers = [each for each in known if chat is None or each == chat.provider]
        now = str(getattr(chat, name) or DEFAULT) if chat and name in SETTINGS else None
        match name:
            case "help":
                about = {each.name: each.description for each in commands.offered}
                return Choices(about, is_complete=True)
            case "provider":
                return Choices(dict.fromkeys(known, ""), now, is_complete=True)
            case "model":
                models = {DEFAULT: ""}
                for provider in providers:
                    models |= self.models.get(provider, {})
                return Choices(models | {DEFAULT: "the provider's choice"}, now)
            case "effort":
                efforts = {DEFAULT: "the model's choice"}
                for provider in providers:
                    efforts |= dict.fromkeys(self._providers.get(provider).capabilities.efforts, "")
                return Choices(efforts, now, is_complete=True)
            case "permissions":
                levels = {level.value: words for level, words in PERMISSION_WORDS.items()}
                return Choices(levels, now, is_complete=True)
            case "diff" | "undo" if chat:
                return Choices(
                    {
                        each.id: f"{messages.title(each)} · {messages.headline(each)}"
                        for each in self.changes(chat)
                        if name == "diff" or each.state is ChangeState.APPLIED
                    }
                )
        return Choices()

    def changes(self, chat: Chat) -> list[Change]:
        """Return the chat's latest changes, the newest first."""
        found, _ = self._store.changes.page(None, RECENT_CHANGES, chat_id=chat.id)
        return found[::-1]

    async def list_models(self, provider: str, environment: Mapping[str, str]) -> list[Model]:
        """Ask a provider for its models, which are then offered."""
        models = await self._providers.get(provider).models(environment)
        self.models[provider] = {it.id: it.name * (it.name.lower() != it.id) for it in models}
        return models

    async def learn_models(self, chat_id: str | None, environment: Mapping[str, str]) -> None:
        """Ask this chat's provider or, with no chat, every one, unless it has been asked."""
        chat = self._store.chats.find(chat_id or "")
        providers = [chat.provider] if chat else self._providers.names()
        for name in set(providers) - self.models.keys():
            self.models[name] = {}
            try:
                await self.list_models(name, environment)
            except UserError:
                log.info("No models to offer for %s", name)
