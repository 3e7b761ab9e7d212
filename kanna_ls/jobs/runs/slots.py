"""How many runs may have an agent at work at once."""

import asyncio
from collections.abc import Callable


class Slots:
    """Not a semaphore: the number may change, and an answered run goes on without queueing."""

    def __init__(self, size: Callable[[], int]) -> None:
        self._size = size
        self._holders: set[str] = set()
        self._line: dict[str, asyncio.Future[None]] = {}

    async def take(self, run_id: str) -> None:
        """First come, first served. Call `free` afterwards, even if this is cancelled."""
        granted = self._line[run_id] = asyncio.get_running_loop().create_future()
        self._grant()
        await granted

    def count(self) -> int:
        """Held or waited for."""
        return len(self._holders) + len(self._line)

    def take_back(self, run_id: str) -> None:
        self._holders.add(run_id)

    def free(self, run_id: str) -> None:
        self._line.pop(run_id, None)
        self._holders.discard(run_id)
        self._grant()

    def _grant(self) -> None:
        while self._line and len(self._holders) < self._size():
            run_id = next(iter(self._line))
            if not (granted := self._line.pop(run_id)).cancelled():
                self._holders.add(run_id)
                granted.set_result(None)
