"""An agent gains no rights through our tools."""

import pytest

from kanna_ls.agents.interface import Verbatim
from kanna_ls.chats.live_turn import LiveTurn, TurnRequest
from kanna_ls.jobs.tools.call import Call
from kanna_ls.jobs.tools.repair import as_typed
from kanna_ls.model.chat import UserEntry
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.model.turn import Origin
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


async def test_the_users_own_job_is_not_the_agents_to_delete_unasked(client):
    chat = await client.new_chat(provider="codex")
    job = await chat.arm("look inline @yearly")
    message = await chat.send(tool_call("cron", op="delete", id=job["id"]))
    await chat.answer("Deny")
    await chat.replies(message)
    assert len(await chat.jobs()) == 1


async def test_a_narrow_jobs_shell_command_is_not_the_agents_to_start(client, sandbox):
    chat = await client.new_chat(provider="codex", permissions="read")
    job = await chat.arm("look inline @yearly permissions=read trigger='touch x'")
    assert (await chat.use("cron", op="pause", id=job["id"]))["status"] == "completed"
    for wish in ({"op": "run"}, {"op": "resume"}, {"op": "update", "cron_expression": "every 1s"}):
        assert "Refused" in (await chat.use("cron", id=job["id"], **wish))["output"]
    assert not (sandbox.project / "x").exists()


@pytest.mark.parametrize(
    ("typed", "given", "armed"),
    [
        ("fix it spawn nightly sandbox", {}, {"sandbox": True}),
        ("tidy the sandbox spawn nightly", {}, {}),
        ("fix it spawn nightly", {"sandbox": True}, None),
        ("fix it spawn nightly", {"permissions": "auto"}, None),
        ("fix it nightly worktree", {}, None),
        ("fix it spawn nightly verify=make", {"verify": "make"}, {"verify": "make"}),
        ("fix it spawn nightly", {"verify": "make"}, None),
        ("fix it spawn nightly sandbox", {"sandbox": True, "hosts": "a.test"}, None),
    ],
)
async def test_a_repair_has_a_typed_lines_rights_only_with_the_users_words(typed, given, armed):
    request = TurnRequest("chat", Verbatim("fix it"), Origin.REPAIR)
    call = Call(None, LiveTurn(request, UserEntry("chat", f"/cron {typed}")), None, "cron", {})
    spec = as_typed(call, JobSpec("fix it", Mode.SPAWN, "@daily", given), Mode.SPAWN)
    assert (spec and spec.options) == armed
