"""Why a command that works in the user's checkout fails in a worktree."""

import asyncio
import os
import re
from pathlib import Path

from kanna_ls.changes.messages import some_paths
from kanna_ls.model.command import Command
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ShellResult

_NOT_FOUND = re.compile(r"not found|no such file|can(no|')t (open|find)|no makefile", re.IGNORECASE)
_WORD = re.compile(r"[\w./@+-]+")
_ABSENT_PATH = re.compile(r"(?:^|\s)(/[^\s:]+): (?:not found|No such file)", re.MULTILINE)
_MOST_WORDS = 200
# What these read without being told.
_IMPLIED = {"make": "Makefile", "npm": "package.json", "just": "justfile", "cargo": "Cargo.toml"}


async def explain(
    command: str, result: ShellResult, checkout: Path, worktree: Workspace
) -> str | None:
    """Say what the failed command lacked, if that is known. Both folders are the project's."""
    if not result.exit_code or not (result.exit_code == 127 or _NOT_FOUND.search(result.tail)):
        return None
    if absent := await asyncio.to_thread(_uncommitted, command, result, checkout, worktree.folder):
        return (
            f"{some_paths(absent)} is in your checkout, but not in the job's worktree, because it"
            " is not committed. Commit it, or have setup= make it."
        )
    if worktree.sandbox and (hidden := await asyncio.to_thread(_hidden, result)):
        return (
            f"{some_paths(hidden)} exists, but is hidden from the sandbox. To show it, add its"
            " folder to `read` under [sandbox] in config.toml."
        )
    return None


def _uncommitted(command: str, result: ShellResult, checkout: Path, worktree: Path) -> list[str]:
    words = _WORD.findall(command)[:_MOST_WORDS]
    names = [each for each in words if each in result.tail and not os.path.isabs(each)]
    names += [_IMPLIED[each] for each in words if each in _IMPLIED]
    return [
        name
        for name in dict.fromkeys(names)
        if os.path.lexists(checkout / name) and not os.path.lexists(worktree / name)
    ]


def _hidden(result: ShellResult) -> list[str]:
    """Return the paths that a shell says are not there, although they are."""
    named = dict.fromkeys(_ABSENT_PATH.findall(result.tail)[:_MOST_WORDS])
    return [path for path in named if os.path.exists(path)]


async def check_committed(command: Command, checkout: Path, worktree: Path) -> None:
    """Refuse a project's `/command` that the agent would not find in the worktree."""
    if command.source != "project" or command.path is None or checkout == worktree:
        return
    if await asyncio.to_thread(_is_absent, command.path, checkout, worktree):
        raise UserError(
            "notFound",
            f"/{command.name} is missing in the job's worktree, because {command.path} is not"
            " committed. Commit it, or move it to your own commands.",
        )


def _is_absent(file: Path, checkout: Path, worktree: Path) -> bool:
    return not os.path.lexists(worktree / os.path.relpath(file, checkout))
