"""A connection to the host for the event loop, which can be made again and again."""

import asyncio
from contextlib import suppress
from typing import Any, TypeVar

from kanna_ls.clients.client import Client, HostLost, connect

Result = TypeVar("Result")


class Connection:
    def __init__(self, project: str) -> None:
        self._project = project
        self._client: Client | None = None
        self.news = asyncio.Queue[object]()

    async def connect(self) -> None:
        self.close()
        # A queue of its own, so that the end of one connection is never taken for that of the next.
        loop, news = asyncio.get_running_loop(), asyncio.Queue[object]()

        def hear(item: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(news.put_nowait, item)

        self._client = await asyncio.to_thread(connect, self._project, hear, popups=True)
        self.news = news

    async def request(self, method: str, kind: type[Result], /, **params: Any) -> Result:
        if self._client is None:
            raise HostLost
        return await asyncio.wrap_future(self._client.submit(method, kind, **params))

    def notify(self, method: str, /, **params: Any) -> None:
        """Dropped while there is no host: the next connection starts from scratch."""
        if self._client:
            with suppress(HostLost):
                self._client.notify(method, **params)

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None
