"""The timer with the real store, on a clock that the test moves."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from kanna_ls.dispatch.dispatcher import Dispatcher
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.jobs.retention import RunRetention
from kanna_ls.jobs.sources import scheduler
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.jobs.validation import JobValidator
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import RunStatus
from kanna_ls.store.runs import RunFilter
from tests.jobs.story import DAY, HOUR, MINUTE, SECOND, START, utc

ECHO = "trigger='echo ran'"


def fires(host, job):
    assert {run.status for run in host.runs(job)} <= {"completed"}
    return [run.scheduled_at for run in host.runs(job)]


async def test_eight_hours_of_sleep_make_one_card_and_no_burst(host):
    job = await host.arm(f"inline 0 * * * * {ECHO}")
    once = await host.arm(f"inline in 2h {ECHO}")
    await host.jump(HOUR + 59 * SECOND)
    await host.jump(8 * HOUR + 5 * MINUTE)
    await host.live(HOUR)
    assert fires(host, job) == [utc("2027-01-04 01:00"), utc("2027-01-04 10:00")]
    (card,) = host.cards("missed")
    assert (card.count, [each.command for each in card.actions]) == (8, ["kanna.job.run"])
    assert [run.late for run in host.runs(once)] == [True]


async def test_the_timer_follows_the_clock_and_the_zone_and_ends_what_expires(host):
    job = await host.arm(f"inline 0 9 * * * {ECHO} expires=3d")
    await host.live(DAY)
    host.zone_name = "America/New_York"
    await host.jump(30 * SECOND)
    await host.live(DAY)
    await host.jump(-30 * DAY)
    await host.live(DAY)
    assert fires(host, job) == [
        START + 9 * HOUR,
        START + DAY + 14 * HOUR,
        START - 28 * DAY + 14 * HOUR,
    ]
    assert sum("set back" in card.text for card in host.cards("notice")) == 1
    await host.live(3 * DAY)
    assert host.store.jobs.get(job.id).ended == "it has expired"


async def test_fires_that_a_lock_has_cost_name_it(host, monkeypatch):
    monkeypatch.setattr(scheduler, "RETRY_SECONDS", 0)
    await host.arm(f"inline @hourly {ECHO}")
    with closing(sqlite3.connect(host.store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        host.time += HOUR
        timer = asyncio.create_task(host.container[Scheduler].run())
        await asyncio.sleep(0)
        host.time += 5 * MINUTE
    await host.until(lambda: host.cards("missed"))
    timer.cancel()
    assert "because another program had locked the database" in host.cards("missed")[0].text


async def test_deleting_a_chat_deletes_the_runs_of_its_jobs(host):
    other = host.new_chat()
    kept = await host.arm(f"inline @hourly {ECHO}")
    for line in ("inline @hourly", "inline in 1h"):
        await host.arm(f"{line} {ECHO}", other)
    await host.live(2 * HOUR)
    await host.container[Dispatcher].delete_chat(other.id)
    await host.until(lambda: host.store.runs.page(RunFilter(), None, 9)[0] == host.runs(kept))
    assert len(host.runs(kept)) == 2


DAMAGE = {
    "record": "'{'",
    "schedule": "json_set(body, '$.spec.schedule', 'every blue moon')",
    "options": "json_set(body, '$.spec.options.colour', 'red')",
    "time zone": "json_set(body, '$.cursor.timezone', 'Mars/Olympus')",
    "times": "json_set(body, '$.cursor.next_fire', '2027-01-04T01:00:00')",
}


async def test_an_unreadable_job_is_set_aside_and_reported_and_the_rest_fire(host):
    bad = {part: await host.arm(f"inline @hourly {ECHO}") for part in DAMAGE}
    good = await host.arm(f"inline @hourly {ECHO}")

    async def restart_after(*changes):
        await host.stop()
        with closing(sqlite3.connect(host.store.path)) as database, database:
            for job, body in changes:
                database.execute(f"UPDATE jobs SET body = {body} WHERE id = ?", [job.id])
        await host.start()

    await restart_after(*((bad[part], body) for part, body in DAMAGE.items()))
    await host.live(HOUR)
    assert fires(host, good) == [START + HOUR]
    assert host.jobs.select() == [host.store.jobs.get(good.id)]
    for part, job in bad.items():
        assert any(
            job.id in each and part in each
            for each in await host.container[JobValidator].restart_problems()
        )
    with pytest.raises(UserError, match="set aside"):
        host.jobs.run(bad["record"].id)
    assert host.jobs.remove(bad["record"].id).ended

    await restart_after((bad["time zone"], "json_set(body, '$.cursor.timezone', 'UTC')"))
    assert sum("set aside" in card.text for card in host.cards("notice")) == len(DAMAGE)
    assert len(await host.container[JobValidator].restart_problems()) == len(DAMAGE) - 2
    await host.live(HOUR)
    assert fires(host, bad["time zone"])[-1] == START + 2 * HOUR


async def test_runs_are_found_by_project_status_and_time_and_pruned(host):
    good = await host.arm(f"inline @hourly {ECHO}")
    bad = await host.arm("inline @hourly trigger=no-such-program")
    await host.live(3 * HOUR)

    def found(**which):
        return [run.job_id for run in host.store.runs.page(RunFilter(**which), None, 100)[0]]

    assert len(found(project=good.project)) == 6
    assert found(project="/elsewhere") == []
    assert found(status=RunStatus.FAILED, since=START + 2 * HOUR) == [bad.id] * 2

    host.jobs.pause_all(host.jobs.select())
    await host.jump(400 * DAY)
    await host.container[RunRetention].prune_runs()
    assert len(found()) == 6

    (host.folder / "config.toml").write_text('jobs.keep_runs = "1d"')
    await host.container[RunRetention].prune_runs()
    assert found() == []
    assert "last run failed" in host.container[JobStatus].listing(host.chat.id)
