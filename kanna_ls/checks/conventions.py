"""Each language's conventions, as data: which files judge a check, and which list dependencies.

A glob with no slash matches a name in any folder, and one that matches a folder covers all in it.
"""

import json
import posixpath
import re
import tomllib
from collections.abc import Callable
from typing import Any

from attrs import frozen

# Beside the tests themselves, which are `changes.contents.TESTS`.
JUDGES = {
    "any": """
        Makefile makefile GNUmakefile *.mk justfile Justfile .justfile Taskfile.y*ml
        mise.toml .mise.toml .pre-commit-config.yaml .editorconfig .shellcheckrc .ignore
        BUILD BUILD.bazel .bazelrc fixtures __fixtures__ testdata test_data *.golden
    """,
    # A module with a runner's name is imported in the runner's place.
    "Python": """
        conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
        .coveragerc mypy.ini .mypy.ini pyrightconfig.json ruff.toml .ruff.toml .flake8 pylintrc
        .pylintrc ty.toml sitecustomize* usercustomize* *.pth *.dist-info *.egg-info *.pyc
        pytest.py pytest _pytest pluggy.py pluggy unittest.py unittest doctest.py setup.py
    """,
    "JavaScript and TypeScript": """
        jest.config.* jest.setup.* setupTests.* vitest.config.* vitest.workspace.* vitest.setup.*
        vite.config.* .mocharc* ava.config.* karma.conf.* playwright.config.* cypress.config.*
        cypress __mocks__ __snapshots__ *.snap .nycrc* .c8rc* .taprc babel.config.* .babelrc*
        eslint.config.* .eslintrc* .eslintignore biome.json* .oxlintrc* .prettierrc*
        prettier.config.* .prettierignore tsconfig*.json jsconfig.json deno.json* bunfig.toml
        node.config.json .npmrc .yarnrc* .pnpmfile.* pnpm-workspace.yaml turbo.json nx.json
        node_modules
    """,
    "Go": ".golangci.* staticcheck.conf go.work go.env",
    "Rust": """
        .cargo clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml nextest.toml rust-toolchain*
    """,
    "Java": """
        gradlew* mvnw* .mvn gradle-wrapper.* gradle.properties settings.gradle* checkstyle*.xml
        testng.xml junit-platform.properties
    """,
    "Ruby": "Rakefile *.rake .rspec .rubocop*.yml .simplecov *.feature step_definitions",
    "C": """
        CMakeLists.txt *.cmake CMakePresets.json meson.build meson.options Makefile.am Makefile.in
        configure configure.ac .clang-tidy .clang-format
    """,
}

DEPENDENCY_LISTS = """
    requirements*.txt requirements*.in constraints*.txt **/requirements/*.txt Pipfile Pipfile.lock
    uv.lock poetry.lock pdm.lock pylock*.toml environment.y*ml pixi.lock package-lock.json
    npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock* go.mod go.sum go.work.sum Cargo.lock
    Gemfile Gemfile.lock gradle.lockfile libs.versions.toml conanfile.* vcpkg.json
"""

# Comments and attributes that silence a linter, a compiler or a test, as a POSIX regex.
SUPPRESSIONS = (
    r"(type|pyright|ty|pyrefly): *ignore|mypy: *(ignore|disable|allow)|pyright: *(basic|report)"
    r"|no_type_check|noqa|NOQA|nosec|pylint: *(disable|skip)|pragma: *no *cover|doctest: *\+SKIP"
    r"|fmt: *(off|skip)|@ts-(ignore|nocheck|expect-error)|(es|ox)lint-disable|biome-ignore"
    r"|prettier-ignore|(istanbul|c8|v8) ignore|nolint|lint:(file-)?ignore|go:build +ignore"
    r"|#!?\[(allow|expect|ignore)|@Suppress|NOSONAR|CHECKSTYLE:OFF|rubocop: *(disable|todo)"
    r"|NOLINT|diagnostic +ignored|shellcheck +disable"
)


def _ini(text: str) -> dict[str, Any]:
    import configparser  # Here, as the next one is: every start would wait for it.

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


def _pom(text: str) -> dict[str, Any]:
    from xml.etree import ElementTree

    def value(element: ElementTree.Element) -> object:
        return [(it.tag, (it.text or "").strip(), it.attrib) for it in element.iter()]

    def parts(parent: ElementTree.Element) -> dict[str, Any]:
        named = ((it.tag.rpartition("}")[2], it) for it in parent)
        return {name: parts(it) if name == "properties" else value(it) for name, it in named}

    return parts(ElementTree.fromstring(text))


def _gradle(text: str) -> dict[str, Any]:
    """Tell plain declarations of dependencies from the rest of the script."""
    declaration = re.compile(
        r"(?m)^[ \t]*(?:api|\w*[iI]mplementation|\w+Only)[ (]+[\"'][\w.:@+-]+[\"']\)?\s*$"
    )
    return {"dependencies": declaration.findall(text), "script": declaration.sub("", text).split()}


@frozen
class Manifest:
    """A file of which some parts judge, and others list dependencies. Parts are globs of keys."""

    parse: Callable[[str], Any]
    judges: str
    dependencies: str


MANIFESTS = {
    "package.json": Manifest(
        json.loads,
        "scripts config jest mocha ava tap nyc c8 vitest babel eslint* prettier xo standard"
        " workspaces wireit",
        "dependencies *Dependencies overrides resolutions pnpm",
    ),
    "pyproject.toml": Manifest(
        tomllib.loads,
        "tool project/entry-points/pytest11",
        "project/*dependencies dependency-groups tool/uv tool/poetry/*dependencies"
        " tool/poetry/group tool/pdm/dev-dependencies tool/pixi/*dependencies",
    ),
    "setup.cfg": Manifest(
        _ini,
        "tool:* mypy* flake8 pycodestyle coverage:* tox:* testenv* aliases options.entry_points",
        "options/*_require* options.extras_require",
    ),
    "Cargo.toml": Manifest(
        tomllib.loads,
        "test bench lints profile features/default lib/*test lib/harness package/auto*"
        " workspace/*members workspace/exclude workspace/lints",
        "*dependencies workspace/dependencies target patch replace",
    ),
    "pom.xml": Manifest(
        _pom,
        "build profiles modules parent properties",
        "dependencies dependencyManagement properties/*[vV]ersion",
    ),
    "build.gradle": Manifest(_gradle, "script", "dependencies"),
    "build.gradle.kts": Manifest(_gradle, "script", "dependencies"),
}


def manifest_of(path: str) -> Manifest | None:
    return MANIFESTS.get(posixpath.basename(path))
