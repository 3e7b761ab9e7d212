"""`/clear` and every kind of compaction. Unchanged on every provider."""

import pytest

from tests.agents.rig import (
    assert_echoes,
    change_skills,
    in_background,
    last_sent,
    model_requests,
    processes,
    transcript_of,
    until,
    write,
    write_skill,
)


@pytest.mark.parametrize("provider", ["claude"])
async def test_clear_ends_the_agent_its_commands_and_its_memory(client, provider, sandbox):
    chat = await client.new_chat(provider=provider, permissions="auto")
    await chat.turn(f"remember the walrus {in_background(provider, 'sleep 60')}")
    await until(lambda: processes(sandbox, "sleep"))

    assert await transcript_of(chat, "/clear") == [("cleared", "Context cleared")]
    # A shell may be deleting the old session's files by now.
    assert processes(sandbox, provider) + processes(sandbox, "sleep") == []
    assert chat.state["context"]["used"] == 0
    assert await transcript_of(chat, "/compact") == [("notice", "There is nothing to compact yet.")]
    await assert_echoes(chat, "who is left?")
    assert "walrus" not in last_sent(sandbox.api(provider))


@pytest.mark.parametrize(
    ("provider", "own_command"),
    [("claude", False), ("codex", False), ("claude", True)],
)
@pytest.mark.long("True")
async def test_only_a_good_summary_replaces_the_past(client, provider, sandbox, own_command):
    api = sandbox.api(provider)
    if own_command:
        write(sandbox.project / ".claude/commands/compact.md", "THE PROJECT'S OWN")
        await client.call("kanna/project/trust", project=str(sandbox.project), trusted=True)
    write_skill(sandbox.home, "tea")
    chat = await client.new_chat(provider=provider)
    await chat.turn("remember the walrus")
    await chat.turn("and the carpenter")

    # With a command of that name, it is the same way as on Codex.
    failures = [("[[fail 400]]", "scripted failure"), ("[[empty]]", "empty")]
    for focus, cause in [] if own_command else failures:
        ((kind, text),) = await transcript_of(chat, f"/compact {focus}")
        assert (kind, cause in text) == ("error", True)
    message = await chat.send("/compact [[sleep 60]]")
    await until(lambda: "[[sleep 60]]" in last_sent(api))
    await chat.call("cancel")
    assert [entry["text"] for entry in await chat.replies(message)] == ["Stopped."]
    await assert_echoes(chat, "still there? [[tokens 90000]]")
    assert "echo: remember the walrus" in last_sent(api)

    (divider,) = await chat.turn("/compact keep the oysters [[say All about oysters]]")
    assert (divider["kind"], divider["text"]) == ("compacted", "Context compacted")
    assert divider["summary"] == "All about oysters"
    assert "keep the oysters" in last_sent(api)
    assert "walrus" in last_sent(api)
    assert chat.entries("user")[-1]["usage"]["inputTokens"]
    assert chat.state["context"]["used"] < 90_000

    await chat.call("update", model="anthropic/claude-haiku-4-5")  # It is resumed for that.
    await assert_echoes(chat, "go on")
    assert "All about oysters" in last_sent(api)
    assert "Knows TEA" in last_sent(api) or provider != "codex"
    assert "walrus" not in last_sent(api)
    assert "THE PROJECT'S OWN" not in str(model_requests(api))


async def test_the_agents_own_compaction_shows_and_keeps_the_skills(client, provider, sandbox):
    api = sandbox.api(provider)
    chat = await client.new_chat(provider=provider)
    await chat.turn("remember the walrus")
    await change_skills(client, lambda: write_skill(sandbox.home, "tea"))
    window = chat.state["context"]["window"]
    await chat.turn(f"[[tokens {int(window * 0.85)}]]")
    assert "Knows TEA" in last_sent(api)
    await assert_echoes(chat, f"kanna-ls leaves it to the agent [[tokens {window - 5000}]]")

    assert await transcript_of(chat, "go on") == [
        ("compacted", "Context compacted automatically"),
        ("assistant", "echo: go on"),
    ]
    assert chat.state["context"]["used"] < 1000
    assert "echo: remember the walrus" not in last_sent(api)
    assert last_sent(api).count("Knows TEA") == 1 or provider != "codex"


@pytest.mark.parametrize("provider", ["claude"])
async def test_proactive_compaction_comes_before_a_turn_near_the_limit(connect, provider, sandbox):
    client = await connect(env=sandbox.env | {"KANNA_PROACTIVE_COMPACT": "enabled"})
    chat = await client.new_chat(provider=provider)
    await chat.turn("remember the walrus")
    window = chat.state["context"]["window"]
    await chat.turn(f"[[tokens {int(window * 0.75)}]]")
    await assert_echoes(chat, f"there is room [[tokens {int(window * 0.85)}]]")

    assert await transcript_of(chat, "go on") == [
        ("compacted", "Context compacted automatically"),
        ("assistant", "echo: go on"),
    ]
    assert "walrus" not in last_sent(sandbox.api(provider))
    assert chat.entries("user")[-1]["usage"]["inputTokens"] == 200
