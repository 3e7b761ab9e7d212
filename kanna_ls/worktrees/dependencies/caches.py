"""The packages that a project needs from the caches in the user's home folder, for a sandbox.

Go and Cargo install nothing into a checkout. Only the archives that the project's lock files name
are copied, so a run sees neither other projects' private packages nor the logins beside them.
All of this blocks.
"""

import json
import os
import re
import shutil
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kanna_ls.projects.trust import home_folder, xdg_folder
from kanna_ls.worktrees.dependencies.relocation import without_logins

LOCK_FILES = ("go.sum", "go.work.sum", "Cargo.lock")
_SAFE_NAME = re.compile(r"\w[\w.+~!-]*(/\w[\w.+~!-]*|/![\w.+~!-]+)*")
_PACKAGE_MANAGER = re.compile(r'"packageManager"\s*:\s*"(npm|pnpm|yarn)@(\d[\w.-]*)')


def copy_packages(lock_files: Iterable[Path], environment: Mapping[str, str], home: Path) -> None:
    """Fill the new caches in `home` with what these lock files and `package.json` files name."""
    for lock_file in lock_files:
        if lock_file.is_symlink() or not lock_file.is_file():
            continue
        text = lock_file.read_text(errors="replace")
        if lock_file.name == "Cargo.lock":
            source, target = cargo_home(environment), home / ".cargo"
            _copy(_crates(text, source), source, target)
            _copy_cargo_sources(source, target)
        elif lock_file.name == "package.json":
            source = _corepack_home(environment)
            _copy(_package_managers(text, source), source, home / ".cache/node/corepack")
        else:
            source = _go_module_cache(environment) / "cache/download"
            _copy(_go_modules(text, source), source, home / "go/pkg/mod/cache/download")


def _copy(paths: Iterable[Path], source: Path, target: Path) -> None:
    for path in paths:
        copy = target / path.relative_to(source)
        if path.exists() and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                shutil.copytree(path, copy, symlinks=True, ignore=_git_logins)
            else:
                shutil.copy2(path, copy)


def _git_logins(folder: str, _: list[str]) -> list[str]:
    return ["FETCH_HEAD"] if os.path.isdir(f"{folder}/objects") else []


def _go_module_cache(environment: Mapping[str, str]) -> Path:
    home, written = home_folder(environment), xdg_folder(environment, "CONFIG") / "go/env"
    lines = written.read_text(errors="replace").splitlines() if written.is_file() else []
    settings = dict(line.split("=", 1) for line in lines if "=" in line) | dict(environment)
    first = settings.get("GOPATH", "").partition(os.pathsep)[0] or home / "go"
    return Path(settings.get("GOMODCACHE") or Path(first, "pkg/mod"))


def _go_modules(sums: str, downloads: Path) -> Iterator[Path]:
    for module, version, only_mod in re.findall(r"^(\S+) (v[^\s/]+)(/go\.mod)? ", sums, re.M):
        # The cache spells a capital letter as `!` and the small one.
        name = re.sub("[A-Z]", lambda it: f"!{it[0].lower()}", f"{module}/{version}")
        if _SAFE_NAME.fullmatch(name):
            folder, _, stem = name.rpartition("/")
            endings = ("mod", "info") if only_mod else ("zip", "ziphash")
            yield from (downloads / folder / "@v" / f"{stem}.{each}" for each in endings)


def cargo_home(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("CARGO_HOME") or home_folder(environment) / ".cargo")


def cargo_settings(folder: Path) -> dict[str, Any]:
    for file in (folder / "config", folder / "config.toml"):
        with suppress(OSError, ValueError):  # Cargo itself says what is wrong with it.
            return tomllib.loads(file.read_text())
    return {}


def _crates(lock: str, cargo: Path) -> Iterator[Path]:
    indexes = sorted(cargo.glob("registry/index/*"))
    yield from (index / "config.json" for index in indexes)
    packages = re.findall(
        r'^name = "([\w-]+)"\r?\nversion = "([\w.+-]+)"\r?\nsource = "(.*)"', lock, re.M
    )
    for name, version, source in packages:
        if found := re.match(r"git\+[^?#]*/([\w.-]+?)(?:\.git)?/?[?#]", source):
            # Cargo adds a hash of the address to the repository's name.
            for database in cargo.glob("git/db/*"):
                if database.name.lower().rpartition("-")[0] == found[1].lower():
                    yield database
            continue
        key = name.lower()
        shard = {1: "1", 2: "2", 3: f"3/{key[0]}"}.get(len(key), f"{key[:2]}/{key[2:4]}")
        for index in indexes:
            yield index / ".cache" / shard / key
            yield cargo / "registry/cache" / index.name / f"{name}-{version}.crate"


def _copy_cargo_sources(source: Path, target: Path) -> None:
    """Cargo finds a cached crate by its registry's address, so it needs those, but no token."""
    settings = cargo_settings(source)
    lines = [
        f"{table}.{json.dumps(name)}.{json.dumps(key)} = {json.dumps(without_logins(value))}\n"
        for table in ("source", "registries")
        for name, entry in settings.get(table, {}).items()
        if isinstance(entry, dict)
        for key, value in entry.items()
        if isinstance(value, str) and key not in ("token", "secret-key", "credential-provider")
    ]
    if lines:
        target.mkdir(parents=True, exist_ok=True)
        (target / "config.toml").write_text("".join(lines))


def pnpm_store(modules: Path) -> str | None:
    """Return the store that this `node_modules` was installed from, without its version."""
    with suppress(OSError):
        record = (modules / ".modules.yaml").read_text(errors="replace")
        if found := re.search(r"""storeDir"?: ["']?(/.+)/v\d+\b""", record):
            return os.path.realpath(found[1])
    return None


def _corepack_home(environment: Mapping[str, str]) -> Path:
    return Path(
        environment.get("COREPACK_HOME") or xdg_folder(environment, "CACHE") / "node/corepack"
    )


def _package_managers(manifest: str, corepack: Path) -> Iterator[Path]:
    if found := _PACKAGE_MANAGER.search(manifest):
        yield corepack / "v1" / found[1] / found[2]
