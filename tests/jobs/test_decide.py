"""What becomes of a job and its runs, as tables."""

import pytest

from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Fired, JobDone, Progressed
from kanna_ls.jobs.policy.states import ImpossibleMove
from kanna_ls.jobs.policy.stop_conditions import loop_ending
from kanna_ls.model.check import Check, Verdict
from kanna_ls.model.job import Cause, Report, RunCheckpoint, RunNotes, RunStatus
from tests.jobs.story import Story

PLAIN, GATED, ONCE = "x spawn every 1m", "x spawn every 1m trigger=t", "x inline in 1m"


@pytest.mark.parametrize(
    ("line", "steps", "history"),
    [
        (PLAIN, "fire", "queued"),
        (PLAIN, "fire begin fire fire complete", "completed overlap×2"),
        (PLAIN, "fire begin fire by_hand", "running overlap overlap"),
        (PLAIN, "fire begin fire complete fire begin fire", "completed overlap running overlap"),
        (PLAIN, "fire no_key fire no_key fire no_key", "provider_not_ready×3"),
        (PLAIN, "fire_busy fire_busy ok fire_busy", "chat_busy×2 completed chat_busy"),
        (PLAIN, "fire_busy pause resume fire_busy", "chat_busy chat_busy"),
        (PLAIN, "fire pause", "paused_first"),
        (PLAIN, "fire remove", "ended_first"),
        (PLAIN, "by_hand pause begin complete", "completed"),
        (PLAIN, "fire begin pause complete", "completed"),
        (GATED, "fire", ""),
        (GATED, "fire_busy begin", "running"),
        (GATED, "fire unmet fire unmet", "unmet×2"),
        (GATED, "fire fire fire unmet", "unmet×3"),
        (GATED, "fire begin fire", "running overlap"),
        (GATED, "fire unmet by_hand unmet", "unmet unmet"),
        (GATED, "fire pause", "stopped_first"),
        (f"{PLAIN} budget=2k", "ok ok fire fire", "completed completed budget_spent×2"),
        (f"{PLAIN} budget=0.5usd", "ok by_hand", "completed budget_spent"),
        (f"{PLAIN} budget=1k", "ok next_day ok", "completed completed"),
        (PLAIN, "fire begin crash", "cut_off"),
        (PLAIN, "fire begin upgrade", "cut_off"),
        (PLAIN, "fire crash", "cut_off"),
        (PLAIN, "fire upgrade", "queued"),
        (GATED, "fire upgrade", "cut_off"),
        (ONCE, "fire crash", "queued"),
        (PLAIN, "fire begin hold", "queued"),
        (PLAIN, "fire begin hold crash fire begin complete", "completed overlap"),
        (GATED, "fire hold crash", "queued"),
        (PLAIN, "fire begin hold begin crash", "cut_off"),
        (PLAIN, "fire begin hold pause", "queued"),
        (PLAIN, "fire hold pause", "paused_first"),
        (PLAIN, "fire begin hold remove", "ended_while_held"),
        ("loop", "fire crash", ""),
        ("goal", "fire crash", "host_stopped_first"),
    ],
)
def test_what_each_fire_becomes(line, steps, history):
    assert Story(line).tell(steps).history == history


@pytest.mark.parametrize(
    ("line", "steps", "standing"),
    [
        (PLAIN, "bad bad bad bad", ""),
        (f"{PLAIN} failures=2", "bad ok bad", ""),
        (f"{PLAIN} failures=2", "bad bad", "paused: 2 runs in a row failed"),
        (f"{PLAIN} failures=2", "bad bad resume bad", ""),
        (f"{PLAIN} runs=2", "ok bad", "it has had its 2 runs"),
        (f"{PLAIN} runs=2", "ok fire_busy fire pause resume", ""),
        (ONCE, "ok", "it has had its one run"),
        (ONCE, "by_hand begin complete", ""),
        (ONCE, "fire_busy", "paused: chat was busy"),
        (ONCE, "fire_busy resume ok", "it has had its one run"),
        (ONCE, "fire pause resume ok", "it has had its one run"),
        (
            f"{ONCE} trigger=t",
            "fire unmet",
            "its one fire was skipped: the trigger's condition was not met",
        ),
        (PLAIN, "fire press_stop", ""),
        (ONCE, "fire press_stop", "paused: you stopped it"),
        (ONCE, "fire press_stop resume ok", "it has had its one run"),
        ("loop", "fire press_stop", "paused: you stopped it"),
        ("goal runs=2", "fire begin hold begin hold begin hold begin complete", ""),
        ("loop", "bad bad", ""),
        ("loop", "bad bad bad", "3 runs in a row failed"),
        ("loop failures=1", "bad", "1 run in a row failed"),
        ("loop runs=1", "ok", ""),
        ("loop", "fire begin stop", "paused: its turn was stopped"),
        ("loop", "fire no_key", "paused: no key"),
        ("goal runs=2", "ok ok", "the goal was not met in 2 turns"),
        ("goal runs=1", "fire begin meet_goal", "the goal is met: fine"),
        ("goal", "fire begin give_up", "the goal is blocked: fine"),
        (PLAIN, "fire begin meet_goal", ""),
    ],
)
def test_when_a_job_pauses_or_ends(line, steps, standing):
    assert Story(line).tell(steps).standing == standing


@pytest.mark.parametrize(
    ("line", "steps", "failures", "recoveries"),
    [
        (PLAIN, "bad bad bad ok", 1, 1),
        (PLAIN, "bad ok bad ok", 2, 2),
        (PLAIN, "bad fire begin stop bad", 1, 0),
        # An unmet condition is a recovery only of the trigger.
        (GATED, "fire break_gate fire unmet", 1, 1),
        (GATED, "bad fire unmet", 1, 0),
    ],
)
def test_only_the_first_failure_and_the_recovery_are_told(line, steps, failures, recoveries):
    story = Story(line).tell(steps)
    assert sum(story.told("started_failing")) == failures
    assert sum(story.told("recovered")) == recoveries


@pytest.mark.parametrize(
    ("steps", "remembered"),
    [("fire unmet", "digest"), ("ok", "digest"), ("bad", None), ("fire no_key", None)],
)
def test_a_change_counts_until_it_has_been_acted_on(steps, remembered):
    assert Story(f"{GATED} on=changed").tell(steps).job.stats.last_result == remembered


@pytest.mark.parametrize(("on", "is_cleared"), [("non_empty", True), ("changed", False)])
def test_an_unmet_condition_clears_the_problems(on, is_cleared):
    story = Story(f"{GATED} to=problems on={on}").tell("fire unmet")
    assert story.told("findings") == [None, () if is_cleared else None]


@pytest.mark.parametrize(
    ("line", "report", "is_unread"),
    [
        (PLAIN, None, False),
        (PLAIN, Report("x"), False),
        (PLAIN, Report("x", attention=True), True),
        ("goal", None, True),
        ("goal", Report("x"), False),
    ],
)
def test_a_run_that_is_fine_leaves_no_mark(line, report, is_unread):
    story = Story(line).tell("fire begin")
    story.complete(report)
    assert any(story.told("unread_chats")) == is_unread


@pytest.mark.parametrize(
    ("options", "notes", "memory"),
    [
        ("", ["a"], None),
        ("notes", ["a", "b"], RunNotes("said", "b")),
        ("notes", ["a", None], RunNotes("said", "a")),
        ("notes", ["a", ""], RunNotes("said", None)),
    ],
)
def test_notes_are_the_last_that_were_passed(options, notes, memory):
    story = Story(f"{PLAIN} {options}")
    for each in notes:
        story.tell("fire begin").complete(Report("said", notes=each))
    assert story.tell("bad").job.stats.memory == memory


@pytest.mark.parametrize(
    ("rounds", "exit_code", "words"),
    [
        (1, 1, None),
        (2, 0, "the verify command passes after 2 rounds"),
        (2, 1, "the verify command still fails after 2 rounds"),
    ],
)
def test_a_loop_ends_by_its_verify_command(rounds, exit_code, words):
    story = Story("loop", loop_rounds=2).tell("ok " * rounds + "fire")
    if reason := loop_ending(
        story.job, Check(Verdict.FAILED if exit_code else Verdict.VERIFIED), story.settings
    ):
        story.happen(JobDone(reason))
    assert (story.job.ended, story.history) == (words, " ".join(["completed"] * rounds))


def test_a_goal_stops_at_the_budget_of_the_job_that_pays():
    payer, goal = Story(f"{PLAIN} budget=1k").tell("ok"), Story("goal")
    goal.now = payer.now
    goal.happen(Fired(payers=(payer.job,)), goal.new_run())
    assert goal.standing == "paused: its budget of 1k tokens a day is spent"


def test_an_event_that_the_table_does_not_allow_is_a_fault():
    story = Story(PLAIN).tell("ok")
    with pytest.raises(ImpossibleMove):
        story.happen(Progressed(RunCheckpoint(), status=RunStatus.WAITING), story.runs["run-0"])


def test_every_cause_is_stored_by_its_name_and_has_words():
    assert [each for each in Cause if each != each.name.lower() or not each.words] == []
    assert Reason.of(Cause.TURN_FAILED, "{0} stays").words == "{0} stays"
