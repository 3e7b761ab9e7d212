"""Jobs that an earlier format has stored."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from attrs import evolve

from kanna_ls.jobs.results.messages import edit_line
from kanna_ls.model.errors import UserError
from kanna_ls.model.spec import JobPatch, JobSpec, Mode
from kanna_ls.syntax.checked import check_patch
from kanna_ls.syntax.message import parse_message
from tests.faults.released import RELEASED
from tests.jobs.story import Story


async def test_unreadable_rows_of_format_1_fail_neither_the_migration_nor_the_rest(host):
    await host.stop()
    shutil.copyfile(RELEASED / "0.1.0.db", host.store.path)
    with closing(sqlite3.connect(host.store.path)) as database, database:
        query = "SELECT id FROM jobs WHERE NOT ended ORDER BY rowid"
        broken, bare, filed, *rest = (job_id for (job_id,) in database.execute(query))
        for job_id, body in [
            (broken, "'{'"),
            (bare, "json_remove(body, '$.permissions')"),
            (filed, "json_set(body, '$.file', '/jobs.kanna', '$.block', 'heron')"),
        ]:
            database.execute(f"UPDATE jobs SET body = {body} WHERE id = ?", [job_id])
        database.execute("UPDATE runs SET body = '[' WHERE seq = 1")
    await host.start()
    assert list(host.store.jobs.aside) == [broken, bare]
    assert [job.id for job in host.jobs.select()] == [filed, *rest]
    assert host.jobs.find("heron").id == filed


async def test_an_unreadable_item_change_or_worktree_does_not_keep_the_host_from_starting(host):
    job = await host.arm("spawn @yearly trigger='echo fine'")
    await host.stop()
    with closing(sqlite3.connect(host.store.path)) as database, database:
        database.execute("INSERT INTO inbox VALUES ('cron-x', 'failed', '{')")
        database.execute("INSERT INTO worktrees VALUES ('cron-x', 'cron-x', NULL, '{}')")
        database.execute(
            "INSERT INTO changes VALUES (NULL, 'change-x', '/', 'c', NULL, 'open', 0, 0, NULL, '[')"
        )
    await host.start()
    assert (await host.run_now(job)).summary == "fine"


async def test_isolated_jobs_and_waiting_runs_of_format_2_go_on_as_they_were(host):
    await host.stop()
    shutil.copyfile(RELEASED / "0.2.0.db", host.store.path)
    progress = {"lines": "disk full", "agent": {"provider": "codex"}, "acted": True}
    progress["verification"] = {"passed": False, "output": "no"}
    with closing(sqlite3.connect(host.store.path)) as database, database:
        query = "SELECT id, chat_id FROM jobs WHERE name = 'maker'"
        [(job_id, chat_id)] = database.execute(query)
        held = {"id": "run-held", "job_id": job_id, "chat_id": chat_id, "status": "queued"}
        held |= {"scheduled_at": "2030-01-01T00:00:00+00:00", "progress": progress}
        held["started_at"], held["resumes_at"] = held["scheduled_at"], "2999-01-01T00:00:00+00:00"
        database.execute(
            "INSERT INTO runs VALUES (NULL, 'run-held', ?, '/', 'queued', 1, NULL, 0, 0, NULL, ?)",
            [job_id, json.dumps(held)],
        )
    await host.start()
    job, saved = host.store.jobs.get(job_id), host.store.runs.get("run-held").checkpoint
    assert (job.spec.options["base"], job.stats.runs_done) == ("HEAD", 1)
    assert (saved.step, saved.round, saved.spec.instruction) == ("agent", 2, job.spec.instruction)
    assert host.store.fires.of_run(job_id, "run-held").values["output"] == "disk full"


@pytest.mark.parametrize(
    ("instruction", "schedule"),
    [("a", "*/90 * * * *"), ("a", "every 1M"), ("every weekday check ci", "at 09:00")],
)
def test_a_schedule_that_is_now_an_error_outlasts_other_updates(instruction, schedule):
    job = evolve(Story("x spawn @daily").job, spec=JobSpec(instruction, Mode.SPAWN, schedule))
    whole_line = parse_message(f"{edit_line(job)} runs=2").patch
    for patch in (JobPatch(options={"runs": "2"}), whole_line):
        assert check_patch(job, patch).spec == evolve(job.spec, options={"runs": "2"})
    with pytest.raises(UserError, match="starts again") as refused:
        check_patch(job, JobPatch("b", schedule="0 */48 * * *"))
    assert refused.value.fix == f"/cron update {job.id} b spawn every 48h"


async def test_an_unreadable_chat_of_format_2_does_not_fail_the_migration(host):
    await host.stop()
    shutil.copyfile(RELEASED / "0.2.0.db", host.store.path)
    with closing(sqlite3.connect(host.store.path)) as database, database:
        database.execute("UPDATE chats SET body = '{' WHERE job_id IS NULL AND NOT archived")
        [(count,)] = database.execute("SELECT count(*) FROM jobs WHERE NOT ended")
    await host.start()
    assert len(host.jobs.select()) == count
