"""Where a chat's turn works, and the record of what it changed there."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta

from attrs import Factory, define, evolve

from kanna_ls.changes import diffs, rules, watching, wording
from kanna_ls.changes.git import Git
from kanna_ls.changes.lineage import placement_on
from kanna_ls.changes.preparing import OUTPUT_CHARS, Tree
from kanna_ls.changes.repository import may_be_in_repository
from kanna_ls.changes.service import Changes
from kanna_ls.changes.worktrees import Worktrees
from kanna_ls.model.change import Author, Change, ChangeState, Placement, Verdict, new_change_id
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import new_id
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import Children
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.projects.trust import own_settings
from kanna_ls.store.store import Store
from kanna_ls.syntax.options import read_options

RETRY_LARGE_SECONDS = 3600
# The agent's, over the snapshot, which would slow down the making of its request to the model.
HEAD_START_SECONDS = 0.25

_NO_RECORD = "What turns change here is not recorded, and cannot be undone"


@define
class Place:
    workspace: Workspace
    # To be awaited before each tool call. It never raises.
    before_tools: Callable[[], Awaitable[None]] | None = None
    is_isolated: bool = False
    # Set by the turn before it leaves.
    failed: bool = True
    # These two are filled in as it leaves.
    change: Change | None = None
    notices: list[str] = Factory(list)


async def as_found_in(project: Project, place: Place) -> Project:
    """Settings that a run or a fetched base has brought need the user's trust like any others."""
    if not place.is_isolated:
        return project
    brought = await asyncio.to_thread(own_settings, place.workspace.folder, project.environment)
    return evolve(project, own_settings=tuple(dict.fromkeys((*project.own_settings, *brought))))


class Workplaces:
    def __init__(
        self,
        store: Store,
        children: Children,
        projects: Projects,
        changes: Changes,
        worktrees: Worktrees,
    ) -> None:
        self._store = store
        self._children = children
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
    ) -> AbstractAsyncContextManager[Place]:
        author = Author(chat_id, job_id, run_id, reply_to)
        if placement := self._store.worktrees.placement(chat_id):
            return self._in_worktree(author, checkout, placement)
        return self._in_checkout(author, checkout)

    def bind(self, chat_id: str, source_id: str) -> None:
        self._worktrees.bind(chat_id, source_id)

    def aim(self, chat_id: str, change: Change) -> None:
        """The chat's next turn works on this change, if it is one from a worktree."""
        placed = self._store.worktrees.placement(chat_id)
        # A turn that is at work on it already leaves the tree for the next.
        if change.isolation and not (placed and placed.start.built_on == change.id):
            self._store.worktrees.place(chat_id, change.id, placement_on(change))

    def take_news(self, chat_id: str) -> str:
        """What the model must hear before a turn: what it works on, or that edits were undone."""
        placed = self._store.worktrees.placement(chat_id)
        if placed and (change := self._store.changes.find(placed.start.built_on)):
            return wording.situation_for_model(change)
        if not (untold := self._store.changes.untold(chat_id)):
            return ""
        with self._store.transaction():
            for change in untold:
                self._store.changes.save(evolve(change, untold=False))
        return "\n".join(map(wording.news_for_model, untold))

    @asynccontextmanager
    async def _in_worktree(
        self, author: Author, checkout: Workspace, placement: Placement
    ) -> AsyncIterator[Place]:
        job_id, work_id = placement.isolation.job_id, new_id("work")
        if job := self._store.jobs.find(job_id):
            # The job's own PATH, without which its set-up and its check might not be found.
            environment = await self._projects.job_environment(job.id, job.project, job.environment)
            checkout = evolve(checkout, environment=environment)
            isolation = rules.brought_up_to_date(
                placement.isolation, read_options(job.spec.options)
            )
            placement = evolve(placement, isolation=isolation)
        place, verdict = None, Verdict(failed=True)
        try:
            tree = await self._worktrees.restore(placement, checkout, work_id)
            await self._worktrees.begin_work(job_id, work_id, evolve(author, job_id=job_id))
            place = Place(tree.workspace, is_isolated=True)
            yield place
            if not place.failed:
                verdict = await self._verify(tree)
        finally:
            change = await self._worktrees.collect(job_id, work_id, verdict)
            if place:
                # It has the base of the change that it follows, and the real one may have moved.
                place.change = change and await self._changes.measured(change)

    async def _verify(self, tree: Tree) -> Verdict:
        """Once, with no further rounds: the user is there to ask again."""
        isolation = tree.isolation
        if not isolation.verify or not await self._worktrees.has_changed(isolation.job_id):
            return Verdict()
        try:
            result = await self._children.run_shell(
                isolation.verify, tree.workspace, timeout=isolation.timeout_seconds
            )
        except OSError as error:
            return Verdict(failed=True, verified=False, output=str(error))
        passed = result.exit_code == 0 and not result.timed_out
        output = wording.check_output(result, timedelta(seconds=isolation.timeout_seconds))
        return Verdict(failed=not passed, verified=passed, output=output[-OUTPUT_CHARS:])

    @asynccontextmanager
    async def _in_checkout(self, author: Author, checkout: Workspace) -> AsyncIterator[Place]:
        async with AsyncExitStack() as stack:
            wanted, used_tools = asyncio.Event(), False
            looking = asyncio.create_task(self._look(checkout, stack, wanted))

            async def before_tools() -> None:
                nonlocal used_tools
                wanted.set()
                await asyncio.wait([looking])
                used_tools = True

            place = Place(checkout, before_tools)
            try:
                yield place
            finally:
                # With no tool call, whatever has changed was changed by somebody else.
                looking.cancel()
                await asyncio.wait([looking])
                if used_tools:
                    await self._record(place, author, looking.result())

    async def _look(
        self, checkout: Workspace, stack: AsyncExitStack, wanted: asyncio.Event
    ) -> watching.Before | str | None:
        """The first snapshot, or else why there is none. None outside a repository."""
        with suppress(TimeoutError):
            async with asyncio.timeout(HEAD_START_SECONDS):
                await wanted.wait()
        project = str(checkout.folder)
        if not await asyncio.to_thread(may_be_in_repository, checkout.folder):
            return None
        try:
            if time.monotonic() > self._large.get(project, 0):
                return await watching.look(Git(self._children, checkout), stack)
        except watching.TooLarge:
            self._large[project] = time.monotonic() + RETRY_LARGE_SECONDS
        except Refusal as refusal:
            return f"{_NO_RECORD}. {refusal.message}"
        return f"{_NO_RECORD}: the repository is too large for a quick snapshot."

    async def _record(
        self, place: Place, author: Author, before: watching.Before | str | None
    ) -> None:
        standing = before if isinstance(before, str) else None
        if isinstance(before, watching.Before):
            try:
                difference = await before.difference()
                if difference.before != difference.after:
                    place.change = await self._keep(author, place.workspace, difference)
                    return
                place.notices += [difference.move] if difference.move else []
                standing = wording.left_out(difference.left_out) if difference.left_out else None
            except (Refusal, OSError) as error:
                place.notices.append(f"What this turn changed could not be recorded. {error}")
        if standing and self._noticed.get(author.chat_id) != standing:
            self._noticed[author.chat_id] = standing
            place.notices.append(standing)

    async def _keep(
        self, author: Author, checkout: Workspace, difference: watching.Difference
    ) -> Change:
        repository, now = difference.repository, self._changes.now()
        has_submodules = await asyncio.to_thread((repository.root / ".gitmodules").exists)
        notes = (
            difference.move,
            wording.vanished(difference.vanished) if difference.vanished else None,
            wording.left_out(difference.left_out) if difference.left_out else None,
            wording.SUBMODULES if has_submodules else None,
        )
        change = Change(
            new_change_id(),
            str(checkout.folder),
            str(repository.root),
            author,
            now,
            ChangeState.APPLIED,
            difference.before,
            difference.after,
            difference.base,
            await diffs.contents(repository, difference.before, difference.after),
            notes=tuple(filter(None, notes)),
            settled_at=now,
        )
        await repository.keep(change.id, change.before, change.after)
        return await self._store.patiently(lambda: self._store.changes.save(change))
