"""Search, a chat's id, and taking a chat elsewhere."""

import pytest

from tests.agents.rig import last_sent
from tests.support.client import Refused

pytestmark = pytest.mark.usefixtures("shared_host")


async def test_a_message_is_found_and_sent_again_in_a_new_chat(client, sandbox, agent):
    chat = await client.new_chat(provider=agent)
    await chat.turn("the heron")
    await chat.turn("/clear")
    await chat.turn('[[say a Café "au lait" for foo_bar-2 日本語のテスト]]')
    mistake = await chat.send("the stork")
    await chat.replies(mistake)

    async def found(query, **params):
        matches = (await client.call("kanna/chat/search", query=query, **params))["matches"]
        return [each["entryId"] for each in matches]

    asked, answer = chat.entries("user")[2]["id"], chat.entries("assistant")[1]["id"]
    for query in ("cafe", 'LAIT "au', "foo_bar-2", "(café) * la", "-café: ^for", "テスト lait"):
        assert await found(query) == [answer, asked], query
    for query in ("cafe OR stork", "NEAR(cafe stork)", '"', "*", " ", "\0"):
        assert await found(query) == [], query
    (match,) = (await client.call("kanna/chat/search", query="LAIT", limit=1))["matches"]
    assert (match["entryId"], match["text"][:16]) == (answer, 'a Café "au lait"')
    assert await found("cafe", project=str(sandbox.root)) == []

    got = await client.call("kanna/chat/get", chatId=chat.id)
    assert agent in got["resumeCommand"]
    assert "resume" in got["resumeCommand"]

    forked = await chat.call("fork", entryId=mistake, text="the egret")
    assert forked["text"] == "the stork"
    fork = await client.open_chat(forked["chat"]["id"])
    await fork.replies(fork.entries("user")[-1]["id"])
    request = last_sent(sandbox.api(agent))
    known = [word for word in ("heron", "au lait", "stork", "egret") if word in request]
    assert known == ["au lait", "egret"]

    await chat.call("delete")
    assert len(await found("stork")) == 0
    assert len(await found("cafe")) == 2


async def test_a_chat_is_found_by_a_start_of_its_id_that_no_other_has(client):
    chat, _ = await client.new_chat(), await client.new_chat()
    got = await client.call("kanna/chat/get", chatId=chat.id.removeprefix("chat-")[:-2])
    assert got["chat"]["id"] == chat.id
    with pytest.raises(Refused, match="Give more of"):
        await client.call("kanna/chat/get", chatId=chat.id[:7])


async def test_a_chat_is_found_by_its_title(client):
    chat = await client.new_chat(title="Résumé of quokkas")
    await chat.turn("/cron list")
    (match,) = (await client.call("kanna/chat/search", query="resume QUOK"))["matches"]
    assert (match["chatId"], match["entryId"]) == (chat.id, chat.entries()[-1]["id"])
    assert (await client.call("kanna/chat/search", query="okkas"))["matches"] == []
