"""The providers of kind `codex`."""

import asyncio
import tempfile
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.codex import account
from kanna_ls.agents.codex.server import AppServer
from kanna_ls.agents.codex.session import CodexSession
from kanna_ls.agents.endpoint import Endpoint, models_at, with_configured
from kanna_ls.agents.interface import AgentError, Environment, Launch, Listener, Model, Session
from kanna_ls.config import ProviderSettings
from kanna_ls.processes import Children


class CodexProvider:
    def __init__(self, name: str, settings: ProviderSettings, children: Children) -> None:
        self.name = name
        self.kind: str = settings.kind
        self._settings = settings
        self._children = children

    async def missing(self, environment: Environment) -> str | None:
        try:
            await asyncio.to_thread(self._ready_endpoint, environment)
        except AgentError as error:
            return str(error)
        return None

    async def models(self, environment: Environment) -> list[Model]:
        if self._settings.base_url:
            endpoint = account.find_endpoint(self.name, self._settings, environment)
            return await models_at(endpoint, "/models", environment, self._settings)
        launch = Launch(Path(tempfile.gettempdir()), environment, None, trusted=False, tools=())
        server = AppServer(self._children.family())
        try:
            await server.start(launch, Endpoint(self.name, None, None))
            listed = (await server.call("model/list"))["data"]
            chosen = (await server.call("config/read"))["config"].get("model")
        finally:
            await server.close()
        models = (Model(each["model"], each["displayName"], each["isDefault"]) for each in listed)
        return with_configured(models, evolve(self._settings, model=self._settings.model or chosen))

    def login_command(self, environment: Environment) -> list[str]:
        endpoint = Endpoint(self.name, self._settings.base_url, self._settings.key_env)
        endpoint.require_login()
        return [account.find_binary(environment), "login"]

    async def open(
        self, launch: Launch, listener: Listener, *, token: str | None, recap: str | None
    ) -> Session:
        endpoint = await asyncio.to_thread(self._ready_endpoint, launch.environment)
        launch = evolve(launch, model=launch.model or self._settings.model)
        session = CodexSession(launch, endpoint, self._children.family(), listener)
        await session.start(token, recap)
        return session

    def _ready_endpoint(self, environment: Environment) -> Endpoint:
        account.find_binary(environment)
        endpoint = account.find_endpoint(self.name, self._settings, environment)
        if problem := endpoint.missing_key(environment):
            raise AgentError(problem)
        return endpoint
