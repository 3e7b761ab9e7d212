"""Whether a job can be isolated, and the offer to do so."""

import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.runs.issues import Issues
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, JobKind
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Project
from kanna_ls.sandbox import Sandboxes
from kanna_ls.worktrees.service import Worktrees

# Each check starts several programs, and a file may arm a thousand jobs.
GOOD_FOR_SECONDS = 5


class IsolationCheck:
    def __init__(self, worktrees: Worktrees, sandboxes: Sandboxes, issues: Issues) -> None:
        self._issues = issues
        self._worktrees = worktrees
        self._sandboxes = sandboxes
        self._passed: dict[object, float] = {}

    async def require(self, job: Job, project: Project) -> str | None:
        """Refuse an isolated job that could never run here. Returns its `Job.base`."""
        options = traits.options_of(job)
        if not options.is_isolated:
            return None
        base = await self._worktrees.check_base(project.workspace, options.base or job.base)
        if options.sandbox and (problem := await self.why_no_sandbox(project.environment)):
            raise UserError("unavailable", problem)
        if options.issues:
            await self._issues.forge(project.workspace, base)
        if options.pr:
            return await self._worktrees.check_remote_base(project.workspace, base)
        return None if options.base else base

    async def why_no_sandbox(self, environment: Mapping[str, str]) -> str | None:
        """Start a trial sandbox, and return the cause and its remedy if that fails."""
        check = partial(self._sandboxes.check, environment)
        return await self._problem(environment.get("PATH"), check)

    async def offer(self, job: Job, project: Project) -> str | None:
        """Return the option that would confine this job further, if it needs one."""
        options = traits.options_of(job)
        level = traits.permissions_of(job)
        is_confined = options.sandbox or (options.worktree and level is Permissions.AUTO)
        if (
            job.kind is not JobKind.CRON
            or not traits.starts_turn(job)
            or level is Permissions.READ
            or is_confined
            or options.keep_context
        ):
            return None
        has_base = partial(self._worktrees.check_base, project.workspace, None)
        if await self._problem((job.project, project.environment.get("PATH")), has_base):
            return None
        if self._sandboxes.is_installed(project.environment):
            return "sandbox"
        return None if options.worktree else "worktree"

    async def _problem(self, key: object, check: Callable[[], Awaitable[object]]) -> str | None:
        """Return why a check fails. One that has just passed under this key is not repeated."""
        if self._passed.get(key, 0) <= time.monotonic():
            try:
                await check()
            except UserError as error:
                return error.message
            now = time.monotonic()
            self._passed = {old: until for old, until in self._passed.items() if until > now}
            self._passed[key] = now + GOOD_FOR_SECONDS
        return None
