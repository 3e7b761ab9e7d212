"""Which processes belong together, and the guardian that ends them if the host is killed."""

import asyncio
import itertools
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE

import psutil
from attrs import Factory, frozen

from kanna_ls import guardian
from kanna_ls.model.ids import new_id
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

# A waiting shell takes a twentieth of the memory of a waiting Python. Each line that it reads
# lists the sessions that our children lead, and the last one counts.
_GUARDIAN_SCRIPT = 'sessions=; while read -r line; do sessions=$line; done; exec "$@" $sessions'
_GUARDIAN_RESTART_SECONDS = 0.5
_REPORT_SECONDS = 0.1


@frozen
class ProcessGroup:
    """The processes started with `marker` in their environment, and all that they start."""

    marker: str
    sessions: dict[int, float] = Factory(dict)

    async def end(self) -> None:
        await _end(self.marker, self.sessions)

    async def kill(self) -> None:
        """Kill them with no time to clean up. A signal to a whole group outruns any forking."""

        def kill() -> None:
            for process in members_of([self])[0]:
                with suppress(OSError):
                    if os.getsid(process.pid) != os.getsid(0):
                        os.killpg(os.getpgid(process.pid), signal.SIGKILL)

        await asyncio.to_thread(kill)


def members_of(groups: Sequence[ProcessGroup]) -> list[list[psutil.Process]]:
    """Return the processes of each group. Blocks."""
    table = guardian.ProcessTable(os.getsid(0))
    return [table.find(group.marker, dict(group.sessions)) for group in groups]


async def _end(prefix: str, sessions: guardian.Sessions) -> None:
    """End the matching processes. That goes on even if the caller is cancelled."""
    ending = asyncio.get_running_loop().run_in_executor(
        None, guardian.end_processes, prefix, dict(sessions), os.getsid(0)
    )
    if survivors := await asyncio.shield(ending):
        log.warning("Could not end the processes %s", survivors)


class ProcessGroups:
    """All the process groups of one host, and their guardian."""

    def __init__(self) -> None:
        # Every marker ends in a dot, so that group 1 is no prefix of group 10.
        self._prefix = f"{new_id(str(os.getpid()))}."
        self._numbers = itertools.count(1)
        self._sessions: dict[int, float] = {}
        self._guardian: asyncio.subprocess.Process | None = None
        self._report: asyncio.TimerHandle | None = None
        self._keeper = Tasks()

    async def start(self) -> None:
        """Start the guardian, which ends the children if the host dies without `close`."""
        self._keeper.start(self._keep_guardian(await self._start_guardian()))

    async def close(self) -> None:
        await _end(self._prefix, self._sessions)
        await self._keeper.cancel()
        if self._guardian and self._guardian.returncode is None:
            self._guardian.kill()
            await self._guardian.wait()

    def new(self) -> ProcessGroup:
        return ProcessGroup(f"{self._prefix}{next(self._numbers)}.")

    @contextmanager
    def owning(self, group: ProcessGroup, session: int) -> Iterator[None]:
        """Count all of a session as the group's, even an orphan with no environment."""
        group.sessions[session] = self._sessions[session] = time.time()
        self._report_soon()
        try:
            yield
        finally:
            del group.sessions[session], self._sessions[session]
            self._report_soon()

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
