"""All the connections of one host."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from kanna_ls import contact
from kanna_ls.server import codec, handlers, routes
from kanna_ls.server.client import Client
from kanna_ls.server.core import Core, StopReason
from kanna_ls.server.framing import BadFrame, Outbox, read_frames
from kanna_ls.server.freshness import Freshness
from kanna_ls.server.news import News
from kanna_ls.server.pages import discard_pages
from kanna_ls.server.plain import PlainClients
from kanna_ls.server.popups import Popups
from kanna_ls.server.wire import results

# For the answers that are still owed when a client's input ends, and for the last goodbye.
LINGER_SECONDS = 1

assert handlers  # importing them fills the routes


class Server:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.clients: list[Client] = []
        self._news = News(core, self.clients)
        self._popups = Popups(core, self.clients)
        Freshness(core, self.clients)
        PlainClients(core, self.clients)

    async def serve(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        environment: Mapping[str, str],
    ) -> None:
        client = Client(self._core, environment, Outbox(writer), self.clients)
        routes.register(client)
        self.clients.append(client)
        try:
            async for frame in read_frames(reader):
                if isinstance(frame, BadFrame):
                    client.outbox.write(codec.refusal_response(frame.request_id, frame.refusal))
                else:
                    client.protocol.receive(frame)
                if client.protocol.has_exited or writer.is_closing():
                    break
            client.is_ready = False
            await client.protocol.finish_requests(LINGER_SECONDS)
            client.outbox.write(contact.FAREWELL)
        finally:
            self.clients.remove(client)
            client.outbox.close()
            await client.let_go()

    async def close(self, reason: StopReason) -> None:
        self._news.to_all("kanna/host/stopping", lambda: results.Stopping(reason))
        for client in self.clients:
            if reason == "stopped":
                client.outbox.write(contact.STOPPED)
            client.outbox.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                await asyncio.gather(*(each.outbox.drained() for each in self.clients))
        await self._popups.close()
        await asyncio.to_thread(discard_pages)
