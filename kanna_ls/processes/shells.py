"""The output of a shell command: whole and within limits, or line by line."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from typing import cast

from attrs import frozen

from kanna_ls.model.limits import TRIGGER_OUTPUT_BYTES, without_colours
from kanna_ls.processes.child import Child

# The most that a pipe can hold.
_PIPE_BYTES = 1 << 20
_LINES_PER_TURN = 100


@frozen
class ShellResult:
    stdout: str
    stderr: str
    # 128 plus the signal's number for a command that was killed, as in a shell.
    exit_code: int
    timed_out: bool = False
    # Of the exit code and both streams before any cut. Empty for a streamed command.
    digest: str = ""
    # The end of both streams together, in the order in which they came.
    tail: str = ""


class _Capture:
    """The start of a stream, and a hash of all of it."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._size = 0
        self.hash = hashlib.sha256()

    def add(self, data: bytes) -> None:
        self._kept += data[: TRIGGER_OUTPUT_BYTES - len(self._kept)]
        self._size += len(data)
        self.hash.update(data)

    def text(self) -> str:
        text, cut = _text(self._kept), self._size - len(self._kept)
        return f"{text}\n[cut: {cut:,} more bytes]" if cut else text


class CapturedShell(Child):
    is_limited = True

    def __init__(self) -> None:
        self._stdout, self._stderr = _Capture(), _Capture()
        self._tail = b""
        super().__init__(self._stdout.add, self._stderr.add)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        super().pipe_data_received(fd, data)
        self._tail = (self._tail + data)[-TRIGGER_OUTPUT_BYTES:]

    def result(self, *, timed_out: bool) -> ShellResult:
        stdout, stderr = self._stdout, self._stderr
        whole = b"%b%b%d" % (stdout.hash.digest(), stderr.hash.digest(), self.exit_code)
        digest, tail = hashlib.sha256(whole).hexdigest(), _text(self._tail)
        return ShellResult(stdout.text(), stderr.text(), self.exit_code, timed_out, digest, tail)


class ShellStream(Child):
    """A running command. It is held up while its lines are not being read."""

    may_leave_daemons = is_limited = True

    def __init__(self) -> None:
        super().__init__(self._add_stdout)
        # It has no transport, since `_pace` decides when to stop reading.
        self._stdout = asyncio.StreamReader()
        self._unread = 0

    async def lines(self) -> AsyncIterator[str]:
        """Each line of stdout without its ending, until the shell has exited."""
        partial = b""
        # The start of the current line was too long, and has been given out already.
        skipping = False
        while chunk := await self._read():
            *whole, partial = (partial + chunk).split(b"\n")
            if skipping and whole:
                whole, skipping = whole[1:], False
            if len(partial) > TRIGGER_OUTPUT_BYTES and not skipping:
                whole.append(partial)
                skipping = True
            if skipping:
                partial = b""
            for number, line in enumerate(whole):
                if number % _LINES_PER_TURN == 0:
                    await asyncio.sleep(0)
                yield _line_text(line)
        if partial:
            yield _line_text(partial)

    async def wait(self) -> ShellResult:
        """Wait for the end, and return the exit code and the end of stderr."""
        await self.closed.wait()
        stderr = f"It was stopped: {self.excess}" if self.excess else self.stderr_tail
        return ShellResult("", without_colours(stderr), self.exit_code)

    def process_exited(self) -> None:
        super().process_exited()
        self._pace()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stdout.feed_eof()

    async def _read(self) -> bytes:
        chunk = await self._stdout.read(TRIGGER_OUTPUT_BYTES)
        self._unread -= len(chunk)
        self._pace()
        return chunk

    def _add_stdout(self, data: bytes) -> None:
        self._stdout.feed_data(data)
        self._unread += len(data)
        self._pace()

    def _pace(self) -> None:
        # The pipe is closed soon after the exit, so what it holds must be taken out by then.
        limit = 2 * _PIPE_BYTES if self.exited.is_set() else TRIGGER_OUTPUT_BYTES
        pipe = cast(asyncio.ReadTransport, self.transport.get_pipe_transport(1))
        if self._unread > limit:
            pipe.pause_reading()
        else:
            pipe.resume_reading()


def _text(output: bytes | bytearray) -> str:
    # Colours would show as codes in every card and list, and cost tokens in a prompt.
    return without_colours(output.decode(errors="replace"))


def _line_text(line: bytes) -> str:
    text = _text(line[:TRIGGER_OUTPUT_BYTES])
    if len(line) > TRIGGER_OUTPUT_BYTES:
        return f"{text} [cut: the line is longer than {TRIGGER_OUTPUT_BYTES:,} bytes]"
    return text.removesuffix("\r")
