"""What programs need from hidden folders: those on `PATH`, and what they are installed with."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from kanna_ls.sandbox.mounts import MountPlan

# They name a toolchain or certificates. Each is passed in, and what it names is shown.
PLACES = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME", "PYENV_ROOT"),
    *("NVM_DIR", "VOLTA_HOME", "DOTNET_ROOT"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"),
)
# Version managers, whose shims on `PATH` are scripts, and git's settings.
_IN_HOME = (
    *(".pyenv", ".rbenv", ".nodenv", ".asdf", ".nvm", ".volta", ".rustup", ".tool-versions"),
    *(".sdkman/candidates", ".local/share/mise", ".local/share/uv/python"),
    *(".gitconfig", ".gitignore", ".gitignore_global"),
    *(".config/git/config", ".config/git/ignore", ".config/git/attributes"),
)
# Package caches with a toolchain beside them. The job gets a lasting one of its own.
CACHES = (".cache", ".cargo", "go")
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
# Beside a `bin`, any of these says that its parent is one installation, and not just a folder.
_INSTALLED = ("pyvenv.cfg", "conda-meta", "include", "go.env")


def show_toolchains(view: MountPlan, home: Path, environment: Mapping[str, str]) -> None:
    named = (environment.get(name, "") for name in PLACES)
    for path in (*(home / each for each in _IN_HOME), *map(Path, filter(os.path.isabs, named))):
        if os.path.exists(path) and not view.covers(Path(os.path.realpath(path))):
            view.show(path)
    for entry in dict.fromkeys(environment.get("PATH", "").split(os.pathsep)):
        folder = Path(entry)
        if entry in _SYSTEM or not (os.path.isabs(entry) and os.path.isdir(entry)):
            continue
        if view.runs_could_alter(folder) or view.covers(Path(os.path.realpath(folder))):
            continue
        view.show(folder)
        _show_installation(view, home, Path(os.path.realpath(folder)))
        for link in links_in(folder):
            show_program(view, home, link)


def show_program(view: MountPlan, home: Path, program: Path) -> None:
    real = Path(os.path.realpath(program))
    if os.path.isfile(real) and os.access(real, os.X_OK) and not view.runs_could_alter(program):
        _show_installation(view, home, real.parent)
        view.show(program)


def _show_installation(view: MountPlan, home: Path, programs: Path) -> None:
    prefix = programs.parent
    if "node_modules" in programs.parts:
        view.show(Path(*programs.parts[: programs.parts.index("node_modules") + 1]))
    elif programs.name != "bin" or view.shows(prefix):
        return
    elif (
        any(os.path.exists(prefix / mark) for mark in _INSTALLED)
        and not os.path.exists(prefix / ".git")
        and prefix != Path(os.path.realpath(home / ".local"))
        and not view.covers(prefix)
    ):
        view.show(prefix)
        # A virtual environment's Python is a link to the one that made it.
        show_program(view, home, programs / "python")
    else:
        # Its neighbours may be secrets, as in `~/.cargo` and `~/.local`.
        for name in ("lib", "libexec"):
            if os.path.isdir(prefix / name):
                view.show(prefix / name)


def links_in(folder: Path) -> Iterator[Path]:
    """Those that may lead out of it."""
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
