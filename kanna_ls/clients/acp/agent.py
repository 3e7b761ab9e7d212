"""ACP's methods. Each finds its session, which does the work."""

from collections.abc import Iterable
from datetime import datetime

from kanna_ls import __version__
from kanna_ls.clients.acp.blocks import read_prompt
from kanna_ls.clients.acp.editor import Editor
from kanna_ls.clients.acp.host import Host
from kanna_ls.clients.acp.session import Session
from kanna_ls.clients.client import Json
from kanna_ls.clients.output import Failure
from kanna_ls.server.wire.chats import Chat, ChatPage, OneChat
from kanna_ls.server.wire.inbox import InboxItems

_GREETING = {
    "protocolVersion": 1,
    "agentInfo": {"name": "kanna-ls", "version": __version__},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True},
        "sessionCapabilities": {"list": {}, "close": {}},
    },
    "authMethods": [],
}
# What each method must be given.
_PARAMETERS = {
    "initialize": "protocolVersion",
    "session/new": "cwd and mcpServers",
    "session/load": "sessionId and mcpServers",
    "session/list": "an object",
    "session/prompt": "sessionId and prompt",
    "session/cancel": "sessionId",
    "session/close": "sessionId",
    "session/set_mode": "sessionId and modeId",
    "session/set_config_option": "sessionId, configId and value",
}


class Agent:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._host = Host()
        self._sessions: dict[str, Session] = {}
        self._made_here: set[str] = set()

    async def handle(self, method: str, params: Json) -> Json:
        match method, params:
            case "initialize", {}:
                return _GREETING
            case "session/new", {"cwd": str(project)}:
                return await self._new(project, _mcp_servers(params))
            case "session/load", {"sessionId": str(chat_id)}:
                return await self._load(chat_id, _mcp_servers(params))
            case "session/list", {}:
                return await self._list(params.get("cwd"), params.get("cursor"))
            case "session/prompt", {"sessionId": str(chat_id), "prompt": [*blocks]}:
                return {"stopReason": await self._session(chat_id).prompt(read_prompt(blocks))}
            case "session/cancel", {"sessionId": str(chat_id)}:
                self._session(chat_id).prompts.cancel()
            case "session/close", {"sessionId": str(chat_id)}:
                await self._session(chat_id).prompts.stop()
                await self._close(chat_id)
            case "session/set_mode", {"sessionId": str(chat_id), "modeId": str(level)}:
                await self._session(chat_id).choose("permissions", level)
            case "session/set_config_option", {
                "sessionId": str(chat_id),
                "configId": str(name),
                "value": str(value),
            }:
                options = await self._session(chat_id).choose(name, value)
                return {"configOptions": options["configOptions"]}
            case _ if method in _PARAMETERS:
                raise Failure(f"{method} takes {_PARAMETERS[method]}.", "invalid")
            case _:
                raise Failure(f"kanna-ls has no method {method}.", "unknown")
        return {}

    def let_go(self) -> None:
        """Stop waiting for the turns, which go on, as they do when any editor closes."""
        for session in self._sessions.values():
            session.prompts.let_go()

    async def close(self) -> None:
        for chat_id in list(self._sessions):
            await self._close(chat_id)
        self._host.close()

    async def _new(self, project: str, servers: list[Json]) -> Json:
        made = await self._host.request("kanna/chat/create", OneChat, project=project)
        self._made_here.add(made.chat.id)
        return {"sessionId": made.chat.id, **await self._attach(made.chat, servers).start()}

    async def _load(self, chat_id: str, servers: list[Json]) -> Json:
        found = await self._host.request("kanna/chat/get", OneChat, chatId=chat_id)
        if found.chat.id != chat_id:
            raise Failure(f"A session is loaded by its whole id, as {found.chat.id}.", "notFound")
        if loaded := self._sessions.pop(chat_id, None):
            loaded.prompts.let_go()
            await loaded.close()
        session = self._attach(found.chat, servers)
        await session.replay()
        return await session.start()

    async def _list(self, project: object, cursor: object) -> Json:
        """Jobs spawn thousands of chats. Only those that the inbox points to are listed."""
        page = await self._host.request(
            "kanna/chat/list",
            ChatPage,
            project=project,
            before=cursor,
            archived=False,
            spawned=False,
        )
        chats = page.chats + (await self._spawned_in_inbox(project) if cursor is None else [])
        chats.sort(key=lambda chat: datetime.fromisoformat(chat.updated_at), reverse=True)
        more = {"nextCursor": page.cursor} if page.cursor else {}
        return {"sessions": list(_described(chats)), **more}

    async def _spawned_in_inbox(self, project: object) -> list[Chat]:
        inbox = await self._host.request("kanna/inbox/list", InboxItems, project=project)
        found = [
            await self._host.request("kanna/chat/get", OneChat, chatId=chat_id)
            for chat_id in {item.chat_id for item in inbox.items if item.chat_id}
        ]
        return [each.chat for each in found if each.chat.job_id]

    def _attach(self, chat: Chat, servers: list[Json]) -> Session:
        self._sessions[chat.id] = Session(chat, servers, self._editor)
        return self._sessions[chat.id]

    def _session(self, chat_id: str) -> Session:
        if session := self._sessions.get(chat_id):
            return session
        raise Failure(f"The session {chat_id} is not open. Load it first.", "notFound")

    async def _close(self, chat_id: str) -> None:
        if session := self._sessions.pop(chat_id, None):
            if chat_id in self._made_here:
                await session.delete_if_unused()
            await session.close()


def _described(chats: Iterable[Chat]) -> Iterable[Json]:
    for chat in chats:
        title, at = chat.title or "New chat", chat.updated_at
        yield {"sessionId": chat.id, "cwd": chat.project, "title": title, "updatedAt": at}


def _mcp_servers(params: Json) -> list[Json]:
    match params.get("mcpServers") or []:
        case [*servers]:
            return list(map(_mcp_server, servers))
    raise Failure("mcpServers must be a list.", "invalid")


def _mcp_server(server: object) -> Json:
    match server:
        case {"name": name, "command": command, "args": [*arguments], "env": [*variables]}:
            return {
                "name": name,
                "command": [command, *arguments],
                "env": dict(map(_pair, variables)),
            }
        case {"type": "http", "name": name, "url": url, "headers": [*headers]}:
            return {"name": name, "url": url, "headers": dict(map(_pair, headers))}
    raise Failure(
        "An MCP server needs a name, and command, args and env or an http url.", "invalid"
    )


def _pair(item: object) -> tuple[str, str]:
    match item:
        case {"name": str(name), "value": str(value)}:
            return name, value
    raise Failure("An MCP server's env and headers are lists of {name, value}.", "invalid")
