"""What a worktree is given of the user's repository, and the large files that it gives back."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import frozen

from kanna_ls.changes.git import OUR_EMAIL, OUR_NAME, join_paths, split_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.snapshot import is_file_in

INCLUDE_FILE = ".worktreeinclude"

_COPIED_SETTINGS = (
    r"^(user\.(name|email)|core\.(autocrlf|eol|excludesfile|filemode|symlinks|ignorecase"
    r"|precomposeunicode)|filter\.lfs\..*|remote\..*\.url)$"
)
_OWN_SETTINGS = {
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "core.sparsecheckout": "false",
    # It is smaller, and each run has git write and hash the index three times.
    "index.version": "4",
    # A larger file would be stored in a pack, and we collect loose objects.
    "core.bigfilethreshold": "1000g",
}


@frozen
class GitFolder:
    """A `.git` of the worktree's own, which borrows the user's objects: its files, by path."""

    files: Mapping[str, bytes]

    def write(self, folder: Path) -> None:
        for name in ("objects/info", "refs", "info"):
            (folder / name).mkdir(parents=True)
        for name, data in self.files.items():
            (folder / name).write_bytes(data)


async def git_folder(repository: Repository, head: str, moved: Mapping[str, str]) -> GitFolder:
    """The agent gets copies of the user's branches and tags, with the refs in `moved` as given."""
    git = repository.git
    listing, settings = await asyncio.gather(
        git.run(
            *("for-each-ref", "--format=%(refname) %(objectname)"),
            *("refs/heads", "refs/remotes", "refs/tags"),
        ),
        git.attempt("config", "-z", "--get-regexp", _COPIED_SETTINGS),
    )

    def assemble() -> GitFolder:
        refs = dict(line.split(" ") for line in os.fsdecode(listing).split("\n")[:-1]) | dict(moved)
        # A setting with no value means true.
        theirs = dict([*each.split("\n", 1), "true"][:2] for each in split_paths(settings.stdout))
        common = repository.common_folder
        # The user's own list of ignored files may lie where a sandbox cannot see it.
        excludes = _excludes_file(theirs.pop("core.excludesfile", ""), git.workspace.environment)
        files = {
            "HEAD": f"{head}\n".encode(),
            "config": os.fsencode("".join(_config(theirs, repository.object_format))),
            "packed-refs": os.fsencode("".join(f"{tip} {ref}\n" for ref, tip in refs.items())),
            "objects/info/alternates": os.fsencode(common / "objects") + b"\n",
            "info/exclude": _read(excludes) + b"\n" + _read(common / "info/exclude"),
            "info/attributes": _read(common / "info/attributes"),
            "shallow": _read(common / "shallow"),
        }
        return GitFolder({name: data for name, data in files.items() if data})

    return await asyncio.to_thread(assemble)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _excludes_file(setting: str, environment: Mapping[str, str]) -> Path:
    home = Path(environment.get("HOME", "/"))
    if setting:
        return home / setting.removeprefix("~/")
    return Path(environment.get("XDG_CONFIG_HOME") or home / ".config", "git/ignore")


def _config(theirs: Mapping[str, str], object_format: str) -> Iterator[str]:
    settings = {"user.name": OUR_NAME, "user.email": OUR_EMAIL, **theirs, **_OWN_SETTINGS}
    if object_format != "sha1":
        settings |= {"core.repositoryformatversion": "1", "extensions.objectformat": object_format}
    for key, value in settings.items():
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        if section == "remote":
            # A URL may hold a token.
            value = re.sub(r"(?i)^(https?://)[^/]*@", r"\1", value).partition("?")[0]
            tracking = f"+refs/heads/*:refs/remotes/{subsection}/*"
            yield f"[remote {_quoted(subsection)}]\nfetch = {_quoted(tracking)}\n"
        heading = f"{section} {_quoted(subsection)}" if subsection else section
        yield f"[{heading}]\n{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))


def borrowed_folders(repository: Repository) -> list[Path]:
    """Where a worktree's git reads. The user's repository may itself borrow from others."""
    found = [repository.common_folder / "objects"]
    for folder in found:
        for line in os.fsdecode(_read(folder / "info/alternates")).splitlines():
            if line and line[0] != "#" and (other := (folder / line).resolve()) not in found:
                found.append(other)
    return [*found, repository.common_folder / "lfs/objects"]


async def files_to_include(repository: Repository) -> list[str]:
    """The ignored files that a `.worktreeinclude` names, at the top or in the project."""
    named = []
    for prefix in {"", repository.prefix}:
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
    return [path.removeprefix("./") for path in split_paths(ignored.stdout)]


def copy_files(paths: list[str], source: Path, target: Path) -> None:
    for path in paths:
        copy = target / path
        # An earlier run may have left a link, which would lead the copy out of the worktree.
        if is_file_in(source, path) and copy.parent.resolve().is_relative_to(target.resolve()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            shutil.copy2(source / path, copy, follow_symlinks=False)


def take_large_files(tree: Path, repository: Repository) -> None:
    """git-lfs keeps contents beside the objects, so they are in no pack. Each is named by hash."""
    for file in tree.glob(".git/lfs/objects/*/*/*"):
        kept = repository.common_folder / "lfs/objects" / file.name[:2] / file.name[2:4] / file.name
        if kept.exists() or file.is_symlink() or not is_file_in(tree, str(file.relative_to(tree))):
            continue
        with file.open("rb") as contents:
            if hashlib.file_digest(contents, "sha256").hexdigest() != file.name:
                continue
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, kept.with_suffix(".part"))
        kept.with_suffix(".part").rename(kept)
