"""The timer with the real store, on a clock that the test moves."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from kanna_ls.dispatch.dispatcher import Dispatcher
from kanna_ls.jobs.retention import RunRetention
from kanna_ls.jobs.sources import scheduler
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import RunStatus
from kanna_ls.store.runs import RunFilter
from tests.jobs.story import DAY, HOUR, MINUTE, SECOND, START, utc

ECHO = "trigger='echo ran'"


def fires(rooms, job):
    assert {run.status for run in rooms.runs(job)} <= {"completed"}
    return [run.scheduled_at for run in rooms.runs(job)]


async def test_eight_hours_of_sleep_make_one_card_and_no_burst(rooms):
    job = await rooms.arm(f"inline 0 * * * * {ECHO}")
    once = await rooms.arm(f"inline in 2h {ECHO}")
    await rooms.jump(HOUR + 59 * SECOND)
    await rooms.jump(8 * HOUR + 5 * MINUTE)
    await rooms.live(HOUR)
    assert fires(rooms, job) == [utc("2027-01-04 01:00"), utc("2027-01-04 10:00")]
    (card,) = rooms.cards("missed")
    assert (card.count, [each.command for each in card.actions]) == (8, ["kanna.job.run"])
    assert [run.late for run in rooms.runs(once)] == [True]


async def test_the_timer_follows_the_clock_and_the_zone_and_ends_what_expires(rooms):
    job = await rooms.arm(f"inline 0 9 * * * {ECHO} expires=3d")
    await rooms.live(DAY)
    rooms.zone_name = "America/New_York"
    await rooms.jump(30 * SECOND)
    await rooms.live(DAY)
    await rooms.jump(-30 * DAY)
    await rooms.live(DAY)
    assert fires(rooms, job) == [
        START + 9 * HOUR,
        START + DAY + 14 * HOUR,
        START - 28 * DAY + 14 * HOUR,
    ]
    assert sum("set back" in card.text for card in rooms.cards("notice")) == 1
    await rooms.live(3 * DAY)
    assert rooms.store.jobs.get(job.id).ended == "it has expired"


async def test_fires_that_a_lock_has_cost_name_it(rooms, monkeypatch):
    monkeypatch.setattr(scheduler, "RETRY_SECONDS", 0)
    await rooms.arm(f"inline @hourly {ECHO}")
    with closing(sqlite3.connect(rooms.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        rooms.time += HOUR
        timer = asyncio.create_task(rooms.parts[Scheduler].run())
        await asyncio.sleep(0)
        rooms.time += 5 * MINUTE
    await rooms.until(lambda: rooms.cards("missed"))
    timer.cancel()
    assert "because another program had locked the database" in rooms.cards("missed")[0].text


async def test_deleting_a_chat_deletes_the_runs_of_its_jobs(rooms):
    other = rooms.new_chat()
    kept = await rooms.arm(f"inline @hourly {ECHO}")
    for line in ("inline @hourly", "inline in 1h"):
        await rooms.arm(f"{line} {ECHO}", other)
    await rooms.live(2 * HOUR)
    await rooms.parts[Dispatcher].delete_chat(other.id)
    await rooms.until(lambda: rooms.store.runs.page(RunFilter(), None, 9)[0] == rooms.runs(kept))
    assert len(rooms.runs(kept)) == 2


DAMAGE = {
    "record": "'{'",
    "schedule": "json_set(body, '$.spec.schedule', 'every blue moon')",
    "options": "json_set(body, '$.spec.options.colour', 'red')",
    "time zone": "json_set(body, '$.cursor.timezone', 'Mars/Olympus')",
    "times": "json_set(body, '$.cursor.next_fire', '2027-01-04T01:00:00')",
}


async def test_an_unreadable_job_is_set_aside_and_reported_and_the_rest_fire(rooms):
    bad = {part: await rooms.arm(f"inline @hourly {ECHO}") for part in DAMAGE}
    good = await rooms.arm(f"inline @hourly {ECHO}")

    async def restart_after(*changes):
        await rooms.stop()
        with closing(sqlite3.connect(rooms.store.path)) as database, database:
            for job, body in changes:
                database.execute(f"UPDATE jobs SET body = {body} WHERE id = ?", [job.id])
        await rooms.start()

    await restart_after(*((bad[part], body) for part, body in DAMAGE.items()))
    await rooms.live(HOUR)
    assert fires(rooms, good) == [START + HOUR]
    assert rooms.jobs.select() == [rooms.store.jobs.get(good.id)]
    for part, job in bad.items():
        assert any(job.id in each and part in each for each in await rooms.jobs.restart_problems())
    with pytest.raises(UserError, match="set aside"):
        rooms.jobs.run(bad["record"].id)
    assert rooms.jobs.remove(bad["record"].id).ended

    await restart_after((bad["time zone"], "json_set(body, '$.cursor.timezone', 'UTC')"))
    assert sum("set aside" in card.text for card in rooms.cards("notice")) == len(DAMAGE)
    assert len(await rooms.jobs.restart_problems()) == len(DAMAGE) - 2
    await rooms.live(HOUR)
    assert fires(rooms, bad["time zone"])[-1] == START + 2 * HOUR


async def test_runs_are_found_by_project_status_and_time_and_pruned(rooms):
    good = await rooms.arm(f"inline @hourly {ECHO}")
    bad = await rooms.arm("inline @hourly trigger=no-such-program")
    await rooms.live(3 * HOUR)

    def found(**which):
        return [run.job_id for run in rooms.store.runs.page(RunFilter(**which), None, 100)[0]]

    assert len(found(project=good.project)) == 6
    assert found(project="/elsewhere") == []
    assert found(status=RunStatus.FAILED, since=START + 2 * HOUR) == [bad.id] * 2

    rooms.jobs.pause_all(rooms.jobs.select())
    await rooms.jump(400 * DAY)
    await rooms.parts[RunRetention].prune_runs()
    assert len(found()) == 6

    (rooms.folder / "config.toml").write_text('jobs.keep_runs = "1d"')
    await rooms.parts[RunRetention].prune_runs()
    assert found() == []
    assert "last run failed" in rooms.jobs.listing(rooms.chat.id)
