"""Running the program in `mirror.py`."""

import asyncio
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import kanna_ls
from kanna_ls.changes.git import error_text
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import Output, ProcessRunner
from kanna_ls.worktrees.dependencies.discovery import Copy

if TYPE_CHECKING:
    from kanna_ls.worktrees.dependencies.mirror import Pair, Request

_START = f"import sys; sys.path.append(sys.argv[1]);from {__package__}.mirror import main; main()"


class Mirror:
    """One run of the program, for one request. Raises `OSError`."""

    def __init__(self, processes: ProcessRunner, manifest: Path | None = None) -> None:
        self._processes = processes
        self._manifest = manifest
        self._request = asyncio.Future[bytes]()
        self._running: asyncio.Task[Output] | None = None

    def start(self) -> asyncio.Task[Output]:
        """Have Python start up now. Call `close` if no request may follow."""
        if self._running is None:
            packages = str(Path(kanna_ls.__file__).parents[1])
            words = (sys.executable, "-ISc", _START, packages, str(self._manifest or ""))
            workspace = Workspace(Path("/"), {"LC_ALL": "C.UTF-8"})
            running = self._processes.run(Program(words), workspace, stdin=self._request)
            self._running = asyncio.create_task(running)
        return self._running

    def close(self) -> None:
        if self._running:
            self._running.cancel()

    async def copy(self, copies: Iterable[Copy], moves: Mapping[str, str]) -> None:
        """Make each target equal to its source."""
        await self._ask("copy", copies, moves)

    async def digest(self, copies: Iterable[Copy]) -> str:
        """Return a hash that changes when any of the sources does."""
        return await self._ask("digest", copies, {})

    async def _ask(
        self, action: Literal["copy", "digest"], copies: Iterable[Copy], moves: Mapping[str, str]
    ) -> str:
        pairs: list[Pair] = [
            {"source": str(each.source), "target": str(each.target), "relocate": each.is_dependency}
            for each in copies
        ]
        if not pairs:
            return ""
        request: Request = {"action": action, "pairs": pairs, "moves": dict(moves)}
        self._request.set_result(json.dumps(request).encode())
        if (output := await self.start()).exit_code:
            raise OSError(error_text(output))
        return output.stdout.decode().strip()
