"""Stored tasks. A row follows its latest run and change, and its state is computed from them."""

from typing import Any

from attrs import asdict, frozen

from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.job import Job, Run
from kanna_ls.model.task import Task, TasksChanged, TaskState
from kanna_ls.store.database import Database, bad_cursor, seq_before

_COLUMNS = "job_id, subject, text, state, run_id, change_id, seq"
_ONE = "job_id = ? AND subject = ?"


@frozen
class TaskFilter:
    """Which tasks to list. Each field is a column, and None lets every value pass."""

    project: str | None = None
    job_id: str | None = None

    def as_sql(self) -> tuple[str, list[object]]:
        given = {column: value for column, value in asdict(self).items() if value is not None}
        return "".join(f" AND {column} = ?" for column in given), [*given.values()]


def _task(row: Any) -> Task:
    job_id, subject, text, state, run_id, change_id, _ = row
    return Task(job_id, subject, text, TaskState(state), run_id, change_id)


class TaskTable:
    def __init__(self, database: Database) -> None:
        self._db = database

    def _write(self, sql: str, *values: object) -> None:
        with self._db.transaction():
            for project in {each for (each,) in self._db.rows(f"{sql} RETURNING project", *values)}:
                self._db.announce(TasksChanged(project), project)

    def find(self, job_id: str, subject: str) -> Task | None:
        rows = self._db.rows(f"SELECT {_COLUMNS} FROM tasks WHERE {_ONE}", job_id, subject)
        return _task(rows[0]) if rows else None

    def counts(self, which: TaskFilter) -> dict[TaskState, int]:
        clause, values = which.as_sql()
        query = f"SELECT count(*) FROM tasks WHERE state = ?{clause}"
        return {state: self._db.value(query, state, *values) for state in TaskState}

    def page(
        self, which: TaskFilter, states: list[TaskState], cursor: str | None, limit: int
    ) -> tuple[list[Task], str | None]:
        """Return tasks by state. Of those that are done the newest come first, else the oldest."""
        first, _, seq = (cursor or f"{states[0]}:").partition(":")
        if first not in states:
            raise bad_cursor()
        clause, values = which.as_sql()
        rows: list[Any] = []
        for state in states[states.index(TaskState(first)) :]:
            sign, order, start = ("<", "DESC", 2**62) if state is TaskState.DONE else (">", "", 0)
            rows += self._db.rows(
                f"SELECT {_COLUMNS} FROM tasks WHERE state = ?{clause} AND seq {sign} ?"
                f" ORDER BY seq {order} LIMIT ?",
                state,
                *values,
                seq_before(seq) if seq and state == first else start,
                limit + 1 - len(rows),
            )
        tasks = [*map(_task, rows[:limit])]
        return tasks, f"{tasks[-1].state}:{rows[limit - 1][-1]}" if len(rows) > limit else None

    def put(self, job: Job, subject: str, text: str) -> None:
        """Add a task, or give a known one its new text."""
        self._write(
            "INSERT INTO tasks (job_id, subject, project, text) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (job_id, subject) DO UPDATE SET text = excluded.text"
            " WHERE text != excluded.text",
            job.id,
            subject,
            job.project,
            text,
        )

    def dismiss(self, task: Task) -> None:
        query = f"UPDATE tasks SET run_status = 'dismissed' WHERE {_ONE}"
        self._write(query, task.job_id, task.subject)

    def follow_run(self, run: Run) -> None:
        """Make the run its task's latest, unless another is under way. An open change stays."""
        stays = "run_id IS ?1 OR change_state IN ('open', 'unfinished')"
        self._write(
            f"UPDATE tasks SET run_id = ?1, run_status = ?2,"
            f" change_id = iif({stays}, change_id, NULL),"
            f" change_state = iif({stays}, change_state, NULL)"
            " WHERE job_id = ?3 AND subject = ?4"
            " AND (run_id IS ?1 OR run_status IS NULL OR state IN ('review', 'failed', 'done'))",
            run.id,
            run.status,
            run.job_id,
            run.subject,
        )

    def follow_change(self, change: Change, *, is_new: bool) -> None:
        if change.isolation is None:
            return
        is_unfinished = change.state is ChangeState.OPEN and change.run_result.failed
        self._write(
            f"UPDATE tasks SET change_id = ?, change_state = ? WHERE {_ONE}"
            " AND (? OR change_id = ?1 OR change_state NOT IN ('open', 'unfinished') AND ?)",
            change.id,
            "unfinished" if is_unfinished else change.state,
            change.isolation.job_id,
            change.isolation.subject,
            is_new,
            change.state is ChangeState.OPEN,
        )
