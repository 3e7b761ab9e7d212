"""Stored tasks. A row follows its latest run and change, and its state is computed from them."""

from functools import partial
from typing import Any, Literal

from kanna_ls.events import TASKS_CHANGED
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.ids import JOB_PREFIX, find_by_id
from kanna_ls.model.job import Cause, Job, Run, RunStatus
from kanna_ls.model.task import Task, TaskState, task_id
from kanna_ls.store.database import (
    ID_STARTS_WITH,
    Table,
    bad_cursor,
    matching,
    seq_before,
)

_COLUMNS = "job_id, subject, text, state, run_id, change_id, seq"
_ONE = "job_id = ? AND subject = ?"
_DROPPED = (Cause.ENDED_FIRST, Cause.UNLISTED)
# An item whose run ends for one of these has not had its turn. A task's job is paused then.
_POSTPONED = (Cause.PROVIDER_NOT_READY, Cause.BAD_CONFIG, Cause.BASE_GONE)


def _task(row: Any) -> Task:
    job_id, subject, text, state, run_id, change_id, _ = row
    return Task(job_id, subject, text, TaskState(state), run_id, change_id)


def _status(run: Run) -> RunStatus | None:
    """Return the status that counts for the run's task. None: it has yet to run."""
    if run.cause is Cause.UNMET:
        return RunStatus.COMPLETED
    is_postponed = run.subject and run.cause in _POSTPONED and not (run.started_at or run.manual)
    return None if is_postponed or run.cause is Cause.PAUSED_FIRST else run.status


class TaskTable(Table):
    def _write(self, sql: str, *values: object) -> None:
        with self._db.transaction():
            for project in {each for (each,) in self._db.rows(f"{sql} RETURNING project", *values)}:
                self._db.announce(TASKS_CHANGED, project, project)

    def _where(self, condition: str, *values: object) -> list[Task]:
        rows = self._db.rows(f"SELECT {_COLUMNS} FROM tasks WHERE {condition}", *values)
        return [*map(_task, rows)]

    def find(self, job_id: str, subject: str) -> Task | None:
        return next(iter(self._where(_ONE, job_id, subject)), None)

    def get(self, typed: str) -> Task:
        """Return a task by its id, or by a start of it that no other has."""
        return find_by_id(typed, JOB_PREFIX, "task", partial(self._where, ID_STARTS_WITH))

    def is_listed(self, project: str, file: str | None, text: str) -> bool:
        """Tell whether that file has started such a task. With no file, none has."""
        query = "SELECT 1 FROM tasks WHERE file = ? AND text = ? AND +project = ?"
        return bool(self._db.rows(query, file, text, project))

    def texts(self, job_id: str) -> dict[str, str]:
        return dict(self._db.rows("SELECT subject, text FROM tasks WHERE job_id = ?", job_id))

    def next_items(self, job_id: str, count: int) -> list[Task]:
        """Return the first of the items that wait for a run."""
        waiting = "job_id = ? AND state = 'queued' AND run_status IS NULL AND subject != ''"
        return self._where(f"{waiting} ORDER BY seq LIMIT ?", job_id, max(count, 0))

    def counts(self, **columns: str | None) -> dict[TaskState, int]:
        """Count the tasks of a `project` or a `job_id`. None lets every value pass."""
        clause, values = matching(columns)
        query = f"SELECT count(*) FROM tasks WHERE state = ?{clause}"
        return {state: self._db.value(query, state, *values) for state in TaskState}

    def page(
        self, states: list[TaskState], cursor: str | None, limit: int, **columns: str | None
    ) -> tuple[list[Task], str | None]:
        """Return tasks by state. Of those that are done the newest come first, else the oldest."""
        first, _, seq = (cursor or f"{states[0]}:").partition(":")
        if first not in states:
            raise bad_cursor()
        clause, values = matching(columns)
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
            "INSERT INTO tasks (job_id, subject, id, project, text, file) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET text = excluded.text WHERE text != excluded.text",
            job.id,
            subject,
            task_id(job.id, subject),
            job.project,
            text,
            job.origin.task_list,
        )

    def delete(self, job_id: str, subject: str) -> None:
        self._write(f"DELETE FROM tasks WHERE {_ONE}", job_id, subject)

    def drop_unless_begun(self, job_id: str, subject: str) -> None:
        """Delete an item that has had no work, and that the user has not asked to run."""
        self._write(
            f"DELETE FROM tasks WHERE {_ONE} AND state = 'queued' AND NOT EXISTS ("
            " SELECT 1 FROM runs WHERE id = run_id AND finished_at IS NULL"
            " AND coalesce(json_extract(body, '$.started_at'), json_extract(body, '$.manual')))",
            job_id,
            subject,
        )

    def drop_queued(self, job_id: str) -> None:
        self._write("DELETE FROM tasks WHERE job_id = ? AND run_status IS NULL", job_id)

    def set_status(self, task: Task, status: RunStatus | Literal["dismissed"]) -> None:
        self._write("UPDATE tasks SET run_status = ? WHERE id = ?", status, task.id)

    def follow_run(self, run: Run) -> None:
        """Make the run its task's latest, unless another is under way. An open change stays."""
        if run.cause in _DROPPED and not run.started_at:
            query = "DELETE FROM tasks WHERE job_id = ? AND run_id = ? AND change_id IS NULL"
            self._write(f"{query} AND subject = ?", run.job_id, run.id, run.subject)
        stays = "run_id IS ?1 OR change_state IN ('open', 'unfinished')"
        self._write(
            f"UPDATE tasks SET run_id = ?1, run_status = ?2,"
            f" change_id = iif({stays}, change_id, NULL),"
            f" change_state = iif({stays}, change_state, NULL)"
            " WHERE job_id = ?3 AND subject = ?4"
            " AND (run_id IS ?1 OR run_status IS NULL OR state IN ('review', 'failed', 'done'))",
            run.id,
            _status(run),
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
