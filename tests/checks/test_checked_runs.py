"""Verdicts as a run's agent, its cards and its clients see them, through a real host."""

import json

import pytest

from tests.support.client import tool_call

pytestmark = pytest.mark.usefixtures("shared_host")

CHECKED = "spawn @yearly worktree permissions=auto verify='make test'"


async def test_an_unproven_run_completes_and_says_why_everywhere(client, sandbox, user):
    chat = await client.new_chat(provider="codex")
    run = await client.run_now(await chat.arm(f"[[shell echo test: > Makefile]] {CHECKED}"))
    assert "On the base it fails" in json.dumps([it["body"] for it in sandbox.openai.requests])
    assert (run["status"], run["label"], run["verified"]) == ("completed", "Unproven", False)
    assert run["check"]["text"] == "Unproven: failed before, passes now."
    assert "With the base's judges:" in run["verifyOutput"]
    card = await chat.entry("run", runId=run["id"], state="completed")
    assert (card["check"], card["verifyOutput"]) == (run["check"], run["verifyOutput"])
    change = (await client.call("kanna/change/get", changeId=run["changeId"]))["change"]
    assert (change["check"], change["files"][0]["judge"]) == (run["check"], True)
    assert "Makefile" in change["applyWarning"]
    items = (await client.call("kanna/inbox/list"))["items"]
    assert [it["verdict"] for it in items if it["changeId"] == change["id"]] == ["unproven"]


async def test_rounds_end_when_one_changes_nothing_or_the_agent_gives_up(client, sandbox, user):
    chat = await client.new_chat(provider="codex")
    user("echo local > .gitignore; git add .; git commit -qm ignore")
    run = await client.run_now(await chat.arm(f"[[shell touch local]] {CHECKED} rounds=5"))
    assert run["reason"].endswith("after 2 turns, and the last one changed nothing.")
    assert run["check"]["text"] == "Verify failed: failed before too."
    assert "as they were before: local." in sandbox.last_request("codex")

    giving_up = tool_call("report", summary="No.", blocked="It needs a key.")
    job = await chat.arm(f"{giving_up} {CHECKED} judges=ci")
    run = await client.run_now(job)
    assert (run["status"], run["reason"]) == ("failed", "The agent gave up: It needs a key.")
    refusal = await chat.use("cron", op="update", id=job["id"], options={"judges": "!Makefile"})
    assert "Only the user sets `judges`" in refusal["output"]


async def test_a_loop_that_weakens_its_check_ends_as_unproven(client, user):
    chat = await client.new_chat(provider="codex", permissions="auto")
    await chat.use("setup_loop", goal="[[shell echo test: > Makefile]]", verify_command="make test")
    notice = await chat.entry("notice", "passes after 1 round, but that is unproven")
    assert notice["text"].endswith("where these were edited: Makefile.")


async def test_a_loops_own_command_does_not_verify_a_jobs_change(client, user):
    chat = await client.new_chat(provider="codex")
    loop = tool_call("setup_loop", goal="[[shell touch bad]]", verify_command="ls bad")
    job = await chat.arm(f"{loop} spawn @yearly worktree permissions=auto verify='! ls bad'")
    own = await client.open_chat((await client.run_now(job))["chatId"])
    await own.entry("notice", "the verify command passes after 1 round")
    (change,) = (await client.call("kanna/change/list", jobId=job["id"]))["changes"]
    assert change["check"]["text"] == "Verify failed: passed before, fails now."


@pytest.mark.parametrize(
    ("verb", "choice", "state"),
    [("apply", "Apply anyway", "applied"), ("apply", "Cancel", "open"), ("publish", None, "open")],
)
async def test_a_plain_editor_is_asked_about_a_doubtful_change(
    client, connect, sandbox, user, verb, choice, state
):
    chat = await client.new_chat(provider="codex")
    run = await client.run_now(await chat.arm(f"[[shell touch b]] {CHECKED} rounds=1"))
    plain = await connect(native=False, capabilities={"window": {"showMessage": {}}})
    plain.answers["window/showMessageRequest"] = choice and {"title": choice}
    pressed = await plain.press(
        {"command": f"kanna.change.{verb}", "arguments": [{"changeId": run["changeId"]}]}
    )
    (question,) = plain.said("window/showMessageRequest")
    assert "failed before too" in question["message"]
    assert pressed["change"]["state"] == state
    assert (sandbox.project / "b").exists() == (state == "applied")
