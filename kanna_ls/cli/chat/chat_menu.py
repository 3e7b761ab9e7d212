"""The menu of Ctrl-G: the chat's settings, and ways to other chats."""

from collections.abc import Callable
from functools import partial

from kanna_ls.cli.chat.buttons import action_rows
from kanna_ls.cli.chat.menus import Menu, Row
from kanna_ls.cli.chat.session import Session
from kanna_ls.cli.output import Failure, when
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.chats import Forked, FoundChat, Matches
from kanna_ls.server.wire.projects import Models


class ChatMenu:
    def __init__(self, session: Session, prefill: Callable[[str], None]) -> None:
        """`prefill` puts a text into the draft."""
        self._session, self._prefill = session, prefill

    def first(self) -> Menu:
        session = self._session
        rows = [
            Row("Provider", session.provider, self._providers),
            Row("Model", session.model or "default", self._models),
        ]
        if session.abilities and session.abilities.efforts:
            rows.append(Row("Effort", session.effort or "default", self._efforts))
        rows.append(Row("Permissions", session.permissions, self._permissions))
        rows.append(Row("Search", "all that was said in any chat", self._search))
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

    async def _efforts(self) -> Menu:
        efforts = self._session.abilities.efforts if self._session.abilities else []
        return Menu("Effort", [self._setting("effort", each) for each in ["", *efforts]])

    async def _search(self) -> Menu:
        return Menu("Search all chats for", typed=self._matches)

    async def _matches(self, query: str) -> Menu:
        session = self._session
        found = await session.request("kanna/chat/search", Matches, query=query)
        rows = [
            Row(
                match.text,
                f"{when(match.at)} · {match.title}",
                partial(session.show_match, match.chat_id, match.entry_id),
            )
            for match in found.matches
        ]
        if not rows:
            return Menu(f"No chat has “{one_line(query)}”. Search for", typed=self._matches)
        return Menu("Matches, the newest first", rows)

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
