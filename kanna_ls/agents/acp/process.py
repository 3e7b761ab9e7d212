"""One agent's process, and the requests that set up its sessions."""

import asyncio
import os
from collections.abc import Awaitable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import acp
from acp import schema
from attrs import evolve
from pydantic import ValidationError

from kanna_ls import __version__
from kanna_ls.agents.acp.quirks import Quirks
from kanna_ls.agents.endpoint import shell_line
from kanna_ls.agents.interface import AgentError, Model, SessionConfig, SessionLost
from kanna_ls.agents.process import REPLY_SECONDS, AgentProcess
from kanna_ls.config import ProviderSettings
from kanna_ls.jsonrpc import Json
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import FailureKind, McpServer
from kanna_ls.model.workspace import ApiKey, Program, SandboxAccess
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import claude_folder, codex_folder, home_folder

Result = TypeVar("Result")
# What an agent offers when a session is made or resumed.
Offered = schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse

_LOGIN_REQUIRED = -32000
# Gemini CLI has this and `models`, which ACP has since dropped, in place of an option.
_SET_MODEL = "session/set_model"
# The modes in which agents ask before they act. Some start in one where they do not.
_ASKING_MODES = ("default", "read-only")
# A refresh token works once, so a sandboxed run that used one would log the user out.
_RENEWING_LOGINS = (
    *("platform.claude.com", "console.anthropic.com", "auth.openai.com", "oauth2.googleapis.com"),
)


class _Transport:
    """The messages of a process, in the form that an ACP connection takes."""

    def __init__(self, process: AgentProcess) -> None:
        self._process = process
        self.incoming = asyncio.Queue[dict[str, Any]]()
        self.receive = self.incoming.get

    async def send(self, message: dict[str, Any]) -> None:
        if message.get("method") == f"_{_SET_MODEL}":  # The package marks it as an extension.
            message = message | {"method": _SET_MODEL}
        self._process.write(message)

    async def close(self) -> None:
        pass


class AcpProcess(AgentProcess):
    """A running ACP agent. `client` has the methods of `acp.Client` that the agent may call."""

    def __init__(
        self, quirks: Quirks, settings: ProviderSettings, processes: ProcessRunner, client: object
    ) -> None:
        super().__init__(quirks.name, processes)
        self.quirks = quirks
        self.capabilities = schema.AgentCapabilities()
        self._settings = settings
        self._how_to_log_in = ""
        self._listed_models: list[Model] = []
        self._transport = _Transport(self)
        self.connection = acp.connect_to_agent(
            cast(acp.Client, client), self._transport, use_unstable_protocol=True
        )

    async def initialize(
        self, words: Sequence[str], config: SessionConfig, tools_url: str | None
    ) -> None:
        """Start the agent and greet it. The caller closes the process, also when this fails."""
        program = await asyncio.to_thread(self._program, words, config, tools_url)
        await self.start(program, config.workspace)
        # With no `fs` and no `terminal`: we would do that work outside the sandbox.
        about = schema.Implementation(name="kanna-ls", version=__version__)
        greeting = await self.call("initialize", self.connection.initialize(1, client_info=about))
        if (version := greeting.protocol_version) != 1:
            message = f"{self.name} speaks version {version} of ACP, and kanna-ls only version 1."
            raise AgentError(message, FailureKind.REFUSED)
        self.capabilities = greeting.agent_capabilities or self.capabilities
        ways = (each.description or each.name for each in greeting.auth_methods or ())
        self._how_to_log_in = next(ways, "Log in with its own command")
        if self.quirks.login is not None:
            login = shell_line([self._settings.command[0], *self.quirks.login])
            self._how_to_log_in = f"Log in with `{login}`, or set its API key"

    async def call(
        self, method: str, request: Awaitable[Result], seconds: float | None = REPLY_SECONDS
    ) -> Result:
        """The result of one of `connection`'s requests. Raises `AgentError`."""
        try:
            return await self.expect(method, request, seconds)
        except acp.RequestError as error:
            raise self._explained(error) from error
        except ConnectionError as error:  # We have closed it.
            raise AgentError(self.exit_reason or str(error)) from error
        except ValidationError as error:
            fault = one_line(str(error), 300)
            raise AgentError(f"{self.name} answered `{method}` against ACP: {fault}") from error

    async def new_session(
        self, folder: Path, servers: Sequence[McpServer]
    ) -> schema.NewSessionResponse:
        request = self.connection.new_session(str(folder), mcp_servers=[*map(_listed, servers)])
        return await self.call("session/new", request)

    async def resume(self, session: str, folder: Path, servers: Sequence[McpServer]) -> Offered:
        """Resume a session. `session/load` replays the past as updates, which the caller drops."""
        can = self.capabilities
        resumes = can.session_capabilities and can.session_capabilities.resume is not None
        if not (resumes or can.load_session):
            raise SessionLost(f"{self.name} cannot resume a session.")
        send = self.connection.resume_session if resumes else self.connection.load_session
        request: Awaitable[Offered] = send(
            session_id=session, cwd=str(folder), mcp_servers=[*map(_listed, servers)]
        )
        try:
            return await self.call("session/resume" if resumes else "session/load", request)
        except AgentError as error:
            if error.failure.kind is FailureKind.REFUSED:
                # Agents have no common code for a session that is gone.
                raise SessionLost(str(error)) from error
            raise

    async def configure(self, session: str, offered: Offered, model: str | None) -> None:
        """Put a session into a mode in which the agent asks, and choose its model."""
        if mode := _option(offered, "mode"):
            await self._choose(session, mode, _asking([each.value for each in _values(mode)]))
        elif modes := offered.modes:
            asking = _asking([each.id for each in modes.available_modes])
            if asking and asking != modes.current_mode_id:
                request = self.connection.set_session_mode(session, asking)
                await self.call("session/set_mode", request)
        if option := _option(offered, "model"):
            await self._choose(session, option, model)
        elif model and self._listed_models:
            choice = {"sessionId": session, "modelId": model}
            await self.call(_SET_MODEL, self.connection.ext_method(_SET_MODEL, choice))
        elif model:
            message = f"{self.name} lets no model be chosen. Leave the model unset."
            raise AgentError(message, FailureKind.REFUSED)

    def models_in(self, offered: Offered) -> list[Model]:
        if (option := _option(offered, "model")) is None:
            return self._listed_models
        return [
            Model(it.value, it.name, it.value == option.current_value) for it in _values(option)
        ]

    async def aclose(self) -> None:
        await super().aclose()
        await self.connection.close()

    def _receive(self, message: Json) -> None:
        match message:
            case {"result": {"models": {"availableModels": [*listed], "currentModelId": current}}}:
                self._listed_models = [
                    Model(it["modelId"], it["name"], it["modelId"] == current) for it in listed
                ]
        self._transport.incoming.put_nowait(dict(message))

    def _explained(self, error: acp.RequestError) -> AgentError:
        """An error with advice. The protocol has a code for a missing login, and no other."""
        details = error.data
        if isinstance(details, dict):
            details = details.get("details") or details.get("message")
        cause = one_line(f"{error}: {details}" if details else str(error), 600)
        message = f"{self.name} failed: {cause.removeprefix('Internal error: ').rstrip('.')}."
        if error.code == _LOGIN_REQUIRED:
            return AgentError(f"{message} {self._how_to_log_in.rstrip('.')}.", FailureKind.AUTH)
        return AgentError(f"{message} Try again, or use another model.", FailureKind.REFUSED)

    async def _choose(
        self, session: str, option: schema.SessionConfigOptionSelect, value: str | None
    ) -> None:
        if value and value != option.current_value:
            request = self.connection.set_config_option(option.id, session, value)
            await self.call("session/set_config_option", request)

    def _program(
        self, words: Sequence[str], config: SessionConfig, tools_url: str | None
    ) -> Program:
        environment = config.workspace.environment
        # The user's proxy cannot reach our tools.
        direct = environment.get("no_proxy") or environment.get("NO_PROXY")
        direct = ",".join(filter(None, [direct, "127.0.0.1"]))
        variables = {"no_proxy": direct, "NO_PROXY": direct, **self.quirks.variables(config)}
        return Program(words, variables, self._sandbox_access(words, config, tools_url))

    def _sandbox_access(
        self, words: Sequence[str], config: SessionConfig, tools_url: str | None
    ) -> SandboxAccess:
        environment = config.workspace.environment
        own = self.quirks.sandbox_access(environment)
        homes = (claude_folder(environment), codex_folder(environment))
        skills = (each / "skills" for each in (*homes, home_folder(environment) / ".agents"))
        scripts = (Path(word) for word in words[1:] if os.path.isabs(word) and os.path.isfile(word))
        key_env, url = self._settings.key_env, self._settings.base_url
        key = ApiKey(environment.get(key_env or "", "").strip(), (url,) if url else ())
        is_placed = url or any(each.value == key.value and each.urls for each in own.keys)
        if config.workspace.sandbox and key.value and not is_placed:
            raise AgentError(
                f"A sandbox never holds a key, so kanna-ls must know which API {key_env} is for. "
                "Set `base_url` beside `key_env` in config.toml.",
                FailureKind.REFUSED,
            )
        return evolve(
            own,
            keys=(*own.keys, key),
            read=(*own.read, *skills, *scripts),
            variables=(*own.variables, *filter(None, [self._settings.key_env])),
            urls=(*own.urls, *filter(None, [self._settings.base_url, tools_url])),
            barred=_RENEWING_LOGINS,
            read_only=config.read_only,
        )


def _option(offered: Offered, category: str) -> schema.SessionConfigOptionSelect | None:
    for option in offered.config_options or ():
        if option.type == "select" and option.category == category:
            return option
    return None


def _values(option: schema.SessionConfigOptionSelect) -> Iterator[schema.SessionConfigSelectOption]:
    for each in option.options:
        yield from each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each]


def _asking(modes: Sequence[str]) -> str | None:
    return next((mode for mode in _ASKING_MODES if mode in modes), None)


def _listed(server: McpServer) -> schema.HttpMcpServer | schema.McpServerStdio:
    if server.url:
        headers = [schema.HttpHeader(name=name, value=value) for name, value in server.headers]
        return schema.HttpMcpServer(name=server.name, url=server.url, headers=headers)
    program, *arguments = server.command
    variables = [schema.EnvVariable(name=name, value=value) for name, value in server.environment]
    return schema.McpServerStdio(name=server.name, command=program, args=arguments, env=variables)
