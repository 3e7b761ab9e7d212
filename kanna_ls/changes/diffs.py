"""The difference of two trees: as a list of files, and as a diff to read."""

import asyncio
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from attrs import frozen

from kanna_ls.changes import contents
from kanna_ls.changes.git import shown, split_paths
from kanna_ls.changes.repository import Repositories, Repository
from kanna_ls.changes.sensitive_files import caution
from kanna_ls.model.change import Change, ChangedFile, DiffStat, FileStatus
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import one_line
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner

LISTED_FILES = 1_000
DIFF_BYTES = 2 << 20

_STATUSES: dict[str, FileStatus] = {"A": "added", "D": "deleted", "R": "renamed"}
_FOLDER = "040000"


@frozen
class Delta:
    """One path's difference. A blob is None on the side that lacks the file."""

    status: FileStatus
    old_path: str
    path: str
    old_blob: str | None
    new_blob: str | None
    old_mode: str
    new_mode: str

    @property
    def old_entry(self) -> str | None:
        """The old side's mode and blob, as an index has them."""
        return self.old_blob and f"{self.old_mode} {self.old_blob}"

    @property
    def new_entry(self) -> str | None:
        return self.new_blob and f"{self.new_mode} {self.new_blob}"


@frozen
class DiffText:
    """A diff, with one file's text before and after: None if absent, binary or too large."""

    diff: str
    before: str | None = None
    after: str | None = None


def _delta(header: str, fields: Iterator[str]) -> Delta:
    old_mode, new_mode, *ids, letters = header.removeprefix(":").split()
    status = _STATUSES.get(letters[0], "modified")
    old_path = next(fields)
    path = next(fields) if status == "renamed" else old_path
    old, new = (each if each.strip("0") else None for each in ids)
    return Delta(status, old_path, path, old, new, old_mode, new_mode)


def _deltas(listing: Iterable[str]) -> list[Delta]:
    fields = iter(listing)
    found = (_delta(header, fields) for header in fields)
    return [it for it in found if _FOLDER not in (it.old_mode, it.new_mode)]


async def deltas(repository: Repository, old: str, new: str) -> list[Delta]:
    """Return the files that differ. One that was renamed counts as deleted and added."""
    return _deltas(await repository.raw_diff(old, new))


async def diff_stat(repository: Repository, old: str, new: str) -> DiffStat:
    git = repository.git
    listing = await git.run("diff-tree", "-r", "-z", "-M", "--raw", "--numstat", old, new)
    hooks = (await repository.settings(own=True)).get("core.hookspath")
    cautions = await contents.cautions(repository, old, new)
    return await asyncio.to_thread(_diff_stat, listing, _from_top(repository.root, hooks), cautions)


def _from_top(root: Path, folder: str | None) -> str | None:
    return folder and os.path.relpath(root / os.path.expanduser(folder), root)


def _diff_stat(listing: bytes, hooks_folder: str | None, cautions: Mapping[str, str]) -> DiffStat:
    """Parse git's list of every file's status, and then of their counts in the same order."""
    fields = iter(split_paths(listing))
    found: list[Delta] = []
    files: list[ChangedFile] = []
    for field in fields:
        if field.startswith(":"):
            found.append(_delta(field, fields))
            continue
        delta = found[len(files)]
        if delta.status == "renamed":
            next(fields), next(fields)  # Its two paths, once more.
        added, removed, _ = field.split("\t", 2)
        binary = added == "-"
        file = ChangedFile(
            shown(delta.path),
            delta.status,
            added=0 if binary else int(added),
            removed=0 if binary else int(removed),
            old_path=shown(delta.old_path) if delta.status == "renamed" else None,
            binary=binary,
            caution=_caution(delta, hooks_folder, cautions),
        )
        files.append(file)
    # However long the list, what calls for care is on it.
    listed = sorted(files, key=lambda file: file.caution is None)[:LISTED_FILES]
    return DiffStat(
        tuple(sorted(listed, key=lambda file: file.path)),
        len(files),
        sum(file.added for file in files),
        sum(file.removed for file in files),
    )


def _caution(delta: Delta, hooks_folder: str | None, cautions: Mapping[str, str]) -> str | None:
    is_test_gone = contents.is_test(delta.old_path) and not (
        delta.new_blob and contents.is_test(delta.path)
    )
    return (
        caution(delta.path, hooks_folder)
        or caution(delta.old_path, hooks_folder)
        or cautions.get(delta.path)
        or (contents.DELETED_TESTS if is_test_gone else None)
    )


async def _diff(repository: Repository, change: Change, *paths: str) -> str:
    # By way of a file, so that what is cut off never comes into memory.
    with tempfile.NamedTemporaryFile(prefix="kanna-ls-") as file:
        git = repository.git.using({"GIT_LITERAL_PATHSPECS": "1"})
        flags = ("-r", "-p", "-M", f"--output={file.name}")
        await git.run("diff-tree", *flags, change.before, change.after, "--", *paths)
        data = await asyncio.to_thread(file.read, DIFF_BYTES + 1)
    if len(data) > DIFF_BYTES:
        data = data[: data.rfind(b"\n") + 1] + b"[cut: the diff is longer than 2 MB]\n"
    return data.decode(errors="replace")


async def _text(repository: Repository, blob: str | None) -> str | None:
    if blob is None or int(await repository.git.line("cat-file", "-s", blob)) > DIFF_BYTES:
        return None
    data = await repository.git.run("cat-file", "blob", blob)
    return None if b"\0" in data else data.decode(errors="replace")


async def read(repository: Repository, change: Change, path: str | None) -> DiffText:
    if path is None:
        return DiffText(await _diff(repository, change))
    listing = await repository.git.run("diff-tree", "-r", "-z", "-M", change.before, change.after)
    for delta in _deltas(split_paths(listing)):
        if path in (shown(delta.path), shown(delta.old_path)):
            return DiffText(
                await _diff(repository, change, delta.old_path, delta.path),
                await _text(repository, delta.old_blob),
                await _text(repository, delta.new_blob),
            )
    raise UserError("notFound", f"{change.id} does not alter {one_line(path, 200)}.", field="path")


async def patch_across(home: Path, root: str, first_id: str, last_id: str) -> bytes:
    """Return one patch, of any size, from where one change began to where a later one ended.

    It needs no host. Their own patches cannot be joined: `git apply` would keep a file that one
    makes and the next deletes, and would miss what a formatter did between them.
    """
    processes = ProcessRunner()
    try:
        checkout = Workspace(Path(root), dict(os.environ))
        repository = await Repositories(processes, home).locate(checkout)
        refs = f"changes/{first_id}/before", f"changes/{last_id}/after"
        trees = [f"{repository.objects.ref(each)}" for each in refs]
        return await repository.git.run("diff-tree", "-r", "-p", "-M", "--binary", *trees)
    finally:
        await processes.close()
