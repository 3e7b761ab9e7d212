"""The providers of kind `claude` and `openrouter`."""

import asyncio
import importlib
import logging
import tempfile
from functools import partial
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.claude import account
from kanna_ls.agents.endpoint import Endpoint, models_at, not_logged_in, with_configured
from kanna_ls.agents.interface import AgentError, Environment, Launch, Listener, Model, Session
from kanna_ls.config import ProviderSettings
from kanna_ls.processes import Children

log = logging.getLogger(__name__)

_OPENROUTER_URL = "https://openrouter.ai/api"


class ClaudeProvider:
    def __init__(self, name: str, settings: ProviderSettings, children: Children) -> None:
        self.name = name
        self.kind: str = settings.kind
        self._settings = settings
        self._children = children
        self._windows: dict[str, int | None] = {}

    async def missing(self, environment: Environment) -> str | None:
        endpoint = self._endpoint(environment)
        if account.find_binary(environment) is None:
            return account.NO_BINARY
        if endpoint.uses_login and not await asyncio.to_thread(
            account.may_be_logged_in, environment
        ):
            return not_logged_in("Claude Code", self.name, "ANTHROPIC_API_KEY")
        return endpoint.missing_key(environment)

    async def models(self, environment: Environment) -> list[Model]:
        endpoint = self._endpoint(environment)
        if endpoint.base_url is None:
            return with_configured(await self._models_of_cli(environment), self._settings)
        return await models_at(endpoint, "/v1/models", environment, self._settings)

    def login_command(self, environment: Environment) -> list[str]:
        self._endpoint(environment).require_login()
        if (binary := account.find_binary(environment)) is None:
            raise AgentError(account.NO_BINARY)
        return [binary, "auth", "login"]

    async def open(
        self, launch: Launch, listener: Listener, *, token: str | None, recap: str | None
    ) -> Session:
        endpoint = self._endpoint(launch.environment)
        if problem := endpoint.missing_key(launch.environment):
            raise AgentError(problem)
        launch = evolve(launch, model=launch.model or self._settings.model)
        await _load_sdk()
        from kanna_ls.agents.claude.session import ClaudeSession

        window_of = partial(self._window_of, launch.environment)
        session = ClaudeSession(launch, endpoint, self._children, listener, window_of)
        await session.start(token, recap)
        return session

    def _endpoint(self, environment: Environment) -> Endpoint:
        base_url, key_env = self._settings.base_url, self._settings.key_env
        if self.kind == "openrouter":
            base_url = base_url or environment.get("OPENROUTER_BASE_URL") or _OPENROUTER_URL
            key_env = key_env or (None if self._settings.base_url else "OPENROUTER_API_KEY")
        # Servers state their address with `/v1`, which the CLI adds itself.
        return Endpoint(self.name, base_url and base_url.rstrip("/").removesuffix("/v1"), key_env)

    async def _models_of_cli(self, environment: Environment) -> list[Model]:
        await _load_sdk()
        from kanna_ls.agents.claude.cli import Cli

        launch = Launch(Path(tempfile.gettempdir()), environment, None, trusted=False, tools=())
        cli = Cli(launch, self._endpoint(environment), self._children.family())
        await cli.start_bare()
        await cli.close()
        return [
            Model(entry["value"], entry["displayName"], entry["value"] == "default")
            for entry in cli.info.get("models", [])
        ]

    async def _window_of(self, environment: Environment, model: str) -> int | None:
        """For a model that the CLI does not know, what the server says."""
        endpoint = self._endpoint(environment)
        if endpoint.base_url and model not in self._windows:
            try:
                served = await endpoint.served_models("/v1/models", environment)
            except AgentError as error:
                log.info("The context window stays unknown: %s", error)
                return None
            self._windows |= {model: None} | {e["id"]: e.get("context_length") for e in served}
        return self._windows.get(model)


async def _load_sdk() -> None:
    # It takes a second and 50 MB.
    await asyncio.to_thread(importlib.import_module, "kanna_ls.agents.claude.session")
