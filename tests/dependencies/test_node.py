"""`node_modules` in a worktree, as npm and pnpm make it for a workspace."""

import json

import pytest

from tests.dependencies.projects import assert_runs_its_own_code, installed, put_on_path, write


def package(name, **more):
    return json.dumps({"name": name, "version": "1.0.0", **more})


@pytest.mark.parametrize(("manager", "link"), [("npm", "*"), ("pnpm", "workspace:*")])
@pytest.mark.long("worktree-pnpm")
async def test_a_workspace_has_its_dependencies_and_its_own_packages(
    rig, sandbox_option, manager, link
):
    put_on_path(rig, installed("languages/bin/pnpm").parent)
    rig.environment["npm_config_update_notifier"] = "false"
    runner = "#!/usr/bin/env node\nrequire(process.cwd() + '/test.js')"
    write(
        rig.folder, {"package/package.json": package("runner", bin="r.js"), "package/r.js": runner}
    )
    needs = {"answer": link, "runner": "file:../../runner.tgz"}
    write(
        rig.root,
        {
            "package.json": package("top", private=True, workspaces=["packages/*"]),
            "pnpm-workspace.yaml": "packages: [packages/*]\nverifyDepsBeforeRun: install\n",
            "packages/answer/package.json": package("answer"),
            "packages/answer/index.js": "module.exports = 41",
            "packages/app/package.json": package(
                "app", dependencies=needs, scripts={"test": "runner"}
            ),
            "packages/app/test.js": "console.log(require('answer'))",
        },
    )
    rig.init("tar -czf runner.tgz -C .. package")
    rig.user(f"{manager} install --offline; echo secret > node_modules/.npmrc")
    # pnpm's files are hard links into its store.
    store = rig.folder / "home/.local"
    command = (
        "test ! -e node_modules/.npmrc; find . -name r.js -type f -exec sh -c 'echo >> {}' ';';"
        f"cd packages/app; {manager} --silent test"
    )
    if manager == "pnpm" and sandbox_option["sandbox"]:
        sandbox_option["setup"] = "pnpm install --offline"
    await assert_runs_its_own_code(
        rig, command, "packages/answer/index.js", [store], **sandbox_option
    )
