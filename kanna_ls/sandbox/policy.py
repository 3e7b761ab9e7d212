"""What goes into a job's sandbox: which files, and which variables."""

import fnmatch
import hashlib
import os
import pwd
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from attrs import frozen

from kanna_ls.config import ForgeSettings, SandboxSettings
from kanna_ls.model.workspace import Program, SandboxAccess
from kanna_ls.network import CERTIFICATE_FILES
from kanna_ls.sandbox import toolchains
from kanna_ls.sandbox.keys import Keys
from kanna_ls.sandbox.mounts import MountPlan

# Other people's homes, removable and foreign disks, and sockets.
_HIDDEN = ("/home", "/root", "/mnt", "/media", "/run")
_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *("PYTHONPATH", "NODE_PATH", "UV_PROJECT_ENVIRONMENT"),
    *toolchains.PATH_VARIABLES,
)
_LARGEST_SETTINGS = 256 << 20
_GIT_LOGINS = re.compile(
    rb"(?im)^[ \t]*\[(credential|github|gitea)\b.*(\n(?![ \t]*\[).*)*"
    rb"|\bextraheader[ \t]*=.*|((?<=http://)|(?<=https://))[^/\s]*@"
)
_FORGE_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_NO_SIGNING = b"\n[commit]\ngpgSign = false\n[tag]\ngpgSign = false\nforceSignAnnotated = false\n"


@frozen
class SandboxPaths:
    """The folders that one sandbox is made of."""

    # The job's worktree.
    tree: Path
    # The user's own, which may hold an ignored `.env`.
    checkout: Path
    # What the worktree borrows from there.
    read: tuple[Path, ...]
    # Lasts as long as the job, and holds its agent's sessions.
    state: Path
    # Belongs to the worktree, and holds the home folder, the caches and `/tmp`.
    scratch: Path
    # Further folders of the worktree's, such as a copy of a Python environment.
    write: tuple[Path, ...] = ()
    # Programs that the worktree's files lead to, such as a virtual environment's Python.
    programs: tuple[Path, ...] = ()

    def substitute_for(self, folder: Path) -> Path:
        digest = hashlib.sha256(os.fsencode(folder)).hexdigest()
        return self.state / f"{folder.name.lstrip('.')}-{digest[:8]}"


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
    plan.replace(Path("/tmp"), folders.scratch / "tmp")
    plan.replace(home, folders.scratch / "home")
    for name in toolchains.CACHES:
        plan.replace(home / name, folders.scratch / name)
    for path in access.state:
        plan.replace(path, folders.state / "home" if path == home else folders.substitute_for(path))

    for path in (folders.tree, *folders.write, *(_expand(each, home) for each in settings.write)):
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
    for each in (*folders.programs, *map(Path, filter(os.path.isabs, program.words[:1]))):
        toolchains.show_program(plan, home, each)
    _show_git_settings(plan, home, folders.scratch.with_name(f"{folders.scratch.name}.gitconfig"))
    for path in _forge_logins(environment):
        if plan.shows(Path(os.path.realpath(path))):
            plan.hide(path)
    return plan


def _show_git_settings(plan: MountPlan, home: Path, copy: Path) -> None:
    """Show git's settings with no logins, and with signing off, as the keys are out of reach."""
    first, second = home / ".gitconfig", home / ".config/git/config"
    if os.path.isfile(second):
        data = _GIT_LOGINS.sub(b"", second.read_bytes())
        plan.substitute(second.resolve(), _written(copy.with_suffix(".xdg-gitconfig"), data))
    elif not os.path.isfile(first):
        return
    data = _GIT_LOGINS.sub(b"", first.read_bytes()) if os.path.isfile(first) else b""
    for path in (first, first.resolve()) if os.path.isfile(first) else (first,):
        plan.substitute(path, _written(copy, data + _NO_SIGNING))


def _written(copy: Path, data: bytes) -> Path:
    if not copy.exists() or copy.read_bytes() != data:
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=copy.parent, delete=False) as file:
            file.write(data)
        os.replace(file.name, copy)
    return copy


def withhold_keys(
    plan: MountPlan, folders: SandboxPaths, access: SandboxAccess, keys: Keys
) -> None:
    """Lay a copy with placeholders over each visible file that holds a key. Blocks."""
    for path in filter(os.path.isfile, (*access.read, *access.key_files) if access.keys else ()):
        real = Path(os.path.realpath(path))
        is_readable = os.access(real, os.R_OK) and real.stat().st_size < _LARGEST_SETTINGS
        if is_readable and plan.shows(real) and not plan.is_writable_by_runs(path):
            text = real.read_bytes().decode(errors="surrogateescape")
            if (shown := keys.without(access.rewritten.get(path, text))) != text:
                copy = folders.state / "copies" / folders.substitute_for(real).name
                plan.substitute(real, _written(copy, shown.encode(errors="surrogateescape")))


def show_certificates(
    plan: MountPlan, folders: SandboxPaths, environment: Mapping[str, str]
) -> dict[str, str]:
    """Show the proxy's authority with the usual ones, and return the variables for that. Blocks."""
    from kanna_ls.sandbox.certificates import bundle  # A login does without it.

    file = _written(folders.state / "copies/certificates.pem", bundle(environment))
    plan.show(file)
    return dict.fromkeys(CERTIFICATE_FILES, str(file))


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
    is_passed = _any_of(patterns).match
    passed = {name: value for name, value in environment.items() if is_passed(name)}
    return {**passed, "TMPDIR": "/tmp", **program.variables}


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))


def without_forge_tokens(
    variables: Mapping[str, str], environment: Mapping[str, str], forges: Iterable[ForgeSettings]
) -> dict[str, str]:
    """Leave out each variable that holds a forge's token, under whatever name."""
    names = (*_FORGE_TOKENS, *filter(None, (each.token_env for each in forges)))
    tokens = {environment.get(name, "").strip() for name in names} - {""}
    return {
        name: value
        for name, value in variables.items()
        # A made-up token such as `x` is part of many other values.
        if not any(it in value and (len(it) >= 16 or name in names) for it in tokens)
    }


def _forge_logins(environment: Mapping[str, str]) -> list[Path]:
    """Return where `gh` and git's `store` helper keep their tokens."""
    home = Path(environment.get("HOME") or "/")
    config = Path(environment.get("XDG_CONFIG_HOME") or home / ".config")
    gh = Path(environment.get("GH_CONFIG_DIR") or config / "gh")
    return [gh, home / ".git-credentials", config / "git/credentials"]
