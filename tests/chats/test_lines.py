"""Lines that are nearly commands."""

import pytest

from tests.agents.rig import model_requests

pytestmark = pytest.mark.usefixtures("shared_host")


async def test_english_is_armed_with_no_model_and_other_readings_are_offered(client, sandbox):
    chat, other = await client.new_chat(), await client.new_chat()
    error, notice, _ = await chat.turn("/cron check CI spawn every weekday at 9am")
    assert error["actions"] == []
    assert notice["text"].startswith("Read as: /cron check CI spawn 0 9 * * ")
    assert chat.entries("user")[0]["state"] == "completed"
    assert len(await chat.jobs()) == 1
    assert "The project has 1:" in (await other.turn("/cron list"))[0]["text"]

    named = await other.arm("bump spawn @daily name=deps")
    await chat.turn("/cron update deps @weekly")
    assert (await chat.turn("/cron pause Deps"))[0]["text"].startswith(f"Paused {named['id']}")
    assert client.jobs[named["id"]]["schedule"] == "@weekly"

    (card,) = await chat.turn("/loop 5m check CI")
    lines = ["/cron check CI spawn every 5m", "/cron check CI inline every 5m"]
    assert [each["line"] for each in card["fixes"]] == lines
    for button in card["actions"]:
        await client.press(button)
    assert [each["mode"] for each in await chat.jobs()] == ["spawn", "spawn"]
    assert model_requests(sandbox.anthropic) == []

    advice, answer = await chat.turn("/cost")
    assert "kanna-ls runs" in advice["text"]
    assert answer["kind"] == "assistant"
