"""The agent's `cron` tool, and its repair of a `/cron` line."""

import pytest

from tests.agents.rig import ask_user, last_sent, model_requests
from tests.support.client import tool_call


@pytest.mark.parametrize("provider", ["claude"])
async def test_the_agent_manages_jobs_as_the_user_does(client, provider):
    chat = await client.new_chat(provider=provider)
    wish = {"op": "create", "prompt": "check ci", "mode": "inline"}
    typed = await client.call("kanna/command/parse", text="/cron check ci inline every 5min")
    refused = await chat.use("cron", **wish, cron_expression="every 5min")
    assert refused["status"] == "failed"
    assert typed["message"] in refused["output"]
    assert typed["fix"] in refused["output"]

    await chat.use("cron", **wish, cron_expression="@yearly", options={"context": "keep"})
    (job,) = await chat.jobs()
    assert (job["kind"], job["instruction"], job["permissions"]) == ("cron", "check ci", "ask")
    assert chat.entries("cronArmed", jobId=job["id"])
    assert job["id"] in (await chat.use("cron", op="list"))["output"]
    for arguments, field, value in [
        ({"op": "update", "cron_expression": "0 0 29 2 *"}, "schedule", "0 0 29 2 *"),
        ({"op": "pause"}, "paused", True),
        ({"op": "resume"}, "paused", False),
    ]:
        await chat.use("cron", id=job["id"], **arguments)
        assert client.jobs[job["id"]][field] == value
    await chat.use("cron", op="run", id=job["id"])
    await chat.entry("run", state="completed")
    assert chat.entries("assistant")[-1]["text"] == "echo: check ci"
    await chat.use("cron", op="delete", id=job["id"])
    assert (await chat.jobs(), chat.entries("question")) == ([], [])

    message = await chat.send(
        tool_call("cron", **wish, cron_expression="@yearly", trigger_cmd="ls")
    )
    assert "shell command unattended: ls" in (await chat.answer("Deny"))["text"]
    assert "did not allow" in (await chat.replies(message))[-1]["text"]
    assert await chat.jobs() == []


async def test_the_agent_repairs_a_line_that_has_no_certain_fix(client, provider, sandbox):
    create = tool_call("cron", op="create", prompt="ci", cron_expression="0 9 1 1 *", mode="spawn")
    script = f"{ask_user(provider, 'Where?', here='Inline', apart='Spawn')} {create} {create}"
    chat = await client.new_chat(provider=provider)
    message = await chat.send(f"/cron ci {script} at nine on New Year's Day")
    await chat.answer("apart")
    card, *rest = await chat.replies(message)
    assert (card["kind"], card.get("fix")) == ("cronError", None)
    assert card["cause"].split()[0] in last_sent(sandbox.api(provider))
    assert [entry["kind"] for entry in rest].count("cronArmed") == 1
    assert "A repair arms one job" in rest[-1]["text"]
    (job,) = await chat.jobs()
    assert (job["kind"], job["permissions"], job["options"]) == ("cron", "ask", {})


async def test_which_lines_go_to_the_agent(connect, sandbox):
    never = "/cron report inline 0 0 30 2 *"
    no_key = {name: value for name, value in sandbox.env.items() if name != "OPENROUTER_API_KEY"}
    for environment, line, kinds in [
        (sandbox.env, "/cron check ci spwan @daily", ["cronError"]),
        (sandbox.env | {"KANNA_CRON_REPAIR": "disabled"}, never, ["cronError"]),
        (no_key, never, ["cronError"]),
        (sandbox.env, "/cron report inline at 2020-01-05 09:00", ["cronError", "assistant"]),
        (sandbox.env, never, ["cronError", "assistant"]),
    ]:
        chat = await (await connect(env=environment)).new_chat(provider="openrouter")
        assert [entry["kind"] for entry in await chat.turn(line)] == kinds
    assert len(model_requests(sandbox.openrouter)) == 2
    assert never in last_sent(sandbox.openrouter)


async def test_an_instruction_that_the_user_rewrites_counts_as_typed(client, sandbox):
    (sandbox.home / ".claude/commands").mkdir()
    (sandbox.home / ".claude/commands/review.md").write_text("Look for herons.")
    chat = await client.new_chat(provider="codex")
    await chat.use("cron", op="create", prompt="look", cron_expression="@yearly", mode="inline")
    (job,) = await chat.jobs()
    (card,) = await chat.turn(f"/cron update {job['id']} instruction=/reveiw")
    assert "There is no command /reveiw" in card["text"]
    await client.call("kanna/job/update", jobId=job["id"], instruction="/review")
    assert "Look for herons." in (await client.run_now(job))["summary"]
