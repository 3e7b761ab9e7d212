"""Turns, sessions and their ends. Every test here runs unchanged on every provider."""

import pytest

from kanna_ls.agents.interface import ContextMeasured, TextDelta, Verbatim
from tests.agents.rig import processes, until, write

OWN_SCHEDULING = ("CronCreate", "ScheduleWakeup", '"Monitor"', "create_goal", '"name": "sleep"')


@pytest.mark.parametrize("provider", ["claude", "openrouter", "codex"])
async def test_a_turn_streams_its_text_and_reports_its_own_usage(rig, provider):
    talk = await rig.open(provider)
    first = await talk.say("[[stream 3]] [[tokens 700]]")
    assert [delta.text for delta in talk.seen(TextDelta)] == ["0 ", "1 ", "2 "]
    assert (first.status, first.text.strip()) == ("completed", "0 1 2")
    assert first.usage.input_tokens == 700

    second = await talk.say("héllo 🙂 [[tokens 700]]")
    assert second.text == talk.text == "echo: héllo 🙂 [[tokens 700]]"
    assert "0 1 2" in talk.sent
    assert second.usage == first.usage
    assert (second.usage.cost is not None) == (provider in ("claude", "opencode"))
    context = talk.seen(ContextMeasured)[-1]
    assert context.used == 700 + (0 if provider == "opencode" else second.usage.output_tokens)
    assert context.window > 100_000

    assert (await talk.say("half a pair: \ud83d")).status == "completed"


async def test_tool_calls_show_and_ours_replace_the_agents_scheduling_unasked(rig, provider):
    talk = await rig.open(provider)
    await talk.say("[[shell echo out]] [[shell echo bad; exit 3]]", "auto")
    good, bad = talk.tools
    assert (good.input, good.status, good.output) == ("echo out", "completed", "out")
    assert (bad.status, bad.output) == ("failed", "Exit code 3\nbad")

    script = '[[tool take_note {"text": "this"}]] [[tool take_note {"text": "badly"}]]'
    for level in (
        ("read", "ask") if rig.providers.get(provider).capabilities.enforces_read else ("ask",)
    ):
        outcome = await talk.say(script, level)
        assert talk.calls == [("take_note", {"text": "this"}), ("take_note", {"text": "badly"})]
        assert [(tool.name, tool.status, tool.output) for tool in talk.tools] == [
            ("take_note", "completed", "noted this"),
            ("take_note", "failed", "noted badly"),
        ]
        assert "noted this" in outcome.text
        assert (talk.approvals, outcome.denied_tools) == ([], ())
    assert [name for name in OWN_SCHEDULING if name in talk.sent] == []


async def test_only_typed_text_is_interpreted_and_never_as_a_command(rig, provider, sandbox):
    write(sandbox.project / "notes.txt", "FILE BODY")
    skill = "---\nname: tidy\ndescription: Tidies\n---\nSKILL BODY"
    write(sandbox.project / ".agents/skills/tidy/SKILL.md", skill)
    talk = await rig.open(provider)
    await talk.say("remember the walrus")
    for prompt in ("/clear now", "/new", Verbatim("/clear"), Verbatim("see @notes.txt and $tidy")):
        outcome = await talk.say(prompt)
        assert outcome.text == f"echo: {getattr(prompt, 'text', prompt)}"
        assert "walrus" in talk.sent
    assert " BODY" not in talk.sent

    await talk.say("see @notes.txt and $tidy")
    assert " BODY" in talk.sent


async def test_a_turn_can_be_cancelled_at_any_stage(rig, provider, sandbox):
    talk = await rig.open(provider)
    stages = [
        ("[[sleep 60]]", "ask", lambda: True, []),
        ("[[sleep 60]]", "ask", lambda: talk.text, []),
        (
            "[[shell sleep 60]]",
            "auto",
            lambda: talk.tools and processes(sandbox, "sleep"),
            ["failed"],
        ),
        ("[[shell touch never]]", "ask", lambda: talk.approvals, ["failed"]),
    ]
    talk.allows = None
    for script, level, reached, statuses in stages:
        turn = talk.begin(talk.say(script, level))
        await until(reached)
        await talk.session.interrupt()
        assert (await turn).status == "cancelled"
        assert [tool.status for tool in talk.tools] == statuses
        await until(lambda: not processes(sandbox, "sleep"))
    await until(lambda: talk.withdrawn)

    assert (await talk.say("go on")).text == "echo: go on"
    assert not talk.session.has_background_work
    assert not (sandbox.project / "never").exists()
