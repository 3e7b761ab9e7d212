"""Stored runs."""

import asyncio
from datetime import datetime

from kanna_ls.events import RunChanged, RunRemoved
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Run
from kanna_ls.model.limits import one_line
from kanna_ls.store.database import Database, dump, load, seq_before, split_page

PRUNE_ROWS = 200


class RunTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, run_id: str) -> Run:
        for run in self._db.objects(Run, "SELECT body FROM runs WHERE id = ?", run_id):
            return run
        raise Refusal("notFound", f"There is no run {one_line(run_id)}.", field="runId")

    def unfinished(self) -> list[Run]:
        return self._db.objects(Run, "SELECT body FROM runs WHERE finished_at IS NULL")

    def page(self, job_id: str, before: str | None, limit: int) -> tuple[list[Run], str | None]:
        newest = self._db.rows(
            "SELECT seq, body FROM runs WHERE job_id = ? AND seq < ? AND NOT tentative"
            " ORDER BY seq DESC LIMIT ?",
            job_id,
            seq_before(before),
            limit + 1,
        )
        rows, more = split_page(newest, limit)
        return [load(body, Run) for _, body in rows], str(rows[0][0]) if more else None

    def save(self, run: Run) -> Run:
        self._db.write(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
            " tentative = excluded.tentative, finished_at = excluded.finished_at,"
            " body = excluded.body",
            run.id,
            run.job_id,
            run.tentative,
            run.finished_at and run.finished_at.timestamp(),
            dump(run),
        )
        if not run.tentative:
            self._db.announce(RunChanged(run), run.id)
        return run

    def delete(self, run: Run) -> None:
        self._db.write("DELETE FROM runs WHERE id = ?", run.id)
        if not run.tentative:
            self._db.announce(RunRemoved(run))

    async def prune(self, finished_before: datetime) -> None:
        """A job's totals are kept on the job, so they stay."""
        query = "SELECT body FROM runs WHERE finished_at < ? LIMIT ?"
        while old := self._db.objects(Run, query, finished_before.timestamp(), PRUNE_ROWS):
            with self._db.transaction():
                for run in old:
                    self.delete(run)
            await asyncio.sleep(0)
