"""Each recipe, armed as it is written and run once in a real repository."""

import asyncio
import subprocess

import pytest

from kanna_ls.syntax.recipes import RECIPES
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
        assert {"sandbox", "worktree"} & job["options"].keys()
        if job["options"].get("on") == "changed":
            await client.run_now(job)  # its first result is the one to compare with
        ended = await client.run_now(job)
        assert (ended["status"], ended["verified"]) == ("completed", verified), ended
        assert bool(ended["changeId"]) == bool(script), recipe.name

    await asyncio.gather(*map(run, RECIPES.values()))
    assert sorted(each.name for each in repository.iterdir()) == [".git", "Makefile"]
