"""An ACP session, which is one chat."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import acp
from acp import schema

from kanna_ls.clients.acp.blocks import PromptMessage
from kanna_ls.clients.acp.markup import Buttons
from kanna_ls.clients.acp.prompts import Prompts
from kanna_ls.clients.acp.review import COMMANDS, Review
from kanna_ls.clients.acp.transcript import UpdateStream
from kanna_ls.clients.client import Disconnected, Json
from kanna_ls.clients.connection import LazyConnection
from kanna_ls.clients.entries import reading_order
from kanna_ls.clients.output import ClientError
from kanna_ls.server.wire.chats import Chat, EntryPage, OneChat
from kanna_ls.server.wire.projects import Commands, CommandsChanged, Model, Models, Providers
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

Option = schema.SessionConfigOptionSelect
# The host's word for it is the empty text, which editors take for no choice at all.
_DEFAULT = "default"
# ACP leaves the categories that start with an underscore to the agent.
_CATEGORIES = {
    "provider": "_provider",
    "permissions": "mode",
    "model": "model",
    "effort": "thought_level",
}


def _chosen_settings(chat: Chat) -> tuple[str | None, ...]:
    return tuple(getattr(chat, name) for name in _CATEGORIES)


class Options:
    """A chat's provider, model, effort and permissions, as ACP's options."""

    def __init__(self, host: LazyConnection) -> None:
        self._host = host
        # By provider. Listing them may start its agent.
        self._models: dict[str, list[Model]] = {}

    async def of(self, chat: Chat) -> tuple[list[Option], schema.SessionModeState]:
        """A chat's options, and its permissions also as modes, for editors that know no options."""
        known = await self._host.request("kanna/provider/list", Providers, project=chat.project)
        levels = [_value(each.id, each.id.title(), each.description) for each in known.permissions]
        providers = [_value(each.name, each.name, each.missing) for each in known.providers]
        models = [_value(each.id, each.name) for each in await self._models_of(chat)]
        default = _value(_DEFAULT, "Default")
        options = [
            _select("permissions", chat.permissions, levels),
            _select("provider", chat.provider, providers),
            _select("model", chat.model or _DEFAULT, [default, *models]),
        ]
        for provider in known.providers:
            if provider.name == chat.provider and provider.efforts:
                efforts = [_value(each, each.title()) for each in provider.efforts]
                options.append(_select("effort", chat.effort or _DEFAULT, [default, *efforts]))
        modes = [
            schema.SessionMode(id=it.value, name=it.name, description=it.description)
            for it in levels
        ]
        return options, schema.SessionModeState(
            current_mode_id=chat.permissions, available_modes=modes
        )

    async def _models_of(self, chat: Chat) -> list[Model]:
        if chat.provider not in self._models:
            try:
                listed = await self._host.request(
                    "kanna/provider/models", Models, provider=chat.provider, project=chat.project
                )
            except ClientError as failure:
                # The chat must still open, so that another provider can be chosen.
                log.warning("Cannot list the models of %s: %s", chat.provider, failure)
                return []
            self._models[chat.provider] = listed.models
        return self._models[chat.provider]


def _value(value: str, name: str, about: str | None = None) -> schema.SessionConfigSelectOption:
    return schema.SessionConfigSelectOption(value=value, name=name, description=about)


def _select(name: str, current: str, values: Iterable[schema.SessionConfigSelectOption]) -> Option:
    offered = {each.value: each for each in values}
    offered.setdefault(current, _value(current, current))
    title, category, options = name.title(), _CATEGORIES[name], list(offered.values())
    return Option(id=name, name=title, category=category, current_value=current, options=options)


class EditorSession:
    def __init__(self, chat: Chat, mcp_servers: list[Json], editor: acp.Client) -> None:
        self._chat = chat
        self._mcp_servers = mcp_servers
        self._editor = editor
        self._host = LazyConnection(chat.project, self._handle)
        self._to_chat = partial(self._host.request, chatId=chat.id)
        self._options = Options(self._host)
        buttons = Buttons()
        self._updates = UpdateStream(chat.project, buttons, self._update)
        review = Review(self._host, chat.project, buttons)
        ask_permission = partial(editor.request_permission, chat.id)
        self.prompts = Prompts(chat, self._host, self._updates, review, ask_permission)
        self._tasks = Tasks()
        self._sending = Tasks()
        # The host keeps the editor's MCP servers only in memory.
        self._host_has_servers = False

    async def start(self) -> tuple[list[Option], schema.SessionModeState]:
        """Return the session's options. Its commands follow once the caller has answered."""
        options = await self._options.of(self._chat)
        self._in_background(self._offer_commands)
        return options

    async def replay(self) -> None:
        pages = self._host.pages("kanna/chat/history", EntryPage, chatId=self._chat.id)
        entries = [entry async for page in pages for entry in page.entries]
        self._updates.replay(sorted(entries, key=reading_order))

    async def prompt(self, message: PromptMessage) -> schema.StopReason:
        return await self.prompts.answer(message, self._give_servers)

    async def choose(self, name: str, value: object) -> list[Option]:
        if name not in _CATEGORIES:
            raise ClientError(f"The options are {', '.join(_CATEGORIES)}.", "invalid")
        if value == _DEFAULT and name in ("model", "effort"):
            value = ""
        updated = await self._to_chat("kanna/chat/update", OneChat, **{name: value})
        return (await self._options.of(updated.chat))[0]

    async def close(self) -> None:
        await self._tasks.cancel()
        await self._sending.finish()
        if self._host_has_servers:
            # The chat may go on in another client, and these may end with the editor.
            with suppress(ClientError):  # It has been deleted, or its host has gone.
                await self._set_servers([])
        self._host.close()

    async def delete_if_unused(self) -> None:
        """Delete an empty chat, since editors start a session whenever their panel opens."""
        with suppress(ClientError):  # It has been deleted, or its host has gone.
            if self._host.is_connected:
                page = await self._to_chat("kanna/chat/history", EntryPage, limit=1)
                if not page.entries:
                    await self._to_chat("kanna/chat/delete", object)

    async def _give_servers(self) -> None:
        if self._mcp_servers and not self._host_has_servers:
            await self._set_servers(self._mcp_servers)

    async def _set_servers(self, servers: list[Json]) -> None:
        await self._to_chat("kanna/chat/update", object, mcpServers=servers)
        self._host_has_servers = bool(servers)

    def _handle(self, event: object) -> None:
        self.prompts.deliver(event)
        match event:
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
        if _chosen_settings(chat) != _chosen_settings(before):
            self._in_background(self._offer_options)

    async def _offer_options(self) -> None:
        chat = self._chat
        options, _ = await self._options.of(chat)
        if _chosen_settings(chat) == _chosen_settings(self._chat):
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
            except ClientError as failure:
                log.warning("%s", failure)

        self._tasks.start(attempt())

    def _update(self, update: Any) -> None:
        """Send an update. Tasks start in order, so it precedes later updates and responses."""

        async def send() -> None:
            with suppress(ConnectionError):  # The editor has left.
                await self._editor.session_update(self._chat.id, update)

        self._sending.start(send())


def _command(name: str, description: str, hint: str | None) -> schema.AvailableCommand:
    takes = (
        schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint)) if hint else None
    )
    return schema.AvailableCommand(name=name, description=description, input=takes)
