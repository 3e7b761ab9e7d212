"""What a task's job is: it fires `now`, in a sandbox, with the options of its project."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from kanna_ls.config import Config, TaskOptions, by_folder
from kanna_ls.jobs.isolation import IsolationCheck
from kanna_ls.model.spec import JobPatch, JobSpec, Mode
from kanna_ls.projects.projects import Projects
from kanna_ls.syntax.schedule import NOW
from kanna_ls.syntax.spec import apply_patch


@frozen
class TaskDefaults:
    options: Mapping[str, str | bool]
    # Why its tasks get only a worktree, which the user has not asked for.
    no_sandbox: str | None = None

    def spec(self, instruction: str, options: Mapping[str, str | bool | None]) -> JobSpec:
        bare = JobSpec(instruction, Mode.SPAWN, NOW, self.options)
        return apply_patch(bare, JobPatch(options=options))


def _options_for(project: str, tables: Mapping[str, TaskOptions]) -> dict[str, str | bool]:
    """Join the tables of the project and of the folders above it. The nearest decides."""
    above = [it for folder, it in by_folder(tables).items() if Path(project).is_relative_to(folder)]
    options = {name: value for table in reversed(above) for name, value in table.items()}
    # The budget is the project's, and is read at each use, so that an edit reaches waiting tasks.
    options.pop("budget", None)
    return options


@frozen
class TaskSpecs:
    _config: Config
    _projects: Projects
    _isolation: IsolationCheck

    async def defaults(self, project: str) -> TaskDefaults:
        """Return the options of `[tasks."PATH"]` for the project, with its tasks' isolation."""
        self._config.require()
        options = await asyncio.to_thread(_options_for, project, self._config.settings.tasks)
        if "worktree" in options or "sandbox" in options:
            return TaskDefaults(options)
        environment = await self._projects.environment(project)
        if problem := await self._isolation.why_no_sandbox(environment):
            options.pop("hosts", None)
            return TaskDefaults({"worktree": True, **options}, problem)
        return TaskDefaults({"sandbox": True, **options})
