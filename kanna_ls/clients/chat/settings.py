"""Provider, model, effort and permissions: the chat's or, till there is one, those it will get."""

from collections.abc import Callable

from kanna_ls.clients.connection import Connection
from kanna_ls.clients.options import ChatSettings
from kanna_ls.server.wire.chats import Chat
from kanna_ls.server.wire.projects import Provider, Providers


class Settings:
    def __init__(
        self, link: Connection, given: ChatSettings, chat: Callable[[], Chat | None]
    ) -> None:
        self._link, self._chat = link, chat
        # For the chat that the first message creates.
        self.chosen = given.given()
        self.offered = Providers([], "", [], "")

    async def load(self, project: str) -> None:
        self.offered = await self._link.request("kanna/provider/list", Providers, project=project)

    @property
    def provider(self) -> str:
        return self._value("provider") or self.offered.default

    @property
    def model(self) -> str | None:
        return self._value("model")

    @property
    def effort(self) -> str | None:
        return self._value("effort")

    @property
    def permissions(self) -> str:
        return self._value("permissions") or self.offered.default_permissions

    @property
    def abilities(self) -> Provider | None:
        return next((each for each in self.offered.providers if each.name == self.provider), None)

    async def change(self, name: str, value: str) -> None:
        """An empty value means the default."""
        if chat := self._chat():
            await self._link.request("kanna/chat/update", object, chatId=chat.id, **{name: value})
        # A model and an effort belong to their provider.
        dropped = (name, "model", "effort") if name == "provider" else (name,)
        self.chosen = {key: each for key, each in self.chosen.items() if key not in dropped}
        if value:
            self.chosen[name] = value

    def _value(self, name: str) -> str | None:
        chat = self._chat()
        return getattr(chat, name) if chat else self.chosen.get(name)
