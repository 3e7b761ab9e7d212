"""A schedule in English, from the keystroke to an armed job, with no model."""

import re

import pytest

pytestmark = pytest.mark.usefixtures("shared_host")

LINE = "/cron check CI spawn every weekday at 9am Europe/Paris"
READING = "/cron check CI spawn 0 9 * * 1-5 tz=Europe/Paris"


async def test_one_reading_is_the_preferred_fix_and_a_question_if_sent(client, sandbox):
    parsed = await client.call("kanna/command/parse", text=LINE)
    assert (parsed["fix"], [each["line"] for each in parsed["fixes"]]) == (None, [READING])
    chat = await client.new_chat()
    (remark,) = await client.edit(uri := f"kanna://chat/{chat.id}", LINE)
    assert remark["severity"] == 4
    (fix,) = await client.code_actions(uri)
    assert (fix["isPreferred"], "at 09:00, Monday to Friday" in fix["title"]) == (True, True)

    await chat.send(LINE)
    question = await chat.entry("question", READING)
    assert (await chat.jobs(), chat.entries("cronError")) == ([], [])
    answers = [await client.press(question["actions"][0]) for _ in range(2)]
    assert answers == [{"accepted": True}, {"accepted": False}]
    await chat.entry("cronArmed")
    await chat.send(READING)
    await chat.entry("notice", "already does this")
    (job,) = await chat.jobs()
    assert (job["schedule"], job["options"]) == ("0 9 * * 1-5", {"tz": "Europe/Paris"})

    await chat.send("/loop 5m check CI")
    card = await chat.entry("cronError", "/loop")
    assert [each["line"] for each in card["fixes"]] == [
        f"/cron check CI {mode} every 5m" for mode in ("spawn", "inline")
    ]
    assert len(card["actions"]) == 2

    await chat.send("/cron tidy spawn * 9 1 1 *")
    card = await chat.entry("cronArmed", "60 times")
    await client.press(next(each for each in card["actions"] if "0 9 1 1 *" in each["title"]))
    assert [each["schedule"] for each in await chat.jobs()] == ["0 9 * * 1-5", "0 9 1 1 *"]
    assert sandbox.anthropic.requests == []


async def test_a_question_shows_the_date_and_what_is_left_and_the_next_message_withdraws_it(client):
    chat = await client.new_chat()
    await chat.send("/cron check the 9am build tomorrow at 3pm")
    question = await chat.entry("question", "Times are in UTC. The instruction keeps “9am”.")
    spawn, inline, _ = question["question"]["items"][0]["choices"]
    assert re.fullmatch(
        r"/cron check the 9am build spawn at [0-9-]{10} 15:00", spawn["description"]
    )
    await chat.send(inline["description"])
    await chat.entry("question", state="withdrawn")
    assert await client.press(question["actions"][0]) == {"accepted": False}
    assert [each["mode"] for each in await chat.jobs()] == ["inline"]

    await chat.send("/cron a spawn every day at 7")
    await chat.answer("Cancel")
    assert len(await chat.jobs()) == 1


async def test_with_repair_disabled_the_reading_is_only_offered(connect, sandbox):
    sandbox.env["KANNA_CRON_REPAIR"] = "disabled"
    chat = await (await connect()).new_chat()
    await chat.send(LINE)
    card = await chat.entry("cronError")
    assert (card.get("fix"), [each["line"] for each in card["fixes"]]) == (None, [READING])
    assert await chat.jobs() == []
