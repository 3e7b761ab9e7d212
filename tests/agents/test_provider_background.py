"""A turn owns its subagents and background commands. Unchanged on every provider."""

from datetime import timedelta

import pytest

from kanna_ls.agents.interface import ToolUpdate, UsageUpdate
from tests.agents.rig import in_background, model_requests, processes, subagent, until

PATIENT = timedelta(minutes=5)


def once_there_is(name):
    return f"until test -e {name}; do sleep 0.05; done"


async def test_a_run_waits_for_its_commands_and_the_model_hears_how_they_ended(
    rig, provider, sandbox
):
    talk = await rig.open(provider)
    command = in_background(provider, f"{once_there_is('go')}; exit 3")
    turn = talk.begin(talk.say(f"{command} [[say begun]]", "auto", background=PATIENT))
    await until(lambda: "begun" in talk.text)
    assert [tool.status for tool in talk.tools] == ["running"]
    (sandbox.project / "go").touch()
    outcome = await turn
    (tool,) = talk.tools
    assert (outcome.status, tool.status) == ("completed", "failed")
    assert "exit code 3" in tool.output.lower()
    assert "exit code 3" in talk.sent
    assert "Background work failed" in outcome.warnings[0]
    assert outcome.usage.input_tokens == 100 * len(model_requests(talk.api)) == 300


@pytest.mark.long("codex")
async def test_a_runs_commands_are_stopped_when_time_is_up_or_it_is_cancelled(
    rig, provider, sandbox
):
    talk = await rig.open(provider)
    command = in_background(provider, "sleep 60")
    outcome = await talk.say(f"{command} [[say late]]", "auto", background=timedelta(0))
    assert (outcome.status, outcome.text.endswith("late")) == ("completed", True)
    assert [(tool.status, tool.output) for tool in talk.tools] == [("failed", "Stopped.")]
    (warning,) = outcome.warnings
    assert "Stopped `sleep 60`" in warning
    await until(lambda: not processes(sandbox, "sleep"))

    turn = talk.begin(talk.say(f"{command} [[say begun]]", "auto", background=PATIENT))
    await until(lambda: "begun" in talk.text and processes(sandbox, "sleep"))
    await talk.session.interrupt()
    assert (await turn).status == "cancelled"
    await until(lambda: not processes(sandbox, "sleep"))
    assert (await talk.say("go on")).text == "echo: go on"
    assert talk.adopted == []


async def test_a_chats_commands_run_on_until_they_end_or_are_stopped(rig, provider, sandbox):
    talk = await rig.open(provider)
    commands = (f"{once_there_is('go')}; exit 3", "tail -f /dev/null")
    await talk.say(" ".join(in_background(provider, each) for each in commands), "auto")
    assert [tool.output for tool in talk.tools] == ["Left running."] * 2
    first, second = dict.fromkeys(update.item for update in talk.seen(ToolUpdate))

    def left_running_updates():
        return [update for update in talk.seen(ToolUpdate) if update.item in (first, second)]

    turn = talk.begin(
        talk.say(f"{in_background(provider, 'cat /dev/zero | sleep 60')} [[sleep 60]]", "auto")
    )
    await until(lambda: talk.text and processes(sandbox, "cat"))
    await talk.session.interrupt()
    assert (await turn).status == "cancelled"
    await until(lambda: not processes(sandbox, "cat"))
    assert processes(sandbox, "tail")

    (sandbox.project / "go").touch()
    (ended,) = await until(left_running_updates)
    assert (ended.item, ended.tool.status) == (first, "failed")
    if provider == "claude":  # It answers by itself.
        (reply,) = await until(lambda: talk.adopted)
        await reply
    await talk.say("and?")
    assert "exit code 3" in talk.sent

    assert talk.session.has_background_work
    await talk.session.interrupt()
    (ended,) = await until(left_running_updates)
    assert (ended.item, ended.tool.output) == (second, "Stopped.")
    await until(lambda: not (processes(sandbox, "tail") or talk.session.has_background_work))


async def test_subagents_show_their_work_and_the_answer_comes_after_them(rig, provider, sandbox):
    talk = await rig.open(provider)
    # The parent's last reply is under way when the subagent ends.
    task = f"[[shell {once_there_is('go')}]] [[say the heron is fine]]"
    turn = talk.begin(talk.say(f"{subagent(provider, 'look', task)} [[sleep 0.5]]", "auto"))
    await until(lambda: talk.text and len(talk.tools) == 2)
    (sandbox.project / "go").touch()
    outcome = await turn
    agent, call = talk.tools
    assert (agent.title, agent.status) == ("Agent: look", "completed")
    assert agent.output.endswith("the heron is fine")
    updates = talk.seen(ToolUpdate)
    assert {each.parent for each in updates if each.tool.name == call.name} == {updates[0].item}
    assert talk.sent.count("the heron is fine") > talk.sent.count("[[say the heron")
    assert outcome.usage.input_tokens == 100 * len(model_requests(talk.api)) == 500
    assert talk.seen(UsageUpdate)[-1].usage == outcome.usage


@pytest.mark.long("codex")
async def test_a_subagent_that_fails_or_is_cancelled_leaves_the_session_usable(
    rig, provider, sandbox
):
    talk = await rig.open(provider)
    outcome = await talk.say(subagent(provider, "fail", "[[fail 404]]"), "auto")
    assert (outcome.status, talk.tools[0].status) == ("completed", "failed")
    assert "404" in talk.tools[0].output
    assert "Agent: fail" in outcome.warnings[0]

    turn = talk.begin(talk.say(subagent(provider, "long", "[[shell sleep 60]]"), "auto"))
    await until(lambda: talk.text and processes(sandbox, "sleep"))
    await talk.session.interrupt()
    assert (await turn).status == "cancelled"
    await until(lambda: not processes(sandbox, "sleep"))
    assert (await talk.say("go on")).text == "echo: go on"
    assert talk.adopted == []
