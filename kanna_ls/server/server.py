"""All the connections of one host."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

from attrs import frozen

from kanna_ls import handshake
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.framing import Outbox, read_frame
from kanna_ls.server.handlers.session import STOPPING
from kanna_ls.server.markdown_pages import discard_pages
from kanna_ls.server.routes import Router
from kanna_ls.server.shutdown import StopReason
from kanna_ls.server.wire.host import Stopping

# For the answers that are still owed when a client's input ends, and for the last goodbye.
LINGER_SECONDS = 1


@frozen
class Server:
    clients: Clients
    _router: Router
    _new_client: Callable[[Mapping[str, str], Outbox], Client]

    async def serve(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        environment: Mapping[str, str],
    ) -> None:
        client = self._new_client(environment, Outbox(writer))
        self._router.attach(client)
        self.clients.append(client)
        try:
            with suppress(EOFError, OSError):  # its input has ended
                while not (client.protocol.has_exited or writer.is_closing()):
                    if (frame := await read_frame(reader, client.outbox)) is not None:
                        client.protocol.receive(frame)
                    # A flood from one client takes turns with everything else.
                    await asyncio.sleep(0)
            client.is_ready = False
            await client.protocol.finish_requests(LINGER_SECONDS)
            # With no farewell the relay exits 1, as LSP asks of `exit` without `shutdown`.
            if client.is_native or not client.protocol.has_exited_abruptly:
                client.outbox.write(handshake.FAREWELL)
        finally:
            self.clients.remove(client)
            client.outbox.close()
            await client.release()

    async def close(self, reason: StopReason) -> None:
        self.clients.notify_all(STOPPING, lambda: Stopping(reason))
        for client in self.clients:
            if reason == "stopped":
                client.outbox.write(handshake.STOPPED)
            client.outbox.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_SECONDS):
                await asyncio.gather(*(each.outbox.drained() for each in self.clients))
        await asyncio.to_thread(discard_pages)
