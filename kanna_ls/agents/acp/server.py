"""One agent's process, and the requests that set up its sessions."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve

from kanna_ls import __version__
from kanna_ls.agents.acp.quirks import Agent
from kanna_ls.agents.endpoint import shell_line
from kanna_ls.agents.interface import AgentError, Model, SessionConfig, SessionLost
from kanna_ls.agents.wire.lines import Json
from kanna_ls.agents.wire.rpc import Client, RpcError, RpcPeer
from kanna_ls.config import ProviderSettings
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import FailureKind, McpServer
from kanna_ls.model.workspace import Program, SandboxAccess
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import claude_folder, codex_folder, home_folder

_PROTOCOL_VERSION = 1
_LOGIN_REQUIRED = -32000
# The modes in which agents ask before they act. Some start in one where they do not.
_ASKING_MODES = ("default", "read-only")
# A refresh token works once, so a sandboxed run that used one would log the user out.
_RENEWING_LOGINS = (
    *("platform.claude.com", "console.anthropic.com", "auth.openai.com", "oauth2.googleapis.com"),
)


class Server(RpcPeer):
    def __init__(
        self,
        agent: Agent,
        settings: ProviderSettings,
        processes: ProcessRunner,
        client: Client | None,
    ) -> None:
        super().__init__(agent.name, processes, client)
        self.agent = agent
        self._settings = settings
        self._capabilities: Json = {}
        self._how_to_log_in = ""

    async def launch(
        self, words: Sequence[str], launch: SessionConfig, tools_url: str | None
    ) -> None:
        """The caller closes the server, also when this fails."""
        program = await asyncio.to_thread(self._program, words, launch, tools_url)
        await self.start(program, launch.workspace)
        # With no `fs` and no `terminal`: we would do that work outside the sandbox.
        greeting = await self.call(
            "initialize",
            protocolVersion=_PROTOCOL_VERSION,
            clientCapabilities={},
            clientInfo={"name": "kanna-ls", "version": __version__},
        )
        if (version := greeting.get("protocolVersion")) != _PROTOCOL_VERSION:
            message = f"{self.name} speaks version {version} of ACP, and kanna-ls only version 1."
            raise AgentError(message, FailureKind.REFUSED)
        self._capabilities = greeting.get("agentCapabilities") or {}
        ways = (each.get("description") or each["name"] for each in greeting.get("authMethods", ()))
        self._how_to_log_in = next(ways, "Log in with its own command")
        if self.agent.login is not None:
            login = shell_line([self._settings.command[0], *self.agent.login])
            self._how_to_log_in = f"Log in with `{login}`, or set its API key"

    def can(self, group: str, capability: str) -> bool:
        """Some are declared with `true`, and some with an empty object."""
        return (self._capabilities.get(group) or {}).get(capability) not in (None, False)

    async def new_session(self, folder: Path, servers: Sequence[McpServer]) -> Json:
        try:
            return await self.call("session/new", cwd=str(folder), mcpServers=_listed(servers))
        except RpcError as error:
            raise self.explained(error) from error

    async def resume(self, session: str, folder: Path, servers: Sequence[McpServer]) -> Json:
        """`session/load` replays the past as updates, which the caller drops."""
        resumes = self.can("sessionCapabilities", "resume")
        if not (resumes or self._capabilities.get("loadSession")):
            raise SessionLost(f"{self.name} cannot resume a session.")
        method = "session/resume" if resumes else "session/load"
        try:
            return await self.call(
                method, sessionId=session, cwd=str(folder), mcpServers=_listed(servers)
            )
        except RpcError as error:
            if error.error.get("code") == _LOGIN_REQUIRED:
                raise self.explained(error) from error
            # Agents have no common code for a session that is gone.
            raise SessionLost(str(error)) from error

    async def configure(self, session: str, offered: Json, model: str | None) -> None:
        """`offered` is the agent's answer when the session was made or resumed."""
        if mode := _option(offered, "mode"):
            modes = [each["value"] for each in _values(mode)]
            if (asking := _asking(modes)) and asking != mode["currentValue"]:
                await self._choose(session, mode, asking)
        elif states := offered.get("modes"):
            modes = [each["id"] for each in states["availableModes"]]
            if (asking := _asking(modes)) and asking != states["currentModeId"]:
                await self.call("session/set_mode", sessionId=session, modeId=asking)
        if not model:
            return
        if (option := _option(offered, "model")) is None:
            message = f"{self.name} lets no model be chosen. Leave the model unset."
            raise AgentError(message, FailureKind.REFUSED)
        if model != option["currentValue"]:
            await self._choose(session, option, model)

    def explained(self, error: RpcError) -> AgentError:
        """The protocol has a code for a missing login, and for no other kind of failure."""
        details = error.error.get("data")
        details = (
            details.get("details") or details.get("message")
            if isinstance(details, dict)
            else details
        )
        cause = one_line(": ".join(map(str, filter(None, [error.error["message"], details]))), 600)
        message = f"{self.name} failed: {cause.removeprefix('Internal error: ').rstrip('.')}."
        if error.error.get("code") == _LOGIN_REQUIRED:
            return AgentError(f"{message} {self._how_to_log_in.rstrip('.')}.", FailureKind.AUTH)
        return AgentError(f"{message} Try again, or use another model.", FailureKind.REFUSED)

    async def _choose(self, session: str, option: Json, value: str) -> None:
        try:
            await self.call(
                "session/set_config_option", sessionId=session, configId=option["id"], value=value
            )
        except RpcError as error:
            raise self.explained(error) from error

    def _program(
        self, words: Sequence[str], launch: SessionConfig, tools_url: str | None
    ) -> Program:
        environment = launch.workspace.environment
        # The user's proxy cannot reach our tools.
        direct = environment.get("no_proxy") or environment.get("NO_PROXY")
        direct = ",".join(filter(None, [direct, "127.0.0.1"]))
        variables = {"no_proxy": direct, "NO_PROXY": direct, **self.agent.variables(launch)}
        return Program(words, variables, self._needs(words, launch, tools_url))

    def _needs(
        self, words: Sequence[str], launch: SessionConfig, tools_url: str | None
    ) -> SandboxAccess:
        own, environment = (
            self.agent.needs(launch.workspace.environment),
            launch.workspace.environment,
        )
        homes = (claude_folder(environment), codex_folder(environment))
        skills = (each / "skills" for each in (*homes, home_folder(environment) / ".agents"))
        scripts = (Path(word) for word in words[1:] if os.path.isabs(word) and os.path.isfile(word))
        return evolve(
            own,
            read=(*own.read, *skills, *scripts),
            variables=(*own.variables, *filter(None, [self._settings.key_env])),
            urls=(*own.urls, *filter(None, [self._settings.base_url, tools_url])),
            barred=_RENEWING_LOGINS,
            read_only=launch.read_only,
        )


def models_in(offered: Json) -> list[Model]:
    option = _option(offered, "model")
    return (
        [
            Model(each["value"], each["name"], each["value"] == option["currentValue"])
            for each in _values(option)
        ]
        if option
        else []
    )


def _option(offered: Json, category: str) -> Json | None:
    options = offered.get("configOptions") or ()
    return next(
        (o for o in options if (o.get("category"), o["type"]) == (category, "select")), None
    )


def _values(option: Json) -> Iterator[Json]:
    for value_or_group in option["options"]:
        yield from value_or_group.get("options", [value_or_group])


def _asking(modes: Sequence[str]) -> str | None:
    return next((mode for mode in _ASKING_MODES if mode in modes), None)


def _listed(servers: Sequence[McpServer]) -> list[Json]:
    def pairs(items: Sequence[tuple[str, str]]) -> list[Json]:
        return [{"name": name, "value": value} for name, value in items]

    return [
        {"type": "http", "name": each.name, "url": each.url, "headers": pairs(each.headers)}
        if each.url
        else {
            "name": each.name,
            "command": each.command[0],
            "args": list(each.command[1:]),
            "env": pairs(each.environment),
        }
        for each in servers
    ]
