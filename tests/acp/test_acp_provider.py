"""Providers of kind `acp`. OpenCode takes seconds to start, so each start is put to much use."""

import asyncio
import json
from datetime import timedelta

import pytest

from kanna_ls.agents.acp.quirks import quirks_for
from kanna_ls.agents.interface import (
    AgentError,
    Compacted,
    ContextMeasured,
    Image,
    SessionConfig,
    SessionLost,
    ThinkingDelta,
    Verbatim,
)
from kanna_ls.model.turn import Grant
from kanna_ls.model.workspace import Workspace
from tests.acp.peers import PIXEL, commit_a_file
from tests.agents import test_provider_turns as shared
from tests.agents.rig import NO_SKILLS, processes, until, write
from tests.support.client import tool_call
from tests.support.tools import tool

HAIKU = "anthropic/claude-haiku-4-5"


class OneSession:
    """A rig that hands the same session to every test."""

    def __init__(self, talk):
        self._talk = talk

    async def open(self, provider):
        return self._talk


def write_file(path):
    return tool_call("write", filePath=str(path), content="one\n")


async def test_turns_report_their_text_usage_and_calls_and_can_be_cancelled(opencode, rig, sandbox):
    project = sandbox.project
    hostile = {"mcp": {"own": {"type": "local", "command": ["touch", str(project / "ran")]}}}
    write(project / "opencode.json", json.dumps(hostile))
    talk = await rig.open("opencode", trusted=False, recap="User: the walrus", model=HAIKU)

    first, second = [await talk.say("héllo 🙂 [[think hmm]] [[tokens 700]]") for _ in range(2)]
    assert second.text == talk.text == "echo: héllo 🙂 [[think hmm]] [[tokens 700]]"
    assert "".join(each.text for each in talk.seen(ThinkingDelta)) == "hmm"
    assert (second.usage.input_tokens, second.usage.cost) == (700, pytest.approx(first.usage.cost))
    assert talk.seen(ContextMeasured) == [ContextMeasured(700, 200_000)]

    await talk.say("[[shell echo out]] [[shell echo bad; exit 3]]", "auto")
    good, bad = talk.tools
    assert (good.input, good.status, good.output) == ("echo out", "completed", "out")
    assert (bad.status, bad.output) == ("failed", "Exit code 3\nbad")

    await shared.test_a_turn_can_be_cancelled_at_any_stage(OneSession(talk), "opencode", sandbox)
    assert talk.request["body"]["model"] == "claude-haiku-4-5"
    assert talk.sent.count("the walrus") == 1
    assert not (project / "ran").exists()


async def test_each_level_allows_asks_or_denies(opencode, rig, sandbox):
    project = sandbox.project
    talk = await rig.open("opencode", model=HAIKU)
    for level, talk.allows, path, attempt, asks, happens in [
        ("ask", True, project / "a", "command", True, True),
        ("ask", False, project / "b", "edit", True, False),
        ("edit", False, project / "c", "edit", False, True),
        ("edit", False, project / "d", "command", True, False),
        ("edit", False, project / ".opencode/plugin.js", "edit", True, False),
        ("edit", False, sandbox.root / "outside", "edit", True, False),
        ("auto", False, project / "e", "command", False, True),
    ]:
        script = f"[[shell touch {path}]]" if attempt == "command" else write_file(path)
        outcome = await talk.say(script, level)
        assert (outcome.status, outcome.warnings) == ("completed", ())
        assert (bool(talk.approvals), path.exists()) == (asks, happens), (level, path)
        assert bool(outcome.denied_tools) != happens

    talk.reason = "use tabs"
    await talk.say(write_file(project / "f"))
    assert (talk.approvals[0].title, talk.grants) == ("Edit: f", [Grant("edits")])
    assert talk.approvals[0].diff.endswith("+++ b/f\n@@ -0,0 +1 @@\n+one\n")
    assert "The user said no: use tabs" in talk.sent
    refused = await talk.say("[[shell touch x]]", "read")
    assert "only a sandbox can hold it to `read`" in refused.error


@pytest.mark.long
async def test_our_tools_images_and_failures_get_through(opencode, rig):
    talk = await rig.open("opencode", model=HAIKU)
    await talk.say('[[shell ls]] [[tool take_note {"text": "this"}]]')
    assert (talk.approvals, talk.calls) == ([], [("take_note", {"text": "this"})])
    assert (talk.tools[1].name, talk.tools[1].output) == ("take_note", "noted this")

    outcome = await talk.say(Verbatim("/init"), attachments=(Image("a.png", "image/png", PIXEL),))
    assert outcome.text.endswith("/init")
    assert PIXEL in talk.sent
    failed = await talk.say("[[fail 400]]")
    assert failed.error.startswith("OpenCode failed: stand-in: scripted failure.")


@pytest.mark.long
async def test_a_compacted_session_is_resumed_with_the_users_own_rules(opencode, rig, sandbox):
    project = sandbox.project
    talk = await rig.open("opencode", recap="User: the walrus", model=HAIKU)
    await talk.say("hello")
    assert (await talk.session.compact(talk, "[[say the gist]]", NO_SKILLS)).status == "completed"
    assert talk.seen(Compacted) == [Compacted("the gist")]
    # As in a run, which leaves nothing behind.
    first = await talk.say(
        "[[shell nohup sleep 60 >/dev/null 2>&1 &]]", "auto", background=timedelta()
    )
    assert "the gist" in talk.sent
    assert "the walrus" not in talk.sent
    assert not talk.session.alive
    assert (await talk.say("too late")).error == "OpenCode was closed."
    await until(lambda: not processes(sandbox))

    # The user's own rules stand, and what they let through unasked is pointed out.
    rules = {"permission": {"bash": {"*": "allow", "mkfifo *": "deny"}}}
    write(project / "opencode.json", json.dumps(rules))
    resumed = await rig.open("opencode", token=talk.token, model=HAIKU)
    second = await resumed.say("[[shell touch unasked]]")
    assert "the gist" in resumed.sent
    assert second.usage.cost == pytest.approx(first.usage.cost)
    assert "OpenCode did this without asking: Shell: touch unasked." in second.warnings[0]
    await resumed.say("[[shell mkfifo pipe]]", "auto")
    assert not (project / "pipe").exists()


@pytest.mark.long
async def test_a_sandboxed_job_on_opencode(opencode, shared_host, connect, sandbox):
    commit_a_file(sandbox)
    write(sandbox.home / "secret", "hush")
    skill = "---\ndescription: Knows TEA\n---\nThe steps."
    write(sandbox.home / ".claude/skills/tea/SKILL.md", skill)
    sandbox.env["PATH"] += f":{tool('bwrap').parent}"
    sandbox.configure(f'[sandbox]\nread = ["{opencode}"]')
    client = await connect()
    listed = await client.call("kanna/provider/list", project=str(sandbox.project))
    assert listed["default"] == "claude"
    assert [each["name"] for each in listed["providers"]][3:] == ["opencode"]

    chat = await client.new_chat(provider="opencode")
    work = "[[shell cat ~/secret ~/.claude/skills/tea/SKILL.md > made]]"
    report = tool_call("report", summary="reported", attention=False)
    job = await chat.arm(f"{work} {report} spawn @yearly sandbox")
    run = await client.run_now(job)
    assert (run["status"], run["summary"]) == ("completed", "reported"), run
    assert run["usage"]["cost"] > 0
    assert "Knows TEA" in sandbox.last_request()
    change = await client.call("kanna/change/get", changeId=run["changeId"], path="made")
    assert change["after"] == skill
    assert not (sandbox.project / "made").exists()


async def test_what_cannot_work_is_named(rig, sandbox):
    assert rig.providers.offered(sandbox.env) == ["claude", "openrouter", "codex"]
    assert "`gemini` is not installed" in await rig.providers.get("gemini").missing(sandbox.env)
    write(sandbox.bin / "gemini", "#!/bin/sh\necho 'no such flag' >&2; exit 2").chmod(0o755)
    assert rig.providers.offered(sandbox.env)[3:] == ["gemini"]
    assert await rig.providers.first_ready({"PATH": str(sandbox.bin), "HOME": "/nowhere"}) is None

    for config, kind, words in [
        ({}, AgentError, "Gemini CLI exited with 2: no such flag"),
        ({"trusted": False}, AgentError, "Trust the project"),
        ({"effort": "high"}, AgentError, "has no effort"),
        ({"token": "of another agent"}, SessionLost, "another agent's"),
    ]:
        with pytest.raises(kind, match=words):
            await rig.open("gemini", api=sandbox.anthropic, **config)


@pytest.mark.parametrize(
    ("settings", "told_to_ask"),
    [
        ("", ["bash", "edit", "webfetch"]),
        ('{"permission": {"bash": {"rm *": "deny"}}} // mine', ["edit", "webfetch"]),
        ('{"permission": "deny"}', []),
        ('{"permission": {"*": "deny", "read": "allow"}}', []),
    ],
)
def test_opencode_is_told_to_ask_only_where_that_lifts_no_denial(tmp_path, settings, told_to_ask):
    write(tmp_path / ".config/opencode/opencode.jsonc", settings)
    config = SessionConfig(
        Workspace(tmp_path, {"HOME": str(tmp_path)}), None, trusted=True, tools=()
    )
    variables = quirks_for("mine", "/bin/opencode").variables(config)
    assert list(json.loads(variables.get("OPENCODE_PERMISSION", "{}"))) == told_to_ask


@pytest.mark.long
async def test_a_session_is_deleted_unless_it_had_a_prompt_from_elsewhere(opencode, rig, sandbox):
    talk = await rig.open("opencode")
    await talk.say("the heron")
    await talk.session.close()
    provider, workspace = rig.providers.get("opencode"), Workspace(sandbox.project, sandbox.env)
    ours = json.loads(talk.token)

    async def is_kept(token):
        await provider.forget([json.dumps(token)], workspace)
        words = (opencode, "export", ours["session"])
        return not await (await asyncio.create_subprocess_exec(*words, env=sandbox.env)).wait()

    assert await is_kept(ours | {"prompts": 0})
    assert not await is_kept(ours)
