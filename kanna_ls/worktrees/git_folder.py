"""What a worktree is given of the user's repository, and the large files that it gives back."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import frozen

from kanna_ls.changes.git import OUR_EMAIL, OUR_NAME
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.snapshot import ignores_case, is_file_in
from kanna_ls.projects.trust import home_folder, xdg_folder

_COPIED_SETTINGS = re.compile(
    r"user\.(name|email)|core\.(autocrlf|eol|excludesfile|filemode|symlinks"
    r"|precomposeunicode)|filter\.lfs\..*|remote\..*\.url"
)
_OWN_SETTINGS = {
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "core.sparsecheckout": "false",
    "core.ignorestat": "false",
    "core.checkstat": "default",
    "core.trustctime": "true",
    "submodule.active": ".",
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
        with open(folder / "config", "a") as config:
            config.write(f"[core]\nignorecase = {ignores_case(folder.parent)}\n")

    def for_submodule(self, commit: str) -> "GitFolder":
        """Return one for a submodule, which gets this one commit, and no refs or remotes."""
        head = f"{commit}\n".encode()
        shared = ("objects/info/alternates", "info/exclude")
        config = re.sub(rb"(?m)^\[remote .*\n.*\n", b"", self.files["config"])
        own = {"HEAD": head, "shallow": head, "config": config}
        return GitFolder({name: self.files[name] for name in shared} | own)


async def git_folder(repository: Repository, head: str, moved: Mapping[str, str]) -> GitFolder:
    """Return a `.git` with copies of the user's branches and tags, and the refs in `moved`."""
    git = repository.git
    listing, settings = await asyncio.gather(
        repository.ask_once(
            *("for-each-ref", "--format=%(refname) %(objectname)"),
            *("refs/heads", "refs/remotes", "refs/tags"),
        ),
        repository.settings(),
    )

    def assemble() -> GitFolder:
        refs = dict(line.split(" ") for line in listing.split("\n")[:-1]) | dict(moved)
        theirs = {key: it for key, it in settings.items() if _COPIED_SETTINGS.fullmatch(key)}
        ours, common = repository.objects.folder, repository.common_folder
        # The user's own list of ignored files may lie where a sandbox cannot see it.
        environment, setting = git.workspace.environment, theirs.pop("core.excludesfile", "")
        excludes = xdg_folder(environment, "CONFIG") / "git/ignore"
        if setting:
            excludes = home_folder(environment) / setting.removeprefix("~/")
        files = {
            "HEAD": f"{head}\n".encode(),
            "config": os.fsencode("".join(_config(theirs, repository.object_format))),
            "packed-refs": os.fsencode("".join(f"{tip} {ref}\n" for ref, tip in refs.items())),
            "objects/info/alternates": os.fsencode(f"{ours}/objects\n{common}/objects\n"),
            "info/exclude": _read(excludes) + b"\n" + _read(common / "info/exclude"),
            "info/attributes": _read(common / "info/attributes"),
            "shallow": _read(common / "shallow"),
        }
        return GitFolder({name: data for name, data in files.items() if data})

    return await asyncio.to_thread(assemble)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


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
    """Return where a worktree's git reads. The user's repository may itself borrow objects."""
    found = [repository.common_folder / "objects"]
    for folder in found:
        for line in os.fsdecode(_read(folder / "info/alternates")).splitlines():
            if line and line[0] != "#" and (other := (folder / line).resolve()) not in found:
                found.append(other)
    ours = [repository.objects.folder / name for name in ("objects", "lfs/objects")]
    return [*found, repository.common_folder / "lfs/objects", *ours]


def take_large_files(tree: Path, repository: Repository) -> None:
    """Copy the LFS contents that were stored in a worktree, which are in no pack."""
    for file in tree.glob(".git/lfs/objects/*/*/*"):
        name = file.name
        kept = repository.objects.folder / "lfs/objects" / name[:2] / name[2:4] / name
        if kept.exists() or file.is_symlink() or not is_file_in(tree, str(file.relative_to(tree))):
            continue
        kept.parent.mkdir(parents=True, exist_ok=True)
        with shutil.copyfile(file, kept.with_suffix(".part")).open("rb") as draft:
            if hashlib.file_digest(draft, "sha256").hexdigest() == name:
                os.rename(draft.name, kept)
            else:
                os.unlink(draft.name)
