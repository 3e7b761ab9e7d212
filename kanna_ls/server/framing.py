"""Frames in and out of a socket, so that no client can hold up the host."""

import asyncio
import logging
import re
from contextlib import suppress

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import FRAME_BYTES, UNREAD_BYTES
from kanna_ls.server.codec import user_error_response

log = logging.getLogger(__name__)

_LENGTH = re.compile(rb"(?i)content-length:[ \t]*(\d{1,18})[ \t]*\r\n")
_LEADING_ID = re.compile(
    rb'\s*\{\s*(?:"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,\s*)*"id"\s*:\s*(\d{1,15})'
)
_CHUNK_BYTES = 1 << 16
_NO_LENGTH = UserError("invalid", "The header has no Content-Length.", field="Content-Length")


async def read_frame(reader: asyncio.StreamReader, outbox: "Outbox") -> bytes | None:
    """Read the next frame, or skip a bad one, refuse it and return None. Raises `EOFError`."""
    try:
        header = await reader.readuntil(b"\r\n\r\n")
    except asyncio.LimitOverrunError as overrun:
        await reader.readexactly(max(overrun.consumed - 1024, 1))
        header = b""
    if (match := _LENGTH.search(header[-1024:])) is None:
        outbox.write(user_error_response(None, _NO_LENGTH))
        return None
    if (size := int(match[1])) <= FRAME_BYTES:
        return await reader.readexactly(size)
    start = await reader.readexactly(_CHUNK_BYTES)
    for left in range(size - _CHUNK_BYTES, 0, -_CHUNK_BYTES):
        await reader.readexactly(min(left, _CHUNK_BYTES))
    text = f"The message has {size:,} bytes, and the limit is {FRAME_BYTES:,}."
    found = _LEADING_ID.match(start)
    outbox.write(user_error_response(int(found[1]) if found else None, UserError("tooLarge", text)))
    return None


class Outbox:
    """A client's output buffer. It never waits, and writes once for each turn of the event loop."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._frames: list[bytes] = []
        # One large answer, such as an export, is no sign of a client that has stopped reading.
        self._largest = 0
        # Held while a long frame goes out. Other frames wait, and their bytes are counted.
        self._long_frame = asyncio.Lock()
        self._held_back = 0

    def write(self, data: bytes) -> None:
        if not self._frames:
            asyncio.get_running_loop().call_soon(self.flush)
        self._frames.append(data)
        if self._long_frame.locked():
            self._held_back += len(data)
            if self._held_back > UNREAD_BYTES:
                self._disconnect()

    async def write_long(self, pieces: list[bytes]) -> None:
        """Send one frame at the pace at which the client reads. It empties `pieces`."""
        self.flush()
        pieces.reverse()
        async with self._long_frame:
            with suppress(OSError):  # the client has left
                while pieces and not self._writer.is_closing():
                    self._writer.write(pieces.pop())
                    await self._writer.drain()
                    await asyncio.sleep(0)
        self._held_back = 0
        self.flush()

    def _disconnect(self) -> None:
        if not self._writer.is_closing():
            log.warning("Disconnecting a client that has stopped reading")
            self._writer.transport.abort()

    def flush(self) -> None:
        if self._long_frame.locked():
            return
        data, self._frames = b"".join(self._frames), []
        transport = self._writer.transport
        if not data or transport.is_closing():
            return
        unread = transport.get_write_buffer_size()
        if unread > UNREAD_BYTES + self._largest:
            self._disconnect()
        else:
            self._largest = max(len(data), self._largest if unread else 0)
            transport.write(data)

    def close(self) -> None:
        self.flush()
        self._writer.close()

    async def drained(self) -> None:
        """Wait, after `close`, until all has been sent or the client has gone."""
        with suppress(OSError):
            await self._writer.wait_closed()
