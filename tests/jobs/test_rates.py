"""Forecasts, the pace of monitors and the choice of an agent, as tables."""

import pytest
from attrs import evolve

from kanna_ls.jobs.policy import budgets, rate_limit
from kanna_ls.jobs.results import job_summary
from kanna_ls.jobs.results.messages import brief
from kanna_ls.jobs.runs import usage_limits
from kanna_ls.model.job import JobKind, ModelChoice, RunCheckpoint
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.syntax.checked import check_fields
from tests.jobs.story import CHAT, HOUR, MINUTE, SECOND, START, Story

CLAUDE, CODEX = ModelChoice("claude"), ModelChoice("codex")


@pytest.mark.parametrize(
    ("options", "dollars", "on_card"),
    [
        ("", 25, "within a budget of $25.00 a day"),
        ("budget=none", 720, "1,440 runs a day, about $720.00 a day"),
        ("budget=2usd", 2, "within a budget of $2.00 a day"),
        ("budget=0.05usd", 0.5, "within a budget of $0.05 a day"),
        ("budget=1.2usd", 1.5, "within a budget of $1.20 a day"),
        ("runs=3", 1, "2 runs left, about $1.00."),
        ("expires=11m", 5, "10 runs left, about $5.00."),
        ("trigger=t", 12, "1,440 runs a day. Next"),
    ],
)
def test_a_forecast_respects_the_jobs_limits(options, dollars, on_card):
    story = Story(f"x spawn every 1m {options}").tell("ok")
    assert budgets.per_day(story.job, story.now, story.settings).cost == pytest.approx(dollars)
    assert on_card in job_summary.terms(story.job, story.now, story.settings)[0]


@pytest.mark.parametrize(("runs", "dollars"), [(1, 12), (10, 17_280)])
def test_a_monitor_is_forecast_from_its_real_rate(runs, dollars):
    story = Story("goal budget=none").tell("ok " * runs)
    monitor = evolve(story.job, kind=JobKind.MONITOR)
    daily = budgets.per_day(monitor, START + 25 * SECOND, story.settings)
    assert daily.cost == pytest.approx(dollars)


@pytest.mark.parametrize(
    ("turns", "ago", "pause", "is_too_fast"),
    [
        (2, SECOND, 0, False),
        (3, SECOND, 2, False),
        (5, SECOND, 8, False),
        (29, SECOND, 60, False),
        (30, 10 * MINUTE, 0, True),
        (30, 2 * HOUR, 0, False),
    ],
)
def test_a_monitor_backs_off_and_then_pauses(turns, ago, pause, is_too_fast):
    times = [START - ago] * turns
    assert rate_limit.pause_after(times, START) == pause * SECOND
    assert rate_limit.is_too_fast(times, START) is is_too_fast


async def test_a_monitor_that_never_rests_is_paused_and_says_so(host, monkeypatch):
    monkeypatch.setattr(rate_limit, "TURNS_AN_HOUR", 2)
    spec = JobSpec("", Mode.INLINE, "", {"trigger": "while sleep 0.01; do echo x; done"})
    job = host.jobs.arm(await host.jobs.plan(host.chat, check_fields(spec, JobKind.MONITOR)))
    await host.until(lambda: host.store.jobs.get(job.id).paused)
    assert len(host.runs(job)) == 2
    assert "has started 2 turns within an hour" in host.cards("notice")[-1].text


@pytest.mark.parametrize(
    ("options", "checkpoint", "agents"),
    [
        ("", RunCheckpoint(), [CLAUDE]),
        ("model=m fallback=codex", RunCheckpoint(), [ModelChoice("claude", "m"), CODEX]),
        ("fallback=claude", RunCheckpoint(), [CLAUDE]),
        ("fallback=codex", RunCheckpoint(agent=CLAUDE), [CLAUDE, CODEX]),
        ("fallback=codex", RunCheckpoint(agent=CODEX, acted=True), [CODEX]),
    ],
)
def test_who_may_do_a_run(options, checkpoint, agents):
    assert (
        usage_limits.agents_for(Story(f"x spawn @daily {options}").job, CHAT, checkpoint) == agents
    )


@pytest.mark.parametrize(
    ("held", "ignores_usage_limit", "choice"),
    [
        ({CLAUDE: None, CODEX: None}, False, CLAUDE),
        ({CLAUDE: START, CODEX: None}, False, CODEX),
        ({CLAUDE: START, CODEX: None}, True, CLAUDE),
        ({CLAUDE: START + HOUR, CODEX: START}, False, START),
    ],
)
def test_who_does_it_at_a_limit(held, ignores_usage_limit, choice):
    assert usage_limits.first_free(held, ignores_usage_limit=ignores_usage_limit) == choice


def test_a_reset_that_has_passed_is_tried_ever_later():
    assert usage_limits.reset_time(START + HOUR, 5, START) == START + HOUR
    assert [usage_limits.reset_time(START, met, START) - START for met in (0, 3)] == [
        2 * SECOND,
        16 * SECOND,
    ]


def test_a_long_reason_keeps_its_first_and_last_line_in_a_row():
    reason = "setup= failed with exit code 1.\n" + "resolving\n" * 200 + "no such package\n"
    assert brief(reason) == "setup= failed with exit code 1. … no such package"
