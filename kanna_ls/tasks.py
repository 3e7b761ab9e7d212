"""Helpers for asyncio: background tasks, a limit on concurrent work, and waiting for a time."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Any, TypeVar

from kanna_ls.model.errors import UserError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

DRAIN_SECONDS = 10
# asyncio's timers stand still while the machine sleeps, so the wall clock is read this often.
LONGEST_NAP_SECONDS = 30


class Tasks:
    """Background tasks that are never lost. One failure is logged, and stops no other task."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work, name=getattr(work, "__qualname__", None))
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("%s failed", task.get_name(), exc_info=error)

    async def run_shielded(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Run `work` to its end, even if the caller is cancelled."""

        async def outcome() -> Result | UserError:
            try:
                return await work
            except UserError as error:
                return error  # It is an answer, and no fault to log.

        result = await asyncio.shield(self.start(outcome()))
        if isinstance(result, UserError):
            raise result
        return result

    async def finish(self) -> None:
        """Wait for every task, also those that start meanwhile."""
        while self._running:
            await asyncio.wait(self._running)

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await self.finish()

    async def drain(self) -> None:
        """Give the tasks a short while to finish, and cancel the rest."""
        await first_of(self.finish(), timeout=DRAIN_SECONDS)
        await self.cancel()


class Slots:
    """A semaphore whose size may change, and whose holders have names."""

    def __init__(self, size: Callable[[], int]) -> None:
        self._size = size
        self._holders: set[str] = set()
        self._line: dict[str, asyncio.Future[None]] = {}

    async def take(self, holder: str) -> None:
        """Wait for a slot, unless `holder` has one. Call `free` even if this is cancelled."""
        if holder not in self._holders:
            granted = self._line[holder] = asyncio.get_running_loop().create_future()
            self._grant()
            await granted

    @asynccontextmanager
    async def held(self, holder: str) -> AsyncIterator[None]:
        try:
            await self.take(holder)
            yield
        finally:
            self.free(holder)

    def count(self) -> int:
        """Return how many slots are held or waited for."""
        return len(self._holders) + len(self._line)

    def take_back(self, holder: str) -> None:
        """Take a slot at once, even one too many."""
        self._holders.add(holder)

    def free(self, holder: str) -> None:
        self._line.pop(holder, None)
        self._holders.discard(holder)
        self._grant()

    def _grant(self) -> None:
        while self._line and len(self._holders) < self._size():
            holder = next(iter(self._line))
            if not (granted := self._line.pop(holder)).cancelled():
                self._holders.add(holder)
                granted.set_result(None)


async def sleep_until(
    moment: datetime,
    now: Callable[[], datetime],
    wake: asyncio.Event,
    is_needed: Callable[[], bool] = lambda: True,
) -> None:
    """Wait until the wall clock shows `moment`, `wake` is set, or a nap ends with no need left."""
    while not wake.is_set() and is_needed() and (left := (moment - now()).total_seconds()) > 0:
        await is_set_within(wake, min(left, LONGEST_NAP_SECONDS))


async def first_of(*waits: Awaitable[object], timeout: float | None = None) -> bool:
    """Wait until one is done, and cancel the coroutines but no future. False after `timeout`."""
    futures = [asyncio.ensure_future(each) for each in waits]
    try:
        done, _ = await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for future in set(futures).difference(waits):
            future.cancel()
    return bool(done)


async def is_set_within(event: asyncio.Event, seconds: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
