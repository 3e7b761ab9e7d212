"""A job that works in the checkout is in the inbox, with Undo."""

import pytest

from tests.changes.rig import COMMIT, INIT, button, files_of, shell


@pytest.fixture
def user(sandbox):
    script = f"rm -rf .git; {INIT}; printf '.env\\nbig\\n' > .gitignore; echo 1 > a; {COMMIT}"
    shell(f"{script}; echo mine >> a; echo key > .env; touch notes", sandbox.project, sandbox.env)
    return lambda script: shell(script, sandbox.project, sandbox.env)


async def edited(client, sandbox):
    items = (await client.call("kanna/inbox/list", project=str(sandbox.project)))["items"]
    return [item for item in items if item["kind"] == "edited"]


async def test_a_job_that_wipes_the_checkout_says_so_and_is_undone(
    shared_host, client, sandbox, user
):
    before = files_of(sandbox.project)
    user("head -c 2000000 /dev/zero > big")
    chat = await client.new_chat(permissions="auto")
    job = await chat.arm("clean up [[shell git reset --hard; git clean -fdx]] spawn @yearly")
    first = await client.run_now(job)
    user("touch later")
    second = await client.run_now(job)

    (item,) = await edited(client, sandbox)
    assert (item["count"], item["changeId"]) == (2, first["changeId"])
    assert "It deleted .env, notes. It removed or moved big, which Undo cannot" in item["text"]
    assert f"Later, in {second['changeId']}: 1 file, +0 −0. It deleted later." in item["text"]
    await client.press(button(item, "Undo"))
    assert files_of(sandbox.project) == before
    assert await edited(client, sandbox) == []


async def test_a_run_that_a_crash_cuts_off_is_undone(connect, sandbox, user):
    before, client = files_of(sandbox.project), await connect()
    chat = await client.new_chat(permissions="auto")
    job = await chat.arm("go [[shell mv .env b; git mv a c; touch done; sleep 600]] spawn @yearly")
    await client.call("kanna/job/run", jobId=job["id"])
    await sandbox.until((sandbox.project / "done").exists)
    sandbox.kill_host()

    client = await connect()
    while not (items := await edited(client, sandbox)):
        await client.settle()
    await client.press(button(items[0], "Undo"))
    assert (files_of(sandbox.project), user("git diff --cached")) == (before, "")
