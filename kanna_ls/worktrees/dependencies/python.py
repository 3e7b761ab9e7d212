"""Python's environments: which ones a project uses, and whose code they would import."""

import asyncio
import base64
import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from attrs import frozen

from kanna_ls.changes.repository import Repository
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Program, Workspace

_PACKAGE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_PROJECT_FILE = re.compile(
    r"pyproject\.toml|setup\.cfg|requirements.*\.txt|environment\.y.*ml|Pipfile|.*\.py"
)
# The first entry of the path is the working folder, from which nothing may be imported.
_PROBE = "import sys; del sys.path[0]; print(sys.prefix, *sys.path, sep='\\0', end='')"
_PROBE_SECONDS = 30


@frozen
class Interpreters:
    """The Python that a project's commands find, apart from environments inside the checkout."""

    # Environments that are the project's, and are copied.
    outside: tuple[Path, ...] = ()
    # The one that a tool would find from the checkout's path, so that a worktree must be told.
    implied: Path | None = None
    # The import path of an interpreter that all projects share. That is too much to copy.
    shared: tuple[Path, ...] = ()


def is_environment(folder: Path) -> bool:
    """Whether it is a virtual environment, or one of conda's other than the base."""
    if os.path.isdir(folder / "conda-meta"):
        return not os.path.isdir(folder / "condabin")
    return os.path.isfile(folder / "pyvenv.cfg")


async def find_interpreters(repository: Repository) -> Interpreters:
    root, environment = repository.root, repository.git.workspace.environment
    project = root / repository.prefix
    found, python = await asyncio.to_thread(_named_environments, root, project, environment)
    if python is None:
        return found
    program, workspace = Program((python, "-c", _PROBE)), Workspace(project, environment)
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            output = await repository.git.processes.run(program, workspace)
    except TimeoutError:
        raise UserError("unavailable", f"{python} does not start in {project}.") from None
    if output.exit_code:
        return found  # Such as a version manager's shim with no version. It imports nothing.
    prefix, *shared = map(Path, os.fsdecode(output.stdout).split("\0"))

    def classify() -> Interpreters:
        real = prefix.resolve()
        if not is_environment(real) or real == Path(sys.prefix).resolve():
            return Interpreters(found.outside, None, tuple(shared))
        outside = () if real.is_relative_to(root) or real in found.outside else (real,)
        return Interpreters((*found.outside, *outside), real)

    return await asyncio.to_thread(classify)


def _named_environments(
    root: Path, project: Path, environment: Mapping[str, str]
) -> tuple[Interpreters, str | None]:
    """Also returns the `python` on PATH, if only running it can tell where it imports from."""
    folders = filter(os.path.isdir, {root, project})
    is_python = any(any(map(_PROJECT_FILE.fullmatch, os.listdir(it))) for it in folders)
    names = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", *["CONDA_PREFIX"] * is_python)
    values = filter(os.path.isabs, (environment.get(name, "") for name in names))
    named = [each for each in (Path(it).resolve() for it in values) if is_environment(each)]
    implied = _poetry_environment(project, environment) if is_python and not named else None
    named += filter(None, [implied])
    outside = tuple(each for each in dict.fromkeys(named) if not each.is_relative_to(root))
    path = os.pathsep.join(filter(os.path.isabs, environment.get("PATH", "").split(os.pathsep)))
    python = shutil.which("python", path=path) or shutil.which("python3", path=path)
    if not is_python or implied or (python and Path(python).parent.resolve().parent in named):
        python = None
    return Interpreters(outside, implied), python


def _poetry_environment(project: Path, environment: Mapping[str, str]) -> Path | None:
    """Poetry names an environment by a hash of its project's path."""
    if os.path.isdir(project / ".venv"):
        return None
    home = Path(environment.get("HOME", "/"))
    caches = home / "Library/Caches" if sys.platform == "darwin" else home / ".cache"
    cache = environment.get("POETRY_CACHE_DIR") or Path(
        environment.get("XDG_CACHE_HOME") or caches, "pypoetry"
    )
    folder = Path(environment.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project.resolve())).digest())
    found = filter(is_environment, folder.glob(f"*-{digest[:8].decode()}-py*"))
    return max((each.resolve() for each in found), key=os.path.getmtime, default=None)


def site_packages(environment: Path) -> list[Path]:
    return sorted(environment.glob("lib/python*/site-packages"))


def usual_import_folders(project: Path) -> list[Path]:
    """Return the folder that a package in the usual layouts is imported from. Blocks."""
    if not any(os.path.isfile(project / name) for name in _PACKAGE_FILES):
        return []
    source = project / "src"
    return [
        source if any(source.glob("*/*.py")) and not any(source.glob("__init__.py")) else project
    ]


def import_folders(site: Path, root: Path, tree: Path) -> Iterator[Path]:
    """Yield the worktree's folders that must come before `site` on the import path.

    That is needed wherever `site` would import the checkout's code, in place or from an installed
    copy. Raises `UserError` if no folder can stand in for it. Blocks.
    """

    def in_tree(path: str) -> Path | None:
        real = Path(os.path.realpath(site / path))
        is_users = real.is_relative_to(root) and not any(
            map(real.is_relative_to, (site, tree.parent))
        )
        return tree / real.relative_to(root) if is_users else None

    by_path_file = {
        file.name: [each for each in map(in_tree, _path_lines(file)) if each]
        for file in sorted(site.glob("*.pth"))
    }
    for name, folders in by_path_file.items():
        if not all(map(os.path.isdir, folders)):
            raise _cannot_redirect(site / name)
        yield from folders
    for origin in sorted(site.glob("*.dist-info/direct_url.json")):
        if not (folder := _installed_from(origin)) or not (project := in_tree(folder)):
            continue
        files = [line.partition(",")[0] for line in _lines(origin.with_name("RECORD"))]
        if any(by_path_file.get(each) for each in files):
            continue
        modules = {*_lines(origin.with_name("top_level.txt")), *(it.split("/")[0] for it in files)}
        names = [name + ending for name in modules - {"", ".."} for ending in ("", ".py")]
        holders = [it for it in (project / "src", project) if any((it / n).exists() for n in names)]
        if not holders or any(each.endswith(".so") for each in files):
            raise _cannot_redirect(origin.parent)
        yield holders[0]


def _cannot_redirect(install: Path) -> UserError:
    return UserError(
        "unavailable",
        f"{install.name} in {install.parent} was installed from your checkout, so the job would"
        " test your checkout's code in place of its own. Install it as editable in a virtual"
        ' environment, or have the job install it, as with setup="pip install ." in one.',
    )


def _installed_from(origin: Path) -> str | None:
    with suppress(ValueError, OSError):
        match json.loads(origin.read_bytes()):
            case {"url": str(url), "dir_info": _}:
                return unquote(urlsplit(url).path)
    return None


def _path_lines(file: Path) -> list[str]:
    return [line for line in _lines(file) if line and not line.startswith(("#", "import"))]


def _lines(file: Path) -> list[str]:
    return os.fsdecode(file.read_bytes()).splitlines() if os.path.isfile(file) else []
