"""Where a chat's turn works, and the record of what it changed there."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from attrs import evolve, frozen

from kanna_ls.changes import messages
from kanna_ls.changes.series import binding_to
from kanna_ls.changes.service import Changes
from kanna_ls.changes.turn_changes import TurnChanges, TurnWorkspace
from kanna_ls.checks.command import CheckCommand
from kanna_ls.checks.service import Checks
from kanna_ls.model.change import (
    Change,
    ChangeOrigin,
    ChatBinding,
    Isolation,
    RunResult,
)
from kanna_ls.model.ids import new_id
from kanna_ls.model.spec import JobOptions
from kanna_ls.model.workspace import Workspace
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.projects.trust import own_settings
from kanna_ls.store.store import Store
from kanna_ls.syntax.options import read_options
from kanna_ls.worktrees.leases import Lease, LeaseRequest
from kanna_ls.worktrees.service import Worktrees


async def with_worktree_settings(project: Project, turn_workspace: TurnWorkspace) -> Project:
    """Add the agents' settings that a run or a fetched base has brought, which need trust too."""
    if not turn_workspace.is_isolated:
        return project
    brought = await asyncio.to_thread(
        own_settings, turn_workspace.workspace.folder, project.environment
    )
    return evolve(project, own_settings=tuple(dict.fromkeys((*project.own_settings, *brought))))


@frozen
class TurnWorkspaces:
    _store: Store
    _projects: Projects
    _changes: Changes
    _worktrees: Worktrees
    _checks: Checks
    _turn_changes: TurnChanges

    def turn(
        self, origin: ChangeOrigin, checkout: Workspace
    ) -> AbstractAsyncContextManager[TurnWorkspace]:
        if binding := self._store.worktrees.binding(origin.chat_id):
            return self._in_worktree(origin, checkout, binding)
        return self._turn_changes.recording(origin, checkout)

    def bind_chat(self, chat_id: str, change: Change) -> None:
        """Have the chat's next turn work on this change, if it is one from a worktree."""
        placed = self._store.worktrees.binding(chat_id)
        # A turn that is at work on it already leaves the tree for the next.
        if change.isolation and not (placed and placed.start.built_on == change.id):
            self._store.worktrees.bind(chat_id, change.id, binding_to(change))

    def pop_model_notices(self, chat_id: str) -> str:
        """Take what the model must hear first: what it works on, or that edits were undone."""
        placed = self._store.worktrees.binding(chat_id)
        if placed and (change := self._store.changes.find(placed.start.built_on)):
            if placed.start.conflicts:
                return messages.conflicts_for_model(change, placed.start.conflicts)
            return messages.situation_for_model(change)
        if not (changes := self._store.changes.unknown_to_model(chat_id)):
            return ""
        with self._store.transaction():
            for change in changes:
                self._store.changes.save(evolve(change, model_not_notified=False))
        return "\n".join(map(messages.undo_notice_for_model, changes))

    @asynccontextmanager
    async def _in_worktree(
        self, origin: ChangeOrigin, checkout: Workspace, binding: ChatBinding
    ) -> AsyncIterator[TurnWorkspace]:
        isolation, job_id = binding.isolation, binding.isolation.job_id
        if job := self._store.jobs.find(job_id):
            # The job's own PATH, without which its set-up and its check might not be found.
            environment = await self._projects.job_environment(job.id, job.project, job.environment)
            checkout = evolve(checkout, environment=environment)
            isolation = with_current_options(isolation, read_options(job.spec.options), job.base)
        request = LeaseRequest(
            new_id("turn"),
            isolation,
            checkout,
            evolve(origin, job_id=job_id),
            binding.start,
            is_pooled=self._store.worktrees.find(isolation.series_id) is None,
        )
        async with self._worktrees.lease(request) as lease:
            chat_id = origin.chat_id
            await self._store.write(lambda: self._worktrees.bind(lease, chat_id, chat_id))
            turn_workspace = TurnWorkspace(lease.workspace, is_isolated=True)
            if job and lease.workspace.sandbox:
                options = read_options(job.spec.options)
                turn_workspace.permissions = job.origin.permissions_with(options)
            yield turn_workspace
            if not turn_workspace.failed:
                lease.result = await self._check(lease)
            lease.result = lease.result and evolve(lease.result, usage=turn_workspace.usage)
        if change := lease.collected.change:
            # It has the base of the change that it follows, and the real one may have moved.
            turn_workspace.change = await self._changes.rebased(change)

    async def _check(self, lease: Lease) -> RunResult:
        """Run the job's check once, with no further rounds: the user is there to ask again."""
        isolation = lease.worktree.isolation
        if not isolation.verify or (await self._worktrees.capture(lease)).tree == lease.start.tree:
            return RunResult()
        check = (await self._checks.check_lease(CheckCommand.of(isolation), lease)).check
        return RunResult(failed=not check.passed, check=check)


def with_current_options(old: Isolation, options: JobOptions, armed_on: str | None) -> Isolation:
    """Return the job's present isolation, unless that would let a follow-up out of its sandbox."""
    if old.sandbox and not options.sandbox:
        return old
    seconds = options.timeout.total_seconds() if options.timeout else old.timeout_seconds
    base = armed_on or old.base
    return Isolation.of(old.job_id, old.project, old.title, options, seconds, base, old.subject)
