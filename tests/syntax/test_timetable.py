import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from kanna_ls.syntax.timetable import check_schedule, timetable
from tests.cases import rows

at = datetime.fromisoformat
BERLIN = ZoneInfo("Europe/Berlin")
NOON = at("2025-06-02T12:00+02:00")


def fires(schedule, zone, after, count):
    found = timetable(schedule, zone, after).upcoming(after, count)
    return [fire.astimezone(zone).isoformat() for fire in found]


@pytest.mark.parametrize("row", rows("next_fire"), ids=lambda row: row["kind"])
def test_the_labelled_fires(row):
    zone, after = ZoneInfo(row["tz"]), at(row["after"])
    assert fires(row["schedule"], zone, after, 5) == row["next"]
    table = timetable(row["schedule"], zone, after)
    for number, fire in enumerate(map(at, row["next"]), 1):
        assert (table.count(after, fire), table.last_until(after, fire)) == (number, fire)
        assert table.count(after, fire - timedelta(microseconds=1)) == number - 1


@pytest.mark.parametrize(
    ("schedule", "after", "expected"),
    [
        # 02:00 becomes 03:00.
        ("30 2 * * *", "03-30T00:00+01:00", ["03-30T03:00+02:00", "03-31T02:30+02:00"]),
        ("0,30 2 * * *", "03-30T00:00+01:00", ["03-30T03:00+02:00", "03-31T02:00+02:00"]),
        ("*/30 2 * * *", "03-30T00:00+01:00", ["03-31T02:00+02:00", "03-31T02:30+02:00"]),
        ("every 1h", "03-30T00:30+01:00", ["03-30T01:30+01:00", "03-30T03:30+02:00"]),
        ("at 02:30", "03-30T00:00+01:00", ["03-30T03:00+02:00"]),
        ("30 2 30 3 *", "01-01T00:00+01:00", ["03-30T03:00+02:00"]),
        ("0 9 1 7 *", "01-01T00:00+01:00", ["07-01T09:00+02:00"]),
        # 03:00 becomes 02:00.
        ("30 2 * * *", "10-26T00:00+02:00", ["10-26T02:30+02:00", "10-27T02:30+01:00"]),
        ("30 2 * * *", "10-26T02:10+01:00", ["10-27T02:30+01:00"]),
        ("30 * * * *", "10-26T02:00+02:00", ["10-26T02:30+02:00", "10-26T02:30+01:00"]),
        ("*/40 2 26 10 *", "10-26T02:50+02:00", ["10-26T02:00+01:00", "10-26T02:40+01:00"]),
        ("*/40 2 26 10 *", "01-01T00:00+01:00", ["10-26T02:00+02:00", "10-26T02:40+02:00"]),
        ("every 24h", "10-25T09:00+02:00", ["10-26T08:00+01:00"]),
        ("at 02:30", "10-26T02:40+02:00", ["10-27T02:30+01:00"]),
    ],
)
def test_clock_changes_in_berlin(schedule, after, expected):
    assert fires(schedule, BERLIN, at(f"2025-{after}"), len(expected)) == [
        at(f"2025-{each}").isoformat() for each in expected
    ]


CHANGES = [
    ("Europe/Berlin", "2025-03-30T01:00Z"),
    ("Europe/Berlin", "2025-10-26T01:00Z"),
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),
    ("America/Havana", "2025-03-09T05:00Z"),
    ("America/Havana", "2025-11-02T05:00Z"),
    ("Pacific/Chatham", "2024-04-06T14:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]


def test_stepping_and_counting_agree_and_fires_strictly_increase():
    chance = random.Random(3)
    for _ in range(600):
        name, change = chance.choice(CHANGES)
        zone, change = ZoneInfo(name), at(change)
        local = change.astimezone(zone)
        fields = [
            ["0", "*/20", "59"],
            ["0", "*", "30", "*/25", "15,45"],
            ["*", "0", "2", "1-3", "*/2", "23"],
            ["*", "*/2", str(local.day), str(max(local.day - 1, 1)), "29"],
            ["*", str(local.month), "2"],
            ["*", "*", "sun", "1-5"],
        ]
        schedule = " ".join(map(chance.choice, fields))
        if check_schedule(schedule):
            continue
        after = change - timedelta(seconds=chance.randint(-1, 3) * chance.choice([1, 1_700, 4e5]))
        table = timetable(schedule, zone, after)
        times = [after, *table.upcoming(after, 4)]
        assert len(times) == 5
        for earlier, later in pairwise(times):
            case = (schedule, name, earlier)
            assert earlier < later, case
            assert (table.count(earlier, later), table.last_until(earlier, later)) == (1, later), (
                case
            )


# The walk knows no rule for a fixed time that is skipped, and Apia skipped a whole day.
@pytest.mark.parametrize(("name", "change"), CHANGES[:-1])
def test_fires_near_a_clock_change_and_far_from_it_match_a_walk_over_real_time(name, change):
    zone = ZoneInfo(name)
    walk = [at(change) + timedelta(minutes=15 * step) for step in range(-12 * 96, 12 * 96)]
    clock = [each.astimezone(zone) for each in walk]
    for schedule, matches in {
        "*/30 2 * * *": lambda local: local.hour == 2 and local.minute in (0, 30),
        "15 */12 * * sun": lambda local: f"{local:%w %I:%M}" == "0 12:15",
        "45 18 * * *": lambda local: f"{local:%H:%M}" == "18:45",
    }.items():
        expected = [each for each, local in zip(walk, clock, strict=True) if matches(local)]
        table = timetable(schedule, zone, walk[0])
        for after in walk[::17]:
            until = min(after + timedelta(days=2), walk[-1])
            later = [fire for fire in expected if fire > after]
            soon = [fire for fire in later if fire <= until]
            assert not later or table.next_after(after) == later[0], (schedule, after)
            assert table.count(after, until) == len(soon), (schedule, after)
            assert table.last_until(after, until) == max(soon, default=None), (schedule, after)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("* * * * * *", 365 * 86_400), ("every 1s", 365 * 86_400), ("30 2 * * *", 365)],
)
def test_a_year_of_fires_is_counted_without_stepping(schedule, expected):
    table = timetable(schedule, BERLIN, NOON)
    assert table.count(NOON, NOON + timedelta(days=365)) == expected
    assert table.count(NOON, NOON - timedelta(days=1)) == 0


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("in 20m", ["2025-06-02T12:20:00+02:00"]),
        ("at 15:00", ["2025-06-02T15:00:00+02:00"]),
        ("at 12:00", ["2025-06-03T12:00:00+02:00"]),
        ("at 2027-01-05 9:00", ["2027-01-05T09:00:00+01:00"]),
        ("at 2020-01-05T09:00", []),
    ],
)
def test_a_one_shot_fires_at_most_once(schedule, expected):
    assert fires(schedule, BERLIN, NOON, 3) == expected


@pytest.mark.parametrize(
    ("schedule", "least", "most"),
    [
        ("@daily", 0, 1_800),
        ("*/10 * * * *", 0, 300),
        ("every 1s", 0, 0),
        ("at 15:30", -90, -1),
        ("at 15:31", 0, 0),
    ],
)
def test_jitter_fills_its_bounds(schedule, least, most):
    table = timetable(schedule, BERLIN, NOON)
    shifts = [table.jitter(f"cron-{number}").total_seconds() for number in range(500)]
    slack = (most - least) / 10
    assert least <= min(shifts) <= least + slack
    assert most - slack <= max(shifts) <= most


@pytest.mark.parametrize(
    ("schedule", "words", "rate"),
    [
        ("every 5m", "every 5 minutes", "288 runs a day"),
        ("every 90m", "every 90 minutes", "16 runs a day"),
        ("every 1h", "every hour", "24 runs a day"),
        ("* * * * * *", "every second", "86,400 runs a day"),
        ("*/30 * * * * *", "every 30 seconds", "2,880 runs a day"),
        ("*/7 * * * *", "at minutes 0, 7, 14 … 56 of every hour", "216 runs a day"),
        ("@daily", "every day at 00:00", "1 run a day"),
        ("@weekly", "at 00:00, every Sunday", "1 run a week"),
        ("@monthly", "at 00:00, on the 1st of every month", "1 run a month"),
        ("0 9 * * 1-5", "at 09:00, Monday to Friday", "5 runs a week"),
        ("0 9 * * sat-sun", "at 09:00, every Saturday and Sunday", "2 runs a week"),
        (
            "*/15 9-17 * * 1-5",
            "every 15 minutes from 09:00 to 17:45, Monday to Friday",
            "about 26 runs a day",
        ),
        ("0 9 13 * fri", "at 09:00, on the 13th and every Friday", "about 5 runs a month"),
        ("0 0 29 2 *", "at 00:00, on the 29th of February", "about 1 run every 4 years"),
        ("in 20m", "once, on Mon 2 Jun 2025 at 10:20", "1 run"),
    ],
)
def test_schedules_in_words(schedule, words, rate):
    table = timetable(schedule, UTC, NOON)
    assert (table.describe(), table.rate_words()) == (words, rate)
