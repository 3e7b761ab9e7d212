"""Writes that cannot wait for the database, kept in order until it takes them."""

import asyncio
from collections import deque
from collections.abc import Callable

from kanna_ls.model.errors import StorageError
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

Write = Callable[[], object]


class WriteQueue:
    """A queue for an agent's events, which arrive in plain calls that cannot wait out a lock."""

    def __init__(self, store: Store, on_error: Callable[[StorageError], None]) -> None:
        """`on_error` hears of anything but a short lock. The write is still made when it can be."""
        self._store = store
        self._on_error = on_error
        self._writes: deque[Write] = deque()
        self._tasks = Tasks()

    def write(self, write: Write) -> None:
        """Make a write now, or queue it. It is repeated after a storage error."""
        if not self._writes:
            try:
                write()
            except StorageError:
                self._tasks.start(self._drain())
            else:
                return
        self._writes.append(write)

    async def written(self) -> None:
        await self._tasks.finish()

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _drain(self) -> None:
        try:
            while self._writes:
                try:
                    await self._store.write(self._writes[0])
                except StorageError as error:
                    self._on_error(error)
                    await self._store.write(self._writes[0], forever=True)
                self._writes.popleft()
                await asyncio.sleep(0)
        finally:
            self._writes.clear()
