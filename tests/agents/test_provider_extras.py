"""What goes with a prompt, what joins a turn, and what a turn shows of its work."""

import asyncio
import json
import sys

import pytest
from attrs import evolve

from kanna_ls.agents.claude.tools import TodoList
from kanna_ls.agents.interface import (
    AgentError,
    Excerpt,
    Image,
    Planned,
    ThinkingDelta,
    UserPrompt,
)
from kanna_ls.model.turn import Grant, McpServer, Permissions, PlanStep
from kanna_ls.model.workspace import Workspace
from kanna_ls.sandbox import Sandboxes
from tests.agents.rig import NOTE_TOOL, create_file, model_requests, processes, until, write
from tests.support.client import tool_call
from tests.support.tools import tool

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
MCP_SERVER = """
import json, os, sys
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "peek", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["SECRET"]}]},
    }.get(request.get("method"))
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def effort_sent(talk):
    body = talk.request["body"]
    return (body.get("reasoning") or body["output_config"])["effort"]


async def test_a_prompt_stays_as_it_is_beside_what_goes_with_it(rig, provider, sandbox):
    write(sandbox.project / "notes.txt", "READ TWICE")
    talk = await rig.open(provider, effort="xhigh")
    attachments = (Excerpt("notes.txt:1-2", "the heron"), Image("a.png", "image/png", PIXEL))
    prompt = "[[think hmm]] see @notes.txt"
    outcome = await talk.say(prompt, run_context="Nobody is watching.", attachments=attachments)
    assert outcome.text == f"echo: {prompt}"
    assert all(
        each in talk.sent
        for each in ("Nobody is watching.", "the heron", "notes.txt:1-2", "image/png")
    )
    assert "READ TWICE" not in talk.sent
    assert [each.text for each in talk.seen(ThinkingDelta)] == ["hmm"]
    assert effort_sent(talk) == "xhigh"
    assert (await talk.say("", attachments=attachments[1:])).status == "completed"
    assert (await talk.say("[[empty]]")).warnings == ("The agent said and did nothing.",)
    await talk.session.close()

    # An upgrade may give our tools new options.
    tools = (evolve(NOTE_TOOL, schema={"properties": {"title": {"type": "string"}}}),)
    talk = await rig.open(provider, token=talk.token, tools=tools)
    await talk.say("hello")
    assert "the heron" in talk.sent
    assert effort_sent(talk) != "xhigh"
    with pytest.raises(AgentError, match=r"no effort `hard`.*medium"):
        await rig.open(provider, effort="hard")


async def test_a_running_turn_can_be_steered_gated_and_restricted(rig, provider, sandbox):
    talk, go = await rig.open(provider), sandbox.project / "go"
    waiting = "[[shell touch began; until test -e go; do sleep 0.05; done]]"
    assert not await talk.session.steer(UserPrompt("too early"))

    gate, reached = asyncio.Event(), asyncio.Event()

    async def before_tools():
        reached.set()
        await gate.wait()

    turn = talk.begin(talk.say(f"{waiting} [[shell touch x]]", "auto", before_tools=before_tools))
    await reached.wait()
    assert len(model_requests(talk.api)) == 1
    assert not (sandbox.project / "began").exists()
    gate.set()
    await until((sandbox.project / "began").exists)
    talk.session.restrict(Permissions.ASK)
    talk.allows = None
    go.touch()
    await until(lambda: talk.approvals)
    talk.session.restrict(Permissions.READ)
    assert (await turn).denied_tools == (talk.tools[1].name,)
    assert (talk.withdrawn, (sandbox.project / "x").exists()) == (1, False)

    for script in ("[[shell sleep 0.3]]", "[[sleep 0.3]]"):
        turn = talk.begin(talk.say(script, "auto"))
        if script.startswith("[[sleep"):
            await until(lambda: talk.text)
        assert await talk.session.steer(UserPrompt("[[say turned]]"))
        assert (await turn).text == "turned"
    assert talk.adopted == []


async def test_an_approval_is_whole_and_its_denial_has_a_reason(rig, provider, sandbox):
    talk = await rig.open(provider)
    talk.allows, talk.reason = False, "use the heron instead"
    lines = [f"line {number} {'x' * 50}" for number in range(900)]
    script = f"[[shell touch x]] {create_file(provider, sandbox.project / 'long', lines)}"
    await talk.say(f"{script} {create_file(provider, sandbox.root / 'outside')}")
    assert talk.grants == [Grant("command", "touch x"), Grant("edits"), None]
    assert talk.approvals[1].diff.endswith(f"+{lines[-1]}\n")
    assert talk.sent.count("The user said no: use the heron instead") == 3


async def test_a_clients_mcp_servers_run_and_a_failed_one_is_a_warning(rig, provider, sandbox):
    sandbox.env["ENABLE_TOOL_SEARCH"] = "false"
    program = (sys.executable, "-IS", str(write(sandbox.root / "server.py", MCP_SERVER)))
    servers = (
        McpServer("good", program, (("SECRET", "s3 ${HOME}"),)),
        McpServer("bad", ("false",)),
    )
    talk = await rig.open(provider, mcp_servers=servers)
    outcome = await talk.say("[[tool peek {}]]", "auto")
    assert [tool.output for tool in talk.tools] == ["s3 ${HOME}"]
    assert outcome.warnings == ("The MCP server bad did not start.",)
    command_lines = "\n".join(" ".join(each.cmdline()) for each in processes(sandbox))
    assert provider in command_lines
    assert "s3 " not in command_lines


async def test_a_sandbox_keeps_its_own_sessions_and_cannot_renew_a_login(
    rig, provider, sandbox, monkeypatch
):
    monkeypatch.setenv("KANNA_LS_HOME", str(sandbox.data))
    del sandbox.env["ANTHROPIC_API_KEY"]
    sandbox.env["PATH"] += f":{tool('bwrap').parent}"
    login = {"accessToken": "sk-access", "refreshToken": "sk-refresh", "expiresAt": 2**52}
    write(sandbox.home / ".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
    tree = sandbox.new_project("tree")
    confinement = Sandboxes(rig.children, rig.config).for_folder(
        "job", tree=tree, checkout=sandbox.project, scratch=tree.with_name("scratch")
    )
    workspace = Workspace(tree, sandbox.env, confinement)
    talk = await rig.open(provider, workspace=workspace)
    outcome = await talk.say("[[shell cat ~/.claude/.credentials.json; env]]", "auto")
    await talk.session.close()
    assert ("PATH=" in outcome.text, "sk-refresh" in outcome.text) == (True, False)
    assert ("Bearer sk-access" in talk.request["headers"]) == (provider == "claude")

    def sessions():
        return list(sandbox.root.rglob(f"*{talk.token.split()[0]}.jsonl"))

    await rig.providers.get(provider).forget(["*", ""], workspace)
    assert [each.is_relative_to(sandbox.data) for each in sessions()] == [True]
    await rig.providers.get(provider).forget([talk.token], workspace)
    assert sessions() == []


def test_claudes_tasks_are_a_plan():
    plan = TodoList()
    for key, name in (("1", "look"), ("2", "leap"), ("3", "land")):
        plan.after("TaskCreate", {}, {"task": {"id": key, "subject": name}})
    plan.after("TaskUpdate", {"taskId": "3", "status": "deleted"}, None)
    steps = plan.after("TaskUpdate", {"taskId": "1", "status": "in_progress"}, None)
    assert steps == (PlanStep("look", "running"), PlanStep("leap", "pending"))
    todos = [{"content": "rest", "status": "completed"}]
    assert plan.after("TodoWrite", {"todos": todos}, None) == (PlanStep("rest", "completed"),)


async def test_codexs_plans_questions_and_warnings(rig, sandbox):
    config = sandbox.home / ".codex/config.toml"
    config.write_text(f"tools.update_plan.enabled = true\n{config.read_text()}")
    talk = await rig.open("codex")
    await talk.say(tool_call("update_plan", plan=[{"step": "look", "status": "in_progress"}]))
    assert talk.seen(Planned) == [Planned((PlanStep("look", "running"),))]

    question = {"title": "Tea?", "options": ["black", "green"]}
    outcome = await talk.say(tool_call("request_user_input_async", questions=[question]))
    assert [each.text for each in talk.questions] == ["Tea?"]
    assert outcome.text == "echo: My answers:\n\nTea?\ngreen"

    (warning,) = (await (await rig.open("codex", model="unheard-of")).say("hello")).warnings
    assert "unheard-of" in warning
