"""One start of a program in bubblewrap, and the ports by which it reaches the proxy."""

import asyncio
import itertools
import json
import os
import platform
import shlex
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from io import FileIO
from pathlib import Path
from typing import TYPE_CHECKING

from kanna_ls.model.limits import one_line
from kanna_ls.model.workspace import SandboxedCommand
from kanna_ls.sandbox import seccomp
from kanna_ls.sandbox.hosts import Target
from kanna_ls.sandbox.policy import launcher_python
from kanna_ls.sandbox.sockets import LANDLOCK_CODE, UnixSockets
from kanna_ls.tasks import is_set_within

if TYPE_CHECKING:
    from kanna_ls.sandbox.proxy import Proxy

_Channel = socket.socket | FileIO

_USE_WORKTREE = "Or use `worktree` in place of `sandbox`."
_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_FIRST_PROXY_PORT = 3128
_FIRST_UNPRIVILEGED_PORT = 1024
_ENTRY_SECONDS = 60
# It is on from Ubuntu 24.04.
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

# The sandbox has a loopback of its own, and no other network. This runs first: it listens there,
# hands the sockets out to us, and becomes the program. Their arrival proves that the sandbox
# stands, which an exit code could not. `socket` would take longer to import than all the rest.
_LAUNCHER = """\
import _signal, _socket, posix, sys
_, channel, addresses, *words = sys.argv
listeners = []
for address in addresses.split():
    host, _, port = address.rpartition(":")
    listeners.append(_socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET))
    listeners[-1].bind((host, int(port)))
    listeners[-1].listen(1024)
numbers = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
channel = _socket.socket(fileno=int(channel))
channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
channel.close()
for ignored_by_python in _signal.SIGPIPE, _signal.SIGXFSZ:
    _signal.signal(ignored_by_python, _signal.SIG_DFL)
posix.execv("/bin/sh", ["sh", "-c", 'exec "$@"', "sh", *words])
"""


def find(environment: Mapping[str, str]) -> str:
    """Return the path of `bwrap`, or raise `OSError` with the remedy. Blocks."""
    if sys.platform != "linux":
        raise OSError(
            "`sandbox` needs bubblewrap, which exists only on Linux. Use `worktree` in its place."
        )
    if platform.machine() not in seccomp.MACHINES:
        raise OSError(
            f"`sandbox` works on x86-64 and ARM64, not on {platform.machine()}. "
            "Use `worktree` in its place."
        )
    # A relative folder would be looked up in the worktree, which runs can write.
    folders = filter(os.path.isabs, environment.get("PATH", "").split(os.pathsep))
    if found := shutil.which("bwrap", path=os.pathsep.join(folders)):
        return found
    raise OSError(
        "`sandbox` needs bubblewrap, and there is no `bwrap` on PATH. Install the package "
        f"`bubblewrap`, as with `sudo apt install bubblewrap`. {_USE_WORKTREE}"
    )


def _command(
    words: tuple[str, ...],
    environment: Mapping[str, str],
    inherited: Sequence[_Channel],
    channel: _Channel,
    receive: Callable[[], bool],
) -> SandboxedCommand:
    """The launcher writes to `channel` once the sandbox stands. `receive` is False if it didn't."""

    async def entered() -> bool:
        for each in inherited:
            each.close()
        return await _is_readable_within(channel, _ENTRY_SECONDS) and receive()

    descriptors = tuple(each.fileno() for each in inherited)
    return SandboxedCommand(words, environment, descriptors, entered, partial(_explain, words[0]))


def _explain(bubblewrap: str, stderr: str) -> str:
    cause = one_line(stderr, 400).rstrip(".") or "bubblewrap said nothing"
    advice = _USE_WORKTREE.replace("Or use", "Fix that, or use")
    if any(sign in stderr for sign in ("namespace", "uid map", "RTM_NEW", "mount proc")):
        advice = _how_to_allow_namespaces(bubblewrap) + _USE_WORKTREE
    return f"The sandbox could not be set up: {cause}. {advice}"


def _how_to_allow_namespaces(bubblewrap: str) -> str:
    needs = "bubblewrap needs unprivileged user namespaces"
    try:
        is_apparmor = APPARMOR_SWITCH.read_text().strip() == "1"
    except OSError:
        is_apparmor = False
    if not is_apparmor:
        return f"{needs}: allow them on this machine, or in this container. "
    path = json.dumps(os.path.realpath(bubblewrap), ensure_ascii=False)
    profile = f"abi <abi/4.0>, profile kanna-ls-bwrap {path} flags=(unconfined) {{ userns, }}"
    file = "/etc/apparmor.d/kanna-ls-bwrap"
    return (
        f"{needs}, which AppArmor restricts here. These commands allow them for `bwrap`:\n\n"
        f"    echo {shlex.quote(profile)} | sudo tee {file}\n"
        f"    sudo apparmor_parser -r {file}\n\n"
    )


@asynccontextmanager
async def proxied_command(
    bubblewrap: Sequence[str],
    words: Sequence[str],
    variables: Mapping[str, str],
    proxy: "Proxy",
    local: Sequence[Target],
    *,
    unix_sockets: UnixSockets,
) -> AsyncIterator[SandboxedCommand]:
    """Yield a command that reaches the network through `proxy`.

    `bubblewrap` is the program and its mounts. `local` are servers on this machine.
    """
    # A process with no capabilities cannot listen on a low port. The proxy still serves those.
    forwarded = {
        _listen_address(each): each for each in local if each.port >= _FIRST_UNPRIVILEGED_PORT
    }
    taken = {each.port for each in local}
    port = next(each for each in itertools.count(_FIRST_PROXY_PORT) if each not in taken)
    with ExitStack() as stack:
        channel, channel_inside = map(stack.enter_context, socket.socketpair())
        can_make = unix_sockets is not UnixSockets.NONE
        rules = stack.enter_context(_seccomp_filter(unix_sockets=can_make))
        launcher = LANDLOCK_CODE * (unix_sockets is UnixSockets.OWN) + _LAUNCHER
        command = (
            *_bubblewrap_words(bubblewrap, rules),
            *(launcher_python(), "-ISc", launcher, str(channel_inside.fileno())),
            *(" ".join([f"127.0.0.1:{port}", *forwarded]), *words),
        )
        environment = {**variables, **_proxy_variables(port, local)}
        serve = partial(_serve, channel, proxy, list(forwarded.values()))
        try:
            yield _command(command, environment, (channel_inside, rules), channel, serve)
        finally:
            await proxy.close()


@asynccontextmanager
async def offline_command(
    bubblewrap: Sequence[str], words: Sequence[str], variables: Mapping[str, str]
) -> AsyncIterator[SandboxedCommand]:
    """Yield a command with no network. Its launcher is a shell, which takes half the time."""
    reading, writing = os.pipe()
    with FileIO(reading) as proof, FileIO(writing, "w") as inside, _seccomp_filter() as rules:
        launcher = f'printf . >/proc/self/fd/{writing} && exec "$@"'
        command = (*_bubblewrap_words(bubblewrap, rules), "/bin/sh", "-c", launcher, "sh", *words)
        yield _command(command, variables, (inside, rules), proof, lambda: bool(proof.read(1)))


def _seccomp_filter(*, unix_sockets: bool = False) -> socket.socket:
    """Return a socket from which bubblewrap reads the filter of system calls."""
    ours, theirs = socket.socketpair()
    with ours:
        ours.sendall(seccomp.program(platform.machine(), unix_sockets=unix_sockets))
    return theirs


def _bubblewrap_words(bubblewrap: Sequence[str], rules: socket.socket) -> tuple[str, ...]:
    return (*bubblewrap, *_ISOLATION, "--seccomp", str(rules.fileno()), "--")


def _serve(channel: socket.socket, proxy: "Proxy", local: Sequence[Target]) -> bool:
    """Hand the launcher's listening sockets to the proxy, and return whether they came."""
    count = 1 + len(local)
    _, numbers, _, _ = socket.recv_fds(channel, 1, count)
    listeners = [socket.socket(fileno=number) for number in numbers]
    for listener in listeners:
        listener.set_inheritable(False)
    if len(listeners) < count:
        return False
    proxy.serve(listeners[0])
    for listener, target in zip(listeners[1:], local, strict=True):
        proxy.forward(listener, target)
    return True


def _listen_address(target: Target) -> str:
    return f"{'127.0.0.1' if target.host == 'localhost' else target.host}:{target.port}"


def _proxy_variables(port: int, local: Sequence[Target]) -> dict[str, str]:
    # A run's own test servers are on its own loopback, where the proxy could not reach them.
    by_proxy = {each.host for each in local if each.port < _FIRST_UNPRIVILEGED_PORT}
    direct = ",".join(host for host in ("localhost", "127.0.0.1", "::1") if host not in by_proxy)
    url = f"http://127.0.0.1:{port}"
    variables = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": direct}
    upper = {name.upper(): value for name, value in variables.items()}
    # npm would look for a newer npm, and every `npm test` would report a refused host.
    return {**variables, **upper, "NODE_USE_ENV_PROXY": "1", "npm_config_update_notifier": "false"}


async def _is_readable_within(channel: _Channel, seconds: float) -> bool:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        return await is_set_within(readable, seconds)
    finally:
        loop.remove_reader(channel)
