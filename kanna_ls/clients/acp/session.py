"""An ACP session, which is one chat."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import acp
from acp import schema

from kanna_ls.clients.acp.blocks import Message
from kanna_ls.clients.acp.markup import Buttons
from kanna_ls.clients.acp.options import Option, Options, as_update, chosen_settings
from kanna_ls.clients.acp.prompts import Prompts
from kanna_ls.clients.acp.review import COMMANDS, Review
from kanna_ls.clients.acp.transcript import Transcript
from kanna_ls.clients.client import Disconnected, Json
from kanna_ls.clients.connection import LazyConnection
from kanna_ls.clients.entries import reading_order
from kanna_ls.clients.output import Failure
from kanna_ls.server.wire.chats import Chat, EntryPage, OneChat
from kanna_ls.server.wire.projects import Commands, CommandsChanged
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)


class Session:
    def __init__(self, chat: Chat, mcp_servers: list[Json], editor: acp.Client) -> None:
        self._chat = chat
        self._mcp_servers = mcp_servers
        self._editor = editor
        self._host = LazyConnection(chat.project, self._hear)
        self._options = Options(self._host)
        buttons = Buttons()
        self._transcript = Transcript(chat.project, buttons, self._update)
        review = Review(self._host, chat.project, buttons)
        ask_permission = partial(editor.request_permission, chat.id)
        self.prompts = Prompts(chat, self._host, self._transcript, review, ask_permission)
        self._tasks = Tasks()
        self._updates = Tasks()
        # The host keeps the editor's MCP servers only in memory.
        self._host_has_servers = False

    async def start(self) -> tuple[list[Option], schema.SessionModeState]:
        """The session's options. Its commands follow once the caller has answered with them."""
        options = await self._options.of(self._chat)
        self._in_background(self._offer_commands)
        return options

    async def replay(self) -> None:
        entries = [entry async for page in self._host.history(self._chat.id) for entry in page]
        self._transcript.replay(sorted(entries, key=reading_order))

    async def prompt(self, message: Message) -> schema.StopReason:
        return await self.prompts.answer(message, self._give_servers)

    async def choose(self, name: str, value: object) -> list[Option]:
        updated = await self._host.request(
            "kanna/chat/update", OneChat, chatId=self._chat.id, **as_update(name, value)
        )
        return (await self._options.of(updated.chat))[0]

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._updates.finish()
        if self._host_has_servers:
            # The chat may go on in another client, and these may end with the editor.
            with suppress(Failure):  # It has been deleted, or its host has gone.
                await self._set_servers([])
        self._host.close()

    async def delete_if_unused(self) -> None:
        """Editors start a session whenever their panel opens."""
        with suppress(Failure):  # It has been deleted, or its host has gone.
            if self._host.is_connected:
                page = await self._host.request(
                    "kanna/chat/history", EntryPage, chatId=self._chat.id, limit=1
                )
                if not page.entries:
                    await self._host.request("kanna/chat/delete", object, chatId=self._chat.id)

    async def _give_servers(self) -> None:
        if self._mcp_servers and not self._host_has_servers:
            await self._set_servers(self._mcp_servers)

    async def _set_servers(self, servers: list[Json]) -> None:
        await self._host.request(
            "kanna/chat/update", object, chatId=self._chat.id, mcpServers=servers
        )
        self._host_has_servers = bool(servers)

    def _hear(self, news: object) -> None:
        self.prompts.hear(news)
        match news:
            case OneChat(chat=chat) if chat.id == self._chat.id:
                before, self._chat = self._chat, chat
                self._report_changes(before, chat)
            case CommandsChanged(project=self._chat.project):
                self._in_background(self._offer_commands)
            case Disconnected():
                self._host_has_servers = False

    def _report_changes(self, before: Chat, chat: Chat) -> None:
        if chat.title != before.title:
            self._update(schema.SessionInfoUpdate(title=chat.title))
        if chat.context != before.context and chat.context.window:
            self._update(schema.UsageUpdate(used=chat.context.used, size=chat.context.window))
        if chat.permissions != before.permissions:
            self._update(schema.CurrentModeUpdate(current_mode_id=chat.permissions))
        if chosen_settings(chat) != chosen_settings(before):
            self._in_background(self._offer_options)

    async def _offer_options(self) -> None:
        chat = self._chat
        options, _ = await self._options.of(chat)
        if chosen_settings(chat) == chosen_settings(self._chat):
            self._update(schema.ConfigOptionUpdate(config_options=[*options]))

    async def _offer_commands(self) -> None:
        listed = await self._host.request(
            "kanna/command/list", Commands, project=self._chat.project
        )
        own = {
            it.name: (it.description, it.argument_hint) for it in listed.commands if it.available
        }
        commands = [_command(name, *about) for name, about in (own | COMMANDS).items()]
        self._update(schema.AvailableCommandsUpdate(available_commands=commands))

    def _in_background(self, work: Callable[[], Awaitable[None]]) -> None:
        async def attempt() -> None:
            try:
                await work()
            except Failure as failure:
                log.warning("%s", failure)

        self._tasks.start(attempt())

    def _update(self, update: Any) -> None:
        """Send an update. Tasks start in order, so it precedes later updates and responses."""

        async def send() -> None:
            with suppress(ConnectionError):  # The editor has left.
                await self._editor.session_update(self._chat.id, update)

        self._updates.start(send())


def _command(name: str, description: str, hint: str | None) -> schema.AvailableCommand:
    takes = (
        schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
    )
    return schema.AvailableCommand(name=name, description=description, input=takes)
