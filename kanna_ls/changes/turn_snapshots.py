"""What a turn alters in the user's own checkout: a snapshot before it, and one after."""

import asyncio
import os
from contextlib import AsyncExitStack

from attrs import frozen

from kanna_ls.changes import messages, snapshot
from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import Head, Repository
from kanna_ls.changes.service import Changes
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace

SNAPSHOT_SECONDS = 10
# An index takes about 100 bytes for each file.
INDEX_BYTES = 32 << 20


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
    move: str | None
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


async def look(changes: Changes, checkout: Workspace, stack: AsyncExitStack) -> TurnSnapshot:
    """The result is good until `stack` closes. Raises `TooLarge` or `UserError`."""
    try:
        async with asyncio.timeout(SNAPSHOT_SECONDS):
            repository = await changes.locate(checkout)
            if await asyncio.to_thread(_index_size, repository) > INDEX_BYTES:
                raise TooLarge
            indexed = await stack.enter_async_context(snapshot.spare_index(repository))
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
