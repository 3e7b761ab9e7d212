"""Find and end the processes that a host started. Run as a program, it does so for a dead host.

A process belongs to a host when it carries the host's marker in its environment, descends from
one that does, or shares a session with one. No process can join a session that it was not born
into, so a session other than the host's own holds only what began with one of its children.
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import psutil

MARKER = "KANNA_LS_FAMILY"
GRACE_SECONDS = 2.0
_KILL_SECONDS = 3.0
# The system reports a process's start relative to a boot time that is rounded.
_START_TIME_SLACK = 2.0

# By session id: a time at which the session was known to be ours. This finds a shell whose marker
# cannot be seen, as after `exec env -i`, or on macOS, which hides some programs' environment.
Sessions = Mapping[int, float]


def end_processes(prefix: str, sessions: Sessions, host_session: int) -> list[int]:
    """End all whose marker starts with `prefix`, and their kin. Return the ids of any survivors."""
    found = ProcessTable(host_session).find(prefix, sessions)
    for process in found:
        with suppress(psutil.Error):
            process.terminate()
    _wait(found, GRACE_SECONDS)

    deadline = time.monotonic() + _KILL_SECONDS
    # Look again after each round: a dying process may have started another.
    while found and (found := ProcessTable(host_session).find(prefix, sessions, known=found)):
        if time.monotonic() > deadline:
            break
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        _wait(found, 0.1)
    return [process.pid for process in found]


class ProcessTable:
    """The machine's other processes at one moment."""

    def __init__(self, host_session: int) -> None:
        self._host_session = host_session
        self._everyone = {process.pid: process for process in _other_processes(host_session)}
        self._markers = {pid: _marker(process) for pid, process in self._everyone.items()}

    @cached_property
    def _kin(self) -> tuple[dict[int, int], dict[int, list[int]], dict[int, list[int]]]:
        """Each process's session, each session's members, and each process's children."""
        session_of: dict[int, int] = {}
        members: defaultdict[int, list[int]] = defaultdict(list)
        children: defaultdict[int, list[int]] = defaultdict(list)
        for pid, process in self._everyone.items():
            with suppress(psutil.Error, OSError):
                children[process.ppid()].append(pid)
                session_of[pid] = os.getsid(pid)
                members[session_of[pid]].append(pid)
        members.pop(self._host_session, None)
        return session_of, members, children

    def find(
        self, prefix: str, sessions: Sessions, known: Iterable[psutil.Process] = ()
    ) -> list[psutil.Process]:
        """Return those whose marker starts with `prefix`, and their kin."""
        everyone = self._everyone
        pending = [process.pid for process in known if _is_alive(process)]
        pending += [pid for pid, marker in self._markers.items() if marker.startswith(prefix)]
        if not pending and not sessions:
            return []

        session_of, members, children = self._kin
        members = dict(members)
        for session, ours_at in sessions.items():
            with suppress(psutil.Error):
                # A leader that started later has merely been given the same id.
                leader = everyone.get(session)
                if leader is None or leader.create_time() <= ours_at + _START_TIME_SLACK:
                    pending += members.pop(session, [])

        found: set[int] = set()
        while pending:
            pid = pending.pop()
            if pid in session_of and pid not in found:
                found.add(pid)
                pending += children[pid] + members.pop(session_of[pid], [])
        return [everyone[pid] for pid in sorted(found) if _is_alive(everyone[pid])]


def _other_processes(host_session: int) -> Iterator[psutil.Process]:
    # Not `process_iter`, which keeps every process of the machine in a cache shared by all threads.
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            # Session 0 has the kernel's threads, which may be most of the list. In a container it
            # also has all whose leader is outside, and the host may be one of them.
            if pid != os.getpid() and (os.getsid(pid) or not host_session):
                yield psutil.Process(pid)


def _marker(process: psutil.Process) -> str:
    try:
        return process.environ().get(MARKER, "")
    except (psutil.Error, OSError):
        return ""


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    # `psutil.wait_procs` would reap the host's children, and asyncio would lose their codes.
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)


def format_sessions(sessions: Sessions) -> str:
    return " ".join(f"{session}@{ours_at:.1f}" for session, ours_at in sessions.items())


def main(prefix: str, host_session: str, *sessions: str) -> int:
    """End a dead host's processes. After an upgrade an older host gives these arguments."""
    pairs = (session.split("@") for session in sessions)
    ours = {int(session): float(ours_at) for session, ours_at in pairs}
    return 1 if end_processes(prefix, ours, int(host_session)) else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
