"""Whether a job can be isolated, and the offer to do so."""

import time
from collections.abc import Mapping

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
        if not self._has_passed(path := environment.get("PATH")):
            try:
                await self._sandboxes.check(environment)
            except UserError as error:
                return error.message
            self._note(path)
        return None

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
        if not self._has_passed(key := (job.project, None, project.environment.get("PATH"))):
            try:
                await self._worktrees.check_base(project.workspace, None)
            except UserError:
                return None
            self._note(key)
        if self._sandboxes.is_installed(project.environment):
            return "sandbox"
        return None if options.worktree else "worktree"

    def _has_passed(self, key: object) -> bool:
        return self._passed.get(key, 0) > time.monotonic()

    def _note(self, key: object) -> None:
        self._passed = {old: until for old, until in self._passed.items() if self._has_passed(old)}
        self._passed[key] = time.monotonic() + GOOD_FOR_SECONDS
