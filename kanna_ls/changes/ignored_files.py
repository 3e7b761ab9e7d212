"""Copies of a checkout's small ignored files, such as `.env`, which nobody can make again.

They stay out of the snapshots, or every turn that writes a log would count as a change. A file
enters a change only if the turn has removed it, or has overwritten settings or keys.
"""

import asyncio
import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from kanna_ls.changes import snapshot, trees
from kanna_ls.changes.git import join_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.model.change import IgnoredFiles

FILE_BYTES = 1 << 20
FOLDER_FILES = 100
TOTAL_FILES = 1_000
TOTAL_BYTES = 20 << 20

_CACHE = re.compile(r"(^|/)(__pycache__/|\.\w+_cache/|\.DS_Store$)|\.(py[co]|o|class|sw[op])$")
_SETTINGS = re.compile(r"(^|/)\.env[^/]*$|\.(env|pem|key|tfvars|local(\.\w+)?)$")


async def copy(repository: Repository, ignored: Sequence[str]) -> IgnoredFiles:
    """Copy what is small of these files and folders, which end in a slash."""
    modes, uncopied = await asyncio.to_thread(_choose, repository.root, ignored)
    tree = await _tree_of(repository, modes) if modes else None
    return IgnoredFiles(tuple(ignored), tree, modes, tuple(uncopied))


def _choose(root: Path, ignored: Sequence[str]) -> tuple[dict[str, int], list[str]]:
    modes, uncopied, size = dict[str, int](), list[str](), 0
    wanted = (path for path in ignored if not _CACHE.search(path))
    for rank, place in enumerate(sorted(wanted, key=_priority)):
        files = _small_files(root, place) if rank < TOTAL_FILES > len(modes) else None
        added = sum(each.st_size for each in files.values()) if files else 0
        if files is None or size + added > TOTAL_BYTES:
            uncopied.append(place)
        else:
            modes |= {path: status.st_mode & 0o777 for path, status in files.items()}
            size += added
    return modes, uncopied


def _priority(path: str) -> tuple[bool, int]:
    return not _SETTINGS.search(path), path.count("/")


def _small_files(root: Path, place: str) -> dict[str, os.stat_result] | None:
    """Return the files of a place, unless one is large or unreadable, or they are many."""
    try:
        paths = list(islice(_walk(root, place), FOLDER_FILES + 1))
        if len(paths) > FOLDER_FILES or any(it.lower().endswith("/.git/") for it in paths):
            return None
        files = {it: (root / it).lstat() for it in paths if snapshot.is_file_in(root, it)}
    except OSError:
        return None
    fits = (
        status.st_size <= FILE_BYTES and snapshot.is_readable(root / path)
        for path, status in files.items()
    )
    return files if all(fits) else None


def _walk(root: Path, place: str) -> Iterator[str]:
    yield place
    if place.endswith("/"):
        with os.scandir(root / place) as listing:
            for each in listing:
                slash = "/" * each.is_dir(follow_symlinks=False)
                if not _CACHE.search(path := f"{place}{each.name}{slash}"):
                    yield from _walk(root, path)


async def _tree_of(repository: Repository, paths: Collection[str]) -> str:
    async with repository.index_of(None) as git:
        flags = ("--add", "--remove", "-z", "--stdin")
        # A filter that fails on an ignored file must not cost the turn its whole undo.
        await git.attempt("update-index", *flags, stdin=join_paths(paths))
        return await git.line("write-tree")


async def damaged(
    repository: Repository, copies: IgnoredFiles, since: float | None
) -> tuple[trees.Entries, trees.Entries]:
    """Return the copied files that are gone, as they were and as they are.

    With `since`, add the settings and keys that were overwritten after that time.
    """
    root = repository.root

    def look() -> tuple[list[str], list[str]]:
        gone = [path for path in copies.modes if not os.path.lexists(root / path)]
        settings = [it for it in copies.modes if since and _SETTINGS.search(it)]
        files = [path for path in settings if snapshot.is_file_in(root, path)]
        return gone, [it for it in files if (root / it).lstat().st_ctime >= (since or 0)]

    gone, written = await asyncio.to_thread(look)
    if not (copies.tree and (gone or written)):
        return {}, {}
    old = await trees.entries(repository, copies.tree)
    new = await trees.entries(repository, await _tree_of(repository, written)) if written else {}
    new = {path: entry for path, entry in new.items() if old.get(path, entry) != entry}
    return {path: old[path] for path in (*gone, *new) if path in old}, new
