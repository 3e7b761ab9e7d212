"""What a folder's files say about a check, where git cannot: ignored files, and no repository.

All of this blocks. Files are compared by their ctime, which no program can set.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from kanna_ls.checks import conventions
from kanna_ls.checks.judges import Judges
from kanna_ls.projects.files import text_of

MOST_FILES = 500_000
# Running the tests writes these, which alters neither the work nor its dependencies.
_CACHE = re.compile(
    r"\.git|__pycache__|\.\w*cache|\.vite.*|\.tmp|\.hypothesis|\.coverage|\.gradle|\.[tn]ox"
)
_BUILT = ("target", "build", "dist", "coverage", "htmlcov")


@frozen
class Listing:
    """The state of the user's checkout, as far as a check depends on it."""

    # Each judge and each folder of installed dependencies, with a value to compare.
    judges: dict[str, object]
    # A hash that changes with any file.
    state: int


def is_cache(path: str) -> bool:
    return any(map(_CACHE.fullmatch, path.split("/")))


def _walk(top: Path, folder: str = "") -> Iterator[tuple[str, int]]:
    """Yield each file's path from `top` and its ctime. `folder` is empty or ends in a slash."""
    try:
        entries = list(os.scandir(top / folder))
    except OSError:
        return  # No check can read it either.
    for entry in entries:
        with suppress(FileNotFoundError):
            if _CACHE.fullmatch(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(top, f"{folder}{entry.name}/")
            else:
                yield folder + entry.name, entry.stat(follow_symlinks=False).st_ctime_ns


def list_checkout(top: Path, judges: Judges) -> Listing | None:
    """Return None for a folder of more than `MOST_FILES` files."""
    files = dict(each for each, _ in zip(_walk(top), range(MOST_FILES + 1), strict=False))
    if len(files) > MOST_FILES:
        return None
    installed = {it.removesuffix("pyvenv.cfg") for it in files if it.endswith("/pyvenv.cfg")}
    in_installed = re.compile("|".join([*map(re.escape, installed), r"(.*?/)??node_modules/"]))
    found: dict[str, object] = {}
    sums: dict[str, int] = {}
    for path, ctime in files.items():
        if folder := in_installed.match(path):
            sums[folder[0]] = sums.get(folder[0], 0) + hash((path, ctime))
        elif path.partition("/")[0] in _BUILT and path not in judges.scripts:
            continue
        elif judges.covers(path):
            found[path] = ctime
        elif conventions.manifest_of(path) and (part := judges.part_of(path, text_of(top / path))):
            found[path] = part
    return Listing(found | sums, hash(frozenset(files.items())))


def written_since(top: Path, paths: Iterable[str], since: int) -> list[str]:
    """Return the files at or below `paths` that were written or deleted at `since` or later."""
    found = []
    for path in paths:
        try:
            if path.endswith("/") and not (top / path).is_symlink():
                found += [name for name, ctime in _walk(top, path) if ctime >= since]
            elif (top / path).lstat().st_ctime_ns >= since:
                found.append(path)
        except OSError:
            found.append(path)
    return found
