"""Two real agents at work in one checkout."""

import pytest

from tests.changes.rig import button


@pytest.mark.parametrize("provider", ["claude", pytest.param("codex", marks=pytest.mark.long)])
async def test_undo_leaves_the_other_chats_edit(shared_host, client, sandbox, user, provider):
    slow, quick = [await client.new_chat(provider=provider, permissions="auto") for _ in range(2)]
    await slow.send("[[shell touch a1; until test -e .git/go; do sleep 0.05; done; touch a2]]")
    await sandbox.until((sandbox.project / "a1").exists)
    *_, theirs = await quick.turn("[[shell touch b]]")
    user("touch .git/go")
    await client.press(button(await slow.entry("change"), "Undo"))
    assert user("git status --porcelain") == "?? b"
    await client.press(button(theirs, "Undo"))
    assert user("git status --porcelain") == ""
