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
    *toolchains.PATH_VARIABLES,
)


@frozen
class SandboxPaths:
    """The folders that one sandbox is made of."""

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

    def substitute_for(self, folder: Path) -> Path:
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()
        return self.own / f"{folder.name.lstrip('.')}-{digest[:8]}"


def plan_mounts(
    folders: SandboxPaths,
    program: Program,
    environment: Mapping[str, str],
    settings: SandboxSettings,
    private: list[Path],
) -> MountPlan:
    """Decide what a program sees of the disk. `private` is kanna-ls's own data and keys. Blocks."""
    plan, access = MountPlan(), program.access
    home = Path(environment.get("HOME") or "/")
    for path in (*map(Path, _HIDDEN), *_account_home(), folders.checkout):
        plan.hide(path)
    for path in private:
        plan.keep_hidden(path)
    plan.scratch(Path("/var/tmp"))
    plan.replace(Path("/tmp"), folders.temp)
    plan.replace(home, folders.own / "home")
    for path in (*(home / name for name in toolchains.CACHES), *access.state):
        plan.replace(path, folders.substitute_for(path))

    for path in (folders.tree, *(_expand(each, home) for each in settings.write)):
        plan.share(path, writable=not access.read_only)

    for path in (*folders.read, *(_expand(each, home) for each in settings.read)):
        plan.show(path)
    for path in access.read:
        plan.show(path)
        if path not in access.state and not plan.is_writable_by_runs(path):
            # Skills are often links into a folder of dotfiles.
            for link in toolchains.links_in(path):
                plan.show(link)
    toolchains.show_toolchains(plan, home, environment)
    if os.path.isabs(program.words[0]):
        toolchains.show_program(plan, home, Path(program.words[0]))
    return plan


def show_launcher(plan: MountPlan, environment: Mapping[str, str]) -> None:
    plan.show(Path(sys.base_prefix, sys.platlibdir))
    toolchains.show_program(plan, Path(environment.get("HOME") or "/"), Path(launcher_python()))


def launcher_python() -> str:
    return os.path.realpath(sys.executable)


def _account_home() -> Iterator[Path]:
    """Yield the account's home folder, which `HOME` may not name.

    A service's account may have `/usr/sbin`, which is not its own.
    """
    with suppress(KeyError, OSError):
        home = Path(pwd.getpwuid(os.getuid()).pw_dir)
        if home.stat().st_uid == os.getuid():
            yield home


def _expand(setting: str, home: Path) -> Path:
    return home / ("" if setting == "~" else setting.removeprefix("~/"))


def sandbox_variables(
    program: Program, environment: Mapping[str, str], settings: SandboxSettings
) -> dict[str, str]:
    patterns = (*_VARIABLES, *settings.env, *program.access.variables)
    passed = {
        name: value
        for name, value in environment.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    }
    return {**passed, "TMPDIR": "/tmp", **program.variables}
