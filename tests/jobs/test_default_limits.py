"""The limits that a job has when its line names none."""

import pytest

from kanna_ls.config import JobSettings, read_settings
from kanna_ls.jobs.policy import budgets
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Finished
from kanna_ls.jobs.results.job_summary import terms
from kanna_ls.jobs.tools.confinement import limit_escalations
from kanna_ls.model.job import Cause, RunStatus
from kanna_ls.model.spec import UNLIMITED
from kanna_ls.model.turn import Failure, FailureKind, Outcome, Usage
from tests.jobs.story import Story, checked
from tests.support.client import Refused, tool_call

PLAIN = "work spawn @hourly"
NO_LIMITS = "cap=none budget=none failures=none"


def dollars(cost):
    return Usage(1000, 0, cost)


def millions(tokens):
    return Usage(tokens * 1_000_000)


@pytest.mark.parametrize(
    ("options", "earlier", "used", "stopped_at"),
    [
        ("", [], dollars(9.9), None),
        ("", [], dollars(10), "cap of $10.00"),
        ("", [], Usage(30_000_000, 0, 9), None),
        ("", [], millions(19), None),
        ("", [], millions(20), "cap of 20M tokens"),
        ("", [dollars(9), dollars(9)], dollars(7), "budget of $25.00 a day"),
        ("", [millions(19), millions(19)], millions(12), "budget of 50M tokens a day"),
        ("", [millions(18), dollars(9)], dollars(6.9), None),
        ("", [millions(18), dollars(9)], dollars(7), "budget of $25.00 a day"),
        ("cap=none", [], dollars(25), "budget of $25.00 a day"),
        (NO_LIMITS, [dollars(900)], dollars(900), None),
    ],
)
def test_a_run_stops_at_its_cap_or_at_what_is_left(options, earlier, used, stopped_at):
    story = Story(f"{PLAIN} {options}")
    for usage in earlier:
        story.job = budgets.charged(story.job, usage, story.now)
    reason = budgets.Allowance(story.job, (), story.now, story.settings).why_stop(used)
    assert stopped_at in reason.words if stopped_at else reason is None


@pytest.mark.parametrize(
    ("line", "causes", "is_paused"),
    [
        (PLAIN, "turn_failed " * 4, False),
        (PLAIN, "turn_failed " * 5, True),
        (PLAIN, "turn_failed " * 4 + "outage limit_too_long " * 5, False),
        (PLAIN, "turn_failed outage " * 4 + "turn_failed", True),
        (f"{PLAIN} failures=none", "turn_failed " * 9, False),
        ("inline @hourly trigger=date", "step_failed " * 9, False),
    ],
)
def test_five_failures_of_its_own_pause_a_job_with_a_model(line, causes, is_paused):
    story = Story(line)
    for cause in causes.split():
        story.fire()
        story.happen(Finished(RunStatus.FAILED, Reason(Cause(cause), "")))
    assert story.job.paused == is_paused


def test_the_card_shows_the_limits_in_force():
    def limits(line):
        story = Story(line)
        return terms(story.job, story.now, story.settings)[-1]

    assert limits(PLAIN) == (
        "Cap: $10.00 a run (20M tokens where no cost is known). "
        "Budget: $25.00 a day (50M tokens where no cost is known). "
        "Pauses after 5 failures in a row."
    )
    assert limits(f"{PLAIN} {NO_LIMITS}") == "Cap: none. Budget: none."


def test_the_settings_take_none(tmp_path):
    (path := tmp_path / "config.toml").write_text('[jobs]\ncap = "None"\nfailures = "none"')
    assert read_settings(path).jobs == JobSettings(cap=UNLIMITED, failures=float("inf"))


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        ("", "cap=1usd budget=25usd failures=5", 0),
        ("", NO_LIMITS, 3),
        ("", "cap=9999usd budget=9999m failures=9999", 3),
        (NO_LIMITS, f"{NO_LIMITS} notes", 0),
        ("cap=1usd", "", 0),
    ],
)
def test_only_a_person_raises_a_limit_above_its_default(old, new, count):
    specs = (checked(f"{PLAIN} {each}").spec for each in (old, new))
    assert len(list(limit_escalations(*specs, JobSettings()))) == count


async def test_a_run_at_auto_cannot_lift_its_own_limits(client):
    chat = await client.new_chat(provider="codex", permissions="auto")
    lift = tool_call("cron", op="update", id="mine", options={"budget": "none"})
    run = await client.run_now(await chat.arm(f"{lift} inline @yearly name=mine"))
    assert "no user is here to approve that it would raise a limit" in run["summary"]


async def test_what_a_crashed_turn_spent_counts_and_stops_the_next_run(host, scripted):
    job = await host.arm("work spawn @yearly budget=12usd")
    host.jobs.run(job.id)
    (await scripted.next_turn()).has_spent(dollars(7))
    await scripted.restart()
    assert host.store.jobs.get(job.id).stats.spend.on_day.cost == 7

    host.jobs.run(job.id)
    turn = await scripted.next_turn()
    turn.has_spent(dollars(4))
    assert turn.fault is None
    turn.has_spent(dollars(5))
    assert "budget of $12.00 a day" in turn.fault.message


async def test_an_outage_fails_its_run_and_leaves_the_job_armed(host, scripted):
    job = await host.arm("work spawn @yearly failures=1")
    for kind, is_paused in ((FailureKind.UNREACHABLE, False), (FailureKind.AUTH, True)):
        host.jobs.run(job.id)
        (await scripted.next_turn()).outcome.set_result(Outcome.failed(Failure(kind, "no")))
        await host.settle()
        assert host.store.jobs.get(job.id).paused == is_paused


@pytest.mark.own_host
async def test_a_host_that_starts_on_a_typo_runs_nothing_until_it_is_fixed(connect, sandbox):
    first = await connect()
    chat = await first.new_chat(provider="codex")
    job = await chat.arm("hello spawn @yearly")
    sandbox.run("stop", check=True)
    sandbox.configure('[jobs]\nbugdet = "1usd"')

    client = await connect()
    run = await client.run_now(job)
    assert (run["status"], "bugdet" in run["reason"]) == ("skipped", True)
    assert [each["kind"] for each in (await client.call("kanna/inbox/list"))["items"]] == [
        "stopped"
    ]
    with pytest.raises(Refused, match="bugdet"):
        await client.new_chat()
    assert "bugdet" in (await (await client.open_chat(chat.id)).turn("hello"))[-1]["text"]
    assert sandbox.openai.requests == []

    sandbox.configure('[jobs]\nbudget = "1usd"')
    assert (await client.call("kanna/inbox/list"))["items"] == []
    assert (await client.run_now(job))["status"] == "completed"
