"""Keeping the user's Unix sockets out of a sandbox's reach, while its programs use their own.

A socket on a read-only mount still connects, be it ours, an editor's or Docker's. Abstract ones
belong to a network namespace, so only those with a path matter.
"""

import os
import re
from enum import Enum, auto
from functools import cache
from pathlib import Path

from kanna_ls.sandbox.mounts import MountPlan

_CREATE_RULESET, _ASK_VERSION = 444, 1
_FIRST_WITH_SOCKETS = 9
_NAMED = re.compile(rb"^\w+: (?:\S+ +){6}([^@\n].*)", re.MULTILINE)
_MOUNT_POINT = re.compile(rb"^(?:\S+ ){3}(?!/ )\S+ (\S+)", re.MULTILINE)

# For the launcher. Bit 16 is the right to connect to a socket made outside, which is given nowhere.
# Bit 13 is the right to move files between folders, which any ruleset takes unless it gives it.
LANDLOCK_CODE = """\
import ctypes, posix, struct
call, number = ctypes.CDLL(None).syscall, ctypes.c_long
ruleset = call(number(444), struct.pack("Q", 1 << 16 | 1 << 13), number(8), number(0))
anywhere = struct.pack("=Qi", 1 << 13, posix.open("/", posix.O_PATH))
if call(number(445), ruleset, 1, anywhere, 0) or call(number(446), ruleset, 0):
    raise SystemExit("Landlock refused the rules for Unix sockets")
"""


class UnixSockets(Enum):
    """How a sandbox treats Unix sockets."""

    # It can connect to all that it sees.
    VISIBLE = auto()
    # The kernel lets it connect only to its own.
    OWN = auto()
    # It can make none.
    NONE = auto()


def confine(plan: MountPlan) -> UnixSockets:
    """Put others' sockets out of reach, by the most exact means that the kernel has. Blocks."""
    if has_landlock():
        return UnixSockets.OWN
    bound = {os.fsdecode(each) for each in _NAMED.findall(Path("/proc/net/unix").read_bytes())}
    if not all(map(os.path.isabs, bound)):
        return UnixSockets.NONE  # There is no telling where such a one lies.
    # In a container, the host's sockets are mounts.
    mounts = _MOUNT_POINT.findall(Path("/proc/self/mountinfo").read_bytes())
    mounted = (re.sub(rb"\\(\d{3})", lambda it: bytes([int(it[1], 8)]), each) for each in mounts)
    for name in (*bound, *map(os.fsdecode, mounted)):
        path = Path(os.path.realpath(name))
        if os.path.exists(path) and path.is_socket() and plan.shows(path):
            # A service that restarts makes its socket anew, so its folder is hidden.
            is_services = path.parts[1] in ("var", "srv") and len(path.parts) > 4
            plan.hide(path.parent if is_services else path)
    return UnixSockets.VISIBLE


@cache
def has_landlock() -> bool:
    """Whether the kernel's Landlock knows of Unix sockets."""
    try:
        import ctypes
    except ImportError:
        return False
    arguments = map(ctypes.c_long, (_CREATE_RULESET, 0, 0, _ASK_VERSION))
    return bool(ctypes.CDLL(None).syscall(*arguments) >= _FIRST_WITH_SOCKETS)
