"""The menu of Ctrl-G: the chat's settings, and ways to other chats."""

from collections.abc import Callable
from functools import partial

from kanna_ls.clients.chat.buttons import action_rows
from kanna_ls.clients.chat.menus import Menu, Row
from kanna_ls.clients.chat.search import search_menu
from kanna_ls.clients.chat.session import Session
from kanna_ls.clients.output import Failure, when
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.chats import Forked, FoundChat
from kanna_ls.server.wire.projects import Models


class ChatMenu:
    def __init__(self, session: Session, prefill: Callable[[str], None]) -> None:
        """`prefill` puts a text into the draft."""
        self._session, self._prefill = session, prefill
        self._settings = session.settings

    def first(self) -> Menu:
        session = self._session
        rows = [
            Row("Provider", self._settings.provider, self._providers),
            Row("Model", self._settings.model or "default", self._models),
        ]
        if self._settings.abilities and self._settings.abilities.efforts:
            rows.append(Row("Effort", self._settings.effort or "default", self._efforts))
        rows.append(Row("Permissions", self._settings.permissions, self._permissions))
        rows.append(Row("Search", "all that was said in any chat", partial(search_menu, session)))
        if chat := session.chat:
            rows += [
                Row(
                    "Edit and resend",
                    "an earlier message, in a new chat",
                    partial(self._messages, chat.id),
                ),
                Row(
                    "Resume elsewhere",
                    "in the agent's own terminal",
                    partial(self._resume, chat.id),
                ),
            ]
            granted = ((action, grant.text) for grant in chat.grants for action in grant.actions)
            rows += action_rows(session, granted)
        return Menu("", rows)

    def _setting(self, name: str, value: str, detail: str = "") -> Row:
        return Row(value or "default", detail, partial(self._settings.change, name, value))

    async def _providers(self) -> Menu:
        known = self._settings.offered.providers
        rows = [self._setting("provider", each.name, each.missing or "") for each in known]
        return Menu("Provider", rows)

    async def _models(self) -> Menu:
        session, rows = self._session, [self._setting("model", "")]
        try:
            listed = await session.request(
                "kanna/provider/models",
                Models,
                provider=self._settings.provider,
                project=session.project,
            )
            rows += [self._setting("model", each.id, each.name) for each in listed.models]
        except Failure as failure:
            session.transcript.aside(str(failure), "yellow")  # A name can still be typed.
        return Menu(
            "Model: choose one, or type its name", rows, partial(self._settings.change, "model")
        )

    async def _permissions(self) -> Menu:
        levels = self._settings.offered.permissions
        rows = [self._setting("permissions", each.id, each.description) for each in levels]
        return Menu("Permissions", rows)

    async def _efforts(self) -> Menu:
        efforts = self._settings.abilities.efforts if self._settings.abilities else []
        return Menu("Effort", [self._setting("effort", each) for each in ["", *efforts]])

    async def _messages(self, chat_id: str) -> Menu:
        rows = [
            Row(one_line(entry.text), when(entry.at), partial(self._fork, chat_id, entry.id))
            for entry in reversed(self._session.transcript.entries.values())
            if entry.kind == "user" and entry.origin == "user"
        ]
        if not rows:
            raise Failure("You have sent no message in this chat.")
        return Menu("Edit and resend, in a new chat that has the past up to there", rows)

    async def _fork(self, chat_id: str, entry_id: str) -> None:
        forked = await self._session.request(
            "kanna/chat/fork", Forked, chatId=chat_id, entryId=entry_id
        )
        await self._session.switch(forked.chat.id)
        self._prefill(forked.text)

    async def _resume(self, chat_id: str) -> None:
        found = await self._session.request("kanna/chat/get", FoundChat, chatId=chat_id)
        if found.resume_command is None:
            raise Failure("This chat has no session that the agent could resume.")
        self._session.transcript.offer_command(found.resume_command)
