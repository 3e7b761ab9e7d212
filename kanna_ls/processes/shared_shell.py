"""Running many of our own commands in one sandbox, which takes longer to start than they do."""

import asyncio
import os
import secrets
import shlex
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from kanna_ls.model.limits import TRIGGER_OUTPUT_BYTES
from kanna_ls.model.workspace import Program
from kanna_ls.processes.child import Output, Piped

# In a sandbox that runs no command: its first process, and the shell.
_OWN_PROCESSES = 2


class _Shell(Piped):
    is_limited = False


class SharedShell:
    """A sandboxed shell that runs commands one at a time. It starts when it is needed."""

    def __init__(self, start: Callable[[Piped], Awaitable[None]]) -> None:
        self._start = start
        self._shell: Piped | None = None
        self._lock = asyncio.Lock()

    async def run(self, program: Program, folder: Path, stdin: bytes = b"") -> Output:
        """Run a command to its end, or raise `OSError`. Cancelling ends the shell too."""
        async with self._lock:
            if (shell := self._shell) is None or shell.over.is_set():
                await self._start(shell := _Shell(line_bytes=sys.maxsize))
                self._shell = shell
            try:
                output, processes = await _ask(shell, _command_line(program, folder, stdin))
            except BaseException:
                await shell.end()
                raise
            if processes > _OWN_PROCESSES:
                # What a git filter has left running could alter the files at any later time.
                await shell.end()
            return output

    def close(self) -> None:
        """Kill the sandbox. A later command gets a new one, with the folders as they are then."""
        if self._shell and not self._shell.exited.is_set():
            with suppress(ProcessLookupError):
                os.kill(self._shell.pid, signal.SIGKILL)
        self._shell = None


def _command_line(program: Program, folder: Path, stdin: bytes) -> bytes:
    # The input is part of the line, where these would be taken for something else.
    for special in b"\\%'-\0":
        stdin = stdin.replace(bytes([special]), b"\\%03o" % special)
    feeding = f"printf '{os.fsdecode(stdin)}' |" if stdin else "</dev/null"
    settings = " ".join(f"{name}={shlex.quote(it)}" for name, it in program.variables.items())
    return os.fsencode(
        f"cd {shlex.quote(str(folder))} && {feeding} {settings} {shlex.join(program.words)}"
    )


async def _ask(shell: Piped, line: bytes) -> tuple[Output, int]:
    """Return a command's output, and how many processes the shell sees after it."""
    end = secrets.token_hex().encode()
    report = b"set -- $? /proc/[0-9]*; printf %%03d%%07d%b $1 $(($# - 1))" % end
    shell.write(b"(%b); %b; printf %b >&2\n" % (line, report, end))
    try:
        stdout = (await shell.stdout.readuntil(end)).removesuffix(end)
        stderr = (await shell.stderr.readuntil(end)).removesuffix(end)
    except asyncio.IncompleteReadError:
        raise OSError(f"Its sandbox has ended. {shell.stderr_tail[-600:]}".strip()) from None
    tail = stderr[-TRIGGER_OUTPUT_BYTES:].decode(errors="replace")
    return Output(stdout[:-10], tail, int(stdout[-10:-7])), int(stdout[-7:])
