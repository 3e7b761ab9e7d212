"""The parts of a host, and what each needs done at its start, hourly, and at its end."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import Protocol, TypeVar, cast

from kanna_ls.events import Events
from kanna_ls.jobs.sources import FireSource
from kanna_ls.tasks import Tasks


class _Closable(Protocol):
    async def close(self) -> None: ...


Part = TypeVar("Part")
ClosablePart = TypeVar("ClosablePart", bound=_Closable)


class Container:
    """The parts of a host, one of each type. Nothing outside `host/` is given the collection."""

    def __init__(self, stack: AsyncExitStack, given: dict[object, object]) -> None:
        self._events = Events()
        self._by_type = given | {Events: self._events}
        # Each picks up where the last host left off. They run in order.
        self.recoveries: list[Callable[[], object]] = []
        # All but the timer, which stops earlier.
        self.sources: list[FireSource] = []
        # Each deletes what is no longer needed.
        self.maintenance: list[Callable[[], Awaitable[object]]] = []
        # These run last to first, so what starts work closes before what does it.
        self._on_close = stack.push_async_callback

    def add(self, part: Part) -> Part:
        self._by_type[type(part)] = part
        return part

    def make(self, kind: type[Part], **given: object) -> Part:
        """Construct a part, and subscribe it to the events that it listens to.

        Each parameter that is not `given` gets the part of its type. `Tasks` are the part's own,
        and are cancelled when the host ends.
        """
        assert kind.__module__.startswith("kanna_ls."), f"A parameter of type {kind} must be given"
        assert kind not in self._by_type, f"{kind} was made already, for a part that needs it"
        tasks = Tasks()
        for name, parameter in inspect.signature(kind, eval_str=True).parameters.items():
            if name not in given and parameter.default is parameter.empty:
                given[name] = tasks if parameter.annotation is Tasks else self[parameter.annotation]
        self._on_close(tasks.cancel)
        self._events.subscribe(part := kind(**given))
        return self.add(part)

    def open(self, kind: type[ClosablePart], **given: object) -> ClosablePart:
        """Construct a part that is closed when the host ends."""
        self._on_close((part := self.make(kind, **given)).close)
        return part

    def __getitem__(self, kind: type[Part]) -> Part:
        """Return the part of that type, which is made when it is first needed."""
        return cast(Part, self._by_type[kind]) if kind in self._by_type else self.make(kind)

    def recover(self) -> None:
        for recovery in self.recoveries:
            recovery()
