"""The socket, and the file that says where it is."""

import asyncio
import json
import os
import shutil
import socket
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from kanna_ls import __version__, paths

HANDSHAKE_BYTES = 4 << 20

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


class Listener:
    def __init__(self, serve: Serve, *, is_supervised: bool) -> None:
        self._serve = serve
        self._is_supervised = is_supervised
        self._open: tuple[asyncio.Server, Path] | None = None

    async def keep_open(self) -> None:
        """Open the socket, or open it again if its files were deleted. Raises `OSError`."""
        if self._open and self._open[1].is_socket() and os.path.isfile(paths.address_file()):  # noqa: ASYNC240
            return
        self.close()
        listener, path = _listen()
        server = await asyncio.start_unix_server(self._serve, sock=listener, limit=HANDSHAKE_BYTES)
        self._open = (server, path)
        _publish(path, self._is_supervised)

    def close(self) -> None:
        if self._open:
            (server, path), self._open = self._open, None
            server.close()
            shutil.rmtree(path.parent, ignore_errors=True)


def _listen() -> tuple[socket.socket, Path]:
    listener = socket.socket(socket.AF_UNIX)
    path = Path(paths.data_folder(), "socket", "host")
    shutil.rmtree(path.parent, ignore_errors=True)
    try:
        path.parent.mkdir(mode=0o700)
        listener.bind(str(path))
    except OSError:
        # The path is too long for a socket, or its file system has none. TMPDIR may be as bad.
        path = Path(tempfile.mkdtemp(prefix="kanna-ls-", dir="/tmp"), "host")
        listener.bind(str(path))
    return listener, path


def _publish(path: Path, is_supervised: bool) -> None:
    draft = Path(f"{paths.address_file()}.new")
    address = {"socket": str(path), "pid": os.getpid(), "version": __version__}
    draft.write_text(json.dumps(address | {"supervised": is_supervised}))
    draft.replace(paths.address_file())
