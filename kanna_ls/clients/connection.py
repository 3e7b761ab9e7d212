"""A connection to the host for code on an event loop, which can be made again and again."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, TypeVar

from kanna_ls.clients.client import Disconnected, HostClient, HostLost, connect, result_of
from kanna_ls.jsonrpc import RpcError
from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.server.wire.chats import EntryPage
from kanna_ls.server.wire.tasks import TaskPage

Result = TypeVar("Result")
Page = TypeVar("Page", bound=EntryPage | TaskPage)


class Connection:
    """A connection whose `listener` runs on the event loop, and hears none that was closed."""

    def __init__(
        self, project: str | None = None, listener: Callable[[object], None] = lambda event: None
    ) -> None:
        self._project = project
        self._listener = listener
        self._client: HostClient | None = None
        self._connecting = asyncio.Lock()
        self._generation = 0

    @property
    def is_connected(self) -> bool:
        return self._client is not None

    async def connect(self, *, popups: bool = False) -> None:
        self.close()
        loop, generation = asyncio.get_running_loop(), self._generation

        def hand_over(event: object) -> None:
            with suppress(RuntimeError):  # The loop has closed, and nobody listens any more.
                loop.call_soon_threadsafe(self._handle, generation, event)

        self._client = await asyncio.to_thread(connect, self._project, hand_over, popups=popups)

    async def request(self, method: str, kind: type[Result], /, **params: Any) -> Result:
        """Make a request. By its result, the listener has every earlier notification."""
        if self._client is None:
            raise HostLost
        reply = self._client.submit(method, **params)
        with suppress(RpcError):  # `result_of` words it.
            await asyncio.wrap_future(reply)
        return result_of(reply, kind)

    async def pages(self, method: str, kind: type[Page], /, **params: Any) -> AsyncIterator[Page]:
        """Every page of a list. Of a chat's history, the newest page comes first."""
        cursor = None
        while True:
            page = await self.request(method, kind, before=cursor, limit=PAGE_ITEMS, **params)
            yield page
            if not (cursor := page.cursor):
                return

    def notify(self, method: str, /, **params: Any) -> None:
        """Send a notification, unless there is no host: the next connection starts from scratch."""
        if self._client:
            with suppress(HostLost):
                self._client.notify(method, **params)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None
        self._generation += 1

    def _handle(self, generation: int, event: object) -> None:
        if generation == self._generation:
            if isinstance(event, Disconnected):
                self._client = None
            self._listener(event)


class LazyConnection(Connection):
    """A connection that is made by its first request, and again after the host has gone."""

    async def request(self, method: str, kind: type[Result], /, **params: Any) -> Result:
        async with self._connecting:
            if not self.is_connected:
                await self.connect()
        return await super().request(method, kind, **params)
