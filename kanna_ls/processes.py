"""Spawn, limit and reap a host's children, and see to it that none outlives the host."""

import asyncio
import errno
import hashlib
import itertools
import logging
import os
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import cast

from attrs import frozen

from kanna_ls import guardian
from kanna_ls.model.ids import new_id
from kanna_ls.model.limits import TRIGGER_OUTPUT_BYTES
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

# A waiting shell takes a twentieth of the memory of a waiting Python. Each line that it reads
# lists the sessions that our children lead, and the last one counts.
_GUARDIAN_SCRIPT = 'sessions=; while read -r line; do sessions=$line; done; exec "$@" $sessions'
_GUARDIAN_RESTART_SECONDS = 0.5
_REPORT_SECONDS = 0.1
# How long output may trail the shell's exit, as from `command | tee log &`.
_LINGER_SECONDS = 0.5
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


class Family:
    """The processes started with `environment`, and all that they start."""

    def __init__(self, marker: str, guarded: dict[int, float], report: Callable[[], None]) -> None:
        """`guarded` has the sessions of all families, and `report` tells them to the guardian."""
        self._marker = marker
        self._guarded = guarded
        self._report = report
        self._sessions: dict[int, float] = {}
        self.environment = {guardian.MARKER: marker}

    @contextmanager
    def owning(self, session: int) -> Iterator[None]:
        """Meanwhile all of this session belongs too, even an orphan with no environment."""
        self._sessions[session] = self._guarded[session] = time.time()
        self._report()
        try:
            yield
        finally:
            del self._sessions[session], self._guarded[session]
            self._report()

    async def end(self) -> None:
        await _end(self._marker, self._sessions)


async def _end(prefix: str, sessions: guardian.Sessions) -> None:
    """Goes on to the end even if the caller is cancelled."""
    ending = asyncio.get_running_loop().run_in_executor(
        None, guardian.end_processes, prefix, dict(sessions), os.getsid(0)
    )
    if survivors := await asyncio.shield(ending):
        log.warning("Could not end the processes %s", survivors)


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
        text, cut = self._kept.decode(errors="replace"), self._size - len(self._kept)
        return f"{text}\n[cut: {cut:,} more bytes]" if cut else text


class _Shell(asyncio.SubprocessProtocol):
    """Unlike asyncio's `Process`, it tells the shell's exit from the closing of its pipes."""

    transport: asyncio.SubprocessTransport

    def __init__(self, stdout: Callable[[bytes], None], stderr: Callable[[bytes], None]) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self.exited = asyncio.Event()
        # It has exited, or is no longer wanted.
        self.over = asyncio.Event()
        # It has exited, and there will be no more output.
        self.closed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._sinks[fd](data)

    def process_exited(self) -> None:
        self.exited.set()
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()

    @property
    def exit_code(self) -> int:
        code = self.transport.get_returncode()
        if code is None:
            return 137  # It has been sent SIGKILL, and is stuck in the kernel.
        return 128 - code if code < 0 else code

    def left_nothing(self) -> bool:
        """Cheap, which spares a command that simply finishes a search of all processes."""
        if not self.closed.is_set():
            return False
        try:
            os.killpg(self.transport.get_pid(), 0)
        except OSError as error:
            return error.errno == errno.ESRCH
        return False


class ShellStream(_Shell):
    """A running command. It is held up while its lines are not being read."""

    def __init__(self) -> None:
        super().__init__(self._add_stdout, self._add_stderr)
        self._chunks: deque[bytes] = deque()
        self._unread = 0
        self._news = asyncio.Event()
        self._stderr_tail = b""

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
        """The exit code and the end of stderr."""
        await self.closed.wait()
        return ShellResult("", self._stderr_tail.decode(errors="replace"), self.exit_code)

    def process_exited(self) -> None:
        super().process_exited()
        self._pace()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._news.set()

    async def _read(self) -> bytes:
        while not self._chunks:
            if self.closed.is_set():
                return b""
            self._news.clear()
            await self._news.wait()
        chunk = self._chunks.popleft()
        self._unread -= len(chunk)
        self._pace()
        return chunk

    def _add_stdout(self, data: bytes) -> None:
        self._chunks.append(data)
        self._unread += len(data)
        self._pace()
        self._news.set()

    def _add_stderr(self, data: bytes) -> None:
        self._stderr_tail = (self._stderr_tail + data)[-TRIGGER_OUTPUT_BYTES:]

    def _pace(self) -> None:
        # The pipe is closed soon after the exit, so what it holds must be taken out by then.
        room = 2 * _PIPE_BYTES if self.exited.is_set() else TRIGGER_OUTPUT_BYTES
        pipe = cast(asyncio.ReadTransport, self.transport.get_pipe_transport(1))
        if self._unread > room:
            pipe.pause_reading()
        else:
            pipe.resume_reading()


def _line_text(line: bytes) -> str:
    text = line[:TRIGGER_OUTPUT_BYTES].decode(errors="replace")
    if len(line) > TRIGGER_OUTPUT_BYTES:
        return f"{text} [cut: the line is longer than {TRIGGER_OUTPUT_BYTES:,} bytes]"
    return text.removesuffix("\r")


class Children:
    """All that one host has started."""

    def __init__(self) -> None:
        # Every marker ends in a dot, so that family 1 is no prefix of family 10.
        self._prefix = f"{new_id(str(os.getpid()))}."
        self._numbers = itertools.count(1)
        self._sessions: dict[int, float] = {}
        self._guardian: asyncio.subprocess.Process | None = None
        self._report: asyncio.TimerHandle | None = None
        self._keeper = Tasks()
        self._shells = Tasks()

    async def start(self) -> None:
        """Start the guardian, which ends the children if the host dies without `close`."""
        self._keeper.start(self._keep_guardian(await self._start_guardian()))

    async def close(self) -> None:
        await _end(self._prefix, self._sessions)
        await self._keeper.cancel()
        if self._guardian and self._guardian.returncode is None:
            self._guardian.kill()
            await self._guardian.wait()

    def family(self) -> Family:
        return Family(f"{self._prefix}{next(self._numbers)}.", self._sessions, self._report_soon)

    async def run_shell(
        self, command: str, *, folder: Path, environment: Mapping[str, str], timeout: float
    ) -> ShellResult:
        """What the command leaves in the background ends with it. Raises `OSError`."""
        stdout, stderr = _Capture(), _Capture()
        shell = _Shell(stdout.add, stderr.add)
        async with self._running(shell, command, folder, environment):
            finished = await _is_set_within(shell.exited, timeout)
        whole = b"%b%b%d" % (stdout.hash.digest(), stderr.hash.digest(), shell.exit_code)
        digest = hashlib.sha256(whole).hexdigest()
        return ShellResult(stdout.text(), stderr.text(), shell.exit_code, not finished, digest)

    @asynccontextmanager
    async def stream_shell(
        self, command: str, *, folder: Path, environment: Mapping[str, str]
    ) -> AsyncIterator[ShellStream]:
        """Leaving the context ends the command and all that it started. Raises `OSError`."""
        stream = ShellStream()
        async with self._running(stream, command, folder, environment) as family:
            try:
                yield stream
            finally:
                if stream.closed.is_set():
                    # Its own end spared what had left both its process group and its pipes.
                    await family.end()

    @asynccontextmanager
    async def _running(
        self, shell: _Shell, command: str, folder: Path, environment: Mapping[str, str]
    ) -> AsyncIterator[Family]:
        family = self.family()
        # Both are tasks of their own, so that no cancellation can leave half a command behind.
        spawning = asyncio.create_task(
            _spawn(shell, command, folder, {**environment, **family.environment})
        )
        life = self._shells.start(self._see_out(shell, spawning, family))
        try:
            await asyncio.shield(spawning)
            yield family
        finally:
            shell.over.set()
            await asyncio.shield(life)

    async def _see_out(self, shell: _Shell, spawning: asyncio.Task[None], family: Family) -> None:
        await asyncio.wait([spawning])
        if spawning.exception():
            return  # `_running` raises it.
        with family.owning(shell.transport.get_pid()), closing(shell.transport):
            await shell.over.wait()
            if shell.exited.is_set():
                await _is_set_within(shell.closed, _LINGER_SECONDS)
            if not shell.left_nothing():
                await family.end()
                await _is_set_within(shell.closed, _LINGER_SECONDS)

    async def _start_guardian(self) -> asyncio.subprocess.Process:
        program = (sys.executable, "-m", guardian.__name__, self._prefix, str(os.getsid(0)))
        self._guardian = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _GUARDIAN_SCRIPT, "kanna-ls-guardian", *program),
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            cwd="/",
            env={name: value for name, value in os.environ.items() if name != guardian.MARKER},
            start_new_session=True,
        )
        self._report_soon()
        return self._guardian

    async def _keep_guardian(self, process: asyncio.subprocess.Process) -> None:
        while True:
            await process.wait()
            log.warning("The guardian process has ended; starting another")
            await asyncio.sleep(_GUARDIAN_RESTART_SECONDS)
            try:
                process = await self._start_guardian()
            except OSError:
                log.exception("Could not start the guardian process")

    def _report_soon(self) -> None:
        # One line covers a burst of commands. Until it is written, their marker stands in.
        if self._report is None:
            self._report = asyncio.get_running_loop().call_later(_REPORT_SECONDS, self._report_now)

    def _report_now(self) -> None:
        self._report = None
        if self._guardian and self._guardian.stdin and not self._guardian.stdin.is_closing():
            self._guardian.stdin.write(f"{guardian.format_sessions(self._sessions)}\n".encode())


async def _spawn(shell: _Shell, command: str, folder: Path, environment: dict[str, str]) -> None:
    try:
        await asyncio.get_running_loop().subprocess_exec(
            lambda: shell,
            *("/bin/sh", "-c", command),
            stdin=DEVNULL,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
    except ValueError as error:
        raise OSError(errno.EINVAL, f"The command cannot be run: {error}") from error


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
