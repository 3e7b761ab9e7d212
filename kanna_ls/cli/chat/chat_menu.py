"""The menu of Ctrl-G: the chat's settings, and ways to other chats."""

from functools import partial

from kanna_ls.cli.chat.menus import Menu, Row
from kanna_ls.cli.chat.session import Session
from kanna_ls.cli.output import Failure
from kanna_ls.server.wire.projects import Models


class ChatMenu:
    def __init__(self, session: Session) -> None:
        self._session = session

    def first(self) -> Menu:
        session = self._session
        rows = [
            Row("Provider", session.provider, self._providers),
            Row("Model", session.model or "default", self._models),
        ]
        rows.append(Row("Permissions", session.permissions, self._permissions))
        return Menu("", rows)

    def _setting(self, name: str, value: str, detail: str = "") -> Row:
        return Row(value or "default", detail, partial(self._session.configure, name, value))

    async def _providers(self) -> Menu:
        known = self._session.providers.providers
        rows = [self._setting("provider", each.name, each.missing or "") for each in known]
        return Menu("Provider", rows)

    async def _models(self) -> Menu:
        session, rows = self._session, [self._setting("model", "")]
        try:
            listed = await session.request(
                "kanna/provider/models",
                Models,
                provider=session.provider,
                project=session.project,
            )
            rows += [self._setting("model", each.id, each.name) for each in listed.models]
        except Failure as failure:
            session.transcript.aside(str(failure), "yellow")  # A name can still be typed.
        return Menu(
            "Model: choose one, or type its name", rows, partial(session.configure, "model")
        )

    async def _permissions(self) -> Menu:
        levels = self._session.providers.permissions
        rows = [self._setting("permissions", each.id, each.description) for each in levels]
        return Menu("Permissions", rows)
