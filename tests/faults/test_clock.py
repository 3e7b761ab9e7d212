"""The host's own rooms, on a clock that the test moves."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from kanna_ls.host.wiring import wired
from kanna_ls.jobs.clock import Zone
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.model.turn import Permissions

SECOND, MINUTE, HOUR, DAY = (
    timedelta(**{unit: 1}) for unit in ("seconds", "minutes", "hours", "days")
)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


class Simulation:
    """The clock, and one job that follows it."""

    def __init__(self):
        self.time, self.zone_name = utc("2027-01-04 00:00"), "UTC"

    def now(self):
        return self.time

    def zone(self):
        return Zone(self.zone_name)

    async def arm(self, schedule, **options):
        spec = JobSpec("", Mode.INLINE, schedule, {"trigger": "echo ran", **options})
        jobs = self.rooms.core.jobs
        self.job = jobs.arm(await jobs.plan(self.chat.id, spec))

    async def jump(self, step):
        """As a machine does that sleeps, or whose clock is set."""
        self.time += step
        while self.rooms.scheduler.tick():
            pass
        await self.rooms.runner.until_idle(self.job.id)

    async def live(self, span):
        """As the timer does: wake for every fire."""
        end = self.time + span
        while self.time < end:
            await self.jump(min(self.store.jobs.next_wake() or end, end) - self.time)

    @property
    def runs(self):
        return self.store.runs.page(self.job.id, None, 1000)[0]

    @property
    def fires(self):
        assert {run.status for run in self.runs} <= {"completed"}
        return [run.scheduled_at for run in self.runs]

    def cards(self, kind):
        entries, _ = self.store.entries.page(self.chat.id, None, 1000)
        return [entry for entry in entries if entry.kind == kind]


@pytest.fixture
async def sim(tmp_path, monkeypatch):
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    environment = {"HOME": str(tmp_path), "KANNA_LS_HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    sim = Simulation()
    async with wired(sim) as sim.rooms:
        core = sim.rooms.core
        sim.store = core.store
        core.services.projects.record_environment(str(tmp_path), environment)
        sim.chat = core.machinery.chats.add(str(tmp_path), "", "claude", None, Permissions.ASK)
        yield sim


async def test_eight_hours_of_sleep_make_one_card_and_no_burst(sim):
    await sim.arm("0 * * * *")
    await sim.live(HOUR)
    await sim.jump(8 * HOUR + 5 * MINUTE)
    await sim.live(HOUR)
    assert sim.fires == [utc("2027-01-04 01:00"), utc("2027-01-04 10:00")]
    (card,) = sim.cards("missed")
    assert (card.count, [each.command for each in card.actions]) == (8, ["kanna.job.run"])


async def test_a_fire_under_a_minute_late_still_runs(sim):
    await sim.arm("0 * * * *")
    await sim.jump(HOUR + 59 * SECOND)
    assert (sim.fires, sim.cards("missed")) == ([utc("2027-01-04 01:00")], [])


@pytest.mark.parametrize(
    ("schedule", "options", "fires", "missed"),
    [
        ("0 */3 * * *", {"catchup": "2h"}, ["2027-01-04 06:00"], [1]),
        ("0 */3 * * *", {"catchup": "1h"}, [], [2]),
        ("in 20m", {}, ["2027-01-04 00:20"], []),
    ],
)
async def test_what_is_owed_after_sleep_runs_once_and_late(sim, schedule, options, fires, missed):
    await sim.arm(schedule, **options)
    await sim.jump(8 * HOUR)
    assert sim.fires == list(map(utc, fires))
    assert all(run.late for run in sim.runs)
    assert [card.count for card in sim.cards("missed")] == missed


@pytest.mark.parametrize(("schedule", "count"), [("every 1s", 31_535_999), ("* * * * *", 525_599)])
async def test_a_year_of_missed_fires_is_counted(sim, schedule, count):
    await sim.arm(schedule)
    await sim.jump(365 * DAY)
    assert [card.count for card in sim.cards("missed")] == [count]
    assert sim.fires == [sim.time]


async def test_a_clock_set_back_repeats_nothing(sim):
    await sim.arm("0 * * * *")
    await sim.live(3 * HOUR)
    await sim.jump(-2.5 * HOUR)
    await sim.live(3.5 * HOUR)
    assert [fire.hour for fire in sim.fires] == [1, 2, 3, 4]


async def test_a_clock_set_back_by_days_anchors_anew(sim):
    await sim.arm("every 1h")
    await sim.live(HOUR)
    await sim.jump(-30 * DAY)
    await sim.live(HOUR)
    assert sim.fires == [utc("2027-01-04 01:00"), sim.time]
    assert sum("set back" in card.text for card in sim.cards("notice")) == 1


@pytest.mark.parametrize(("options", "hours"), [({}, [9, 14]), ({"tz": "UTC"}, [9, 9])])
async def test_a_job_follows_the_hosts_zone_unless_it_names_one(sim, options, hours):
    await sim.arm("0 9 * * *", **options)
    await sim.live(DAY)
    sim.zone_name = "America/New_York"
    await sim.jump(30 * SECOND)
    await sim.live(DAY)
    assert [fire.astimezone(UTC).hour for fire in sim.fires] == hours


@pytest.mark.parametrize("zone", ["Europe/Berlin", "CET-1CEST,M3.5.0,M10.5.0/3"])
@pytest.mark.parametrize(
    ("start", "fires"),
    [
        ("2027-03-27 00:00", ["03-27 01:30", "03-28 01:00", "03-29 00:30"]),
        ("2027-10-30 00:00", ["10-30 00:30", "10-31 00:30", "11-01 01:30"]),
    ],
)
async def test_a_daily_job_runs_once_on_the_night_the_clocks_change(sim, zone, start, fires):
    sim.time, sim.zone_name = utc(start), zone
    await sim.arm("30 2 * * *")
    await sim.live(2.5 * DAY)
    assert sim.fires == [utc(f"2027-{fire}") for fire in fires]


async def test_time_spent_paused_is_not_missed_and_a_job_expires(sim):
    await sim.arm("every 24h", expires="7d")
    sim.rooms.core.jobs.pause(sim.job.id)
    await sim.jump(3.5 * DAY)
    sim.rooms.core.jobs.resume(sim.job.id)
    await sim.live(7 * DAY)
    assert [fire.day for fire in sim.fires] == [8, 9, 10]
    assert sim.cards("missed") == []
    assert sim.store.jobs.get(sim.job.id).ended == "it has expired"
