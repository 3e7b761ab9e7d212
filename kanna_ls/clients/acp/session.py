"""An ACP session, which is one chat."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

from kanna_ls.clients.acp.blocks import Message
from kanna_ls.clients.acp.buttons import Buttons
from kanna_ls.clients.acp.editor import Editor
from kanna_ls.clients.acp.host import Host
from kanna_ls.clients.acp.options import Options, as_update, chosen_settings
from kanna_ls.clients.acp.prompts import Prompts
from kanna_ls.clients.acp.review import COMMANDS, Review
from kanna_ls.clients.acp.transcript import Transcript
from kanna_ls.clients.client import Disconnected, Json
from kanna_ls.clients.entries import reading_order
from kanna_ls.clients.output import Failure
from kanna_ls.server.wire.chats import Chat, Entry, EntryPage, OneChat
from kanna_ls.server.wire.projects import Command, Commands, CommandsChanged
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

_PAGE_ENTRIES = 500


class Session:
    def __init__(self, chat: Chat, mcp_servers: list[Json], editor: Editor) -> None:
        self._chat = chat
        self._mcp_servers = mcp_servers
        self._editor = editor
        self._host = Host(chat.project, self._hear)
        self._options = Options(self._host)
        buttons = Buttons()
        self._transcript = Transcript(chat.project, buttons, self._update)
        self.prompts = Prompts(
            chat,
            self._host,
            self._transcript,
            Review(self._host, chat.project, buttons),
            self._ask_permission,
        )
        self._tasks = Tasks()
        # The host keeps the editor's MCP servers only in memory.
        self._host_has_servers = False

    async def start(self) -> Json:
        """The session's options. Its commands follow once the caller has answered with them."""
        options = await self._options.of(self._chat)
        self._in_background(self._offer_commands)
        return options

    async def replay(self) -> None:
        entries: list[Entry] = []
        cursor = None
        while True:
            page = await self._host.request(
                "kanna/chat/history",
                EntryPage,
                chatId=self._chat.id,
                before=cursor,
                limit=_PAGE_ENTRIES,
            )
            entries += page.entries
            if (cursor := page.cursor) is None:
                return self._transcript.replay(sorted(entries, key=reading_order))

    async def prompt(self, message: Message) -> str:
        return await self.prompts.answer(message, self._give_servers)

    async def choose(self, name: str, value: str) -> Json:
        updated = await self._host.request(
            "kanna/chat/update", OneChat, chatId=self._chat.id, **as_update(name, value)
        )
        return await self._options.of(updated.chat)

    async def close(self) -> None:
        await self._tasks.cancel()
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
            self._update({"sessionUpdate": "session_info_update", "title": chat.title})
        if chat.context != before.context and chat.context.window:
            used, size = chat.context.used, chat.context.window
            self._update({"sessionUpdate": "usage_update", "used": used, "size": size})
        if chat.permissions != before.permissions:
            self._update(
                {"sessionUpdate": "current_mode_update", "currentModeId": chat.permissions}
            )
        if chosen_settings(chat) != chosen_settings(before):
            self._in_background(self._offer_options)

    async def _offer_options(self) -> None:
        chat = self._chat
        options = (await self._options.of(chat))["configOptions"]
        if chosen_settings(chat) == chosen_settings(self._chat):
            self._update({"sessionUpdate": "config_option_update", "configOptions": options})

    async def _offer_commands(self) -> None:
        listed = await self._host.request(
            "kanna/command/list", Commands, project=self._chat.project
        )
        commands = _as_available(each for each in listed.commands if each.available)
        self._update({"sessionUpdate": "available_commands_update", "availableCommands": commands})

    def _in_background(self, work: Callable[[], Awaitable[None]]) -> None:
        async def attempt() -> None:
            try:
                await work()
            except Failure as failure:
                log.warning("%s", failure)

        self._tasks.start(attempt())

    async def _ask_permission(self, request: Json) -> object:
        params = {"sessionId": self._chat.id, **request}
        return await self._editor.call("session/request_permission", params)

    def _update(self, update: Json) -> None:
        self._editor.notify("session/update", {"sessionId": self._chat.id, "update": update})


def _as_available(commands: Iterable[Command]) -> list[Json]:
    described = {each.name: (each.description, each.argument_hint) for each in commands}
    return [
        {"name": name, "description": description} | ({"input": {"hint": hint}} if hint else {})
        for name, (description, hint) in {**described, **COMMANDS}.items()
    ]
