"""SIGKILL while a change is being applied or reverted."""

import time

import pytest

from tests.changes.rig import COMMIT, INIT, files_of, shell

FILES = 600


@pytest.mark.timeout(3600)
async def test_an_apply_that_is_killed_is_all_or_nothing(connect, sandbox, rng, long):
    project = sandbox.project
    shell(f"{INIT}; seq 20 > a; echo .env > .gitignore; {COMMIT}", project, sandbox.env)
    client = await connect()
    chat = await client.new_chat(provider="codex", permissions="auto")
    *_, card = await chat.turn(f"[[shell sed -i 1d a; seq -f new%03g {FILES} | xargs touch]]")
    named = {"changeId": card["changeId"]}
    shell("echo staged >> a; git add a; echo loose >> a; echo key > .env", project, sandbox.env)
    index = (project / ".git/index").read_bytes()
    files = {"applied": files_of(project)}
    await client.call("kanna/change/revert", **named)
    files["reverted"] = files_of(project)

    state, torn = "reverted", 0
    while torn < (100 if long else 1):
        if rng.random() < 0.5:
            verb = "apply" if state == "reverted" else "revert"
            state = (await client.call(f"kanna/change/{verb}", **named))["change"]["state"]
        watched = project / f"new{rng.randint(1, FILES // 2):03}"
        verb = "apply" if state == "reverted" else "revert"
        client.write({"id": "killed", "method": f"kanna/change/{verb}", "params": named})
        give_up_at = time.monotonic() + 60
        while watched.exists() == (state == "applied"):
            assert time.monotonic() < give_up_at
        sandbox.kill_host()
        torn += files_of(project) not in files.values()

        client = await connect()
        await sandbox.until(lambda: not list(project.glob(".git/.kanna-*")))
        state = (await client.call("kanna/change/get", **named, brief=True))["change"]["state"]
        assert files_of(project) == files[state]
        assert (project / ".git/index").read_bytes() == index
