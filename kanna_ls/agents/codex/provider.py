"""The providers of kind `codex`."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.codex import account
from kanna_ls.agents.codex.decoder import CodexDecoder
from kanna_ls.agents.codex.sandbox import sandboxed
from kanna_ls.agents.codex.server import NAME, AppServer
from kanna_ls.agents.endpoint import Endpoint, account_name, shell_line
from kanna_ls.agents.interface import (
    AgentError,
    Capabilities,
    Environment,
    Model,
    SessionConfig,
    SessionOwner,
)
from kanna_ls.agents.models import ServedLimits, models_at, with_configured
from kanna_ls.agents.provider import Provider, anywhere
from kanna_ls.agents.quota_warnings import QuotaWarner
from kanna_ls.agents.session import Session
from kanna_ls.config import ProviderSettings
from kanna_ls.model.spec import EFFORTS
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import codex_folder


class CodexProvider(Provider):
    def __init__(self, name: str, settings: ProviderSettings, processes: ProcessRunner) -> None:
        super().__init__(name, settings, processes)
        # Only the models of other servers go below `low`.
        efforts = EFFORTS if settings.base_url else (*EFFORTS[EFFORTS.index("low") :], "ultra")
        self.capabilities = Capabilities(NAME, efforts)
        self._quota = QuotaWarner(name)
        self._limits = ServedLimits("/models")
        self._renewing = asyncio.Lock()

    def _default_program(self, environment: Environment) -> str:
        if binary := shutil.which("codex", path=environment.get("PATH")):
            return binary
        raise AgentError(
            "Codex is not installed: there is no `codex` on PATH. "
            "Install it with `npm install -g @openai/codex`."
        )

    def account(self, environment: Environment) -> str:
        return account_name(self.name, account.credentials(self._settings, environment))

    async def models(self, environment: Environment) -> list[Model]:
        if self._settings.base_url:
            endpoint = account.find_endpoint(self.name, self._settings, environment)
            return await models_at(endpoint, "/models", environment, self._settings)
        async with self._bare_server(anywhere(environment)) as server:
            listed = (await server.call("model/list"))["data"]
            chosen = (await server.call("config/read"))["config"].get("model")
        models = (Model(each["model"], each["displayName"], each["isDefault"]) for each in listed)
        return with_configured(models, evolve(self._settings, model=self._settings.model or chosen))

    def login_command(self, environment: Environment) -> list[str]:
        endpoint = Endpoint(self.name, self._settings.base_url, self._settings.key_env)
        endpoint.require_login()
        return [*self.program(environment), "login"]

    async def _new_session(self, config: SessionConfig, owner: SessionOwner) -> Session:
        from kanna_ls.agents.codex.session import CodexSession  # Many hosts never need it.

        environment = config.workspace.environment
        endpoint = await asyncio.to_thread(self._require_ready, environment)
        if config.workspace.sandbox and endpoint.uses_login:
            await self._renew_login(environment)
        served = None
        if self._settings.base_url:
            served = await self._limits.of(config.model, endpoint, environment)
        window = served.window if served else None
        program = await self._app_server(config, endpoint, window)
        decoder = CodexDecoder(config.workspace.folder, endpoint, self._quota)
        return CodexSession(config, program, decoder, self._processes, owner)

    async def _app_server(
        self, config: SessionConfig, endpoint: Endpoint, window: int | None = None
    ) -> Program:
        words = self.program(config.workspace.environment)
        program = await asyncio.to_thread(account.app_server, words, config, endpoint, window)
        if config.workspace.sandbox:
            return await sandboxed(program, config, endpoint, self._processes)
        return program

    def resume_command(self, token: str, environment: Environment) -> str | None:
        try:
            endpoint = account.find_endpoint(self.name, self._settings, environment)
        except AgentError:
            return None
        program = self._settings.command or ["codex"]
        words = [*program, "resume", token.partition(" ")[0], *account.server_flags(endpoint)]
        return shell_line(words)

    def session_folders(self, environment: Environment) -> list[Path]:
        return [codex_folder(environment) / "sessions"]

    async def forget(self, tokens: Sequence[str], workspace: Workspace) -> None:
        async with self._bare_server(workspace) as server:
            for token in tokens:
                await server.delete(token.partition(" ")[0])

    def _require_ready(self, environment: Environment) -> Endpoint:
        self.program(environment)
        environment = account.with_dotenv(environment)
        endpoint = account.find_endpoint(self.name, self._settings, environment)
        endpoint.require_key(environment)
        return endpoint

    async def _renew_login(self, environment: Environment) -> None:
        """Renew a login outside the sandbox. One at a time, since a refresh token works once."""
        async with self._renewing:
            if await asyncio.to_thread(account.login_expires_soon, environment):
                async with self._bare_server(anywhere(environment)) as server:
                    await server.call("account/read", refreshToken=True)

    @asynccontextmanager
    async def _bare_server(self, workspace: Workspace) -> AsyncIterator[AppServer]:
        """An app server for requests that start no thread."""
        endpoint = Endpoint(self.name, None, None)
        program = await self._app_server(SessionConfig(workspace), endpoint)
        decoder = CodexDecoder(workspace.folder, endpoint, self._quota)
        async with aclosing(AppServer(self._processes, decoder)) as server:
            await server.start(program, workspace)
            yield server
