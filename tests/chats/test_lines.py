"""Lines that are nearly commands."""

import pytest

from tests.agents.rig import model_requests

pytestmark = pytest.mark.usefixtures("shared_host")


async def test_english_with_one_reading_is_asked_about_with_no_model(client, sandbox):
    chat, other = await client.new_chat(), await client.new_chat()
    (question,) = await chat.turn("/cron check CI spawn every weekday at 9am")
    await client.press(question["actions"][0])
    assert chat.entries("user")[0]["state"] == "completed"
    assert len(await chat.jobs()) == 1
    assert "The project has 1:" in (await other.turn("/cron list"))[0]["text"]
    assert model_requests(sandbox.anthropic) == []


async def test_a_job_is_managed_by_its_name_from_another_chat(client):
    chat, other = await client.new_chat(), await client.new_chat()
    named = await other.arm("bump spawn @daily name=deps")
    await chat.turn("/cron update deps @weekly")
    assert (await chat.turn("/cron pause Deps"))[0]["text"].startswith(f"Paused {named['id']}")
    assert client.jobs[named["id"]]["schedule"] == "@weekly"


async def test_loop_offers_both_modes_and_arms_only_the_first_that_is_pressed(client, sandbox):
    chat = await client.new_chat()
    (card,) = await chat.turn("/loop 5m check CI")
    lines = ["/cron check CI spawn every 5m", "/cron check CI inline every 5m"]
    assert [each["line"] for each in card["fixes"]] == lines
    for button in card["actions"]:
        await client.press(button)
    assert [each["mode"] for each in await chat.jobs()] == ["spawn"]
    assert model_requests(sandbox.anthropic) == []


async def test_another_tools_command_gets_advice_and_goes_to_the_model(client):
    advice, answer = await (await client.new_chat()).turn("/usage")
    assert "/cost shows" in advice["text"]
    assert answer["kind"] == "assistant"
