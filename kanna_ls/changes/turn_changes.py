"""Recording what a turn changes in the user's own checkout, so that it can be undone."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from attrs import Factory, define, frozen

from kanna_ls.changes import diffs, messages, snapshot
from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import Head, Repository, may_be_in_repository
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

SNAPSHOT_SECONDS = 10
# An index takes about 100 bytes for each file.
INDEX_BYTES = 32 << 20
RETRY_LARGE_SECONDS = 3600
# The agent's, over the snapshot, which would slow down the making of its request to the model.
HEAD_START_SECONDS = 0.25

_NO_RECORD = "What turns change here is not recorded, and cannot be undone"


class TooLarge(Exception):
    """A snapshot of this repository would keep a turn waiting."""


@frozen
class Difference:
    repository: Repository
    before: str
    after: str
    head: Head
    left_out: tuple[str, ...]
    # How HEAD has moved, if it has.
    head_note: str | None
    # Ignored files and folders that are gone.
    vanished: tuple[str, ...]


@frozen
class TurnSnapshot:
    repository: Repository
    # Its index serves the second snapshot too, so that what the turn stages plays no part.
    git: Git
    head: Head
    files: snapshot.Snapshot

    async def difference(self) -> Difference:
        # If the turn has emptied .gitignore, it still has not made `.env`: undo must not delete it.
        never = (*self.files.ignored, *self.files.left_out)
        files = await snapshot.take(self.git, never=never, nested=True)
        head = await self.repository.head()
        return Difference(
            self.repository,
            self.files.tree,
            files.tree,
            self.head,
            tuple(dict.fromkeys((*files.left_out, *self.files.left_out))),
            None if head == self.head else messages.head_moved(self.head, head),
            await asyncio.to_thread(self._vanished),
        )

    def _vanished(self) -> tuple[str, ...]:
        root = self.repository.root
        return tuple(path for path in self.files.ignored if not os.path.lexists(root / path))


async def _first_snapshot(
    changes: Changes, checkout: Workspace, stack: AsyncExitStack
) -> TurnSnapshot:
    """Take a snapshot that is good until `stack` closes, or raise `TooLarge` or `UserError`."""
    try:
        async with asyncio.timeout(SNAPSHOT_SECONDS):
            repository = await changes.locate(checkout)
            if await asyncio.to_thread(_index_size, repository) > INDEX_BYTES:
                raise TooLarge
            indexed = await stack.enter_async_context(snapshot.temporary_index(repository))
            head, files = await repository.head(), await snapshot.take(indexed)
            await repository.hold_snapshot(files.tree, head.commit)
            return TurnSnapshot(repository, indexed, head, files)
    except TimeoutError:
        raise TooLarge from None
    except OSError as error:
        raise UserError("storage", str(error)) from error


def _index_size(repository: Repository) -> int:
    index = repository.own_folder / "index"
    return index.stat().st_size if index.exists() else 0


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
    def __init__(self, store: Store, changes: Changes) -> None:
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
            taking = asyncio.create_task(self._take_snapshot(checkout, stack, wanted))

            async def before_tools() -> None:
                nonlocal used_tools
                wanted.set()
                await asyncio.wait([taking])
                used_tools = True

            place = TurnWorkspace(checkout, before_tools)
            try:
                yield place
            finally:
                # With no tool call, whatever has changed was changed by somebody else.
                taking.cancel()
                await asyncio.wait([taking])
                if used_tools:
                    await self._record(place, origin, taking.result())

    async def _take_snapshot(
        self, checkout: Workspace, stack: AsyncExitStack, wanted: asyncio.Event
    ) -> TurnSnapshot | str | None:
        """Return the first snapshot, or else why there is none. None outside a repository."""
        with suppress(TimeoutError):
            async with asyncio.timeout(HEAD_START_SECONDS):
                await wanted.wait()
        project = str(checkout.folder)
        if not await asyncio.to_thread(may_be_in_repository, checkout.folder):
            return None
        try:
            if time.monotonic() > self._large.get(project, 0):
                return await _first_snapshot(self._changes, checkout, stack)
        except TooLarge:
            self._large[project] = time.monotonic() + RETRY_LARGE_SECONDS
        except UserError as error:
            return f"{_NO_RECORD}. {error.message}"
        return f"{_NO_RECORD}: the repository is too large for a quick snapshot."

    async def _record(
        self,
        place: TurnWorkspace,
        origin: ChangeOrigin,
        before: TurnSnapshot | str | None,
    ) -> None:
        notice = before if isinstance(before, str) else None
        if isinstance(before, TurnSnapshot):
            try:
                difference = await before.difference()
                if difference.before != difference.after:
                    place.change = await self._keep(origin, place.workspace, difference)
                    return
                place.notices += [difference.head_note] if difference.head_note else []
                notice = messages.left_out(difference.left_out) if difference.left_out else None
            except (UserError, OSError) as error:
                place.notices.append(f"What this turn changed could not be recorded. {error}")
        if notice and self._noticed.get(origin.chat_id) != notice:
            self._noticed[origin.chat_id] = notice
            place.notices.append(notice)

    async def _keep(
        self, origin: ChangeOrigin, checkout: Workspace, difference: Difference
    ) -> Change:
        repository, now = difference.repository, self._changes.now()
        has_submodules = await asyncio.to_thread((repository.root / ".gitmodules").exists)
        notes = (
            difference.head_note,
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
