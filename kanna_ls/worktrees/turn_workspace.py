"""Where a chat's turn works, and the record of what it changed there."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta

from attrs import Factory, define, evolve

from kanna_ls.changes import diffs, messages, rules, turn_snapshots
from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import may_be_in_repository
from kanna_ls.changes.series import binding_to
from kanna_ls.changes.service import Changes
from kanna_ls.model.change import (
    Change,
    ChangeOrigin,
    ChangeState,
    ChatBinding,
    RunResult,
    new_change_id,
)
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.projects.trust import own_settings
from kanna_ls.store.store import Store
from kanna_ls.syntax.options import read_options
from kanna_ls.worktrees.service import Worktrees
from kanna_ls.worktrees.setup import OUTPUT_CHARS, PreparedWorktree

RETRY_LARGE_SECONDS = 3600
# The agent's, over the snapshot, which would slow down the making of its request to the model.
HEAD_START_SECONDS = 0.25

_NO_RECORD = "What turns change here is not recorded, and cannot be undone"


@define
class TurnWorkspace:
    workspace: Workspace
    # To be awaited before each tool call. It never raises.
    before_tools: Callable[[], Awaitable[None]] | None = None
    is_isolated: bool = False
    # Set by the turn before it leaves.
    failed: bool = True
    # These two are filled in as it leaves.
    change: Change | None = None
    notices: list[str] = Factory(list)


async def with_worktree_settings(project: Project, place: TurnWorkspace) -> Project:
    """Settings that a run or a fetched base has brought need the user's trust like any others."""
    if not place.is_isolated:
        return project
    brought = await asyncio.to_thread(own_settings, place.workspace.folder, project.environment)
    return evolve(project, own_settings=tuple(dict.fromkeys((*project.own_settings, *brought))))


class TurnWorkspaces:
    def __init__(
        self,
        store: Store,
        processes: ProcessRunner,
        projects: Projects,
        changes: Changes,
        worktrees: Worktrees,
    ) -> None:
        self._store = store
        self._processes = processes
        self._projects = projects
        self._changes = changes
        self._worktrees = worktrees
        # By project: until when its repository counts as too large.
        self._large: dict[str, float] = {}
        # By chat: the last notice that would otherwise come with each of its turns.
        self._noticed: dict[str, str] = {}

    def turn(
        self,
        chat_id: str,
        checkout: Workspace,
        *,
        reply_to: str | None = None,
        run_id: str | None = None,
        job_id: str | None = None,
    ) -> AbstractAsyncContextManager[TurnWorkspace]:
        origin = ChangeOrigin(chat_id, job_id, run_id, reply_to)
        if binding := self._store.worktrees.binding(chat_id):
            return self._in_worktree(origin, checkout, binding)
        return self._in_checkout(origin, checkout)

    def bind(self, chat_id: str, source_id: str) -> None:
        self._worktrees.bind(chat_id, source_id)

    def bind_chat(self, chat_id: str, change: Change) -> None:
        """The chat's next turn works on this change, if it is one from a worktree."""
        placed = self._store.worktrees.binding(chat_id)
        # A turn that is at work on it already leaves the tree for the next.
        if change.isolation and not (placed and placed.start.built_on == change.id):
            self._store.worktrees.place(chat_id, change.id, binding_to(change))

    def pop_model_notices(self, chat_id: str) -> str:
        """What the model must hear before a turn: what it works on, or that edits were undone."""
        placed = self._store.worktrees.binding(chat_id)
        if placed and (change := self._store.changes.find(placed.start.built_on)):
            return messages.situation_for_model(change)
        if not (untold := self._store.changes.untold(chat_id)):
            return ""
        with self._store.transaction():
            for change in untold:
                self._store.changes.save(evolve(change, untold=False))
        return "\n".join(map(messages.news_for_model, untold))

    @asynccontextmanager
    async def _in_worktree(
        self, origin: ChangeOrigin, checkout: Workspace, binding: ChatBinding
    ) -> AsyncIterator[TurnWorkspace]:
        job_id, work_id = binding.isolation.job_id, new_id("work")
        if job := self._store.jobs.find(job_id):
            # The job's own PATH, without which its set-up and its check might not be found.
            environment = await self._projects.job_environment(job.id, job.project, job.environment)
            checkout = evolve(checkout, environment=environment)
            isolation = rules.with_current_options(
                binding.isolation, read_options(job.spec.options)
            )
            binding = evolve(binding, isolation=isolation)
        place, run_result = None, RunResult(failed=True)
        try:
            tree = await self._worktrees.restore(binding, checkout, work_id)
            await self._worktrees.begin_work(job_id, work_id, evolve(origin, job_id=job_id))
            place = TurnWorkspace(tree.workspace, is_isolated=True)
            yield place
            if not place.failed:
                run_result = await self._verify(tree)
        finally:
            change = await self._worktrees.collect(job_id, work_id, run_result)
            if place:
                # It has the base of the change that it follows, and the real one may have moved.
                place.change = change and await self._changes.rebased(change)

    async def _verify(self, tree: PreparedWorktree) -> RunResult:
        """Once, with no further rounds: the user is there to ask again."""
        isolation = tree.isolation
        if not isolation.verify or not await self._worktrees.has_changed(isolation.job_id):
            return RunResult()
        try:
            result = await self._processes.run_shell(
                isolation.verify, tree.workspace, timeout=isolation.timeout_seconds
            )
        except OSError as error:
            return RunResult(failed=True, verified=False, output=str(error))
        passed = result.exit_code == 0 and not result.timed_out
        output = messages.check_output(result, timedelta(seconds=isolation.timeout_seconds))
        return RunResult(failed=not passed, verified=passed, output=output[-OUTPUT_CHARS:])

    @asynccontextmanager
    async def _in_checkout(
        self, origin: ChangeOrigin, checkout: Workspace
    ) -> AsyncIterator[TurnWorkspace]:
        async with AsyncExitStack() as stack:
            wanted, used_tools = asyncio.Event(), False
            looking = asyncio.create_task(self._look(checkout, stack, wanted))

            async def before_tools() -> None:
                nonlocal used_tools
                wanted.set()
                await asyncio.wait([looking])
                used_tools = True

            place = TurnWorkspace(checkout, before_tools)
            try:
                yield place
            finally:
                # With no tool call, whatever has changed was changed by somebody else.
                looking.cancel()
                await asyncio.wait([looking])
                if used_tools:
                    await self._record(place, origin, looking.result())

    async def _look(
        self, checkout: Workspace, stack: AsyncExitStack, wanted: asyncio.Event
    ) -> turn_snapshots.TurnSnapshot | str | None:
        """The first snapshot, or else why there is none. None outside a repository."""
        with suppress(TimeoutError):
            async with asyncio.timeout(HEAD_START_SECONDS):
                await wanted.wait()
        project = str(checkout.folder)
        if not await asyncio.to_thread(may_be_in_repository, checkout.folder):
            return None
        try:
            if time.monotonic() > self._large.get(project, 0):
                return await turn_snapshots.look(Git(self._processes, checkout), stack)
        except turn_snapshots.TooLarge:
            self._large[project] = time.monotonic() + RETRY_LARGE_SECONDS
        except UserError as error:
            return f"{_NO_RECORD}. {error.message}"
        return f"{_NO_RECORD}: the repository is too large for a quick snapshot."

    async def _record(
        self,
        place: TurnWorkspace,
        origin: ChangeOrigin,
        before: turn_snapshots.TurnSnapshot | str | None,
    ) -> None:
        standing = before if isinstance(before, str) else None
        if isinstance(before, turn_snapshots.TurnSnapshot):
            try:
                difference = await before.difference()
                if difference.before != difference.after:
                    place.change = await self._keep(origin, place.workspace, difference)
                    return
                place.notices += [difference.move] if difference.move else []
                standing = messages.left_out(difference.left_out) if difference.left_out else None
            except (UserError, OSError) as error:
                place.notices.append(f"What this turn changed could not be recorded. {error}")
        if standing and self._noticed.get(origin.chat_id) != standing:
            self._noticed[origin.chat_id] = standing
            place.notices.append(standing)

    async def _keep(
        self, origin: ChangeOrigin, checkout: Workspace, difference: turn_snapshots.Difference
    ) -> Change:
        repository, now = difference.repository, self._changes.now()
        has_submodules = await asyncio.to_thread((repository.root / ".gitmodules").exists)
        notes = (
            difference.move,
            messages.vanished(difference.vanished) if difference.vanished else None,
            messages.left_out(difference.left_out) if difference.left_out else None,
            messages.SUBMODULES if has_submodules else None,
        )
        change = Change(
            new_change_id(),
            str(checkout.folder),
            str(repository.root),
            origin,
            now,
            ChangeState.APPLIED,
            difference.before,
            difference.after,
            difference.base,
            await diffs.diff_stat(repository, difference.before, difference.after),
            notes=tuple(filter(None, notes)),
            settled_at=now,
        )
        await repository.keep(change.id, change.before, change.after)
        return await self._store.write(lambda: self._store.changes.save(change))
