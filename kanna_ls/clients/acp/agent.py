"""ACP's methods, each of which finds its session, and the connection that serves them."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

import acp
from acp import schema
from acp.core import AgentSideConnection, Connection
from pydantic import ValidationError

from kanna_ls import __version__
from kanna_ls.clients.acp.blocks import read_prompt
from kanna_ls.clients.acp.session import EditorSession
from kanna_ls.clients.client import Json
from kanna_ls.clients.connection import LazyConnection
from kanna_ls.clients.output import ClientError
from kanna_ls.jsonrpc import INTERNAL_ERROR, INVALID_PARAMS
from kanna_ls.server.wire.chats import Chat, ChatPage, OneChat
from kanna_ls.server.wire.inbox import InboxItems

_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
    ),
)
_ERROR_CODES = {"invalid": INVALID_PARAMS, "notFound": -32002}
# For the requests that are still open when the editor leaves, and then for tidying up.
_LEAVING_SECONDS = 10


class KannaAgent:
    """The methods of `acp.Agent` that kanna-ls has. The package calls them by name."""

    _editor: acp.Client

    def __init__(self) -> None:
        self._host = LazyConnection()
        self._sessions: dict[str, EditorSession] = {}
        self._made_here: set[str] = set()

    def on_connect(self, editor: acp.Client) -> None:
        self._editor = editor

    async def initialize(self, **_: object) -> schema.InitializeResponse:
        about = schema.Implementation(name="kanna-ls", version=__version__)
        return schema.InitializeResponse(
            protocol_version=1, agent_info=about, agent_capabilities=_CAPABILITIES, auth_methods=[]
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object], **_: object
    ) -> schema.NewSessionResponse:
        servers = list(map(_mcp_server, mcp_servers))
        chat = (await self._host.request("kanna/chat/create", OneChat, project=cwd)).chat
        self._made_here.add(chat.id)
        session = self._sessions[chat.id] = EditorSession(chat, servers, self._editor)
        options, modes = await session.start()
        return schema.NewSessionResponse(session_id=chat.id, config_options=[*options], modes=modes)

    async def load_session(
        self, session_id: str, mcp_servers: Sequence[object], **_: object
    ) -> schema.LoadSessionResponse:
        servers = list(map(_mcp_server, mcp_servers))
        chat = (await self._host.request("kanna/chat/get", OneChat, chatId=session_id)).chat
        if chat.id != session_id:
            raise ClientError(f"A session is loaded by its whole id, as {chat.id}.", "notFound")
        if loaded := self._sessions.pop(chat.id, None):
            loaded.prompts.detach()
            await loaded.close()
        session = self._sessions[chat.id] = EditorSession(chat, servers, self._editor)
        await session.replay()
        options, modes = await session.start()
        return schema.LoadSessionResponse(config_options=[*options], modes=modes)

    async def list_sessions(
        self, cwd: str | None, cursor: str | None, **_: object
    ) -> schema.ListSessionsResponse:
        """List chats. Of the thousands that jobs spawn, only those that the inbox points to."""
        page = await self._host.request(
            "kanna/chat/list", ChatPage, project=cwd, before=cursor, archived=False, spawned=False
        )
        chats = page.chats + (await self._spawned_in_inbox(cwd) if cursor is None else [])
        chats.sort(key=lambda chat: datetime.fromisoformat(chat.updated_at), reverse=True)
        return schema.ListSessionsResponse(sessions=[*map(_info, chats)], next_cursor=page.cursor)

    async def prompt(
        self, session_id: str, prompt: Sequence[object], **_: object
    ) -> schema.PromptResponse:
        reason = await self._session(session_id).prompt(read_prompt(prompt))
        return schema.PromptResponse(stop_reason=reason)

    async def cancel(self, session_id: str, **_: object) -> None:
        if session := self._sessions.get(session_id):
            session.prompts.cancel()

    async def close_session(self, session_id: str, **_: object) -> None:
        await self._session(session_id).prompts.stop()
        await self._close(session_id)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: object) -> None:
        await self._session(session_id).choose("permissions", mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: object, **_: object
    ) -> schema.SetSessionConfigOptionResponse:
        options = await self._session(session_id).choose(config_id, value)
        return schema.SetSessionConfigOptionResponse(config_options=[*options])

    def detach(self) -> None:
        """Stop waiting for the turns, which go on, as they do when any editor closes."""
        for session in self._sessions.values():
            session.prompts.detach()

    async def close(self) -> None:
        for chat_id in list(self._sessions):
            await self._close(chat_id)
        self._host.close()

    async def _spawned_in_inbox(self, project: str | None) -> list[Chat]:
        inbox = await self._host.request("kanna/inbox/list", InboxItems, project=project)
        found = [
            await self._host.request("kanna/chat/get", OneChat, chatId=chat_id)
            for chat_id in {item.chat_id for item in inbox.items if item.chat_id}
        ]
        return [each.chat for each in found if each.chat.job_id]

    def _session(self, chat_id: str) -> EditorSession:
        if session := self._sessions.get(chat_id):
            return session
        raise ClientError(f"The session {chat_id} is not open. Load it first.", "notFound")

    async def _close(self, chat_id: str) -> None:
        if session := self._sessions.pop(chat_id, None):
            if chat_id in self._made_here:
                await session.delete_if_unused()
            await session.close()


def _info(chat: Chat) -> schema.SessionInfo:
    title, at = chat.title, chat.updated_at
    return schema.SessionInfo(session_id=chat.id, cwd=chat.project, title=title, updated_at=at)


def _mcp_server(server: object) -> Json:
    match server:
        case schema.McpServerStdio(name=name, command=program, args=arguments, env=variables):
            environment = {each.name: each.value for each in variables}
            return {"name": name, "command": [program, *arguments], "env": environment}
        case schema.HttpMcpServer(name=name, url=url, headers=headers):
            return {"name": name, "url": url, "headers": {it.name: it.value for it in headers}}
    raise ClientError("An MCP server must be of the type stdio or http.", "invalid")


def run_agent() -> None:
    """Serve an editor on standard input and output, until it leaves."""
    asyncio.run(_serve())


async def _serve() -> None:
    agent, handling = KannaAgent(), set[asyncio.Task[Any]]()

    async def handle(method: str, params: object, is_notification: bool) -> object:
        task = asyncio.current_task()
        assert task
        handling.add(task)
        task.add_done_callback(handling.discard)
        try:
            return await route(method, params or {}, is_notification)
        except ClientError as failure:
            code = _ERROR_CODES.get(failure.reason or "", INTERNAL_ERROR)
            raise acp.RequestError(code, str(failure)) from failure
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors())
            raise acp.RequestError(INVALID_PARAMS, "; ".join(faults)) from error

    reader, writer = await acp.stdio_streams()
    connection = Connection(handle, writer, reader, listening=False)
    _, route = AgentSideConnection.attach(cast(acp.Agent, agent), connection)
    listening = asyncio.create_task(connection.main_loop())
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, listening.cancel)
    await listening
    with suppress(TimeoutError, ConnectionError):
        async with asyncio.timeout(_LEAVING_SECONDS):
            await asyncio.sleep(0)  # A prompt that came with the last lines has yet to begin.
            agent.detach()
            if handling:
                await asyncio.wait(handling)
            await agent.close()
            await writer.drain()
            writer.close()
            await writer.wait_closed()
