"""Finding what the user's checkout has installed, and where each copy belongs in a worktree."""

import asyncio
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from kanna_ls.changes.repository import Repository
from kanna_ls.changes.size_limits import folders_of, is_among
from kanna_ls.worktrees.dependencies import caches, python
from kanna_ls.worktrees.dependencies.included import files_behind, files_to_include

# Untracked folders that installers fill, and untracked files that they write beside the sources.
_INSTALLED = re.compile(
    r"node_modules|vendor|.+\.egg-info|_version\.py"
    r"|Cargo\.lock|uv\.lock|poetry\.lock|package-lock\.json|pnpm-lock\.yaml|yarn\.lock"
)
_HOLDS_ENVIRONMENTS = re.compile(r"\.?(v?envs|virtualenvs|tox|nox|direnv)|\.pixi")
# Beside the worktree, for the environments that lie outside the checkout.
ENVIRONMENTS = ".environments"


@frozen
class Copy:
    """One file or folder that a worktree is given."""

    # A real path.
    source: Path
    target: Path
    # Otherwise `.worktreeinclude` names it.
    is_dependency: bool = True
    is_environment: bool = False


@frozen
class Installed:
    """What the user's checkout has installed, as one worktree needs it."""

    copies: tuple[Copy, ...]
    interpreters: python.Interpreters
    # In the worktree. They name what a sandbox needs from the caches in the home folder.
    lock_files: tuple[Path, ...]


async def discover(repository: Repository, start: str, tree: Path, *, sandbox: bool) -> Installed:
    """Find what the worktree at `tree` needs, once it holds the git tree `start`."""
    root = repository.root
    untracked, interpreters, extra = await asyncio.gather(
        _untracked(repository),
        python.find_interpreters(repository),
        _lock_files(repository) if sandbox else files_to_include(repository),
    )
    included, lock_files = ([], extra) if sandbox else (extra, [])

    def find() -> dict[str, Copy]:
        found = {
            path: Copy(
                (root / path).resolve(), tree / path, True, python.is_environment(root / path)
            )
            for name in untracked
            for path in _dependencies_at(root, name.removesuffix("/"))
            if os.path.exists(root / path)
        }
        folders = {f"{each}/" for each in found}
        return {
            path: Copy(real, tree / path, is_dependency=False)
            for name in included
            if not is_among(name, folders) and name not in found
            for path, real in files_behind(root, name)
        } | found

    found = await asyncio.to_thread(find)
    copies = [found[path] for path in await _without_tracked(repository, start, list(found))]
    for environment in interpreters.outside:
        if all(each.source != environment for each in copies):
            digest = hashlib.sha256(os.fsencode(environment)).hexdigest()[:8]
            target = tree.parent / ENVIRONMENTS / digest
            copies.append(Copy(environment, target, is_environment=True))
    # A link to a folder above would have the worktree copied into itself.
    copies = [
        it for it in copies if not any(each.is_relative_to(it.source) for each in (root, tree))
    ]
    named = [tree / each for each in lock_files]
    named += [each.target for each in copies if sandbox and each.target.name in caches.LOCK_FILES]
    return Installed(tuple(copies), interpreters, tuple(named))


async def _untracked(repository: Repository) -> list[str]:
    """Return all that git does not track, ignored or not, also in submodules."""
    found = (await repository.ask_once("ls-files", "-z", "--others", "--directory")).split("\0")
    if await asyncio.to_thread(os.path.exists, repository.root / ".gitmodules"):
        for path in await repository.git.submodule_paths():
            if inner := await repository.submodule(path):
                found += [f"{path}/{each}" for each in await _untracked(inner)]
    return [path for path in found if path]


async def _lock_files(repository: Repository) -> list[str]:
    patterns = [f":(glob)**/{name}" for name in caches.LOCK_FILES]
    tracked = (await repository.ask_once("ls-files", "-z", "--", *patterns)).split("\0")[:-1]
    return [*tracked, "package.json", f"{repository.prefix}package.json"]


def is_dependency(path: Path) -> bool:
    """Whether an untracked file or folder is one that an installer made. Blocks."""
    return bool(_INSTALLED.fullmatch(path.name)) or python.is_environment(path)


def _dependencies_at(root: Path, path: str) -> Iterator[str]:
    name, full = os.path.basename(path), root / path
    if is_dependency(full):
        yield path
    elif _HOLDS_ENVIRONMENTS.fullmatch(name):
        inner = sorted(full.glob("envs/*" if name == ".pixi" else "*"))
        yield from (str(each.relative_to(root)) for each in inner if python.is_environment(each))


async def _without_tracked(repository: Repository, start: str, paths: list[str]) -> list[str]:
    """Drop the paths that `start` tracks, and those below one of its files or links."""
    asked = sorted({each.removesuffix("/") for it in paths for each in (it, *folders_of(it))})
    if not (asked := [each for each in asked if "\n" not in each]):
        return []
    lines = os.fsencode("".join(f"{start}:{each}\n" for each in asked))
    answers = await repository.git.run("cat-file", "--batch-check=%(objecttype)", stdin=lines)
    kinds = dict(zip(asked, answers.split(b"\n"), strict=False))
    return [
        path
        for path in paths
        if kinds.get(path, b"").endswith(b" missing")
        and all(kinds[each[:-1]] != b"blob" for each in folders_of(path))
    ]
