"""What programs need from hidden folders: those on `PATH`, and what they are installed with."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from kanna_ls.sandbox.mounts import MountPlan

# They name a toolchain or certificates. Each is passed in, and what it names is shown.
PATH_VARIABLES = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "PYENV_ROOT"),
    *("NVM_DIR", "VOLTA_HOME", "DOTNET_ROOT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
)
# Version managers, whose shims on `PATH` are scripts, and git's settings.
_IN_HOME = (
    *(".pyenv", ".rbenv", ".nodenv", ".asdf", ".nvm", ".volta", ".rustup", ".tool-versions"),
    *(".sdkman/candidates", ".local/share/mise", ".local/share/uv/python"),
    *(".gitignore", ".gitignore_global"),
    *(".config/git/config", ".config/git/ignore", ".config/git/attributes"),
)
# Package caches with a toolchain beside them. The worktree gets one of its own.
CACHES = (".cache", ".cargo", "go")
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
# Beside a `bin`, any of these says that its parent is one installation, and not just a folder.
_INSTALLED = ("pyvenv.cfg", "conda-meta", "include", "go.env", "codex-package.json")


def show_toolchains(plan: MountPlan, home: Path, environment: Mapping[str, str]) -> None:
    named = (environment.get(name, "") for name in PATH_VARIABLES)
    for path in (*(home / each for each in _IN_HOME), *map(Path, filter(os.path.isabs, named))):
        if os.path.exists(path) and not plan.covers(Path(os.path.realpath(path))):
            plan.show(path)
    for entry in dict.fromkeys(environment.get("PATH", "").split(os.pathsep)):
        folder = Path(entry)
        if entry in _SYSTEM or not (os.path.isabs(entry) and os.path.isdir(entry)):
            continue
        if plan.is_writable_by_runs(folder) or plan.covers(Path(os.path.realpath(folder))):
            continue
        plan.show(folder)
        _show_installation(plan, home, Path(os.path.realpath(folder)))
        for link in links_in(folder):
            show_program(plan, home, link)


def show_program(plan: MountPlan, home: Path, program: Path) -> None:
    real = Path(os.path.realpath(program))
    if os.path.isfile(real) and os.access(real, os.X_OK) and not plan.is_writable_by_runs(program):
        _show_installation(plan, home, real.parent)
        plan.show(program)


def _show_installation(plan: MountPlan, home: Path, programs: Path) -> None:
    prefix = programs.parent
    if "node_modules" in programs.parts:
        plan.show(Path(*programs.parts[: programs.parts.index("node_modules") + 1]))
    elif programs.name != "bin" or plan.shows(prefix):
        return
    elif (
        any(os.path.exists(prefix / mark) for mark in _INSTALLED)
        and not os.path.exists(prefix / ".git")
        and prefix != Path(os.path.realpath(home / ".local"))
        and not plan.covers(prefix)
    ):
        plan.show(prefix)
        # A virtual environment's Python is a link to the one that made it.
        show_program(plan, home, programs / "python")
    else:
        # Its neighbours may be secrets, as in `~/.cargo` and `~/.local`.
        for name in ("lib", "libexec"):
            if os.path.isdir(prefix / name):
                plan.show(prefix / name)


def links_in(folder: Path) -> Iterator[Path]:
    """Yield the links in a folder that may lead out of it."""
    try:
        with os.scandir(folder) as entries:
            links = [
                entry.path
                for entry in entries
                if entry.is_symlink() and os.sep in os.readlink(entry)
            ]
    except OSError:
        return  # It is a file, or holds nothing that the sandbox could read either.
    yield from map(Path, links)
