"""Deleting a checkout takes seconds, so it is renamed at once and deleted in the background."""

import asyncio
import logging
import os
from pathlib import Path

from kanna_ls.model.ids import new_id
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

# Some tools, such as Go, leave folders that their owner may not write in.
_DELETE = 'rm -rf -- "$1"/* 2>/dev/null || { chmod -R u+rwx "$1"; rm -rf -- "$1"/*; }'
# A run throws away several small folders, which one process can delete together.
_GATHER_SECONDS = 1


class Trash:
    """A folder whose contents are deleted in the background."""

    def __init__(self, processes: ProcessRunner, folder: Path) -> None:
        self._processes = processes
        self._folder = folder
        self._tasks = Tasks()
        self._emptying = asyncio.Lock()
        self._is_due = False

    def _take(self, path: Path) -> Path | None:
        if not os.path.lexists(path):
            return None
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path.rename(self._folder / new_id("old"))

    async def move_to_trash(self, path: Path) -> None:
        if await asyncio.to_thread(self._take, path) and not self._is_due:
            self._is_due = True
            self._tasks.start(self._empty_soon())

    async def _empty_soon(self) -> None:
        await asyncio.sleep(_GATHER_SECONDS)
        self._is_due = False
        await self.empty()

    async def empty(self) -> None:
        """Delete all in the trash, in a process: a thread would hold up the host's exit."""
        workspace = Workspace(Path("/"), {"PATH": os.environ.get("PATH", "") + ":" + os.defpath})
        async with self._emptying:
            if await asyncio.to_thread(lambda: any(self._folder.glob("*"))):
                program = Program(("/bin/sh", "-c", _DELETE, "sh", str(self._folder)))
                if (output := await self._processes.run(program, workspace)).exit_code:
                    log.warning("Could not empty %s: %s", self._folder, output.stderr)

    async def close(self) -> None:
        await self._tasks.cancel()
