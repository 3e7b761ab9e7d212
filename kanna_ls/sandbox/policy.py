"""What goes into a job's sandbox: which files, and which variables."""

import hashlib
import os
import pwd
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen

from kanna_ls.config import SandboxSettings
from kanna_ls.model.workspace import Program
from kanna_ls.sandbox import toolchains
from kanna_ls.sandbox.mounts import MountPlan

# Other people's homes, removable and foreign disks, and sockets.
_HIDDEN = ("/home", "/root", "/mnt", "/media", "/run")
_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *toolchains.PLACES,
)


@frozen
class SandboxPaths:
    # The job's worktree.
    tree: Path
    # The user's own, which may hold an ignored `.env`.
    checkout: Path
    # What the worktree borrows from there.
    read: tuple[Path, ...]
    # Where the job's home, temp and state folders are kept.
    own: Path

    @property
    def temp(self) -> Path:
        return self.own / "tmp"

    def in_place_of(self, folder: Path) -> Path:
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()
        return self.own / f"{folder.name.lstrip('.')}-{digest[:8]}"


def view_of(
    folders: SandboxPaths,
    program: Program,
    environment: Mapping[str, str],
    settings: SandboxSettings,
    private: list[Path],
) -> MountPlan:
    """`private` is kanna-ls's own: its data, its settings and its keys. Blocks."""
    view, access = MountPlan(), program.access
    home = Path(environment.get("HOME") or "/")
    for path in (*map(Path, _HIDDEN), *_account_home(), folders.checkout):
        view.hide(path)
    for path in private:
        view.keep_hidden(path)
    view.scratch(Path("/var/tmp"))
    view.replace(Path("/tmp"), folders.temp)
    view.replace(home, folders.own / "home")
    for path in (*(home / name for name in toolchains.CACHES), *access.state):
        view.replace(path, folders.in_place_of(path))

    for path in (folders.tree, *(_expand(each, home) for each in settings.write)):
        view.share(path, writable=not access.read_only)

    for path in (*folders.read, *(_expand(each, home) for each in settings.read)):
        view.show(path)
    for path in access.read:
        view.show(path)
        if path not in access.state and not view.runs_could_alter(path):
            # Skills are often links into a folder of dotfiles.
            for link in toolchains.links_in(path):
                view.show(link)
    toolchains.show_toolchains(view, home, environment)
    if os.path.isabs(program.words[0]):
        toolchains.show_program(view, home, Path(program.words[0]))
    return view


def show_launcher(view: MountPlan, environment: Mapping[str, str]) -> None:
    view.show(Path(sys.base_prefix, sys.platlibdir))
    toolchains.show_program(view, Path(environment.get("HOME") or "/"), Path(launcher_python()))


def launcher_python() -> str:
    return os.path.realpath(sys.executable)


def _account_home() -> Iterator[Path]:
    """`HOME` may name another. A service's account may have `/usr/sbin`, which is not its own."""
    with suppress(KeyError, OSError):
        home = Path(pwd.getpwuid(os.getuid()).pw_dir)
        if home.stat().st_uid == os.getuid():
            yield home


def _expand(setting: str, home: Path) -> Path:
    return home / ("" if setting == "~" else setting.removeprefix("~/"))


def variables_of(
    program: Program, environment: Mapping[str, str], settings: SandboxSettings
) -> dict[str, str]:
    patterns = (*_VARIABLES, *settings.env, *program.access.variables)
    passed = {
        name: value
        for name, value in environment.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }
    return {**passed, "TMPDIR": "/tmp", **program.variables}
