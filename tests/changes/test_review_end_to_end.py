"""From a real agent's edit to review, apply and undo, over the wire."""

import base64

import pytest

from tests.changes.rig import COMMIT, INIT, shell
from tests.support.client import Refused

pytestmark = pytest.mark.usefixtures("shared_host")
on_both_agents = pytest.mark.parametrize("provider", ["claude", "codex"])


@pytest.fixture
def user(sandbox):
    """Runs a script in the project, which has one commit and one failing test."""
    (sandbox.project / "Makefile").write_text("test:\n\tcat answer; grep -qx 42 answer\n")
    shell(f"{INIT}; echo 41 > answer; {COMMIT}", sandbox.project, sandbox.env)
    return lambda script: shell(script, sandbox.project, sandbox.env)


def button(card, title):
    return next(each for each in card["actions"] if each["title"] == title)


@on_both_agents
async def test_a_turn_that_alters_files_gets_a_card_and_undo(client, sandbox, user, provider):
    chat = await client.new_chat(provider=provider, permissions="auto")
    user("echo mine >> answer")
    *_, card = await chat.turn("[[shell sed -i s/41/42/ answer; git checkout -qb other]]")
    assert card["kind"] == "change"
    assert "M answer (+1 −1)\nHEAD moved from main" in card["text"]
    named = {"changeId": card["changeId"]}
    got = await client.call("kanna/change/get", **named, path="answer")
    assert (got["before"], got["after"]) == ("41\nmine\n", "42\nmine\n")
    assert b"+42" in base64.b64decode((await client.call("kanna/change/patch", **named))["data"])
    await client.press(button(card, "Review"))
    assert client.said("kanna/change/show") == [named]

    user("sed -i s/42/43/ answer")
    with pytest.raises(Refused, match="conflicts with your checkout in answer"):
        await client.press(button(card, "Undo"))
    user("sed -i s/43/42/ answer")
    await client.press(button(card, "Undo"))
    assert user("cat answer") == "41\nmine"
    assert button(await chat.entry("change", "Undone"), "Apply")
    assert await client.call("kanna/change/ask", **named) == {"chatId": chat.id}
    assert [each["kind"] for each in await chat.turn("[[shell true]]")] == ["tool", "assistant"]
    assert "The user undid your edits to answer" in sandbox.last_request(provider)

    listed = await client.call("kanna/change/list", chatId=chat.id, state="reverted")
    assert listed["changes"] == [client.said("kanna/change/changed")[-1]["change"]]
    await client.call("kanna/change/delete", **named)
    assert (user("git for-each-ref refs/kanna"), chat.entries("change")[0]["actions"]) == ("", [])
