"""A checkout's files as a tree, by way of an index that is ours to alter."""

import asyncio
import filecmp
import os
import re
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from attrs import Factory, define, frozen

from kanna_ls.changes import size_limits
from kanna_ls.changes.git import Git, error_text, join_paths, split_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.model.errors import UserError
from kanna_ls.model.sizes import size_words

# In `ls-files -v`: assume-unchanged, skip-worktree, or both. git overlooks edits to such files.
_MARKED = re.compile(rb"\0([hSs]) ([^\0]+)")


@frozen
class Snapshot:
    tree: str
    # Files, and folders with a slash, that no tree can hold: see `messages.left_out`.
    left_out: tuple[str, ...]
    ignored: tuple[str, ...]
    # The repositories of their own whose files were taken like any others.
    nested: tuple[str, ...] = ()
    # The submodules in which something was edited.
    submodules: tuple[str, ...] = ()
    # The messages of the commits that the agent has made in a worktree, oldest first.
    commits: tuple[str, ...] = ()
    # The files that were new or altered, against the index that it was taken with.
    altered: tuple[str, ...] = ()


@define
class _Status:
    gone: list[str] = Factory(list)
    altered: list[str] = Factory(list)
    # Those of the altered that the index has, and that hold a CRLF.
    crlf: list[str] = Factory(list)
    left_out: list[str] = Factory(list)
    ignored: list[str] = Factory(list)


@asynccontextmanager
async def temporary_index(repository: Repository) -> AsyncIterator[Git]:
    """Give git with a copy of the user's index, which knows what need not be read again."""
    try:
        async with repository.index_of(None) as git:
            copy = git.variables["GIT_INDEX_FILE"]
            with suppress(FileNotFoundError):  # Nothing was ever added.
                # With its time, by which git tells which entries it cannot trust.
                await asyncio.to_thread(shutil.copy2, repository.own_folder / "index", copy)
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


async def take(
    git: Git, *, also: Collection[str] = (), never: Collection[str] = (), nested: bool = False
) -> Snapshot:
    """Bring the index that `git` was given up to date with the files, and write its tree.

    `also` are taken even if they are ignored or large. Untracked files among `never` are not.
    With `nested`, the files of a repository within the checkout are taken too.
    Unlike `git add -A`, this looks at sizes first and runs nothing in a nested repository.
    """
    root, entered = git.workspace.folder, list[str]()
    # With a setting that is wrong for this disk, git would not see `Foo` renamed to `foo`.
    case = ("-c", f"core.ignoreCase={await asyncio.to_thread(ignores_case, root)}")
    while True:
        status = await git.run(
            *(*case, "status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching"),
            *("--no-renames", "--ignore-submodules=all"),
        )
        found = await asyncio.to_thread(_read_status, root, status, set(also), set(never))
        new = [it for it in found.left_out if nested and it not in entered]
        if not (new := await asyncio.to_thread(_repositories_among, root, new)):
            break
        # git enters a folder in which it tracks a file. The next round finds this one deleted.
        entered, blob = entered + new, await git.line("hash-object", "--stdin")
        entries = join_paths(f"100644 {blob}\t{folder}.kanna-ls" for folder in new)
        await git.run("update-index", "-z", "--index-info", stdin=entries)
    if found.gone:
        flags = ("--force-remove", "-z", "--stdin")
        await git.run(*case, "update-index", *flags, stdin=join_paths(found.gone))
    if altered := set(found.altered).difference(await _as_checked_out(git, found.crlf)):
        await asyncio.to_thread(_require_space, root, altered)
        words = (*case, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        output = await git.attempt(*words, stdin=join_paths(sorted(altered)))
        if output.exit_code:
            raise UserError("unavailable", f"git could not store the files: {error_text(output)}")
        if "Ignoring path" in output.stderr:  # Such as `.GIT/x`.
            found.left_out += sorted(altered - {*split_paths(await git.run("ls-files", "-z"))})
    listed = tuple(found.left_out), tuple(found.ignored), tuple(entered)
    return Snapshot(await git.line("write-tree"), *listed, altered=tuple(altered))


def private_modes(root: Path, paths: Iterable[str]) -> dict[str, int]:
    """Return the permissions of the files that other accounts may not read. git keeps none."""
    modes = {it: (root / it).lstat().st_mode & 0o777 for it in paths if is_file_in(root, it)}
    return {path: mode for path, mode in modes.items() if not mode & stat.S_IROTH}


def _require_space(root: Path, paths: Collection[str]) -> None:
    """Refuse to copy files into the last of a disk, as after a run that was filling it."""
    needed = sum(_size(root / path) or 0 for path in paths)
    if 2 * needed > (free := shutil.disk_usage(root).free):
        message = f"Its files take {size_words(needed)}, and the disk has {size_words(free)} left."
        raise UserError("storage", message)


def ignores_case(root: Path) -> bool:
    """Return whether the file system of this checkout takes `A` and `a` for one name."""
    try:
        return os.path.samestat((root / ".git").lstat(), (root / ".GIT").lstat())
    except FileNotFoundError:
        return False


def _repositories_among(root: Path, paths: list[str]) -> list[str]:
    """Return the folders with a `.git` folder. One with a `.git` file belongs to another."""
    return [it for it in paths if it.endswith("/") and is_folder_in(root, f"{it}.git")]


async def _as_checked_out(git: Git, paths: list[str]) -> list[str]:
    """Return the files that are just as git would write them.

    git calls one modified if it was committed with CRLF, against what its attributes ask for.
    """
    if not paths:
        return []
    root, beside = git.workspace.folder, os.path.dirname(git.variables["GIT_INDEX_FILE"])

    def compare(copies: str) -> list[str]:
        same, _, _ = filecmp.cmpfiles(root, copies, paths, shallow=False)
        modes = {it: (root / it).stat().st_mode ^ Path(copies, it).stat().st_mode for it in same}
        return [path for path in same if not modes[path] & stat.S_IXUSR]

    with tempfile.TemporaryDirectory(dir=beside) as copies:
        words = ("checkout-index", f"--prefix={copies}/", "-z", "--stdin")
        await git.using({"GIT_LFS_SKIP_SMUDGE": "1"}).attempt(*words, stdin=join_paths(paths))
        return await asyncio.to_thread(compare, copies)


def _read_status(root: Path, status: bytes, also: set[str], never: set[str]) -> _Status:
    found, untracked = _Status(), {}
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
        elif path not in also and (size > size_limits.FILE_BYTES or not is_readable(root / path)):
            found.left_out.append(path)
        elif code == "??":
            untracked[path] = size
        else:
            found.altered.append(path)
            if code[1] == "M" and _has_crlf(root / path):
                found.crlf.append(path)
    excess = set(size_limits.excess(untracked))
    found.left_out += sorted(excess)
    found.altered += [path for path in untracked if not size_limits.is_among(path, excess)]
    found.altered += [path for path in also.difference(found.altered) if is_file_in(root, path)]
    return found


def _size(path: Path) -> int | None:
    """Return the size of a file or a link, and None for anything else."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode) else None


def _has_crlf(path: Path) -> bool:
    return not path.is_symlink() and b"\r\n" in path.read_bytes()


def is_readable(path: Path) -> bool:
    return path.is_symlink() or os.access(path, os.R_OK)


def is_file_in(root: Path, path: str) -> bool:
    """Return whether it is a file or a link, and the way to it goes through no link."""
    linked = any((root / folder).is_symlink() for folder in size_limits.folders_of(path))
    return not linked and _size(root / path) is not None


def is_folder_in(root: Path, path: str) -> bool:
    """Return whether it is a folder, and the way into it goes through no link."""
    way = [root / folder for folder in size_limits.folders_of(f"{path}/.")]
    return not any(each.is_symlink() for each in way) and way[-1].is_dir()
