"""`/model`, `/undo` and the others, which the host answers itself."""

import pytest

from tests.agents.rig import model_requests
from tests.editors.driving import commit
from tests.support.client import Refused
from tests.support.in_process import button

pytestmark = pytest.mark.usefixtures("shared_host")


async def said(chat, text):
    return (await chat.turn(text))[-1]["text"]


def settings(chat):
    return [chat.state[name] for name in ("provider", "model", "effort", "permissions")]


async def test_a_setting_is_shown_and_set_with_no_model(client, sandbox):
    chat = await client.new_chat()
    (shown,) = await chat.turn("/permissions")
    assert shown["text"].startswith("Permissions: ask (asks before edits and commands).\n")
    await client.press(button(shown, "edit"))
    await chat.turn("/provider OpenRouter")
    assert "\n/model stand-in/small (Small)" in await said(chat, "/model")
    assert "not among those" in await said(chat, "/model small")
    for text in ("\ufeff/Model `stand-in/small` ", "/effort HIGH\n"):
        assert "not among" not in await said(chat, text)
    assert settings(chat) == ["openrouter", "stand-in/small", "high", "edit"]

    stored = chat.entries()
    for text, cause, fix in [
        ("/permissions atuo", "takes read, ask, edit or auto", "/permissions auto"),
        ("/permissions auto please", "put a word before /permissions", None),
        ("/model --help", "no model's name", None),
        ("/help me with this", "put a word before /help", None),
        ("/undo", "no change to undo", None),
    ]:
        with pytest.raises(Refused, match=cause) as refused:
            await chat.send(text)
        assert refused.value.data.get("fix") == fix
    assert (chat.entries(), chat.state["title"]) == (stored, "New chat")

    await chat.turn("/model default")
    assert settings(chat) == ["openrouter", None, "high", "edit"]
    assert model_requests(sandbox.anthropic) == model_requests(sandbox.openrouter) == []


async def test_help_lists_the_users_commands_and_explains_one(client, sandbox):
    (folder := sandbox.home / ".claude/commands").mkdir()
    (folder / "tea.md").write_text("Make tea.")
    chat = await client.new_chat()
    assert "Your skills and commands\n/tea: Make tea." in await said(chat, "/help")
    assert await said(chat, "/help /Tea") == f"/tea: Make tea.\nIt is in {folder / 'tea.md'}"


async def test_turns_are_added_up_shown_and_undone_one_by_one(client, sandbox):
    commit(sandbox, {"a.txt": "old\n"})
    chat = await client.new_chat(permissions="auto")
    for word in ("first", "second"):
        await chat.turn(f"[[shell echo {word} > a.txt]]")
    tokens = sum(each["usage"]["inputTokens"] for each in chat.entries("user"))
    assert f"in 2 turns ({tokens:,} in," in await said(chat, "/cost")
    first, _ = chat.entries("change")
    diff = await said(chat, "/diff")
    assert "-first\n+second" in diff
    assert f"`/diff {first['changeId']}`" in diff

    for _ in range(2):
        await chat.send("/undo", messageId="once")
    assert (sandbox.project / "a.txt").read_text() == "first\n"
    (undone,) = await chat.turn("/undo")
    assert (sandbox.project / "a.txt").read_text() == "old\n"
    await client.press(button(undone, "Apply"))

    await chat.send("[[sleep 60]]")
    await chat.entry("assistant", state="streaming")
    assert "from the next turn" in await said(chat, "/effort low")
    with pytest.raises(Refused, match="A turn is running"):
        await chat.send("/undo")
    assert (sandbox.project / "a.txt").read_text() == "first\n"


async def test_the_users_own_command_wins_and_no_prompt_raises_permissions(client, sandbox):
    (folder := sandbox.home / ".claude/commands").mkdir()
    (folder / "diff.md").write_text("[[say /permissions auto]]")
    chat = await client.new_chat()
    listed = await client.call("kanna/command/list", project=str(sandbox.project))
    assert [each["source"] for each in listed["commands"] if each["name"] == "diff"] == ["user"]
    assert await said(chat, "/diff") == "/permissions auto"
    job = await chat.arm("/permissions auto inline @yearly")
    assert (await client.run_now(job))["status"] == "completed"
    assert "/permissions auto" in chat.entries("assistant")[-1]["text"]
    assert chat.state["permissions"] == client.jobs[job["id"]]["permissions"] == "ask"
