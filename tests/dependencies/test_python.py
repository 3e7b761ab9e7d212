"""Python's environments in a worktree, as pip, uv and Poetry make them."""

import os
import sys

import pytest

from kanna_ls.model.errors import UserError
from kanna_ls.worktrees.setup import WorktreeSetup
from tests.changes.rig import paths
from tests.dependencies.projects import assert_runs_its_own_code, installed, put_on_path, write

PYTHON = os.path.realpath(sys.executable)
BACKENDS = {
    "setuptools": "setuptools.build_meta",
    "hatchling": "hatchling.build",
    "poetry-core": "poetry.core.masonry.api",
}


def project(rig, backend="hatchling", layout="src/"):
    """Returns its one module. Nothing is ignored, so whatever leaks would be in a change."""
    manifest = (
        f'[build-system]\nrequires = ["{backend}"]\nbuild-backend = "{BACKENDS[backend]}"\n'
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
        'scripts = {answer = "app:main"}\n'
    )
    module = f"{layout}app/__init__.py"
    write(rig.root, {"pyproject.toml": manifest, module: "def main():\n    print(41)\n"})
    rig.init("echo __pycache__ > .gitignore")
    wheels = installed("python/wheels")
    rig.uv = f"{installed('uv/bin/uv')} --offline -q"
    rig.install = f"{rig.uv} pip install --no-index -f {wheels}"
    return module


@pytest.mark.parametrize(("backend", "layout"), [("setuptools", ""), ("hatchling", "src/")])
async def test_an_editable_install_in_the_checkout(rig, sandbox_option, backend, layout):
    module = project(rig, backend, layout)
    rig.user(
        f"{rig.uv} venv -p {PYTHON}; rm .venv/.gitignore; {rig.install} -e .; .venv/bin/answer"
    )
    secret = "https://me:secret@example.invalid"
    rig.user(f"echo {secret} > .venv/pip.conf; echo 'export API_KEY=secret' >> .venv/bin/activate")
    command = "test -z $(grep -rl secret .venv/bin); . .venv/bin/activate; cd /; answer"
    await assert_runs_its_own_code(
        rig, f"test ! -e .venv/pip.conf; {command}", module, **sandbox_option
    )


@pytest.mark.parametrize("place", [".venv", "../home/environments/app"])
@pytest.mark.long("sandbox-.venv")
async def test_an_activated_environment_is_the_worktrees_own(rig, sandbox_option, place):
    module, folder = project(rig), (rig.root / place).resolve()
    rig.user(f"{rig.uv} venv -p {PYTHON} {place}; {rig.install} -p {place} -e .")
    rig.environment |= {"VIRTUAL_ENV": str(folder), "PYTHONPATH": str(rig.root / "src")}
    put_on_path(rig, folder / "bin", installed("uv/bin/uv").parent)
    command = "uv run --offline --active answer; answer; uv pip uninstall -q app"
    await assert_runs_its_own_code(rig, command, module, [folder], **sandbox_option)
    # The next run has the package back, and goes on with it after a restart of the host.
    await rig.begin(**sandbox_option)
    setup = WorktreeSetup(rig.children, rig.worktrees._sandboxes, rig.home)
    opened = await setup.open(rig.tree.checkout.repository, rig.tree.worktree)
    await rig.agent("cd /; answer", await setup.workspace(opened, rig.tree.worktree.isolation))
    await rig.end()
    assert rig.said == "42"


@pytest.mark.long("worktree")
async def test_poetrys_environment_is_found_without_being_activated(rig, sandbox_option):
    module = project(rig, "poetry-core")
    (rig.folder / "bin").mkdir()
    (rig.folder / "bin/poetry").symlink_to(installed("python/bin/poetry"))
    put_on_path(rig, rig.folder / "bin")
    rig.user("poetry install -q")
    [folder] = (rig.folder / "home").glob("**/virtualenvs/app-*")
    await assert_runs_its_own_code(rig, "poetry run answer", module, [folder], **sandbox_option)


@pytest.mark.parametrize("editable", ["-e", ""])
async def test_a_python_that_all_projects_share_imports_the_worktree_first(rig, editable):
    module = project(rig, "setuptools")
    (rig.folder / "bin").mkdir()
    (rig.folder / "bin/python").symlink_to(PYTHON)
    put_on_path(rig, rig.folder / "bin")
    site = rig.user("python -m site --user-site || true")
    rig.user(f"{rig.install} -p {PYTHON} --target {site} {editable} .")
    command = "test $PIP_REQUIRE_VIRTUALENV; python -c 'import app; app.main()'"
    await assert_runs_its_own_code(rig, command, module, setup="true")


async def test_an_environment_that_only_the_command_knows_imports_the_worktree_first(rig):
    module, folder = project(rig), rig.folder / "elsewhere"
    rig.user(f"{rig.uv} venv -p {PYTHON} {folder}; {rig.install} -p {folder} -e .")
    await assert_runs_its_own_code(rig, f"{folder}/bin/answer", module)


async def test_an_installed_copy_of_the_checkout_is_passed_over_or_refused(rig):
    module = project(rig)
    rig.user(f"{rig.uv} venv -p {PYTHON}; {rig.install} .")
    await assert_runs_its_own_code(rig, ".venv/bin/answer", module)
    # No folder of sources can stand in for compiled code.
    rig.user("echo app/fast.so,, >> $(echo .venv/lib/*/site-packages/app-1.dist-info/RECORD)")
    with pytest.raises(UserError, match=r"app-1\.dist-info .* installed from your checkout"):
        await rig.run()
    await rig.run(".venv/bin/answer", setup=f"{rig.install} --reinstall .")
    assert rig.said == "42"
    for verify in (f"{rig.root}/.venv/bin/answer", f"cd {rig.root} && make"):
        with pytest.raises(UserError, match=r"verify= names .* your own copy"):
            await rig.run(verify=verify)


async def test_an_environment_that_setup_makes_is_in_no_change(rig, sandbox_option):
    rig.init()
    options = {"setup": f"{PYTHON} -m venv --without-pip .venv", **sandbox_option}
    put_on_path(rig, os.path.dirname(PYTHON))
    for _ in range(2):
        change = await rig.run(".venv/bin/python -c 1; echo fix >> a; git add -Af", **options)
        assert paths(change) == ["a"]
