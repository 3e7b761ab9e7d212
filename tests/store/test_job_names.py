"""The migration that names a file's jobs by their headings."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from kanna_ls.events import Events
from kanna_ls.store.store import Store
from tests.faults.released import RELEASED


@pytest.mark.parametrize(
    ("headings", "names"),
    [
        (["Héron", "stork"], ["Héron", "stork"]),
        (["HÉRON", "héron"], ["HÉRON", None]),
        (["two words", "/cron a spawn @daily"], [None, None]),
        (["cron-a", "\ud800"], [None, None]),
        # The released database has a job of that name.
        (["Maker", "egret"], [None, "egret"]),
    ],
)
async def test_a_heading_that_is_valid_and_free_becomes_the_name(tmp_path, headings, names):
    path = shutil.copyfile(RELEASED / "0.2.0.db", tmp_path / "kanna.db")
    with closing(sqlite3.connect(path)) as database, database:
        query = "SELECT id, body FROM jobs WHERE NOT ended AND name IS NULL ORDER BY rowid LIMIT 2"
        bodies = dict(database.execute(query))
        for (job_id, body), heading in zip(bodies.items(), headings, strict=True):
            filed = json.loads(body) | {"origin": {"file": "/a.kanna", "block": heading}}
            database.execute("UPDATE jobs SET body = ? WHERE id = ?", [json.dumps(filed), job_id])
    with closing(Store(path, Events())) as store:
        jobs = [store.jobs.get(job_id) for job_id in bodies]
        assert [job.name for job in jobs] == names
        assert [store.jobs.named(job.name) for job in jobs if job.name] == [
            [job] for job in jobs if job.name
        ]
