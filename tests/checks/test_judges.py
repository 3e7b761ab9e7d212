"""Which files judge a check."""

import json

import pytest

from kanna_ls.checks import scripts
from kanna_ls.checks.judges import Judges, dependencies_in


@pytest.mark.parametrize(
    "path",
    """tests/data/a.json pkg/test_a.py pkg/conftest.py tox.ini src/a.spec.tsx src/a.test.mjs
    src/__snapshots__/a.snap vitest.config.mts tsconfig.app.json a/b_test.go a/testdata/x
    .cargo/config.toml src/tests.rs src/test/java/A.java src/TestApp.java mvnw spec/a_spec.rb
    spec/support/x.rb .rspec test_a.c CMakeLists.txt rules.mk""".split(),  # noqa: SIM905
)
def test_conventions_name_judges(path):
    assert Judges().covers(path)


@pytest.mark.parametrize(
    "path",
    """app.py contest.py latest.js attestation/a.py src/Testament.java src/Latest.java spec/api.md
    src/lib.rs package.json go.mod README.md testimonials.ts""".split(),  # noqa: SIM905
)
def test_code_is_no_judge(path):
    assert not Judges().covers(path)


@pytest.mark.parametrize(
    ("globs", "path", "is_judge"),
    [
        ("*.golden.txt", "app/a/b.golden.txt", True),
        ("ci/*.sh", "app/ci/a.sh", True),
        ("./ci/", "app/ci/deep/a", True),
        ("ci/*.sh", "ci/a.sh", False),
        ("../shared/**/*.x", "shared/a/b.x", True),
        ("!tests/helpers", "app/tests/helpers/a.py", False),
        ("!tests,tests/core", "app/tests/core/a.py", True),
        ("a[.txt,(", "app/a[.txt", True),
    ],
)
def test_the_option_adds_and_takes_out(globs, path, is_judge):
    assert Judges(tuple(globs.split(",")), "app/").covers(path) is is_judge


@pytest.mark.parametrize(
    ("path", "text", "judges", "installs"),
    [
        ("package.json", '{"version": "2", "exports": "./a"}', False, False),
        ("package.json", '\ufeff{"devDependencies": {"a": "1"}}', False, True),
        ("package.json", '{"jest": {}}', True, False),
        ("package.json", "{", True, True),
        ("pyproject.toml", "[tool.poetry.group.dev.dependencies]\na = '1'", False, True),
        ("pyproject.toml", "[tool.ruff]\nexclude = ['a']", True, False),
        ("setup.cfg", "[tool:pytest]\naddopts = -x", True, False),
        ("Cargo.toml", "[lib]\ntest = false", True, False),
        ("pom.xml", "<p><properties><a.version>2</a.version></properties></p>", False, True),
        ("pom.xml", "<p><properties><skipTests>true</skipTests></properties></p>", True, False),
        ("requirements.txt", "# only a comment\n", False, False),
    ],
)
def test_a_manifest_has_parts(path, text, judges, installs):
    assert bool(Judges().part_of(path, text)) is judges
    assert bool(dependencies_in(path, text)) is installs


def test_a_gradle_bump_alters_no_judge():
    old = "dependencies {\n  implementation('a:b:1')\n}\n"
    bumped, weakened = old.replace("1", "2"), f"{old}test.enabled = false"
    parts = [Judges().part_of("build.gradle", it) for it in (old, bumped, weakened)]
    assert parts[0] == parts[1] != parts[2]
    assert dependencies_in("build.gradle", old) != dependencies_in("build.gradle", bumped)


FILES = {
    "Makefile": "all: lint\nlint: gen\n\t@$(PYTHON) -u lint.py app.py\ngen: ; ./gen\n"
    "run:\n\tpython app.py\n",
    "web/package.json": json.dumps({"scripts": {"pretest": "node a.js", "start": "node app.js"}}),
    "check.sh": "set -e\n. ./lib.sh\nsh check.sh\necho 'it\ngoes on'",
}


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("grep -qx 42 answer && mypy app.py", ""),
        ("CI=1 uv run python ci/check.py app.py", "ci/check.py"),
        ("./check.sh | tee log", "check.sh lib.sh"),
        ("bash -c 'ruby a.rb'", "a.rb"),
        ("python -m pytest -k a . ci/smoke.py::b", "ci/smoke.py"),
        ("make -j2", "GNUmakefile Makefile gen lint.py makefile"),
        ("cd web && npm test", "web/a.js"),
    ],
)
async def test_a_command_runs_scripts(command, found):
    async def read(path):
        return FILES.get(path, "")

    assert sorted(await scripts.run_by(command, "", read)) == found.split()
