"""Which ticks run and which are missed, as the clock jumps and the zone changes."""

import pytest

from kanna_ls.jobs.policy import lifecycle
from kanna_ls.jobs.policy.ticks import advanced, due_ticks
from kanna_ls.model.errors import UserError
from tests.jobs.story import DAY, HOUR, MINUTE, SECOND, START, Story, checked, utc


def claim(story, step):
    """As the timer does once the clock has moved by `step`."""
    story.now += step
    if due := due_ticks(story.job, story.now, story.now - MINUTE):
        story.job = advanced(story.job, due.next_fire, story.now)
    return due


def fires(story, count):
    """As the timer does when it wakes for every fire."""
    return [claim(story, story.job.cursor.next_fire - story.now).fire for _ in range(count)]


@pytest.mark.parametrize(
    ("schedule", "sleep", "fire", "late", "missed", "overtaken"),
    [
        ("0 * * * *", HOUR + 59 * SECOND, HOUR, False, 0, 0),
        ("0 * * * *", 8 * HOUR + 5 * MINUTE, None, False, 8, 0),
        ("0 */3 * * * catchup=2h", 8 * HOUR, 6 * HOUR, True, 1, 0),
        ("0 */3 * * * catchup=1h", 8 * HOUR, None, False, 2, 0),
        ("in 20m", 8 * HOUR, 20 * MINUTE, True, 0, 0),
        ("every 1s", 5 * SECOND, 5 * SECOND, False, 0, 4),
        ("every 1s", 365 * DAY, 365 * DAY, False, 31_535_999, 0),
        ("* * * * *", 365 * DAY, 365 * DAY, False, 525_599, 0),
        ("@hourly expires=3h catchup=1d", 8 * HOUR, None, False, 2, 0),
    ],
)
def test_what_a_sleep_leaves(schedule, sleep, fire, late, missed, overtaken):
    due = claim(Story(f"x spawn {schedule}"), sleep)
    assert due.fire == (fire and START + fire)
    assert (due.late, due.missed, due.overtaken) == (late, missed, overtaken)


def test_a_clock_set_back_repeats_nothing():
    story = Story("x spawn 0 * * * *")
    fires(story, 3)
    assert claim(story, -2.5 * HOUR) is None
    assert lifecycle.follow_clock(story.job, story.now, "UTC") is None
    assert fires(story.tell("pause resume"), 1) == [START + 4 * HOUR]


def test_a_clock_set_back_by_days_anchors_anew():
    story = Story("x spawn every 1h")
    fires(story, 1)
    story.now -= 30 * DAY
    story.take(lifecycle.follow_clock(story.job, story.now, "UTC"))
    assert (story.job.cursor.next_fire, story.told("clock_reset")) == (story.now + HOUR, [True])


@pytest.mark.parametrize(("options", "hour"), [("", 14), ("tz=UTC", 9)])
def test_a_job_follows_the_hosts_zone_unless_it_names_one(options, hour):
    story = Story(f"x spawn 0 9 * * * {options}")
    if decision := lifecycle.follow_clock(story.job, story.now, "America/New_York"):
        story.take(decision)
    assert fires(story, 1) == [START + hour * HOUR]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"])
@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2027-03-27 00:00", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        ("2027-10-30 00:00", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),
    ],
)
def test_a_daily_job_runs_once_on_the_night_the_clocks_change(zone, start, expected):
    story = Story("x spawn 30 2 * * *", utc(start), zone)
    assert fires(story, 3) == [utc(f"2027-{fire}") for fire in expected]


def test_time_spent_paused_is_not_missed():
    story = Story("x spawn every 24h").tell("pause")
    assert claim(story, 3.5 * DAY) is None
    assert fires(story.tell("resume"), 1) == [START + 4 * DAY]


@pytest.mark.parametrize(
    ("line", "next_fire"),
    [("y inline every 2h", 2 * HOUR), ("x spawn every 1h", HOUR), ("x spawn in 1h", 1.5 * HOUR)],
)
def test_an_update_keeps_an_intervals_anchor(line, next_fire):
    job = lifecycle.revised(Story("x spawn every 2h").job, checked(line), START + HOUR / 2, "UTC")
    assert job.cursor.next_fire == START + next_fire


@pytest.mark.parametrize(
    ("line", "cause"),
    [("x spawn @daily runs=1", "has had 1 already"), ("x spawn at 2020-01-01 09:00", "has passed")],
)
def test_an_update_that_could_never_fire_is_refused(line, cause):
    story = Story("x spawn @daily").tell("ok")
    with pytest.raises(UserError, match=cause):
        lifecycle.revised(story.job, checked(line), story.now, "UTC")
