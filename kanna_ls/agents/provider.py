"""What every `Provider` has in common."""

import asyncio
import os
import shutil
from abc import ABC, abstractmethod

from attrs import evolve

from kanna_ls.agents.interface import AgentError, Capabilities, Environment, Listener, SessionConfig
from kanna_ls.agents.session import BaseSession
from kanna_ls.config import ProviderSettings
from kanna_ls.model.turn import FailureKind
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import home_folder
from kanna_ls.syntax.messages import listed


class BaseProvider(ABC):
    capabilities: Capabilities

    def __init__(self, name: str, settings: ProviderSettings, processes: ProcessRunner) -> None:
        self.name = name
        self.kind: str = settings.kind
        self._settings = settings
        self._processes = processes

    def program(self, environment: Environment) -> list[str]:
        if not self._settings.command:
            return [self._default_program(environment)]
        name, *arguments = self._settings.command
        if name.startswith("~/"):
            name = str(home_folder(environment) / name[2:])
        if found := shutil.which(name, path=environment.get("PATH")):
            return [os.path.abspath(found), *arguments]
        raise AgentError(
            f"`{name}` is not installed, or not on PATH. "
            f"Install it, or fix `command` under [providers.{self.name}] in config.toml."
        )

    async def missing(self, environment: Environment) -> str | None:
        try:
            await asyncio.to_thread(self._require_ready, environment)
        except AgentError as error:
            return str(error)
        return None

    async def open(
        self, config: SessionConfig, listener: Listener, *, token: str | None, recap: str | None
    ) -> BaseSession:
        agent, efforts = self.capabilities.agent, self.capabilities.efforts
        if (effort := config.effort) and effort not in efforts:
            advice = f"Use {listed(efforts, 'or')}." if efforts else "Leave it unset."
            raise AgentError(f"{agent} has no effort `{effort}`. {advice}", FailureKind.REFUSED)
        config = evolve(config, model=config.model or self._settings.model)
        session = await self._new_session(config, listener)
        try:
            await session.start(token, None if token else recap)
        except BaseException:
            await session.close()
            raise
        return session

    @abstractmethod
    def _default_program(self, environment: Environment) -> str:
        """The agent's executable, where no `command` is set. Raises `AgentError`."""

    @abstractmethod
    def _require_ready(self, environment: Environment) -> object:
        """Raise `AgentError` if the program, the key or the login is missing. It may block."""

    @abstractmethod
    async def _new_session(self, config: SessionConfig, listener: Listener) -> BaseSession:
        """A session whose agent has yet to be started."""
