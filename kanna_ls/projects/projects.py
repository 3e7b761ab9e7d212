"""Projects, as the packages above see them."""

import asyncio
import os
import time
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from kanna_ls.config import Config
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.env_file import EnvFile
from kanna_ls.projects.environment import JobEnvironments, storable, without_shell_state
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
    trusted_by_user: bool

    @property
    def trusted(self) -> bool:
        return self.trusted_by_user or not self.own_settings

    @property
    def workspace(self) -> Workspace:
        """The user's own checkout."""
        return Workspace(self.folder, self.environment)


def _is_absolute(path: str) -> bool:
    return os.path.isabs(path) and "\0" not in path


def resolve(project: str) -> str:
    """Return the real path of a project's folder, which must exist."""
    if not _is_absolute(project):
        message = f"project must be an absolute folder, not “{one_line(project)}”."
        raise UserError("invalid", message, field="project")
    if not os.path.isdir(project):
        raise UserError(
            "notFound",
            f"The project folder {one_line(project, 400)} does not exist on {os.uname().nodename}."
            " Restore it, or use another.",
            field="project",
        )
    return os.path.realpath(project)


def resolve_filter(project: str | None) -> str | None:
    """Like `resolve`, but the folder may have gone, since chats and jobs outlive it."""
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
        self.of_jobs = JobEnvironments()
        self._wait_until = time.monotonic() + FIRST_CLIENT_SECONDS
        self.env_file_problem: str | None = None

    def record_environment(self, project: str, environment: Mapping[str, str]) -> None:
        """Record the environment of a client that has sent or armed something in this project."""
        if (harmless := storable(environment)) != self._store.projects.environment(project):
            self._store.projects.set_environment(project, harmless)
        self._recorded[project] = without_shell_state(environment)
        self.of_jobs.supply(project, self._recorded[project], renewing=True)

    def offer_environment(self, project: str, environment: Mapping[str, str]) -> None:
        """Note the environment of a client that has this project open, which brings keys back."""
        self._offered[project] = without_shell_state(environment)
        self.of_jobs.supply(project, self._offered[project], renewing=False)

    def keep_for_job(
        self, job_id: str, project: str, client: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Give a job the environment of a client: by default, the last that sent something here.

        Returns the part of its environment to store with the job.
        """
        environment = self._of_client(project) if client is None else without_shell_state(client)
        self.of_jobs.keep(job_id, environment)
        return storable(environment)

    async def lasting_environment(
        self, project: str | None, of_job: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """What a new host would have, with no client. `of_job` is what a job has stored."""
        stored = self._store.projects.environment(project) if project else {}
        if of_job:
            return self._host_environment | await self._env_file() | dict(of_job)
        return self._host_environment | stored | await self._env_file()

    async def environment(self, project: str) -> dict[str, str]:
        await self._wait_for_first_client(project)
        return await self.lasting_environment(project) | self._of_client(project)

    async def job_environment(
        self, job_id: str, project: str, stored: Mapping[str, str]
    ) -> dict[str, str]:
        await self._wait_for_first_client(project)
        lasting = await self.lasting_environment(project, stored)
        return self.of_jobs.environment(job_id, project, lasting, self._configured_secrets())

    def _configured_secrets(self) -> set[str]:
        settings = self._config.settings
        names = [each.key_env for each in settings.providers.values()]
        names += [each.token_env for each in settings.forges.values()]
        for webhook in settings.webhooks.values():
            names += [webhook.url_env, webhook.token_env]
        return set(filter(None, names))

    async def _wait_for_first_client(self, project: str) -> None:
        while not self._of_client(project) and time.monotonic() < self._wait_until:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def environment_for(
        self, project: str | None, clients: Mapping[str, str]
    ) -> dict[str, str]:
        """What the project would have if that client sent something."""
        return await self.lasting_environment(project) | without_shell_state(clients)

    def _of_client(self, project: str) -> dict[str, str]:
        return self._recorded.get(project) or self._offered.get(project, {})

    async def _env_file(self) -> dict[str, str]:
        if not (setting := self._config.settings.env_file):
            self.env_file_problem = None
            return {}
        file = await asyncio.to_thread(EnvFile.named, setting, self._config.path)
        if file.problem and file.problem != self.env_file_problem:
            self._store.pop_up(Popup("warning", file.problem))
        self.env_file_problem = file.problem
        return file.variables

    async def look(self, project: str, clients: Mapping[str, str] | None = None) -> Project:
        """Inspect the project afresh, since a pull can add hooks. Its folder must exist."""
        environment = await (
            self.environment(project) if clients is None else self.environment_for(project, clients)
        )
        return await self._inspect(project, environment)

    async def look_for_job(self, job_id: str, project: str, stored: Mapping[str, str]) -> Project:
        return await self._inspect(project, await self.job_environment(job_id, project, stored))

    async def _inspect(self, project: str, environment: dict[str, str]) -> Project:
        decision = self._store.projects.trusted(project)
        has_acp = any(each.kind == "acp" for each in self._config.settings.providers.values())

        def inspect() -> Project:
            folder = Path(resolve(project))
            own = tuple(own_settings(folder, environment, has_acp_provider=has_acp))
            if own and decision is None:
                return Project(folder, environment, own, trusted_in_claude(folder, environment))
            return Project(folder, environment, own, bool(decision))

        return await asyncio.to_thread(inspect)
