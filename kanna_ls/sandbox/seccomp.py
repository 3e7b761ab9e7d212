"""The system calls that a sandbox refuses, as a classic BPF program."""

import errno
import socket
import struct

from attrs import frozen


@frozen
class _Machine:
    audit_arch: int
    socket: int
    socketpair: int
    # add_key, request_key and keyctl. The kernel's keyrings belong to no namespace of ours.
    keyring: tuple[int, ...]


MACHINES = {
    "x86_64": _Machine(0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": _Machine(0xC00000B7, 198, 199, (217, 218, 219)),
}
# A ring could make a socket with no call to `socket`.
_IO_URING_SETUP = 425
# Calls of the x32 ABI have other numbers, from this one up.
_X32 = 1 << 30
_AF_NETLINK = 16
_SOCKET_TYPE_BITS = 0xF

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _AND, _RETURN = 0x20, 0x15, 0x35, 0x54, 0x06
# Offsets in `struct seccomp_data`.
_CALL, _ARCH, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24


def _step(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    """Encode one BPF instruction. `if_true` and `if_false` count the steps to skip."""
    return struct.pack("HBBI", code, if_true, if_false, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_REFUSE = _step(_RETURN, 0x00050000 | errno.EPERM)


def _when(value: int, steps: list[bytes], test: int = _IF_EQUAL) -> list[bytes]:
    return [_step(test, value, if_false=len(steps)), *steps]


def _only(*values: int) -> list[bytes]:
    return [*(step for value in values for step in _when(value, [_ALLOW])), _REFUSE]


def program(machine_name: str, *, unix_sockets: bool) -> bytes:
    """Return the filter. Without `unix_sockets`, no socket can be made that reaches another."""
    machine = MACHINES[machine_name]
    families = [socket.AF_INET, socket.AF_INET6, _AF_NETLINK]
    families += [socket.AF_UNIX] if unix_sockets else []
    # One end of a datagram pair can send to any address. A stream's is connected for good.
    pairs = [
        *(_step(_LOAD, _SECOND_ARGUMENT), _step(_AND, _SOCKET_TYPE_BITS)),
        *_only(socket.SOCK_STREAM, socket.SOCK_SEQPACKET),
    ]
    native = [
        _step(_LOAD, _CALL),
        *_when(_X32, [_REFUSE], _IF_AT_LEAST),
        *(step for call in (_IO_URING_SETUP, *machine.keyring) for step in _when(call, [_REFUSE])),
        *_when(machine.socket, [_step(_LOAD, _FIRST_ARGUMENT), *_only(*families)]),
        *_when(machine.socketpair, [_ALLOW] if unix_sockets else pairs),
        _ALLOW,
    ]
    return b"".join([_step(_LOAD, _ARCH), *_when(machine.audit_arch, native), _REFUSE])
