"""An agent gains no rights through our tools."""

from tests.support.client import tool_call

CREATE = {"op": "create", "prompt": "look", "cron_expression": "@yearly", "mode": "inline"}


async def test_an_agent_limited_to_read_stores_no_shell_command(client, provider, sandbox):
    chat = await client.new_chat(provider=provider, permissions="read")
    wider = await (await client.new_chat()).arm("look inline @yearly")
    calls = [
        tool_call("cron", **CREATE, trigger_cmd="touch x"),
        tool_call("cron", **CREATE, options={"trigger": "touch x"}),
        tool_call("cron", **CREATE, options={"permissions": "auto"}),
        tool_call("cron", **CREATE, deliver_to=f"chat:{wider['chatId']}"),
        tool_call("cron", op="run", id=wider["id"]),
        tool_call("cron", op="update", id=wider["id"], prompt="[[shell touch x]]"),
        tool_call("monitor", command="touch x"),
        tool_call("setup_loop", goal="work", verify_command="touch x; false"),
    ]
    await chat.turn(" ".join(calls))
    assert ["Refused" in each["tool"]["output"] for each in chat.entries("tool")] == [True] * 8
    assert await chat.jobs() == chat.entries("question") == []
    assert not (sandbox.project / "x").exists()

    await chat.use("cron", **CREATE)
    assert [job["permissions"] for job in await chat.jobs()] == ["read"]


async def test_a_shell_command_needs_approval_which_no_run_can_get(client):
    chat = await client.new_chat(provider="codex", permissions="edit")
    call = tool_call("cron", **CREATE, trigger_cmd="date")
    run = await client.run_now(await chat.arm(f"{call} inline @yearly permissions=edit"))
    assert "no user is here" in run["summary"]

    message = await chat.send(call)
    await chat.answer("Allow")
    await chat.replies(message)
    assert [job["options"].get("trigger") for job in await chat.jobs()] == [None, "date"]
