"""A command of the user's that prints an API key. For a sandboxed agent the host runs it."""

import asyncio
import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kanna_ls.agents.interface import AgentError, Environment
from kanna_ls.model.turn import FailureKind
from kanna_ls.model.workspace import ApiKey, Program, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.trust import home_folder

_ANSWER_SECONDS = 60


class KeyHelper:
    """Runs the command, and again once its key is `seconds` old. `name` is its setting."""

    def __init__(
        self,
        name: str,
        words: Sequence[str],
        seconds: float,
        environment: Environment,
        processes: ProcessRunner,
        folder: Path | None = None,
    ) -> None:
        self._name, self._program, self._seconds = name, Program(tuple(words)), seconds
        # Never in the worktree, where a run could plant the script.
        self._workspace = Workspace(folder or home_folder(environment), environment)
        self._processes = processes
        self._key, self._stale_at = "", 0.0
        self._asking = asyncio.Lock()

    async def key(self, urls: Sequence[str]) -> ApiKey:
        """Return its key, which renews itself. Raises `AgentError`."""
        try:
            return ApiKey(await self._current(), tuple(urls), self._current)
        except OSError as error:
            raise AgentError(str(error), FailureKind.AUTH) from error

    def files(self) -> tuple[Path, ...]:
        """Return the paths that the command names, where the key may be written."""
        home, words = self._workspace.folder, list(self._program.words)
        with suppress(ValueError):
            words += shlex.split(words[-1])
        named = (word.replace("$HOME/", "~/").removeprefix("~/") for word in words)
        return tuple(home / each for each in named if each and os.pathsep not in each)

    async def _current(self) -> str:
        async with self._asking:
            if time.monotonic() >= self._stale_at:
                self._key = await self._ask()
                self._stale_at = time.monotonic() + self._seconds
            return self._key

    async def _ask(self) -> str:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                output = await self._processes.run(self._program, self._workspace)
        except OSError as error:
            cause = error.strerror or "it did not end"
        else:
            printed = output.stdout.decode(errors="replace").split()
            if len(printed) == 1 and not output.exit_code:
                return printed[0]
            # Not its own words, which would reach the sandbox.
            cause = f"it exited with {output.exit_code}, and printed {len(printed)} words"
        raise OSError(f"`{self._name}` gave no key: {cause}. Try it in your home folder.")
