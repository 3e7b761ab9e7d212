"""One child process, as the event loop reports it."""

import asyncio
import errno
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import psutil
from attrs import frozen

from kanna_ls.model.limits import TRIGGER_OUTPUT_BYTES

Sink = Callable[[bytes], None]


def watch_children_without_threads() -> None:
    """Spare the main thread's next event loop a thread for each child, as Python 3.12 does."""
    if sys.version_info < (3, 12):
        with suppress(AttributeError, OSError):  # It takes Linux 5.3.
            os.close(os.pidfd_open(os.getpid()))
            asyncio.set_child_watcher(asyncio.PidfdChildWatcher())


@frozen
class Output:
    stdout: bytes
    # Its end, if it is long.
    stderr: str
    exit_code: int


class Child(asyncio.SubprocessProtocol):
    """A child process. Unlike asyncio's `Process`, it tells an exit from its pipes' closing."""

    transport: asyncio.SubprocessTransport
    # Sees the process through from its start until nothing of it is left.
    supervisor: asyncio.Task[None]
    # Even after a clean exit, search all processes for a daemon that it left.
    may_leave_daemons = False
    # It runs what a user or a model wrote, so it is held to the limits on resources.
    is_limited = False
    # Why it was killed, if it went past one of those.
    excess: str | None = None
    # It only waits for input, so it is not watched until it gets some.
    is_idle = False

    def __init__(self, stdout: Sink, stderr: Sink | None = None) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self._stderr_tail = b""
        self.on_wake: Callable[[], None] = lambda: None
        self.exited = asyncio.Event()
        # It has exited, or is no longer wanted.
        self.over = asyncio.Event()
        # It has exited, and there will be no more output.
        self.closed = asyncio.Event()

    @property
    def pid(self) -> int:
        return self.transport.get_pid()

    @property
    def exit_code(self) -> int:
        """The exit code, or 128 plus the signal's number if it was killed, as in a shell."""
        code = self.transport.get_returncode()
        if code is None:
            return 137  # It has been sent SIGKILL, and is stuck in the kernel.
        return 128 - code if code < 0 else code

    @property
    def stderr_tail(self) -> str:
        return self._stderr_tail.decode(errors="replace")

    def write(self, data: bytes) -> None:
        """Write to stdin. Input for a program that has gone is dropped: its exit says why."""
        if self.is_idle:
            self.is_idle = False
            self.on_wake()
        if not self._input.is_closing():
            self._input.write(data)

    def close_input(self) -> None:
        self._input.close()

    @property
    def _input(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self.transport.get_pipe_transport(0))

    async def end(self) -> None:
        """End it and all that it started. That goes on even if the caller is cancelled."""
        self.over.set()
        await asyncio.shield(self.supervisor)

    def has_exited(self) -> bool:
        """Ask the system whether it has exited, which knows before the event loop does."""
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def left_nothing(self) -> bool:
        """Whether it is sure to have left no process. This spares a search of all of them."""
        if self.may_leave_daemons or not self.closed.is_set():
            return False
        try:
            os.killpg(self.pid, 0)
        except OSError as error:
            return error.errno == errno.ESRCH
        return False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr_tail = (self._stderr_tail + data)[-TRIGGER_OUTPUT_BYTES:]
        if sink := self._sinks[fd]:
            sink(data)

    def process_exited(self) -> None:
        self.exited.set()
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()


class Piped(Child):
    """A program that we talk with. Read both of its streams, or it stalls when one is full."""

    may_leave_daemons = is_limited = True

    def __init__(self, line_bytes: int) -> None:
        self.stdout = asyncio.StreamReader(line_bytes)
        self.stderr = asyncio.StreamReader(line_bytes)
        self._readers = {1: self.stdout, 2: self.stderr}
        super().__init__(self.stdout.feed_data, self.stderr.feed_data)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        for fd, reader in self._readers.items():
            reader.set_transport(cast(asyncio.ReadTransport, self.transport.get_pipe_transport(fd)))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if reader := self._readers.get(fd):
            reader.feed_eof()
