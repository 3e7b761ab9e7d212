"""Chats, on the real Claude Code."""

import json

import pytest

from tests.agents.rig import processes
from tests.support import anthropic_api
from tests.support.client import Refused, tool_call

pytestmark = pytest.mark.usefixtures("shared_host")


def kinds(entries):
    return [each["kind"] for each in entries]


async def test_text_streams_and_a_late_reader_misses_none(client, connect):
    chat, late = await client.new_chat(), await connect()
    sent = await chat.send("[[sleep 1.2]] [[stream 300]]")
    await client.until(lambda: client.said("kanna/chat/delta"))
    seen = await late.open_chat(chat.id)
    (answer,) = await chat.replies(sent)
    await seen.replies(sent)

    assert answer["text"].lstrip(".").split() == [str(n) for n in range(300)]
    for reader in (client, late):
        streamed = "".join(each["text"] for each in reader.said("kanna/chat/delta"))
        assert (
            answer["text"]
            == (seen.opened_with.get(answer["id"], "") if reader is late else "") + streamed
        )
    assert chat.state["title"].startswith("[[sleep")
    assert chat.state["context"]["used"] > 0
    assert chat.entries("user")[0]["usage"]["outputTokens"] > 0


async def test_messages_queue_and_cancel_ends_only_its_own(client, sandbox):
    chat = await client.new_chat()
    slow = await chat.send("[[sleep 60]]")
    second, withdrawn, third = [await chat.send(text) for text in ("second", "heron", "third")]
    await chat.entry("assistant")
    assert [each["state"] for each in chat.entries("user")] == ["running", *["queued"] * 3]
    await client.press(chat.entries(id=withdrawn)[0]["actions"][0])
    await chat.call("cancel")

    assert (await chat.replies(third))[-1]["text"] == "echo: third"
    states = {each["id"]: each["state"] for each in chat.entries("user")}
    assert states == {
        slow: "cancelled",
        second: "completed",
        withdrawn: "cancelled",
        third: "completed",
    }
    assert "heron" not in sandbox.last_request()
    assert chat.state["status"] == "idle"


@pytest.mark.own_host
async def test_after_a_crash_the_started_turn_is_cut_off_and_the_queue_runs(connect, sandbox):
    chat = await (await connect()).new_chat()
    await chat.turn("the word is heron")
    started = await chat.send("[[sleep 60]]")
    queued = [await chat.send(text, messageId=text) for text in ("one", "two")]
    await chat.entry("assistant", state="streaming")
    agents = sandbox.host().children(recursive=True)
    sandbox.kill_host()

    chat = await (await connect()).open_chat(chat.id)
    assert await chat.send("one", messageId="one") == queued[0]
    await chat.replies(queued[1])
    assert "cut off" in (await chat.replies(started))[-1]["text"]
    states = [each["state"] for each in chat.entries("user")[1:]]
    assert states == ["failed", "completed", "completed"]
    assert [each["text"][-3:] for each in chat.entries("assistant")[2:]] == ["one", "two"]
    await sandbox.until_ended(agents)

    # The resumed session has its past, until it is cleared.
    assert kinds(await chat.turn("/clear now")) == ["assistant"]
    assert "heron" in sandbox.last_request()
    assert "/clear now" in sandbox.last_request()
    assert kinds(await chat.turn("/clear")) == ["cleared"]
    await chat.turn("and now?")
    assert "heron" not in sandbox.last_request()
    assert chat.entries()[0]["text"] == "the word is heron"


async def test_an_approval_waits_and_the_first_answer_wins(client, connect, sandbox):
    chat = await client.new_chat()
    sent = await chat.send("[[shell touch made]]")
    question = await chat.entry("question")
    await client.until(lambda: chat.state["status"] == "waiting")
    assert not (sandbox.project / "made").exists()

    other = await connect()
    allow, deny, _ = question["actions"]
    assert await other.press(allow) == {"accepted": True}
    assert await client.press(deny) == {"accepted": False}
    await chat.replies(sent)
    assert (sandbox.project / "made").exists()
    assert chat.entries("question")[0]["question"]["state"] == "answered"
    assert chat.entries("tool")[0]["tool"]["status"] == "completed"

    sent = await chat.send("[[shell touch again]]")
    await client.until(lambda: len(chat.entries("question")) == 2)
    await chat.call("cancel")
    await chat.replies(sent)
    assert chat.entries("question")[1]["question"]["state"] == "withdrawn"
    assert not (sandbox.project / "again").exists()


async def test_a_projects_hooks_run_only_once_it_is_trusted(client, sandbox):
    chat = await client.new_chat()
    await chat.turn("nothing to trust yet")
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}
    (sandbox.project / ".claude/commands").mkdir(parents=True)
    (sandbox.project / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    (sandbox.project / ".claude/commands/ship.md").write_text("Ship it")

    async def is_available():
        listed = await client.call("kanna/command/list", project=str(sandbox.project))
        return next(each["available"] for each in listed["commands"] if each["name"] == "ship")

    sent = await chat.send("after a pull")
    assert (await chat.answer("Not now"))["question"]["type"] == "trust"
    await chat.replies(sent)
    run = await client.run_now(await chat.arm("check spawn @daily"))
    assert run["status"] == "completed"
    assert "not trusted" in (await chat.entry("run"))["text"]
    assert not (sandbox.project / "hooked").exists()
    assert not await is_available()

    await client.call("kanna/project/trust", project=str(sandbox.project), trusted=True)
    await chat.turn("/ship")
    assert "Ship it" in sandbox.last_request()
    assert (sandbox.project / "hooked").exists()
    assert await is_available()


async def test_with_no_login_a_chat_opens_and_says_what_to_do(connect, sandbox):
    env = {k: v for k, v in sandbox.env.items() if not k.endswith("_KEY")}
    client = await connect(env=env | {"PATH": "/usr/bin:/bin"})
    chat = await client.new_chat()
    (error,) = await chat.turn("hello")
    assert error["kind"] == "error"
    assert "kanna-ls login" in error["text"]
    assert chat.entries("user")[0]["state"] == "failed"


async def test_chats_are_listed_in_pages_also_through_a_link(client, sandbox):
    link = sandbox.root / "link"
    link.symlink_to(sandbox.project)
    chats = [await client.new_chat(project=str(link), title=f"chat {n}") for n in range(5)]
    assert chats[0].state["project"] == str(sandbox.project)
    page = await client.call("kanna/chat/list", project=str(link), limit=3)
    older = await client.call("kanna/chat/list", before=page["cursor"], limit=3)
    assert [each["title"][-1] for each in older["chats"] + page["chats"]] == list("01234")
    assert older["cursor"] is None


async def test_a_transcript_is_read_in_pages(client):
    chat = await client.new_chat()
    for _ in range(4):
        await chat.send("/cron list")
    newest = await chat.call("history", limit=5)
    oldest = await chat.call("history", before=newest["cursor"])
    assert (len(oldest["entries"]), len(newest["entries"])) == (3, 5)
    assert oldest["entries"] + newest["entries"] == chat.entries()


async def test_archiving_a_chat_pauses_its_jobs(client):
    chat = await client.new_chat()
    job = await chat.arm("report spawn @daily")
    assert chat.state["hasActiveJob"]
    updated = (await chat.call("update", title="Reports", archived=True))["chat"]
    assert (updated["title"], updated["hasActiveJob"]) == ("Reports", False)
    assert client.jobs[job["id"]]["paused"]
    assert [
        each["id"] for each in (await client.call("kanna/chat/list", archived=True))["chats"]
    ] == [chat.id]


async def test_deleting_a_chat_removes_its_jobs(client):
    chat = await client.new_chat()
    await chat.arm("report spawn @daily")
    await chat.call("delete")
    assert client.said("kanna/chat/removed") == [{"chatId": chat.id}]
    assert await client.call("kanna/job/list") == {"jobs": []}
    with pytest.raises(Refused, match="no chat"):
        await chat.call("open")


async def test_deleting_a_chat_mid_turn_ends_its_agent(client, sandbox):
    chat = await client.new_chat()
    await chat.send("[[sleep 60]]")
    await chat.entry("assistant")
    agents = processes(sandbox)
    assert agents
    await chat.call("delete")
    await sandbox.until_ended(agents)
    assert (await client.call("kanna/host/status"))["turns"] == 0


async def test_a_turn_that_the_agent_begins_has_the_chats_present_permissions(
    client, sandbox, monkeypatch
):
    chat = await client.new_chat(permissions="auto")
    wait = "until test -e go; do sleep 0.1; done"
    await chat.turn(tool_call("Bash", command=wait, run_in_background=True))
    await chat.call("update", permissions="ask")
    # The agent wakes with no prompt that could hold the script.
    latest = anthropic_api.latest_turn
    script = lambda messages: ("[[shell touch x]]", latest(messages)[1][1:])  # noqa: E731
    monkeypatch.setattr(anthropic_api, "latest_turn", script)
    (sandbox.project / "go").touch()
    await chat.answer("Deny")
    await client.until(lambda: chat.state["status"] == "idle")
    assert not (sandbox.project / "x").exists()
