"""Each recipe, armed as it is written and run once in a real repository."""

import asyncio
import subprocess

import pytest

from kanna_ls.syntax.recipes import ProjectCommands, recipes
from tests.agents.rig import write
from tests.support.tools import tool

pytestmark = pytest.mark.usefixtures("shared_host")

# What the agent does, and whether the run should leave a change that passed its check.
SCRIPTS = {
    "fix-tests": ("[[shell touch fixed]]", True),
    "bump-deps": ("[[shell touch fixed]]", True),
    "flaky-tests": ("[[shell touch fixed]]", True),
    "check-docs": ("[[shell touch NEWS.md]]", None),
}


@pytest.fixture
def repository(sandbox):
    tool("make"), tool("bwrap")
    write(sandbox.project / "Makefile", "test:\n\ttest -f fixed\n")
    # Each call finds a newer failure.
    write(sandbox.bin / "gh", '#!/bin/sh\necho "failure $$"\n')
    (sandbox.bin / "gh").chmod(0o755)
    identity = ("-c", "user.name=Ada", "-c", "user.email=ada@example.com")
    for words in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Begin")):
        subprocess.run(["git", *words], cwd=sandbox.project, env=sandbox.env, check=True)
    return sandbox.project


async def test_every_recipe_arms_and_runs(repository, client):
    async def run(recipe):
        script, verified = SCRIPTS.get(recipe.name, ("", None))
        chat = await client.new_chat()
        assert await client.edit(f"kanna://chat/{chat.id}", recipe.line) == []
        job = await chat.arm(f"{script} {recipe.line.removeprefix('/cron ')}")
        assert job["name"] == recipe.name
        assert {"cap", "timeout", "failures"} <= job["options"].keys()
        assert job["permissions"] in ("read", "auto"), "it would wait for an approval"
        assert {"sandbox", "worktree"} & job["options"].keys()
        if job["options"].get("on") == "changed":
            await client.run_now(job)  # its first result is the one to compare with
        ended = await client.run_now(job)
        assert (ended["status"], ended["verified"]) == ("completed", verified), ended
        assert bool(ended["changeId"]) == bool(script), recipe.name

    # A backlog's own run only lists its items. Those are run in tests/tasks and tests/forges.
    plain = [each for each in recipes(ProjectCommands()).values() if " open=" not in each.line]
    await asyncio.gather(*map(run, plain))
    assert sorted(each.name for each in repository.iterdir()) == [".git", "Makefile"]


async def test_completion_and_the_terminal_fill_in_the_projects_own_commands(sandbox, client):
    write(sandbox.project / "package.json", '{"scripts": {"test": "mocha"}}')
    write(sandbox.project / "pnpm-lock.yaml", "")
    uri = f"kanna://chat/{(await client.new_chat()).id}"
    await client.edit(uri, "/cron bump")
    offered = await client.call(
        "textDocument/completion", textDocument={"uri": uri}, position={"line": 0, "character": 10}
    )
    (line,) = (each["textEdit"]["newText"] for each in offered["items"])
    assert 'setup="pnpm install" verify="pnpm test" hosts=registry.npmjs.org ' in line
    assert sandbox.run("template", "bump-deps", check=True).stdout == f"/cron {line}\n"
