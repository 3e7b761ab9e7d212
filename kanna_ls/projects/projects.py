"""Projects, as the rooms above see them."""

import asyncio
import os
import time
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from kanna_ls.config import Config
from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.projects.environment import (
    env_file_path,
    read_env_file,
    storable,
    without_shell_state,
)
from kanna_ls.projects.trust import own_settings, trusted_in_claude
from kanna_ls.store.store import Store

# A host is usually started by a client, whose environment is a moment behind.
FIRST_CLIENT_SECONDS = 2


@frozen
class Project:
    """A project as it stands at this moment."""

    folder: Path
    environment: dict[str, str]
    own_settings: tuple[str, ...]
    # The user has said that they trust it.
    vouched_for: bool

    @property
    def trusted(self) -> bool:
        return self.vouched_for or not self.own_settings


def _is_absolute(path: str) -> bool:
    return os.path.isabs(path) and "\0" not in path


def resolve(project: str) -> str:
    """The one name of an existing folder."""
    if not _is_absolute(project):
        message = f"project must be an absolute folder, not “{one_line(project)}”."
        raise Refusal("invalid", message, field="project")
    if not os.path.isdir(project):
        raise Refusal(
            "notFound",
            f"The project folder {one_line(project, 400)} does not exist on {os.uname().nodename}."
            " Restore it, or use another.",
            field="project",
        )
    return os.path.realpath(project)


def resolve_filter(project: str | None) -> str | None:
    """Chats and jobs outlive their folder, and must still be found."""
    if project is None:
        return None
    return os.path.realpath(project) if _is_absolute(project) else resolve(project)


class Projects:
    def __init__(self, store: Store, config: Config, host_environment: Mapping[str, str]) -> None:
        self._store = store
        self._config = config
        self._host_environment = dict(host_environment)
        self._recorded: dict[str, dict[str, str]] = {}
        self._offered: dict[str, dict[str, str]] = {}
        self._patient_until = time.monotonic() + FIRST_CLIENT_SECONDS
        self.env_file_problem: str | None = None

    def record_environment(self, project: str, environment: Mapping[str, str]) -> None:
        """A client has sent or armed something in this project."""
        if (harmless := storable(environment)) != self._store.projects.environment(project):
            self._store.projects.set_environment(project, harmless)
        self._recorded[project] = without_shell_state(environment)

    def offer_environment(self, project: str, environment: Mapping[str, str]) -> None:
        """A client has this project open. That is how keys come back after a restart."""
        self._offered[project] = without_shell_state(environment)

    async def lasting_environment(self, project: str | None) -> dict[str, str]:
        """What a new host would have, with no client."""
        stored = self._store.projects.environment(project) if project else {}
        return self._host_environment | stored | await self._env_file()

    async def environment(self, project: str) -> dict[str, str]:
        while not self._of_client(project) and time.monotonic() < self._patient_until:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return await self.lasting_environment(project) | self._of_client(project)

    async def environment_for(
        self, project: str | None, clients: Mapping[str, str]
    ) -> dict[str, str]:
        """What the project would have if that client sent something."""
        return await self.lasting_environment(project) | without_shell_state(clients)

    def _of_client(self, project: str) -> dict[str, str]:
        return self._recorded.get(project) or self._offered.get(project, {})

    async def _env_file(self) -> dict[str, str]:
        problem, variables = None, {}
        if setting := self._config.settings.env_file:
            path = env_file_path(setting, self._config.path)
            try:
                variables = await asyncio.to_thread(read_env_file, path)
            except (OSError, UnicodeError) as error:
                problem = f"Cannot read the env_file {path}: {error}. Mend it, or config.toml."
        if problem and problem != self.env_file_problem:
            self._store.pop_up(Popup("warning", problem))
        self.env_file_problem = problem
        return variables

    async def look(self, project: str, clients: Mapping[str, str] | None = None) -> Project:
        """Check afresh, since a pull can add hooks. Refuses a folder that has gone."""
        environment = await (
            self.environment(project) if clients is None else self.environment_for(project, clients)
        )
        decision = self._store.projects.trusted(project)

        def inspect() -> Project:
            folder = Path(resolve(project))
            own = tuple(own_settings(folder, environment))
            if own and decision is None:
                return Project(folder, environment, own, trusted_in_claude(folder, environment))
            return Project(folder, environment, own, bool(decision))

        return await asyncio.to_thread(inspect)
