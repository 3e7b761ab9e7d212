"""Recording what a turn changes in the user's own checkout, so that it can be undone."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from attrs import Factory, define

from kanna_ls.changes import diffs, messages, turn_snapshots
from kanna_ls.changes.repository import may_be_in_repository
from kanna_ls.changes.service import Changes
from kanna_ls.model.change import (
    Change,
    ChangeOrigin,
    ChangeState,
    new_change_id,
)
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.store.store import Store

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


class TurnChanges:
    def __init__(self, store: Store, processes: object, changes: Changes) -> None:
        self._store = store
        self._changes = changes
        # By project: until when its repository counts as too large.
        self._large: dict[str, float] = {}
        # By chat: the last notice that would otherwise come with each of its turns.
        self._noticed: dict[str, str] = {}

    @asynccontextmanager
    async def recording(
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
                return await turn_snapshots.look(self._changes, checkout, stack)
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
            difference.head.commit,
            await diffs.diff_stat(repository, difference.before, difference.after),
            notes=tuple(filter(None, notes)),
            settled_at=now,
            base_name=difference.head.branch,
        )
        await repository.keep(f"changes/{change.id}", change.before, change.after)
        return await self._store.write(lambda: self._store.changes.save(change))
