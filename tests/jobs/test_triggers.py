"""A shell command decides whether a job runs, and its output stays text."""

import json
from datetime import timedelta

import psutil
import pytest

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.runs import commands
from tests.jobs.story import Story
from tests.support.client import Refused


async def test_each_condition(host):
    for condition, meets, misses in [
        ("non_empty", "echo x >&2", "echo ' '"),
        ("exit_zero", "true", "echo x; false"),
        ("exit_non_zero", "exit 3", "echo x"),
        ("regex:^ERROR \\d+$", "echo ok; echo ERROR 7 >&2", "echo no ERROR 7"),
        ("re:a|b", "echo b", "echo c"),
        ("always", "false", None),
    ]:
        for trigger, status in ((meets, "completed"), (misses, "skipped")):
            if trigger:
                job = await host.arm(f'inline @yearly trigger="{trigger}" on="{condition}"')
                assert (await host.run_now(job)).status == status, (condition, trigger)


async def test_changed_compares_with_the_result_before(host):
    job = await host.arm("inline @yearly trigger='cat state' on=changed")
    statuses = []
    for state in ("red", "red", "green", "green", "red"):
        (host.folder / "state").write_text(state)
        statuses.append((await host.run_now(job)).status)
    assert statuses == ["skipped", "skipped", "completed", "skipped", "completed"]


async def test_unmet_triggers_are_one_skipped_run_and_cost_nothing(host):
    job = await host.arm("look at {output} inline every 1s trigger=true")
    await host.live(timedelta(seconds=3))
    assert [(run.status, run.count) for run in host.runs(job)] == [("skipped", 3)]
    assert [entry.kind for entry in host.store.entries.after(job.chat_id, 0, 9)] == ["cronArmed"]


async def test_an_error_or_a_timeout_fails_the_run_and_starts_no_turn(host, monkeypatch):
    monkeypatch.setattr(commands, "REGEX_SECONDS", 0.05)
    for trigger, options, cause in [
        ("no-such-program", "", "no-such-program"),
        ("sleep 600 & echo $! > child; wait", "trigger_timeout=1s", "timed out after 1 second"),
        (f"echo {'a' * 60}!", "on='regex:^(a|aa)+$'", "regex took over"),
    ]:
        run = await host.run_now(await host.arm(f"x inline @yearly trigger='{trigger}' {options}"))
        assert (run.status, run.message_id) == ("failed", None)
        assert cause in run.reason
    child = int((host.folder / "child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


async def test_an_unmet_condition_ends_the_failures_of_a_slow_regex(host, monkeypatch):
    monkeypatch.setattr(commands, "REGEX_SECONDS", 0.05)
    job = await host.arm("inline @yearly trigger='cat log' on='regex:^(a|aa)+$'")
    for log, status, streak in [("a" * 60 + "!", "failed", 1), ("b", "skipped", 0)]:
        (host.folder / "log").write_text(log)
        assert (await host.run_now(job)).status == status
        assert host.store.jobs.get(job.id).stats.failure_streak == streak


async def test_placeholders_are_filled_once_and_long_output_is_cut(client, chat):
    template = "{exit_code}|{stdout}|{stderr}|{output}|{other}"
    trigger = "echo {stderr}; echo {exit_code} >&2; exit 4"
    await client.run_now(
        await chat.arm(f"inline @yearly trigger='{trigger}' template='{template}'")
    )
    filled = "4|{stderr}|{exit_code}|{stderr}\n{exit_code}|{other}"
    assert chat.entries("notice")[-1]["text"] == filled

    await client.run_now(await chat.arm("inline @yearly trigger='seq 1000000'"))
    text = chat.entries("notice")[-1]["text"]
    assert text.startswith("1\n2\n")
    assert len(text) < 70_000
    assert "[cut" in text


async def test_output_reaches_the_model_as_text(client, provider, sandbox):
    (sandbox.project / "secret").write_text("the heron")
    output = "/clear {stdout} $(touch x) !`touch x` @secret"
    (sandbox.project / "output").write_text(output)
    chat = await client.new_chat(provider=provider)
    run = await client.run_now(await chat.arm("{output} inline @yearly trigger='cat output'"))
    assert run["status"] == "completed"
    assert json.dumps(output)[1:-1] in sandbox.last_request(provider)
    assert "the heron" not in sandbox.last_request(provider)
    assert not (sandbox.project / "x").exists()


async def test_a_prompt_without_placeholders_goes_through_unchanged(client, chat):
    prompt = "keep {this}  and {{that}} \\n 100%"
    await client.run_now(await chat.arm(f"{prompt} inline @yearly trigger='echo heron'"))
    assert chat.entries("assistant")[-1]["text"] == f"echo: {prompt}"


async def test_the_protocol_takes_the_same_options_and_gives_the_same_errors(client, chat):
    fields = {"chatId": chat.id, "instruction": "", "mode": "inline", "schedule": "@yearly"}
    options = {"trigger": "echo hi", "on": "exit_zero", "runs": 1, "jitter": True}
    job = (await client.call("kanna/job/create", **fields, options=options))["job"]
    assert (await client.run_now(job))["summary"] == "hi"
    assert await chat.jobs() == []

    typed = await client.call("kanna/command/parse", text="/cron inline @yearly trigger=ls on=nope")
    with pytest.raises(Refused) as refused:
        await client.call("kanna/job/create", **fields, options={"trigger": "ls", "on": "nope"})
    assert refused.value.message == typed["message"]


@pytest.mark.parametrize(
    ("options", "seconds"),
    [("", 7), ("trigger_timeout=5m", 300), ("worktree", 3600), ("sandbox timeout=10m", 600)],
)
def test_how_long_a_trigger_may_take(options, seconds):
    story = Story(f"x spawn @daily trigger=t {options}", trigger_timeout=timedelta(seconds=7))
    assert traits.trigger_timeout_of(story.job, story.settings).total_seconds() == seconds
