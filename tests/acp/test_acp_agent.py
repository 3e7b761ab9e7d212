"""`kanna-ls acp`, with real ACP clients. Every message that it sends is held to the schema."""

import asyncio
import json
import re
import subprocess

import pytest
from acp import RequestError, schema
from hypothesis import example, given, strategies
from markdown_it import MarkdownIt

from kanna_ls.clients.acp.blocks import PromptMessage, read_prompt
from kanna_ls.clients.acp.markup import literal
from kanna_ls.clients.acp.tool_calls import diffs
from tests.acp.editor import acp_editor
from tests.acp.peers import PIXEL, check_logs, check_messages, commit_a_file, installed
from tests.agents.rig import ask_user, create_file, until, write, write_skill
from tests.editors.driving import add_origin
from tests.support.tools import tool

pytestmark = pytest.mark.usefixtures("shared_host")
SSE_SERVER = {"type": "sse", "name": "old", "url": "http://127.0.0.1:1", "headers": []}


async def test_a_session_offers_its_options_and_commands(sandbox):
    write_skill(sandbox.home, "tea")
    async with acp_editor(sandbox) as editor:
        made = await editor.agent.new_session(cwd=str(sandbox.project))
        editor.session = made.session_id
        assert {each.id: each.current_value for each in made.config_options} == {
            "permissions": "ask",
            "provider": "claude",
            "model": "default",
            "effort": "default",
        }
        offered, *_ = await until(lambda: editor.updates("available_commands_update"))
        names = {each["name"] for each in offered["availableCommands"]}
        assert {"cron", "tea", "inbox", "changes", "undo"} <= names

        with pytest.raises(RequestError, match="no provider"):
            await editor.choose("provider", "nobody")
        assert (await editor.choose("provider", "codex"))["provider"] == "codex"
        assert (await editor.say("still there?")).endswith("echo: still there?")
        assert "still there?" in sandbox.last_request("codex")


async def test_a_prompt_takes_attachments_and_an_edit_is_asked_about(sandbox):
    project = sandbox.project
    (project / "notes.txt").write_text("first\nsecond\n")
    async with acp_editor(sandbox) as editor:
        editor.session = (await editor.agent.new_session(cwd=str(sandbox.project))).session_id
        await editor.say(
            "[[think hmm]] [[stream 3]]",
            schema.ResourceContentBlock(type="resource_link", name="new", uri="file:///not/saved"),
            schema.ImageContentBlock(type="image", mime_type="image/png", data=PIXEL),
            schema.ResourceContentBlock(
                type="resource_link", name="notes", uri=f"{(project / 'notes.txt').as_uri()}#L2"
            ),
        )
        assert (editor.text("agent_thought_chunk"), "0 1 2" in editor.text()) == ("hmm", True)
        sent = sandbox.last_request()
        assert (PIXEL in sent, "second" in sent, "first\\n" in sent) == (True, True, False)
        assert editor.updates("usage_update")[-1]["used"] > 0

        await editor.say(create_file("claude", project / "new.txt"))
        (call,), (asked,) = editor.updates("tool_call"), editor.asked
        assert asked.tool_call_id == call["toolCallId"]
        assert (asked.content[0].path, asked.content[0].new_text) == (f"{project}/new.txt", "one\n")
        assert editor.updates("tool_call_update")[-1]["status"] == "completed"


@pytest.mark.long
async def test_a_session_is_loaded_again_without_the_last_editors_servers(sandbox):
    project = sandbox.project
    server = schema.McpServerStdio(
        name="editors",
        command="sh",
        args=["-c", "echo $WORD > server-ran"],
        env=[schema.EnvVariable(name="WORD", value="given")],
    )
    async with acp_editor(sandbox) as editor:
        await editor.agent.new_session(cwd=str(project))
        made = await editor.agent.new_session(cwd=str(project), mcp_servers=[server])
        editor.session = made.session_id
        assert (await editor.choose("permissions", "auto"))["permissions"] == "auto"
        await editor.say(create_file("claude", project / "new.txt"))
        await editor.say("still there?")
        await until(lambda: (project / "server-ran").exists())
        assert (project / "server-ran").read_text() == "given\n"

    async with acp_editor(sandbox) as editor:
        # The session in which nothing was said is gone.
        (listed,) = (await editor.agent.list_sessions(cwd=str(project))).sessions
        assert listed.session_id == made.session_id
        loaded = await editor.agent.load_session(str(project), made.session_id, [])
        assert loaded.modes.current_mode_id == "auto"
        assert editor.text("user_message_chunk").endswith("]]still there?")
        assert editor.text().endswith("echo: still there?")
        assert editor.updates("tool_call")[0]["content"][0]["type"] == "diff"
        (project / "server-ran").unlink()
        editor.session = made.session_id
        await editor.say("without the first editor's servers")
        assert not (project / "server-ran").exists()


async def test_a_prompt_can_be_denied_cancelled_questioned_and_failed(sandbox):
    async with acp_editor(sandbox) as editor:
        editor.session = (await editor.agent.new_session(cwd=str(sandbox.project))).session_id
        editor.choice = "reject_once"
        await editor.say("[[shell touch never]]")
        assert editor.updates("tool_call_update")[-1]["status"] == "failed"

        editor.choice = None
        for script, reached in [
            ("[[sleep 60]]", editor.text),
            ("[[shell touch never]]", lambda: editor.asked),
        ]:
            editor.forget()
            prompting = asyncio.create_task(editor.prompt(script))
            await until(reached)
            await editor.agent.cancel(editor.session)
            assert await prompting == "cancelled"
        assert not (sandbox.project / "never").exists()

        # An editor that drops its request sends `$/cancel_request`, which stops the turn too.
        editor.forget()
        prompting = asyncio.create_task(editor.prompt("[[sleep 60]]"))
        await until(editor.text)
        prompting.cancel()
        answered = len(editor.heard)
        results = await until(
            lambda: [it["result"] for it in editor.heard[answered:] if "result" in it]
        )
        assert results == [{"stopReason": "cancelled"}]

        question = await editor.say(ask_user("claude", "Which?", Tea="hot", Juice="cold"))
        assert "1. Tea: hot\n2. Juice: cold" in question
        assert "1. Tea" in await editor.say("/cron list")
        assert "Juice" in await editor.say("2")

        with pytest.raises(RequestError, match="claude failed"):
            await editor.prompt("[[fail 400]]")


def test_it_says_that_it_needs_pipes(sandbox):
    done = sandbox.run("acp")
    assert (done.returncode, "with pipes" in done.stderr) == (1, True)


async def test_a_nights_work_is_armed_reviewed_and_applied_in_an_acp_editor(sandbox, connect):
    commit_a_file(sandbox)
    client = await connect()
    async with acp_editor(sandbox) as editor:
        editor.session = (await editor.agent.new_session(cwd=str(sandbox.project))).session_id
        line = "/cron [[shell echo third >> notes.txt]] spawn @yearly worktree permissions=auto"
        line += " verify='echo third >> notes.txt'"
        mistake = await editor.say(line.replace("@yearly", "@yearl"))
        assert f"```\n{line}\n```" in mistake
        assert "Pause: `/press " in await editor.say(re.search("`(/press .*)`", mistake)[1])
        assert await editor.say("/inbox") == "Nothing needs you."

        (job,) = (await client.call("kanna/job/list", chatId=editor.session))["jobs"]
        editor.forget()
        run = await client.run_now(job)
        change = run["changeId"]
        assert editor.text() == ""
        listed = (await editor.agent.list_sessions(cwd=str(sandbox.project))).sessions
        assert {each.session_id for each in listed} == {editor.session, run["chatId"]}
        news, answer = (await editor.say("good morning")).split("\n---\n")
        assert "New in the inbox" in news
        assert f"Apply: `/changes apply {change}`" in news
        assert answer.strip() == "echo: good morning"
        assert await editor.say("again") == "echo: again"

        assert change in await editor.say("/changes")
        assert "\n second\n+third\n```" in await editor.say(f"/changes show {change}")
        assert "The check itself altered" in await editor.say(f"/changes apply {change}")
        assert f"publish {change} confirm" in await editor.say(f"/changes publish {change}")
        branches = add_origin(sandbox)
        assert "pushed to origin/kanna/" in await editor.say(f"/changes publish {change} confirm")
        assert "refs/heads/kanna/" in branches()
        assert "third" not in (sandbox.project / "notes.txt").read_text()
        await editor.say(f"/changes apply {change} confirm")
        assert (sandbox.project / "notes.txt").read_text() == "first\nsecond\nthird\n"
        assert await editor.say("/inbox") == "Nothing needs you."

        await editor.choose("permissions", "auto")
        undo = re.search("`(/changes revert .*)`", await editor.say("[[shell touch stray]]"))[1]
        assert "stray" in await editor.say(undo)
        assert (sandbox.project / "stray").exists()
        await editor.say(f"{undo} confirm")
        assert not (sandbox.project / "stray").exists()
        for typed, problem in [("/changes apply", "Usage: /changes"), ("/press 0", "No card")]:
            with pytest.raises(RequestError, match=problem):
                await editor.prompt(typed)


@pytest.mark.long
def test_acpx_runs_a_prompt_with_an_approval(sandbox):
    logged = "#!/bin/sh\ntee ~/acpx.theirs | kanna-ls acp | tee ~/acpx.ours"
    write(sandbox.bin / "logged", logged).chmod(0o755)
    done = subprocess.run(
        [
            *(tool("node"), installed(".bin/acpx"), "--agent", "logged", "--approve-all"),
            *("--format", "json", "exec", "[[shell touch made]]"),
        ],
        cwd=sandbox.project,
        env=sandbox.env,
        capture_output=True,
        text=True,
        check=True,
    )
    messages = list(map(json.loads, done.stdout.splitlines()))
    assert messages[-1]["result"] == {"stopReason": "end_turn"}
    assert "session/request_permission" in (each.get("method") for each in messages)
    assert (sandbox.project / "made").exists()
    assert (sandbox.home / "acpx.ours").exists()
    check_logs(sandbox.home)


def test_bad_messages_get_errors_and_the_rest_their_answers(sandbox):
    requests = [
        ("no/such", {}, -32601),
        ("session/new", {}, -32602),
        ("session/new", {"cwd": "relative", "mcpServers": []}, -32602),
        ("session/new", {"cwd": "/", "mcpServers": [SSE_SERVER]}, -32602),
        ("session/load", {"sessionId": "chat-none", "cwd": "/", "mcpServers": []}, -32002),
        ("session/prompt", {"sessionId": "chat-none", "prompt": []}, -32002),
        ("initialize", {"protocolVersion": 99}, None),
    ]
    sent = [
        {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        for number, (method, params, _) in enumerate(requests)
    ]
    done = sandbox.run("acp", input="\r\n".join(["{broken", "", "[]", *map(json.dumps, sent)]))
    unreadable, malformed, *answers = map(json.loads, done.stdout.splitlines())
    assert (unreadable["error"]["code"], malformed["error"]["code"]) == (-32700, -32600)
    answers.sort(key=lambda each: each["id"])
    assert [each.get("error", {}).get("code") for each in answers] == [c for *_, c in requests]
    assert answers[-1]["result"]["protocolVersion"] == 1
    check_messages(answers, sent)


def test_mentions_stay_in_their_sentence_and_are_attached():
    blocks = [
        {"type": "text", "text": "compare "},
        {"type": "resource_link", "name": "a", "uri": "file:///p/a%20b.py#L3:9"},
        {"type": "text", "text": " with"},
        {"type": "resource", "resource": {"uri": "zed:///selection", "text": "x = 1"}},
    ]
    assert read_prompt(schema.PromptRequest(session_id="", prompt=blocks).prompt) == PromptMessage(
        'compare @"/p/a b.py":3-9 with zed:///selection',
        [{"label": "zed:///selection", "text": "x = 1"}],
    )


def test_a_unified_diff_gives_the_texts_before_and_after():
    unified = (
        "--- a/one\n+++ b/one\n@@ -1,2 +1,2 @@\n same\n--- old\n+++ new\n same\n"
        "@@ -9 +9 @@\n-a\n+b\n"
        "--- /dev/null\n+++ /else/two\n@@ -0,0 +1 @@\n+made\n\\ No newline at end of file\n"
        "--- a/three\n+++ /dev/null\n@@ -1 +0,0 @@\n-gone\n"
    )
    assert [(each.path, each.old_text, each.new_text) for each in diffs(unified, "/p")] == [
        ("/p/one", "same\n-- old\nsame\n", "same\n++ new\nsame\n"),
        ("/p/one", "a\n", "b\n"),
        ("/else/two", None, "made\n"),
        ("/p/three", "gone\n", ""),
    ]


MARKDOWN = MarkdownIt()


@given(
    strategies.lists(strategies.sampled_from([*"`\\*_ \n!#>", "a", "[a](b)", "<b>", "```"])).map(
        "".join
    )
)
@example("``a`<b>`")
def test_a_cards_text_never_becomes_a_link_an_image_or_html(text):
    html = MARKDOWN.render(literal(text))
    assert set(re.findall(r"<(\w+)", html)) <= {"p", "br", "code"}
    assert literal("0 9 * * 1-5, A_KEY, `kanna-ls login`") == "0 9 * * 1-5, A_KEY, `kanna-ls login`"


@pytest.mark.long
async def test_a_schedule_in_english_is_asked_about_and_armed_by_the_next_prompt(sandbox):
    async with acp_editor(sandbox) as editor:
        editor.session = (await editor.agent.new_session(cwd=str(sandbox.project))).session_id
        await editor.say("/cron check CI spawn every weekday at 9am")
        assert "Is this what you mean" in editor.text()
        assert "/press" not in await editor.say("/permissions")
        await editor.say("/permissions read")
        assert editor.updates("current_mode_update")[0]["currentModeId"] == "read"
        await editor.say("1")
        assert "Armed" in editor.text()
