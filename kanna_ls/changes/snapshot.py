"""A checkout's files as a tree, by way of an index that is ours to alter."""

import asyncio
import os
import re
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from attrs import Factory, define, frozen

from kanna_ls.changes import size_limits
from kanna_ls.changes.git import Git, join_paths, split_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.model.errors import UserError

# In `ls-files -v`: assume-unchanged, skip-worktree, or both. git overlooks edits to such files.
_MARKED = re.compile(rb"\0([hSs]) ([^\0]+)")


@frozen
class Snapshot:
    tree: str
    # Files, and folders with a slash. Too large, unreadable, or a repository of their own.
    left_out: tuple[str, ...]
    ignored: tuple[str, ...]


@define
class _Survey:
    gone: list[str] = Factory(list)
    altered: list[str] = Factory(list)
    left_out: list[str] = Factory(list)
    ignored: list[str] = Factory(list)


@asynccontextmanager
async def spare_index(repository: Repository) -> AsyncIterator[Git]:
    """git with a copy of the user's index, which knows what need not be read again."""
    try:
        with tempfile.TemporaryDirectory(prefix="kanna-ls-") as folder:
            copy = Path(folder, "index")
            with suppress(FileNotFoundError):  # Nothing was ever added.
                # With its time, by which git tells which entries it cannot trust.
                await asyncio.to_thread(shutil.copy2, repository.own_folder / "index", copy)
            git = repository.git.with_index(copy)
            await _clear_marks(git)
            yield git
    except OSError as error:
        raise UserError(
            "storage", f"Cannot take a snapshot of {repository.root}: {error}"
        ) from error


async def _clear_marks(git: Git) -> None:
    listing = await git.run("ls-files", "-v", "-z")

    def find() -> list[str]:
        marked = ((tag, os.fsdecode(path)) for tag, path in _MARKED.findall(b"\0" + listing))
        # A file that a sparse checkout lacks has not been deleted.
        root = git.workspace.folder
        return [path for tag, path in marked if tag == b"h" or os.path.lexists(root / path)]

    if paths := await asyncio.to_thread(find):
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            await git.run("update-index", flag, "-z", "--stdin", stdin=join_paths(paths))


async def take(git: Git, *, also: Collection[str] = (), never: Collection[str] = ()) -> Snapshot:
    """Bring `git`'s index up to date with the files, and write its tree.

    `also` are taken even if they are ignored or large. Untracked files among `never` are not.
    Unlike `git add -A`, this looks at sizes first and runs nothing in a nested repository.
    """
    status = await git.run(
        *("status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching"),
        *("--no-renames", "--ignore-submodules=all"),
    )
    found = await asyncio.to_thread(_survey, git.workspace.folder, status, set(also), set(never))
    if found.gone:
        await git.run(
            "update-index", "--force-remove", "-z", "--stdin", stdin=join_paths(found.gone)
        )
    if found.altered:
        flags = ("--add", "--remove", "--replace", "-z", "--stdin")
        await git.run("update-index", *flags, stdin=join_paths(found.altered))
    return Snapshot(await git.line("write-tree"), tuple(found.left_out), tuple(found.ignored))


def _survey(root: Path, status: bytes, also: set[str], never: set[str]) -> _Survey:
    found, untracked = _Survey(), {}
    for line in split_paths(status):
        code, path = line[:2], line[3:]
        if code == "!!":
            found.ignored.append(path)
        elif code[1] == " " or (code == "??" and size_limits.is_among(path, never)):
            continue
        elif path.endswith("/"):
            found.left_out.append(path)
        elif (size := _size(root / path)) is None or (code[1] == "D" and code != "UD"):
            found.gone.append(path)
        elif path not in also and (size > size_limits.FILE_BYTES or not _is_readable(root / path)):
            found.left_out.append(path)
        elif code == "??":
            untracked[path] = size
        else:
            found.altered.append(path)
    excess = set(size_limits.excess(untracked))
    found.left_out += sorted(excess)
    found.altered += [path for path in untracked if not size_limits.is_among(path, excess)]
    found.altered += [path for path in also.difference(found.altered) if is_file_in(root, path)]
    return found


def _size(path: Path) -> int | None:
    """None for anything but a file or a link."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None


def _is_readable(path: Path) -> bool:
    return path.is_symlink() or os.access(path, os.R_OK)


def is_file_in(root: Path, path: str) -> bool:
    """It is a file or a link, and the way to it goes through no link."""
    linked = any((root / folder).is_symlink() for folder in size_limits.folders_of(path))
    return not linked and _size(root / path) is not None
