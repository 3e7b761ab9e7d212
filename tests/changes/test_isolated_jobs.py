"""Arming, checking, stopping and confining a job that changes code, through a real host."""

import asyncio
import socket

import pytest

from tests.changes.rig import COMMIT, INIT, button, shell
from tests.support.client import PATIENCE_SECONDS, tool_call

pytestmark = pytest.mark.usefixtures("shared_host")


async def open_changes(client, job):
    return (await client.call("kanna/change/list", jobId=job["id"], state="open"))["changes"]


async def test_arming_refuses_with_the_cause_or_offers_to_isolate(client, sandbox):
    chat = await client.new_chat(provider="codex", permissions="auto")

    async def card(options):
        return (await chat.turn(f"/cron /mine spawn @yearly {options}"))[0]

    assert "not in a git repository" in (await card("worktree"))["text"]
    shell(INIT, sandbox.project, sandbox.env)
    assert "no commit yet" in (await card("sandbox"))["text"]
    shell(
        f"touch a; {COMMIT}; mkdir -p .claude/commands; echo hi > .claude/commands/mine.md",
        sandbox.project,
        sandbox.env,
    )
    await client.call("kanna/project/trust", project=str(sandbox.project), trusted=True)
    assert "base=nope is no branch" in (await card("worktree base=nope"))["text"]

    await client.press(button(await card(""), "Isolate it in a sandbox"))
    [job] = await chat.jobs()
    run = await client.run_now(job)
    assert run["status"] == "failed"
    assert "/mine is missing in the job's worktree" in run["reason"]


async def test_verify_gives_further_rounds_with_or_without_a_worktree(client, sandbox, user):
    chat = await client.new_chat(provider="codex", permissions="auto")
    check = "verify='echo . >> checks; wc -l < checks; test $(wc -l < checks) = 3'"
    run = await client.run_now(await chat.arm(f"[[shell touch made]] spawn @yearly {check}"))
    assert (run["status"], run["verified"], run["verifyOutput"].strip()) == ("completed", True, "3")
    assert "wc -l" in sandbox.last_request("codex")
    assert (
        "A made"
        in (await client.call("kanna/change/get", changeId=run["changeId"]))["change"]["text"]
    )

    user("echo true > check.sh")
    job = await chat.arm("[[shell touch b]] spawn @yearly worktree verify='sh check.sh' rounds=1")
    run = await client.run_now(job)
    [change] = await open_changes(client, job)
    assert (run["status"], change["verified"], change["failed"]) == ("failed", False, True)
    text = (await chat.entry("run", runId=run["id"]))["text"]
    assert "cannot open check.sh" in text
    assert "check.sh is in your checkout" in text


async def test_a_sandboxed_run_stays_confined_until_the_user_allows_a_host(client, sandbox, user):
    chat = await client.new_chat(provider="codex")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{ours.getsockname()[1]}"
        steps = [
            f"[[shell curl -s --noproxy '' http://{host}/]]",
            tool_call("cron", op="create", mode="spawn", cron_expression="@yearly", prompt="heir"),
        ]
        job = await chat.arm(f"{' '.join(steps)} spawn @yearly sandbox")
        run = await client.run_now(job)
    assert (run["status"], run["refusedHosts"]) == ("completed", [host])
    await client.press(button(await chat.entry("run", runId=run["id"]), f"Allow {host}"))

    later = await client.open_chat(run["chatId"])
    await later.call("update", permissions="auto")
    denied = await later.use("cron", op="update", id=job["id"], options={"sandbox": ""})
    assert denied["status"] == "failed"
    listed = (await client.call("kanna/job/list", project=str(sandbox.project)))["jobs"]
    options = {each["id"] == job["id"]: each["options"] for each in listed}
    assert options == {True: {"sandbox": True, "hosts": host}, False: {"sandbox": True}}


@pytest.mark.own_host
async def test_work_is_collected_after_a_stop_and_a_kill_and_kept_while_held(
    connect, sandbox, user
):
    client = await connect()
    chat = await client.new_chat(provider="codex", permissions="auto")
    job = await chat.arm("work spawn @yearly worktree")
    folder = sandbox.data / "worktrees" / job["id"] / "project"

    async def start(instruction, marker):
        await client.until(lambda: not client.runs_of(job, "queued", "running"))
        await client.call("kanna/job/update", jobId=job["id"], instruction=instruction)
        run = (await client.call("kanna/job/run", jobId=job["id"]))["run"]
        await sandbox.until((folder / marker).exists)
        return run["id"]

    async def left_by(run_id):
        async with asyncio.timeout(PATIENCE_SECONDS):
            while [each["runId"] for each in await open_changes(client, job)] != [run_id]:
                await asyncio.sleep(0.05)
        [change] = await open_changes(client, job)
        return [file["path"] for file in change["files"]], change["failed"]

    run_id = await start("[[shell touch stopped; sleep 60]]", "stopped")
    await client.call("kanna/job/stop", jobId=job["id"])
    assert await left_by(run_id) == (["stopped"], True)

    run_id = await start("[[shell touch killed; sleep 60]]", "killed")
    sandbox.kill_host()
    client = await connect()
    assert await left_by(run_id) == (["killed"], True)

    run_id = await start("[[limit 3600]]", "answer")
    await client.until(lambda: client.runs[run_id]["resumesAt"])
    (folder / "held").touch()
    sandbox.kill_host()
    sandbox.openai.resets_at = 0
    client = await connect()
    while (await client.call("kanna/job/run", jobId=job["id"]))["run"]["id"] != run_id:
        await asyncio.sleep(0.05)
    assert await left_by(run_id) == (["held"], False)


async def test_a_script_with_no_agent_leaves_a_change(client, sandbox, user):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("inline @yearly worktree trigger='echo new | tee lock'")
    run = await client.run_now(job)
    [change] = await open_changes(client, job)
    assert (run["changeId"], change["files"][0]["path"]) == (change["id"], "lock")
    assert (await client.run_now(job))["changeId"] is None
