"""Grants, reasons, and a level that changes during a turn."""

import pytest

from tests.agents.rig import create_file, last_sent
from tests.support.client import Refused

AGENTS = ["codex"]
pytestmark = pytest.mark.usefixtures("shared_host")


async def test_a_grant_lasts_until_it_is_withdrawn_and_never_passes_to_a_job(
    client, sandbox, agent
):
    chat = await client.new_chat(provider=agent)
    log = "[[shell echo x >> log]]"
    sent = await chat.send(f"{log} {create_file(agent, sandbox.project / 'a')} {log}")
    await chat.answer("Allow for this chat")
    await client.until(lambda: len(chat.entries("question")) == 2)
    await chat.answer("Allow for this chat")
    await chat.replies(sent)
    await chat.turn(create_file(agent, sandbox.project / "b"))
    assert len(chat.entries("question")) == 2
    assert (sandbox.project / "log").read_text() == "x\nx\n"
    assert (sandbox.project / "b").exists()
    command, edits = chat.state["grants"]
    assert (command["text"], edits["text"]) == ("Run echo x >> log", "Edit the project's files")

    job = await chat.arm(f"{log} inline @yearly permissions=ask context=keep")
    await client.call("kanna/job/run", jobId=job["id"])
    asked = await chat.answer("Deny")
    assert [each["title"] for each in asked["actions"]] == ["Allow", "Deny", "Allow for this job"]
    await client.until(lambda: client.runs_of(job, "completed"))

    await client.press(command["actions"][0])
    assert chat.state["grants"] == [edits]
    sent = await chat.send(f"again {log}")
    asked = await chat.entry("question", state="open")
    with pytest.raises(Refused, match="only with the answer Deny"):
        await chat.call("answer", entryId=asked["id"], answers={"approval": ["Allow"]}, reason="x")
    deny = {"approval": ["Deny"]}
    await chat.call("answer", entryId=asked["id"], answers=deny, reason="use the heron log")
    await chat.replies(sent)
    assert "use the heron log" in last_sent(sandbox.api(agent))
    assert chat.entries(id=asked["id"])[0]["text"].endswith("Deny\nReason: use the heron log")
    assert (sandbox.project / "log").read_text() == "x\nx\n"


async def test_a_lower_level_counts_at_once_and_a_higher_one_is_pending(client, sandbox, agent):
    chat = await client.new_chat(provider=agent, permissions="auto")
    wait = "touch waiting; until test -e go; do sleep 0.1; done"
    sent = await chat.send(f"[[shell {wait}]] [[shell touch x]]")
    await sandbox.until((sandbox.project / "waiting").exists)
    assert (await chat.call("update", permissions="read"))["chat"]["activePermissions"] is None
    raised = (await chat.call("update", permissions="auto"))["chat"]
    assert (raised["permissions"], raised["activePermissions"]) == ("auto", "read")
    (sandbox.project / "go").touch()
    await chat.replies(sent)
    assert not (sandbox.project / "x").exists()
    assert chat.state["activePermissions"] is None
    await chat.turn("[[shell touch x]]")
    assert (sandbox.project / "x").exists()
