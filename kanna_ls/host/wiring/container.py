"""The parts of a host, and what each needs done at its start, hourly, and at its end."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TypeVar, cast

from kanna_ls.jobs.sources import FireSource

Part = TypeVar("Part")


class Container:
    """One object of each type. Nothing outside `host/` is given the collection."""

    def __init__(self, stack: AsyncExitStack, *, handed_over: bool) -> None:
        # The last host made way for this one, and did not die.
        self.handed_over = handed_over
        self.by_type: dict[type, object] = {}
        # Each picks up where the last host left off. They run in order.
        self.recoveries: list[Callable[[], object]] = []
        # All but the timer, which stops earlier.
        self.sources: list[FireSource] = []
        # Each deletes what is no longer needed.
        self.maintenance: list[Callable[[], Awaitable[object]]] = []
        # These run last to first, so what starts work closes before what does it.
        self.on_close = stack.push_async_callback

    def add(self, part: Part) -> Part:
        self.by_type[type(part)] = part
        return part

    def __getitem__(self, kind: type[Part]) -> Part:
        return cast(Part, self.by_type[kind])

    def recover(self) -> None:
        for recovery in self.recoveries:
            recovery()
