"""The commands that a project's files show, and the recipes that they fill."""

import os

import pytest

from kanna_ls.projects.commands import detect_commands
from kanna_ls.syntax.message import parse_message
from kanna_ls.syntax.recipes import ProjectCommands, recipes

NPM = {"package.json": '{"scripts": {"test": "mocha"}}'}
PYTEST = {"pyproject.toml": "[project]\n[tool.pytest.ini_options]\n"}
VENV = {".venv/pyvenv.cfg": "home = /usr/bin\n"}
IN_VENV = ".venv/bin/python -m pytest"


@pytest.mark.parametrize(
    ("files", "test", "setup"),
    [
        ({}, None, None),
        ({"Makefile": "\ufefftest: build\r\n\ttrue\r\n"}, "make test", None),
        ({"GNUmakefile": "lint tests docs:\n", "Makefile": "test:\n"}, "make tests", None),
        ({"Makefile": ".PHONY: test\ntest := 1\ntest ::= 2\nunit-test:\n# test:\n"}, None, None),
        ({"Makefile": "check:\n"}, "make check", None),
        ({"Makefile": "check:\n"} | NPM, "npm test", "npm install"),
        ({"Makefile": "test:\n", "package-lock.json": ""} | NPM, "make test", "npm ci"),
        ({"justfile": "@test *args:\n"}, "just test", None),
        ({".justfile": 'test only="a: b": build\n'}, "just test", None),
        ({"justfile": 'test name:\ntest := "x"\ntest-all:\n'}, None, None),
        (NPM | {"pnpm-lock.yaml": ""}, "pnpm test", "pnpm install"),
        (NPM | {"../yarn.lock": "", "../.git/HEAD": ""}, "yarn test", "yarn install"),
        (NPM | {"../yarn.lock": "", ".git/HEAD": ""}, "npm test", "npm install"),
        (NPM | {"bun.lock": ""}, "bun run test", "bun install"),
        (
            {"package.json": '{"packageManager": "pnpm@9.1.0", "scripts": {"test": "jest"}}'},
            "pnpm test",
            "pnpm install",
        ),
        (
            {"package.json": '{"packageManager": "rm -r x@1", "scripts": {"test": "jest"}}'},
            "npm test",
            "npm install",
        ),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, None, "npm install"),
        ({"package.json": '{"scripts": '}, None, None),
        ({"package.json": '{"scripts": []}'}, None, None),
        (PYTEST, "python3 -m pytest", None),
        (PYTEST | VENV, IN_VENV, ".venv/bin/python -m pip install -e ."),
        (PYTEST | {".venv/pyvenv.cfg": "uv = 0.9\n"}, IN_VENV, "uv pip install -p .venv -e ."),
        (PYTEST | VENV | {"uv.lock": ""}, IN_VENV, "uv sync --inexact"),
        (PYTEST | {"uv.lock": ""}, "uv run python -m pytest", "uv sync --inexact"),
        (PYTEST | {"poetry.lock": ""}, "poetry run python -m pytest", "poetry install"),
        ({"tests/test_a.py": ""}, "python3 -m pytest", None),
        ({"pyproject.toml": "[tool.ruff]\n"}, None, None),
        (
            {"requirements.txt": "", "requirements;x.txt": "", "manage.py": ""} | VENV,
            ".venv/bin/python manage.py test",
            ".venv/bin/python -m pip install -r requirements.txt",
        ),
        ({"go.mod": "module a\n"}, "go test -count=1 ./...", "go mod download"),
        ({"Cargo.toml": "[package]\n"}, "cargo test", "cargo fetch"),
        ({"Cargo.toml": "[workspace]\n"}, "cargo test --workspace", "cargo fetch"),
        ({"pom.xml": ""}, "mvn -B test", None),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw -B test", None),
        ({"build.gradle.kts": "", "gradlew": ""}, "./gradlew cleanTest test", None),
        (PYTEST | NPM, "python3 -m pytest && npm test", "npm install"),
    ],
)
def test_the_files_of_a_project_show_its_commands(tmp_path, files, test, setup):
    (project := tmp_path / "app").mkdir()
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_bytes(text.encode())
    found = detect_commands(project)
    assert (found.test, found.setup) == (test, setup)
    options = parse_message(recipes(found)["bump-deps"].line).spec.options
    assert (options["verify"], options.get("setup")) == (test or "make test", setup)


def test_a_pipe_in_place_of_a_makefile_is_not_read(tmp_path):
    os.mkfifo(tmp_path / "Makefile")
    assert detect_commands(tmp_path) == ProjectCommands()


def test_the_recipes_that_run_tests_take_the_projects_command_and_registry():
    filled = recipes(ProjectCommands("""say "it's" spawn""", None, ("proxy.golang.org",)))
    options = {name: parse_message(each.line).spec.options for name, each in filled.items()}
    assert options["fix-tests"]["trigger"] == options["fix-tests"]["verify"] == 'say "it\'s" spawn'
    assert 'do say "it\'s" spawn || exit' in options["flaky-tests"]["verify"]
    assert options["bump-deps"]["hosts"] == "proxy.golang.org"
    assert not any("make test" in each.line for each in filled.values())
