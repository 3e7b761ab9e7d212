"""Steering a turn, seeing its work, and going on after it has failed."""

from kanna_ls.chats import turn_runner
from kanna_ls.chats.chats import ChatPatch, Chats
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.dispatch import Dispatcher
from kanna_ls.model.chat import ToolEntry, ToolUse
from tests.agents.rig import is_agent, last_sent, processes, subagent, until
from tests.support.client import tool_call

WAIT = "touch waiting; until test -e go; do sleep 0.1; done"


async def test_a_message_joins_the_running_turn_and_the_work_is_shown(
    shared_host, client, sandbox, agent
):
    chat = await client.new_chat(provider=agent, permissions="auto")
    command = f"{WAIT}; echo {'long ' * 30}end"
    sent = await chat.send(f"[[think let me see]] [[shell {command}]]")
    await sandbox.until((sandbox.project / "waiting").exists)
    steered = await chat.send("mind the heron", steer=True)
    await chat.entry("user", steered=True)
    (sandbox.project / "go").touch()
    replies = await chat.replies(sent)

    assert "mind the heron" in last_sent(sandbox.api(agent))
    assert chat.entries(id=steered)[0] in replies
    assert [each["state"] for each in chat.entries("user")] == ["completed"] * 2
    assert len({each["place"] for each in chat.entries()}) == 1
    thinking = chat.entries("thinking")[0]
    assert (thinking["text"], thinking["state"]) == ("let me see", "done")
    assert f"```\n{command}\n```" in (await chat.call("export"))["text"]

    alone = await chat.send("nothing to join", steer=True)
    assert (await chat.replies(alone))[-1]["text"] == "echo: nothing to join"


async def test_a_subagents_calls_stand_under_it_and_a_plan_is_one_entry(
    shared_host, connect, sandbox
):
    tools = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "ENABLE_TOOL_SEARCH": "false"}
    client = await connect(env=sandbox.env | tools)
    chat = await client.new_chat(permissions="auto")
    tasks = [tool_call("TaskCreate", subject=name, description="d") for name in ("look", "leap")]
    await chat.turn(" ".join([*tasks, subagent("claude", "scout", "[[shell echo found]]")]))
    (plan,) = chat.entries("plan")
    assert plan["text"] == "Plan\n[ ] look\n[ ] leap"
    scout, call = chat.entries("tool")
    assert (call["parentId"], call["tool"]["output"].strip()) == (scout["id"], "found")
    assert "found" in scout["tool"]["output"]


async def test_a_command_that_outlasts_its_turn_shows_its_exit(shared_host, client, sandbox, agent):
    chat = await client.new_chat(provider=agent, permissions="auto")
    failing = f"{WAIT}; exit 3"
    await chat.turn(
        tool_call("Bash", command=failing, run_in_background=True)
        if agent == "claude"
        else tool_call("exec_command", cmd=failing, yield_time_ms=250)
    )
    (left,) = chat.entries("tool")
    assert "Left running" in left["tool"]["output"]
    (sandbox.project / "go").touch()
    ended = await chat.entry("tool", holding="(failed)", id=left["id"])
    assert "3" in ended["tool"]["output"]


async def test_a_chat_goes_on_at_the_reset_of_a_limit(connect, sandbox, agent):
    env = {k: v for k, v in sandbox.env.items() if k != "ANTHROPIC_API_KEY"}
    env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"
    client = await connect(env=env)
    chat = await client.new_chat(provider=agent)
    (error,) = await chat.turn("the heron [[limit 4]]")
    at_reset, now = error["actions"]
    assert (at_reset["title"][:11], now["title"]) == ("Continue at", "Try again")
    waiting = (await client.press(at_reset))["entryId"]
    assert (await client.press(at_reset))["entryId"] == waiting
    assert chat.entries(id=waiting)[0]["note"].startswith("Waiting for the limit, until")
    job = await chat.arm("clear it away inline @yearly")
    assert (await client.run_now(job))["reason"] == "chat was busy"
    if agent == "claude":  # the wait is the same on both
        sandbox.stop_host()
        chat = await (await connect(env=env)).open_chat(chat.id)
    assert (await chat.replies(waiting))[-1]["kind"] == "assistant"
    assert last_sent(sandbox.api(agent)).count("the heron") == 1
    assert chat.entries("error")[0]["actions"] == []


async def test_an_outage_is_retried_in_a_run_and_on_request_in_a_chat(
    shared_host, client, sandbox, agent
):
    api = sandbox.api(agent)
    chat = await client.new_chat(provider=agent)
    error = (await chat.turn("the heron [[outage 529 600]]"))[-1]
    api.outage_ends = 0
    again = await client.press(*error["actions"])
    assert (await chat.replies(again["entryId"]))[-1]["kind"] == "assistant"

    job = await chat.arm("the egret [[outage 500 600]] inline @yearly context=keep")
    await client.call("kanna/job/run", jobId=job["id"])
    wait = await chat.entry("notice", holding="Trying again for")
    api.outage_ends = 0
    await client.until(lambda: client.runs_of(job, "completed"))
    assert wait["type"] == "status"
    assert last_sent(api).count("the egret") == 1


async def test_a_new_provider_names_the_jobs_that_follow_it(shared_host, client):
    chat = await client.new_chat()
    await chat.turn("/clear")
    follows = await chat.arm("check spawn @daily")
    await chat.arm("check spawn @daily provider=claude")
    await chat.call("update", provider="codex")
    assert (await chat.entry("switched"))["text"] == "Switched from claude to codex"
    notice = await chat.entry("notice", holding="1 job of this chat will follow")
    assert f"{follows['id']}: check, now on codex" in notice["text"]
    await client.press(*notice["actions"])
    assert client.jobs[follows["id"]]["options"] == {"provider": "claude"}
    assert chat.entries(id=notice["id"])[0]["actions"] == []

    await chat.call("update", provider="claude", model="haiku")
    notice = await chat.entry("notice", holding="2 jobs of this chat will follow")
    await client.press(*notice["actions"])
    assert client.jobs[follows["id"]]["options"]["model"] != "haiku"


async def test_an_agent_that_ignores_a_stop_is_ended(host, sandbox, monkeypatch, agent):
    monkeypatch.setattr(turn_runner, "INTERRUPT_SECONDS", 0.2)
    host.container[Chats].update(host.chat.id, ChatPatch(provider=agent))
    await host.container[Dispatcher].send(host.chat.id, "[[sleep 60]]", None, sandbox.env)
    await until(lambda: host.cards("assistant"))
    (frozen,) = filter(is_agent, processes(sandbox))
    frozen.suspend()
    host.container[Turns].cancel(host.chat.id)
    await host.container[Turns].until_free(host.chat.id)
    assert host.cards("user")[0].state == "cancelled"
    assert frozen not in processes(sandbox)


async def test_a_call_that_a_crash_cut_off_reads_as_failed(host):
    call = ToolUse("Bash", "Bash: make")
    host.container[Transcripts].add(ToolEntry(host.chat.id, call.title, tool=call))
    host.container[Turns].recover()
    (entry,) = host.cards("tool")
    assert (entry.tool.status, entry.text) == ("failed", "Bash: make (failed)")
