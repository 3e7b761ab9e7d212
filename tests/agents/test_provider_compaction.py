"""Compaction, skills and commands. Every test here runs unchanged on every provider."""

import pytest

from kanna_ls.agents.interface import Compacted, ContextMeasured, Expanded, Invocation
from tests.agents.bench import model_requests, until, write


def skill(sandbox, name):
    text = f"---\ndescription: Knows {name.upper()}\n---\nThe steps of {name}."
    return write(sandbox.project / f".claude/skills/{name}/SKILL.md", text)


@pytest.mark.parametrize("own_command", [False, True], ids=["built in", "with compact.md"])
async def test_only_a_good_summary_replaces_the_past(bench, provider, sandbox, own_command):
    if own_command:
        write(sandbox.project / ".claude/commands/compact.md", "THE PROJECT'S OWN")
    skill(sandbox, "tea")
    talk = await bench.open(provider)
    bench.scan(talk)
    assert "nothing to compact" in (await talk.compact()).error
    await talk.say("remember the walrus")
    await talk.say("and the carpenter")

    for focus, cause in (("[[fail 500]]", "500"), ("[[empty]]", "empty")):
        outcome = await talk.compact(focus)
        assert (outcome.status, talk.seen(Compacted), talk.text) == ("failed", [], "")
        assert cause in outcome.error
    compaction = talk.begin(talk.compact("[[sleep 60]]"))
    await until(lambda: "[[sleep 60]]" in talk.sent)
    await talk.session.interrupt()
    assert ((await compaction).status, talk.seen(Compacted)) == ("cancelled", [])
    assert (await talk.say("still there?")).text == "echo: still there?"
    assert "echo: remember the walrus" in talk.sent

    outcome = await talk.compact("keep the oysters [[say All about oysters]]")
    assert "keep the oysters" in talk.sent
    assert "walrus" in talk.sent
    assert (outcome.status, talk.text) == ("completed", "")
    assert outcome.usage.tokens
    assert talk.seen(Compacted) == [Compacted("All about oysters", automatic=False)]
    assert talk.seen(ContextMeasured)
    await talk.session.close()

    resumed = await bench.open(provider, token=talk.token)
    bench.scan(resumed)
    await resumed.say("go on")
    assert "All about oysters" in resumed.sent
    assert "Knows TEA" in resumed.sent or provider != "codex"
    assert "walrus" not in resumed.sent
    assert "THE PROJECT'S OWN" not in str(model_requests(talk.api))


async def test_automatic_compaction_shows_and_keeps_the_skills(bench, provider, sandbox):
    talk = await bench.open(provider)
    bench.scan(talk)
    await talk.say("remember the walrus")
    skill(sandbox, "tea")
    bench.scan(talk)
    await talk.say("and the carpenter")
    assert "Knows TEA" in talk.sent
    await talk.say(f"[[tokens {talk.seen(ContextMeasured)[-1].window - 5000}]]")

    assert (await talk.say("go on")).text == "echo: go on"
    assert [event.automatic for event in talk.seen(Compacted)] == [True]
    assert talk.seen(ContextMeasured)[-1].used < 1000
    assert "echo: remember the walrus" not in talk.sent
    assert talk.sent.count("Knows TEA") == 1 or provider != "codex"


async def test_new_changed_and_deleted_commands_count_in_an_open_chat(bench, provider, sandbox):
    talk = await bench.open(provider)
    bench.scan(talk)
    await talk.say("hello")

    path = sandbox.project / ".claude/commands/new.md"
    for body in ("Greet $ARGUMENTS", "Wave at $ARGUMENTS"):
        write(path, body)
        greet = Invocation(bench.scan(talk).find("new"), "Ann and Bo")
        outcome = await talk.say(greet)
        assert outcome.text == f"echo: {body.replace('$ARGUMENTS', 'Ann and Bo')}"
        assert bool(talk.seen(Expanded)) == (provider == "codex")

    path.unlink()
    outcome = await talk.say(greet)
    assert outcome.status == "failed"
    assert outcome.error.startswith("/new cannot run")

    file = skill(sandbox, "tea")
    outcome = await talk.say(Invocation(bench.scan(talk).find("tea"), "green"))
    assert str(file.parent) in outcome.text
    assert "ARGUMENTS: green" in outcome.text
    assert "echo: hello" in talk.sent
