"""Choosing a provider, and changing it in the middle of a chat."""

import pytest

from tests.agents.rig import last_sent, model_requests
from tests.support.client import Refused


async def test_clients_see_what_is_ready_and_a_new_chat_takes_that(connect, sandbox):
    client = await connect(env={k: v for k, v in sandbox.env.items() if k != "ANTHROPIC_API_KEY"})
    listed = await client.call("kanna/provider/list")
    claude, *others = listed["providers"]
    assert (claude["ready"], "kanna-ls login" in claude["missing"]) == (False, True)
    assert [each["ready"] for each in others] == [True, True]
    assert ("high" in claude["efforts"], claude["canSteer"], claude["takesImages"]) == (True,) * 3
    assert listed["default"] == (await client.new_chat()).state["provider"] == "openrouter"

    sandbox.configure('provider = "codex"')
    assert (await client.new_chat()).state["provider"] == "codex"
    assert (await client.call("kanna/provider/models", provider="codex"))["models"]
    with pytest.raises(Refused, match="claude, openrouter, codex"):
        await client.new_chat(provider="gemini")


async def test_another_provider_goes_on_from_the_last_clear_or_compaction(client, sandbox):
    async def sent_to(provider, text, **fields):
        await chat.call("update", provider=provider, **fields)
        await chat.turn(text)
        return last_sent(sandbox.api(provider))

    chat = await client.new_chat()
    await chat.turn("the otter")
    await chat.turn("/clear")
    await chat.turn("the heron")

    sent = await sent_to("codex", "the walrus", model="some-model")
    assert ("the heron" in sent, "the otter" in sent) == (True, False)
    assert model_requests(sandbox.openai)[-1]["body"]["model"] == "some-model"

    # Not its own old session, which lacks what Codex was told.
    assert "the walrus" in await sent_to("claude", "hello")
    assert chat.state["model"] is None

    await chat.turn("/compact [[say some animals]]")
    sent = await sent_to("openrouter", "hello")
    assert ("some animals" in sent, "the walrus" in sent) == (True, False)
