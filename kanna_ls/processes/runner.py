"""Starting a child process in a workspace. Every child starts in `ProcessRunner._start`."""

import asyncio
import errno
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from subprocess import DEVNULL, PIPE

from attrs import evolve

from kanna_ls.config import LimitSettings
from kanna_ls.guardian import MARKER
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line
from kanna_ls.model.workspace import Program, SandboxAccess, SandboxedCommand, Workspace
from kanna_ls.processes.child import Child, Output, Piped
from kanna_ls.processes.limits import ResourceLimits
from kanna_ls.processes.process_groups import ProcessGroup, ProcessGroups
from kanna_ls.processes.shared_shell import SharedShell
from kanna_ls.processes.shells import CapturedShell, ShellResult, ShellStream
from kanna_ls.tasks import Tasks, is_set_within

# How long output may trail the program's exit, as from `command | tee log &`.
_LINGER_SECONDS = 0.5


class ProcessRunner:
    """Starts a host's child processes. What a child leaves in the background ends with it.

    Each way to start one raises `OSError` if it cannot start, or cannot be confined.
    """

    def __init__(self, limits: Callable[[], LimitSettings] = LimitSettings) -> None:
        self._limits = ResourceLimits(limits)
        self._groups = ProcessGroups()
        self._supervisors = Tasks()

    async def start(self) -> None:
        """Start the guardian, which ends the children if the host dies without `close`."""
        await self._groups.start()

    async def close(self) -> None:
        await self._limits.close()
        await self._groups.close()

    async def open(self, program: Program, workspace: Workspace, *, line_bytes: int) -> Piped:
        """Start a program to talk with. The caller ends it."""
        child = Piped(line_bytes)
        await self._start(child, program, workspace, PIPE)
        return child

    async def run(
        self, program: Program, workspace: Workspace, *, stdin: bytes | asyncio.Future[bytes] = b""
    ) -> Output:
        """Run one of our own tools to its end. Cancelling, as by a timeout, ends it."""
        chunks: list[bytes] = []
        child = Child(chunks.append)
        async with self._running(child, program, workspace, PIPE if stdin else DEVNULL):
            if stdin:
                child.write(stdin if isinstance(stdin, bytes) else await stdin)
                child.close_input()
            await child.exited.wait()
        return Output(b"".join(chunks), child.stderr_tail, child.exit_code)

    def shared_shell(self, sandboxed: Workspace) -> SharedShell:
        """Return a shell for our own tools, which seldom use the network. The caller closes it."""
        program = Program(["/bin/sh"], access=SandboxAccess(is_local=True))
        return SharedShell(lambda child: self._start(child, program, sandboxed, PIPE))

    async def run_shell(self, command: str, workspace: Workspace, *, timeout: float) -> ShellResult:
        """Run a command to its end. Raises `UserError` if it takes too much of the machine."""
        shell = CapturedShell()
        async with self._running(shell, _in_shell(command), workspace, DEVNULL):
            # A host that was suspended can wake to the timer before it hears of the exit.
            finished = await is_set_within(shell.exited, timeout) or shell.has_exited()
            if finished:
                await shell.exited.wait()
        if shell.excess:
            raise UserError("unavailable", f"`{one_line(command, 60)}` was stopped: {shell.excess}")
        return shell.result(timed_out=not finished)

    @asynccontextmanager
    async def stream_shell(self, command: str, workspace: Workspace) -> AsyncIterator[ShellStream]:
        """Start a command to read line by line. Leaving the context ends all that it started."""
        stream = ShellStream()
        async with self._running(stream, _in_shell(command), workspace, DEVNULL):
            yield stream

    @asynccontextmanager
    async def _running(
        self, child: Child, program: Program, workspace: Workspace, stdin: int
    ) -> AsyncIterator[None]:
        await self._start(child, program, workspace, stdin)
        try:
            yield
        finally:
            await child.end()

    async def _start(
        self, child: Child, program: Program, workspace: Workspace, stdin: int
    ) -> None:
        group = self._groups.new()
        if workspace.sandbox:
            child.may_leave_daemons = False  # All in its namespace ends with it.
        program = evolve(program, variables={**program.variables, MARKER: group.marker})
        held = AsyncExitStack()
        # Both are tasks of their own, so that no cancellation can leave half a child behind.
        spawning = asyncio.create_task(_spawn(child, program, workspace, stdin, held))
        child.supervisor = self._supervisors.start(self._supervise(child, spawning, group, held))
        try:
            failed = await asyncio.shield(spawning)
        except BaseException:
            await child.end()
            raise
        if failed:
            await child.end()
            raise OSError(failed.explain(child.stderr_tail))
        if child.is_limited and not child.over.is_set():
            held.enter_context(self._limits.watching(child, group, workspace))

    async def _supervise(
        self,
        child: Child,
        spawning: asyncio.Task[SandboxedCommand | None],
        group: ProcessGroup,
        held: AsyncExitStack,
    ) -> None:
        async with held:
            await asyncio.wait([spawning])
            if spawning.exception():
                return  # `_start` raises it.
            with self._groups.owning(group, child.pid):
                await child.over.wait()
                if child.exited.is_set():
                    await is_set_within(child.closed, _LINGER_SECONDS)
                if not child.left_nothing():
                    await group.end()
                    await is_set_within(child.closed, _LINGER_SECONDS)


def _in_shell(command: str) -> Program:
    return Program(("/bin/sh", "-c", command))


async def _spawn(
    child: Child, program: Program, workspace: Workspace, stdin: int, held: AsyncExitStack
) -> SandboxedCommand | None:
    """Start the process, and return its sandbox if that failed. `held` lasts as long as it does."""
    sandboxed = None
    try:
        if sandbox := workspace.sandbox:
            wrapping = sandbox.wrap(program, workspace.folder, workspace.environment)
            sandboxed = await held.enter_async_context(wrapping)
        await asyncio.get_running_loop().subprocess_exec(
            lambda: child,
            *(sandboxed or program).words,
            stdin=stdin,
            cwd=workspace.folder,
            env=sandboxed.environment
            if sandboxed
            else {**workspace.environment, **program.variables},
            pass_fds=sandboxed.descriptors if sandboxed else (),
            start_new_session=True,
        )
    except ValueError as error:
        raise OSError(errno.EINVAL, f"The command cannot be run: {error}") from error
    held.callback(child.transport.close)
    if sandboxed is None or await sandboxed.entered():
        return None
    await is_set_within(child.closed, _LINGER_SECONDS)
    return sandboxed
