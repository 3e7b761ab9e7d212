"""One Codex thread: loading it with the current roster of skills, and adding to it."""

import asyncio
import hashlib
import json
import os
from typing import Self

from kanna_ls.agents.codex.server import AppServer
from kanna_ls.agents.interface import AgentError, SessionConfig, SessionLost
from kanna_ls.agents.process import RequestFailed
from kanna_ls.jsonrpc import Json
from kanna_ls.model.turn import McpServer

_NO_SKILLS = "The skills that were listed earlier are no longer available."


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


class Thread:
    """A Codex thread, which its first turn loads, since only a turn brings the roster."""

    def __init__(self, server: AppServer, config: SessionConfig) -> None:
        self.id = ""
        # The roster in its instructions, which come back after a compaction. None: not loaded.
        self.roster: str | None = None
        self._server = server
        self._config = config
        self._tools = [{"type": "function", **spec.definition} for spec in config.tools]
        # A digest of the roster that the model was told last.
        self._told = ""
        # Codex's settings for the folder, once it is loaded.
        self.user_config: Json = {}

    @classmethod
    async def find(cls, server: AppServer, config: SessionConfig, token: str) -> Self:
        """The stored thread that a token names. Raises `SessionLost`.

        A thread keeps the tools that it began with. They still work, since ours only gain options.
        """
        thread = cls(server, config)
        thread.id, _, thread._told = token.partition(" ")
        try:
            path = (await server.call("thread/read", threadId=thread.id))["thread"]["path"]
        except RequestFailed as error:
            raise SessionLost(str(error)) from error
        if not path or "/archived_sessions/" in path or not await _exists(path, config):
            raise SessionLost("Codex has deleted or archived the thread.")
        return thread

    @property
    def token(self) -> str:
        return f"{self.id} {self._told}"

    async def load(self, roster: str) -> None:
        options = await self._options(roster)
        if not self.id:
            # Raw events give a request's usage before its tool calls have run.
            options |= {"dynamicTools": self._tools, "experimentalRawEvents": True}
            started = await self._server.call("thread/start", **options)
            self.id, self._told = started["thread"]["id"], _digest(roster)
        else:
            await self._resume(options)
        self.roster = roster

    async def _resume(self, options: Json) -> None:
        try:
            await self._server.call("thread/resume", **options, threadId=self.id, excludeTurns=True)
        except RequestFailed as error:
            advice = "If another Codex has it open, close that. Otherwise start afresh with /clear."
            raise AgentError(f"{error}. {advice}") from error

    async def unload(self) -> None:
        """Unload the thread, which ends its commands."""
        self.roster = None
        await self._server.unload(self.id)

    async def copy(self) -> str:
        """Fork the thread, and return the id of the copy, which is never stored."""
        options = await self._options(self.roster or "")
        forked = await self._server.call(
            "thread/fork", **options, threadId=self.id, ephemeral=True, excludeTurns=True
        )
        return str(forked["thread"]["id"])

    async def tell_roster(self, roster: str) -> None:
        """Send a changed roster as a message: new instructions count only after a compaction."""
        if self._told != _digest(roster):
            await self.add("developer", roster or _NO_SKILLS)
            self._told = _digest(roster)

    def note_compaction(self) -> None:
        self._told = _digest(self.roster)

    async def add(self, role: str, text: str) -> None:
        await self._server.add_message(self.id, role, text)

    async def codex_skills(self) -> list[Json]:
        """The skills that Codex finds by itself."""
        listed = await self._server.call("skills/list", cwds=[str(self._config.workspace.folder)])
        return [skill for folder in listed["data"] for skill in folder["skills"]]

    async def _options(self, roster: str) -> dict[str, object]:
        project = str(self._config.workspace.folder)
        user_config = self.user_config = (await self._server.call("config/read", cwd=project))[
            "config"
        ]
        instructions = filter(None, (user_config.get("developer_instructions"), roster))
        options: dict[str, object] = {
            "cwd": project,
            "sandbox": "read-only",  # See `approvals.policy`.
            "model": self._config.model,
            # Unless this is named, a resumed thread keeps its old server and model.
            "modelProvider": user_config.get("model_provider") or "openai",
            "developerInstructions": "\n\n".join(instructions) or None,
        }
        overrides: dict[str, object] = {}
        if servers := self._config.mcp_servers:
            overrides["mcp_servers"] = {each.name: _server(each) for each in servers}
        if not self._config.trusted:
            # Codex lists a project's skills whether it is trusted or not.
            brought = [skill for skill in await self.codex_skills() if skill["scope"] == "repo"]
            off = [{"path": skill["path"], "enabled": False} for skill in brought]
            overrides["skills.config"] = off
        return options | {"config": overrides or None}


def _server(server: McpServer) -> Json:
    if server.url:
        return {"url": server.url, "http_headers": dict(server.headers)}
    program, *arguments = server.command
    return {"command": program, "args": arguments, "env": dict(server.environment)}


async def _exists(path: str, config: SessionConfig) -> bool:
    """Whether a file exists. One in a sandbox cannot be checked, and is taken to."""
    return bool(config.workspace.sandbox) or await asyncio.to_thread(os.path.exists, path)
