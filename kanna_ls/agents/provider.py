"""A provider: one way to reach a coding agent, with its program, its account and its models."""

import asyncio
import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from kanna_ls.agents.interface import (
    AgentError,
    Capabilities,
    Environment,
    Model,
    SessionConfig,
    SessionOwner,
)
from kanna_ls.agents.session import Session
from kanna_ls.config import ProviderSettings
from kanna_ls.model.turn import FailureKind
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import home_folder
from kanna_ls.syntax.messages import listed


class Provider(ABC):
    capabilities: Capabilities

    def __init__(self, name: str, settings: ProviderSettings, processes: ProcessRunner) -> None:
        self.name = name
        # The kind in config.toml, for clients to show. Decide by `capabilities`.
        self.kind: str = settings.kind
        self._settings = settings
        self._processes = processes

    def program(self, environment: Environment) -> list[str]:
        """The agent's executable and its first arguments. Raises `AgentError`."""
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
        """What keeps the provider from working and how to fix that, or None. It is quick."""
        try:
            await asyncio.to_thread(self._require_ready, environment)
        except AgentError as error:
            return str(error)
        return None

    async def open(
        self, config: SessionConfig, owner: SessionOwner, *, token: str | None, recap: str | None
    ) -> Session:
        """Resume `token`, or start a session that knows `recap` as its past.

        Raises `AgentError`. Leaves no process behind when it fails or is cancelled.
        """
        agent, efforts = self.capabilities.agent, self.capabilities.efforts
        if (effort := config.effort) and effort not in efforts:
            advice = f"Use {listed(efforts, 'or')}." if efforts else "Leave it unset."
            raise AgentError(f"{agent} has no effort `{effort}`. {advice}", FailureKind.REFUSED)
        config = evolve(config, model=config.model or self._settings.model)
        session = await self._new_session(config, owner)
        try:
            await session.start(token, recap)
        except BaseException:
            await session.close()
            raise
        return session

    @abstractmethod
    def account(self, environment: Environment) -> str:
        """A name shared by all turns that share a usage limit. It holds no secret."""

    @abstractmethod
    async def models(self, environment: Environment) -> list[Model]:
        """The models that can be chosen. Raises `AgentError`."""

    @abstractmethod
    def login_command(self, environment: Environment) -> list[str]:
        """The command of the agent's own login. Raises `AgentError` if it has none."""

    @abstractmethod
    def resume_command(self, token: str, environment: Environment) -> str | None:
        """The shell line that opens this session in the agent's own terminal, in its folder."""

    @abstractmethod
    def session_folders(self, environment: Environment) -> list[Path]:
        """The folders in which the agent keeps its sessions, the user's own among them."""

    @abstractmethod
    async def forget(self, tokens: Sequence[str], workspace: Workspace) -> None:
        """Delete the files of these closed sessions, and no others. Raises `AgentError`."""

    @abstractmethod
    def _default_program(self, environment: Environment) -> str:
        """The agent's executable, where no `command` is set. Raises `AgentError`."""

    @abstractmethod
    def _require_ready(self, environment: Environment) -> object:
        """Raise `AgentError` if the program, the key or the login is missing. It may block."""

    @abstractmethod
    async def _new_session(self, config: SessionConfig, owner: SessionOwner) -> Session:
        """A session whose agent has yet to be started."""


def anywhere(environment: Environment) -> Workspace:
    """A workspace for an agent that is asked about its account, and works on nothing."""
    return Workspace(Path(tempfile.gettempdir()), environment)
