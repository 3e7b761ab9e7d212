"""The connection to the host, for code on an event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from kanna_ls.clients.client import Client, Disconnected, connect

Result = TypeVar("Result")


class Host:
    """It connects at the first request, and again at the next one after the host has gone."""

    def __init__(
        self, project: str | None = None, listener: Callable[[object], None] = lambda news: None
    ) -> None:
        self._project = project
        self._listener = listener
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    @property
    def is_connected(self) -> bool:
        return self._client is not None

    async def request(self, method: str, kind: type[Result], /, **params: Any) -> Result:
        """All news that came before the answer has reached the listener by the time it returns."""
        loop = asyncio.get_running_loop()

        def hand_over(news: object) -> None:
            with suppress(RuntimeError):  # The loop has closed, and nobody listens any more.
                loop.call_soon_threadsafe(self._hear, news)

        async with self._connecting:
            client = self._client or await asyncio.to_thread(connect, self._project, hand_over)
            self._client = client
        return await asyncio.wrap_future(client.submit(method, kind, **params))

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _hear(self, news: object) -> None:
        if isinstance(news, Disconnected):
            self._client = None
        self._listener(news)
