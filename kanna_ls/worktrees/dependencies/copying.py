"""Running the program in `mirror.py`."""

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import kanna_ls
from kanna_ls.changes.git import error_text
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner
from kanna_ls.worktrees.dependencies.discovery import Copy

if TYPE_CHECKING:
    from kanna_ls.worktrees.dependencies.mirror import Pair, Request

_START = f"import sys; sys.path.append(sys.argv[1]);from {__package__}.mirror import main; main()"


async def copy(
    processes: ProcessRunner, copies: Iterable[Copy], moves: Mapping[str, str], manifest: Path
) -> None:
    """Make each target equal to its source, or raise `OSError`."""
    if pairs := _pairs(copies):
        await _run(
            processes,
            {"action": "copy", "pairs": pairs, "moves": dict(moves), "manifest": str(manifest)},
        )


async def digest(processes: ProcessRunner, copies: Iterable[Copy]) -> str:
    """Return a hash that changes when any of the sources does."""
    if not (pairs := _pairs(copies)):
        return ""
    return await _run(processes, {"action": "digest", "pairs": pairs, "moves": {}, "manifest": ""})


def _pairs(copies: Iterable[Copy]) -> "list[Pair]":
    return [
        {"source": str(each.source), "target": str(each.target), "relocate": each.is_dependency}
        for each in copies
    ]


async def _run(processes: ProcessRunner, request: "Request") -> str:
    program = Program((sys.executable, "-ISc", _START, str(Path(kanna_ls.__file__).parents[1])))
    workspace = Workspace(Path("/"), {"LC_ALL": "C.UTF-8"})
    output = await processes.run(program, workspace, stdin=json.dumps(request).encode())
    if output.exit_code:
        raise OSError(error_text(output))
    return output.stdout.decode().strip()
