"""Stored runs. Those under way are also held in memory, since each of their steps reads them."""

import asyncio
from collections.abc import Collection, Container
from datetime import datetime

from attrs import frozen

from kanna_ls.events import RUN_CHANGED, RUN_REMOVED
from kanna_ls.model.ids import find_by_id
from kanna_ls.model.job import Job, Run, RunStatus
from kanna_ls.model.task import Task
from kanna_ls.model.turn import Usage
from kanna_ls.store.database import (
    ID_STARTS_WITH,
    Database,
    Table,
    dump,
    matching,
    readable,
)
from kanna_ls.store.tasks import TaskTable

PRUNE_ROWS = 200


@frozen
class RunFilter:
    """Which runs to list. None matches any."""

    job_id: str | None = None
    project: str | None = None
    status: RunStatus | None = None
    # Runs that finished at this time or later, or have not finished.
    since: datetime | None = None

    def as_sql(self) -> tuple[str, list[object]]:
        columns = {"job_id": self.job_id, "project": self.project, "status": self.status}
        if self.since is None:
            clause, values = matching(columns)
            return f"listed{clause}", values
        # The plus keeps SQLite off the other indexes: a span of time is the narrowest of them.
        clause, values = matching({f"+{name}": value for name, value in columns.items()})
        recent = "seq IN (SELECT seq FROM runs WHERE finished_at >= ? OR finished_at IS NULL)"
        return f"listed AND {recent}{clause}", [self.since.timestamp(), *values]


class RunTable(Table):
    def __init__(self, database: Database, tasks: TaskTable) -> None:
        super().__init__(database)
        self._tasks = tasks
        self._open: dict[str, Run] = {}

    def find(self, run_id: str) -> Run | None:
        if run := self._open.get(run_id):
            return run
        body = self._db.value("SELECT body FROM runs WHERE id = ?", run_id)
        return readable(body, Run) if body else None

    def get(self, typed: str) -> Run:
        """Return a run by its id, or by a start of it that no other has."""
        return self.find(typed) or find_by_id(typed, "run-", "run", self._starting_with)

    def _starting_with(self, start: str) -> list[Run]:
        return self._db.readable(Run, f"SELECT body FROM runs WHERE {ID_STARTS_WITH}", start)

    def last_of(self, job: Job) -> Run | None:
        return self.find(job.stats.last_run_id) if job.stats.last_run_id else None

    def last_done(self, job: Job) -> Run | None:
        return self.find(job.stats.last_done_id) if job.stats.last_done_id else None

    def open_of(self, job: Job) -> Run | None:
        return self.find(job.stats.open_run_id) if job.stats.open_run_id else None

    def under_way(self) -> Collection[Run]:
        """Return, at no cost, the live runs that this host has worked on."""
        return self._open.values()

    def unfinished(self) -> list[Run]:
        return self._db.readable(Run, "SELECT body FROM runs WHERE finished_at IS NULL")

    def page(
        self, which: RunFilter, before: str | None, limit: int
    ) -> tuple[list[Run], str | None]:
        clause, values = which.as_sql()
        return self._page(Run, f"runs WHERE {clause}", values, before, limit)

    def usage(self, which: RunFilter) -> Usage:
        """Add up the usage of all runs that match."""
        clause, values = which.as_sql()
        sums = "coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0), sum(cost)"
        return Usage(*self._db.rows(f"SELECT {sums} FROM runs WHERE {clause}", *values)[0])

    def spent_on(self, task: Task) -> Usage:
        """Add up the usage of all of a task's runs, with its updates and follow-ups."""
        own = "job_id = ? AND subject = ? AND input_tokens + output_tokens > 0"
        return sum(self._sums(own, task.job_id, task.subject), Usage())

    def spent_by_other_tasks(self, job: Job, since: datetime) -> list[Usage]:
        """Add up what the project's other tasks have used, in runs that had not ended by then."""
        return self._sums(
            "(finished_at >= ? OR finished_at IS NULL) AND +project = ? AND +job_id != ?"
            " AND EXISTS (SELECT 1 FROM tasks WHERE tasks.id = runs.job_id)",
            since.timestamp(),
            job.project,
            job.id,
        )

    def spent_by_live_runs(self, job_id: str, other_than: str | None) -> list[Usage]:
        return self._sums("finished_at IS NULL AND +job_id = ? AND id IS NOT ?", job_id, other_than)

    def _sums(self, condition: str, *values: object) -> list[Usage]:
        """Return the usage whose cost is known, and apart from it the rest."""
        sums = "sum(input_tokens), sum(output_tokens), sum(cost)"
        query = f"SELECT {sums} FROM runs WHERE {condition} GROUP BY cost IS NULL"
        return [Usage(*row) for row in self._db.rows(query, *values) if row[0] or row[1]]

    def save(self, run: Run, project: str) -> Run:
        self._db.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET status = excluded.status, listed = excluded.listed,"
            " finished_at = excluded.finished_at, input_tokens = excluded.input_tokens,"
            " output_tokens = excluded.output_tokens, cost = excluded.cost, body = excluded.body",
            run.id,
            run.job_id,
            project,
            run.status.value,
            not run.tentative,
            run.finished_at and run.finished_at.timestamp(),
            run.usage.input_tokens,
            run.usage.output_tokens,
            run.usage.cost,
            dump(run),
        )
        self._cache(run.id, None if run.finished_at else run)
        if not run.tentative:
            self._tasks.follow_run(run)
            self._db.announce(RUN_CHANGED, run, run.id)
        return run

    def forget(self, run_id: str) -> None:
        """Delete a run and announce nothing, as for a tentative one."""
        self._db.execute("DELETE FROM runs WHERE id = ?", run_id)
        self._cache(run_id, None)

    def _cache(self, run_id: str, run: Run | None) -> None:
        # After a rollback it is simply read from its row again.
        if run:
            self._open[run_id] = run
            self._db.on_rollback(lambda: self._open.pop(run_id, None))
        else:
            self._open.pop(run_id, None)

    async def prune(self, finished_before: datetime, spared: Container[str | None]) -> None:
        """Delete old runs. A spared one only leaves the lists, so its job can say how it went."""
        moment = finished_before.timestamp()
        query = "SELECT id, body FROM runs WHERE finished_at < ? AND listed LIMIT ?"
        while old := self._db.rows(query, moment, PRUNE_ROWS):
            with self._db.transaction():
                for run_id, body in old:
                    if run_id in spared:
                        self._db.execute("UPDATE runs SET listed = 0 WHERE id = ?", run_id)
                    else:
                        self.forget(run_id)
                    if run := readable(body, Run):
                        self._db.announce(RUN_REMOVED, run)
            await asyncio.sleep(0)
        with self._db.transaction():
            for (run_id,) in self._db.rows("SELECT id FROM runs WHERE finished_at < ?", moment):
                if run_id not in spared:
                    self.forget(run_id)

    async def sweep(self) -> None:
        """Delete the finished runs of jobs whose chat has been deleted."""
        orphans = (
            "SELECT id FROM jobs WHERE ended AND chat_id NOT IN (SELECT id FROM chats)"
            " AND EXISTS (SELECT 1 FROM runs WHERE job_id = jobs.id)"
        )
        some = "SELECT seq FROM runs WHERE job_id = ? AND finished_at IS NOT NULL LIMIT ?"
        for (job_id,) in self._db.rows(orphans):
            while self._db.value(some, job_id, 1):
                self._db.execute(f"DELETE FROM runs WHERE seq IN ({some})", job_id, PRUNE_ROWS)
                await asyncio.sleep(0)
