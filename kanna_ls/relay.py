"""What an editor spawns: it finds or starts the host, and then copies bytes."""

import _thread
import io
import json
import os
import socket
import sys
import time

from kanna_ls import __version__, handshake, paths

_CHUNK_BYTES = 1 << 16
_STARTS = 3
_SERVICE_SECONDS = 3
# By the host's last byte: the exit code, and what to say.
_ENDINGS = {handshake.FAREWELL: (0, ""), handshake.STOPPED: (3, "The kanna-ls host was stopped.\n")}
_LOST = (1, "The connection to the kanna-ls host has ended.\n")


class HostError(Exception):
    """The host cannot be reached. The message names the cause and the way out."""


class NoHost(HostError):
    pass


def connect(*, start: bool) -> socket.socket:
    """A connection that is ready for LSP."""
    found = handshake.dial()
    if found is None and start:
        found = _start_service()
    if found and start and handshake.is_newer(__version__, found[1]):
        found[0].close()
        found = None
    # A host that has just answered may be on its way out.
    for _ in range(_STARTS if start else 0):
        if found is None:
            _start_host()
            found = handshake.dial()
    if found is None:
        raise NoHost("No kanna-ls host is running.")
    try:
        handshake.greet(found[0], dict(os.environ))
    except OSError as error:
        raise HostError(f"The kanna-ls host did not take the connection: {error}") from error
    return found[0]


def _start_service() -> tuple[socket.socket, str] | None:
    """Start the installed service, if any. Its host is better: it comes back after a crash."""
    try:
        with open(paths.service_marker_file(), "rb") as marker:
            command = json.load(marker)
    except (OSError, ValueError):
        return None
    import subprocess  # late: every editor waits for the relay's imports

    deadline = time.monotonic() + _SERVICE_SECONDS
    try:
        subprocess.run(
            command, input=b"", capture_output=True, timeout=_SERVICE_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None  # A host of our own serves as well, and `doctor` says that it is unsupervised.
    while not (found := handshake.dial()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return found


def _start_host() -> None:
    """Start a host, and return once one answers, be it this one or another's."""
    reading, writing = os.pipe()
    # The shell forks and leaves, so the host is no descendant of an editor that kills its tree.
    # The log's tracebacks need no columns, which would take memory.
    script = '"$0" -P -X no_debug_ranges -m kanna_ls.host &'
    actions: list[tuple[object, ...]] = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_DUP2, writing, 1),
        (os.POSIX_SPAWN_DUP2, writing, 2),
    ]
    with open(reading, "rb") as report:
        try:
            arguments = ["/bin/sh", "-c", script, sys.executable]
            environment = handshake.host_environment()
            shell = os.posix_spawn("/bin/sh", arguments, environment, file_actions=actions)
        except OSError as error:
            raise HostError(f"The kanna-ls host cannot start: {error}") from error
        finally:
            os.close(writing)
        output = report.read().strip()
    os.waitpid(shell, 0)
    if not output.endswith(handshake.READY):
        cause = output.decode(errors="replace").rpartition("\n")[2] or f"see {paths.log_file()}"
        raise HostError(f"The kanna-ls host cannot start: {cause}")


def _copy_in(host: socket.socket) -> None:
    try:
        while data := os.read(0, _CHUNK_BYTES):
            host.sendall(data)
        host.shutdown(socket.SHUT_WR)
    except OSError:
        pass  # the host is gone, which `_copy_out` reports


def _copy_out(host: socket.socket) -> tuple[int, str]:
    while data := host.recv(_CHUNK_BYTES):
        ending = _ENDINGS.get(data[-1:])
        sys.stdout.buffer.write(data[:-1] if ending else data)
        sys.stdout.buffer.flush()
        if ending:
            return ending
    return _LOST


def read_message(stream: io.BufferedIOBase) -> bytes:
    """The body of the next LSP message. It is empty if the stream ends first."""
    length = 0
    while header := stream.readline().strip():
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length":
            length = int(value)
    body = stream.read(length)
    return body if len(body) == length else b""


def framed(message: object) -> bytes:
    body = json.dumps(message).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def _refuse_first_request(message: str) -> None:
    """Answer `initialize` with the error, since an editor hides what we write to stderr."""
    with open(0, "rb", closefd=False) as stdin:
        request = json.loads(read_message(stdin))
    error = {"code": -32803, "message": message, "data": {"reason": "unavailable", "retry": False}}
    sys.stdout.buffer.write(framed({"jsonrpc": "2.0", "id": request["id"], "error": error}))
    sys.stdout.buffer.flush()


def main() -> None:
    if os.isatty(0) and "--stdio" not in sys.argv:
        sys.exit("With no command, kanna-ls is a language server. Try `kanna-ls chat`, or --help.")
    try:
        host = connect(start=True)
    except HostError as error:
        print(error, file=sys.stderr, flush=True)
        try:
            _refuse_first_request(str(error))
        finally:
            sys.exit(1)
    _thread.start_new_thread(_copy_in, (host,))
    try:
        code, last_words = _copy_out(host)
    except (OSError, KeyboardInterrupt):
        code, last_words = _LOST
    print(last_words, end="", file=sys.stderr, flush=True)
    os._exit(code)  # the other thread may be blocked on stdin
