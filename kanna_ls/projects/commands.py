"""Detects a project's test and install commands from its files. All of it blocks."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from kanna_ls.projects.files import text_of
from kanna_ls.syntax.recipes import ProjectCommands

_FILE_CHARS = 1 << 20
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_JUSTFILES = ("justfile", "Justfile", ".justfile")
# A recipe whose parameters, if it has any, may all be left out.
_JUST_TEST = re.compile(r"""^@?test(?: +(?:\*\S+?|\S+?=(?:".*?"|'.*?'|\w+)))* *:(?!=)""", re.M)
_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_PYTHON_SETTINGS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini")
_PYPI = ("pypi.org", "files.pythonhosted.org")
_MAVEN = ("repo.maven.apache.org",)
_GRADLE = (*_MAVEN, "plugins.gradle.org", "plugins-artifacts.gradle.org")


def detect_commands(project: Path) -> ProjectCommands:
    """Return the commands of all the project's languages. Its own `test` target beats theirs."""
    found = [*_python(project), *_node(project), *_compiled(project)]
    tests = " && ".join(each.test for each in found if each.test)
    return ProjectCommands(
        _make(project, "tests?") or _just(project) or tests or _make(project, "check"),
        " && ".join(each.setup for each in found if each.setup) or None,
        tuple(host for each in found for host in each.hosts),
    )


def _read(*paths: Path) -> str:
    """Return the text of the first among `paths` that has any."""
    return next(filter(None, (text_of(path, _FILE_CHARS) for path in paths)), "")


def _in_workspace(project: Path, name: str) -> bool:
    """Return whether the project, or a folder above it in its repository, has that file."""
    folders = (project, *project.parents)
    top = next((each for each in folders if (each / ".git").exists()), project)
    return any((each / name).is_file() for each in folders if each.is_relative_to(top))


def _make(project: Path, target: str) -> str | None:
    makefile = _read(*(project / name for name in _MAKEFILES))
    rule = re.search(rf"^(?:[\w./-]+ +)*({target})(?: +[\w./-]+)* *:(?!:*=)", makefile, re.M)
    return f"make {rule[1]}" if rule else None


def _just(project: Path) -> str | None:
    justfile = _read(*(project / name for name in _JUSTFILES))
    return "just test" if _JUST_TEST.search(justfile) else None


def _python(project: Path) -> Iterator[ProjectCommands]:
    settings = "".join(_read(project / name) for name in _PYTHON_SETTINGS)
    requirements = sorted(each.name for each in project.glob("requirements*.txt"))
    venv = next((name for name in (".venv", "venv") if _read(project / name / "pyvenv.cfg")), None)
    has_tests = any(
        any(project.glob(pattern))
        for pattern in ("pytest.ini", "conftest.py", "test_*.py", "test*/test_*.py")
    )
    if not (settings or requirements or has_tests):
        return
    python = f"{venv}/bin/python" if venv else "python3"
    if _in_workspace(project, "uv.lock"):
        runner, setup = "uv run python", "uv sync --inexact"
    elif (project / "poetry.lock").is_file() or "[tool.poetry]" in settings:
        runner, setup = "poetry run python", "poetry install"
    else:
        # An environment that uv made has no pip.
        by_uv = venv and re.search("^uv =", _read(project / venv / "pyvenv.cfg"), re.M)
        pip = f"uv pip install -p {venv}" if by_uv else f"{python} -m pip install"
        wanted = [f"-r {name}" for name in requirements if re.fullmatch(r"[\w.-]+", name)]
        if "[project]" in settings or (project / "setup.py").is_file():
            wanted.append("-e .")
        # With no environment of the project's own, pip would write to the user's.
        runner, setup = python, " ".join([pip, *wanted]) if venv and wanted else ""
    # A package manager's `run` first syncs the environment, which needs the network.
    runner = python if venv else runner
    if "pytest" in settings + "".join(_read(project / name) for name in requirements):
        test = f"{runner} -m pytest"
    elif (project / "manage.py").is_file():
        test = f"{runner} manage.py test"
    else:
        test = f"{runner} -m pytest" if has_tests else ""
    yield ProjectCommands(test or None, setup or None, _PYPI)


def _node(project: Path) -> Iterator[ProjectCommands]:
    try:
        manifest = json.loads(_read(project / "package.json"))
        script = manifest.get("scripts", {}).get("test", "")
    except (ValueError, AttributeError, RecursionError):
        return
    manager = str(manifest.get("packageManager")).partition("@")[0]
    if manager not in ("npm", *_NODE_LOCKS.values()):
        by_lock = (tool for lock, tool in _NODE_LOCKS.items() if _in_workspace(project, lock))
        manager = next(by_lock, "npm")
    # `npm init` writes a script that only fails, and `bun test` would not run the script.
    has_test = script and "no test specified" not in str(script)
    test = "bun run test" if manager == "bun" else f"{manager} test"
    is_locked = manager == "npm" and _in_workspace(project, "package-lock.json")
    yield ProjectCommands(
        test if has_test else None,
        "npm ci" if is_locked else f"{manager} install",
        ("registry.npmjs.org", *["registry.yarnpkg.com"] * (manager == "yarn")),
    )


def _compiled(project: Path) -> Iterator[ProjectCommands]:
    if (project / "go.mod").is_file():
        # A cached result would hide a flaky test.
        hosts = ("proxy.golang.org", "sum.golang.org")
        yield ProjectCommands("go test -count=1 ./...", "go mod download", hosts)
    if manifest := _read(project / "Cargo.toml"):
        test = "cargo test --workspace" if "[workspace]" in manifest else "cargo test"
        yield ProjectCommands(test, "cargo fetch", ("index.crates.io", "static.crates.io"))
    # These two fetch what they lack as they build.
    if (project / "pom.xml").is_file():
        maven = "./mvnw" if (project / "mvnw").is_file() else "mvn"
        yield ProjectCommands(f"{maven} -B test", None, _MAVEN)
    elif any(project.glob("build.gradle*")) or any(project.glob("settings.gradle*")):
        gradle = "./gradlew" if (project / "gradlew").is_file() else "gradle"
        yield ProjectCommands(f"{gradle} cleanTest test", None, _GRADLE)
