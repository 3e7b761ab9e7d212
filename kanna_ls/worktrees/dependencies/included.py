"""The ignored files that the user's `.worktreeinclude` asks to have copied into a worktree."""

import asyncio
import os
from collections.abc import Iterator
from pathlib import Path

from kanna_ls.changes.git import join_paths, split_paths
from kanna_ls.changes.repository import Repository

INCLUDE_FILE = ".worktreeinclude"


async def files_to_include(repository: Repository) -> list[str]:
    """Return the ignored files that a `.worktreeinclude` names, at the top or in the project."""
    named = []
    for prefix in sorted({"", repository.prefix}):
        folder = repository.root / prefix
        if await asyncio.to_thread(os.path.isfile, folder / INCLUDE_FILE):
            flags = ("-z", "--full-name", "--others", "--ignored")
            patterns = f"--exclude-per-directory={INCLUDE_FILE}"
            named += split_paths(await repository.git.at(folder).run("ls-files", *flags, patterns))
    if not named:
        return []
    # The `./` keeps a name that starts with a colon from being read as a pathspec's magic.
    paths = join_paths(f"./{path}" for path in dict.fromkeys(named))
    ignored = await repository.git.attempt("check-ignore", "-z", "--stdin", stdin=paths)
    # One that ends in a slash is a repository of its own.
    return [path[2:] for path in split_paths(ignored.stdout) if not path.endswith("/")]


def files_behind(root: Path, path: str, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, Path]]:
    """Yield each file at or below `path`, with its real path. Links are followed. Blocks."""
    real = Path(os.path.realpath(root / path))
    if os.path.isfile(real):
        yield path, real
    elif os.path.isdir(real) and not any(each.is_relative_to(real) for each in (root, *above)):
        for name in sorted(os.listdir(real)):
            yield from files_behind(root, f"{path}/{name}", (*above, real))
