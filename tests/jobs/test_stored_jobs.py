"""Jobs that an earlier format has stored."""

import shutil
import sqlite3
from contextlib import closing

from tests.faults.released import RELEASED


async def test_unreadable_rows_of_format_1_fail_neither_the_migration_nor_the_rest(rooms):
    await rooms.stop()
    shutil.copyfile(RELEASED / "0.1.0.db", rooms.store.path)
    with closing(sqlite3.connect(rooms.store.path)) as database, database:
        query = "SELECT id FROM jobs WHERE NOT ended ORDER BY rowid"
        broken, bare, filed, *rest = (job_id for (job_id,) in database.execute(query))
        for job_id, body in [
            (broken, "'{'"),
            (bare, "json_remove(body, '$.permissions')"),
            (filed, "json_set(body, '$.file', '/jobs.kanna', '$.block', 'heron')"),
        ]:
            database.execute(f"UPDATE jobs SET body = {body} WHERE id = ?", [job_id])
        database.execute("UPDATE runs SET body = '[' WHERE seq = 1")
    await rooms.start()
    assert list(rooms.store.jobs.aside) == [broken, bare]
    assert [job.id for job in rooms.jobs.select()] == [filed, *rest]
    assert rooms.jobs.find("heron").id == filed


async def test_an_unreadable_item_change_or_worktree_does_not_keep_the_host_from_starting(rooms):
    job = await rooms.arm("spawn @yearly trigger='echo fine'")
    await rooms.stop()
    with closing(sqlite3.connect(rooms.store.path)) as database, database:
        database.execute("INSERT INTO inbox VALUES ('cron-x', 'failed', '{')")
        database.execute("INSERT INTO worktrees VALUES ('cron-x', 'cron-x', NULL, '{}')")
        database.execute(
            "INSERT INTO changes VALUES (NULL, 'change-x', '/', 'c', NULL, 'open', 0, 0, NULL, '[')"
        )
    await rooms.start()
    assert (await rooms.run_now(job)).summary == "fine"
