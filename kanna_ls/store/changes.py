"""Stored changes."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial
from typing import Any

from attrs import evolve

from kanna_ls.events import CHANGE_REMOVED, CHANGE_SAVED
from kanna_ls.model.change import (
    CHANGE_PREFIX,
    ApplyJournal,
    Change,
    ChangeState,
    SeriesBase,
    TurnJournal,
)
from kanna_ls.model.ids import JOB_PREFIX, find_by_id, only_match
from kanna_ls.store.database import ID_STARTS_WITH, Database, Table, dump, matching, readable
from kanna_ls.store.tasks import TaskTable


class ChangeTable(Table):
    def __init__(self, database: Database, tasks: TaskTable) -> None:
        super().__init__(database)
        self._tasks = tasks
        # By their stored text. Every list asks for all of them, and parsing hundreds takes long.
        self._open: dict[str, Change] = {}

    def _load(self, condition: str, *values: object) -> dict[str, Change]:
        rows = self._db.rows(f"SELECT body FROM changes WHERE {condition}", *values)
        loaded = ((body, self._open.get(body) or readable(body, Change)) for (body,) in rows)
        return {body: change for body, change in loaded if change}

    def _where(self, condition: str, *values: object) -> list[Change]:
        return [*self._load(condition, *values).values()]

    def find(self, change_id: str | None) -> Change | None:
        return next(iter(self._where("id = ?", change_id)), None)

    def get(self, typed: str) -> Change:
        """Return the change with this id or start of one, with or without `change-`.

        The id of a task, a job or an inbox item names its change, since lists show those. That is
        the open one, or else the newest, so that the id that applied a change also reverts it.
        """
        typed = typed.strip().removeprefix("inbox-change-")
        if typed.startswith(JOB_PREFIX):
            of_task = f"id IN (SELECT change_id FROM tasks WHERE {ID_STARTS_WITH})"
            of_job = "job_id >= ?1 AND job_id < ?1 || '~'"
            newest = f"seq IN (SELECT max(seq) FROM changes WHERE {of_job} GROUP BY job_id)"
            found = self._where(f"{of_task} OR {of_job} AND state = 'open'", typed)
            return only_match(found or self._where(newest, typed), typed, "change")
        return find_by_id(typed, CHANGE_PREFIX, "change", partial(self._where, ID_STARTS_WITH))

    def page(
        self, before: str | None, limit: int, **columns: str | None
    ) -> tuple[list[Change], str | None]:
        """List the changes with these values. None lets every value of a column pass."""
        clause, values = matching(columns)
        return self._page(Change, f"changes WHERE TRUE{clause}", values, before, limit)

    def open(self, project: str | None = None) -> list[Change]:
        self._open = self._load("state = 'open' ORDER BY seq")
        return [it for it in self._open.values() if project in (None, it.project)]

    def of_job(self, job_id: str, state: ChangeState, subject: str = "") -> list[Change]:
        series = "job_id = ? AND subject = ? AND state = ? ORDER BY seq"
        return self._where(series, job_id, subject, state)

    def open_subjects(self, job_id: str) -> set[str]:
        query = "SELECT subject FROM changes WHERE job_id = ? AND state = 'open'"
        return {subject for (subject,) in self._db.rows(query, job_id)}

    def last_of_job(self, job_id: str | None) -> Change | None:
        """Return the job's newest applied change."""
        newest = "job_id = ? AND state = 'applied' ORDER BY seq DESC LIMIT 1"
        return next(iter(self._where(newest, job_id)), None)

    def surplus(self, job_id: str, keep: int, keep_users_work: int) -> list[Change]:
        """Return the job's oldest superseded changes, and its oldest edits of the checkout.

        A superseded change stays if the user has asked for changes to it, or written in its chat.
        """
        superseded = (
            "state = 'superseded' AND json_extract(body, '$.asked_in') IS NULL AND NOT EXISTS"
            " (SELECT 1 FROM chats WHERE id = chat_id AND chats.job_id IS NOT NULL"
            " AND json_extract(chats.body, '$.written_in'))"
        )
        edits = (
            "state = 'applied' AND json_extract(body, '$.isolation') IS NULL"
            " AND json_extract(body, '$.took_users_work') IS"
        )
        kinds = {superseded: keep, f"{edits} NULL": keep, f"{edits} NOT NULL": keep_users_work}
        return [
            change
            for kind, kept in kinds.items()
            for change in self._where(
                f"job_id = ? AND {kind} ORDER BY seq DESC LIMIT -1 OFFSET ?", job_id, kept
            )
        ]

    def awaiting_base(self, job_id: str, subject: str) -> list[Change]:
        series = "job_id = ? AND subject = ? AND state = 'applied' AND awaits_base ORDER BY seq"
        return self._where(series, job_id, subject)

    def last_applied_or_reverted(self, project: str) -> list[Change]:
        """Return the job's change that was last applied or reverted here, if there is one."""
        return self._where(
            "project = ? AND job_id IS NOT NULL AND state IN ('applied', 'reverted')"
            " ORDER BY settled_at DESC LIMIT 1",
            project,
        )

    def unknown_to_model(self, chat_id: str) -> list[Change]:
        return self._where("chat_id = ? AND model_not_notified", chat_id)

    def settled_before(self, moment: datetime, limit: int) -> list[Change]:
        return self._where("settled_at < ? LIMIT ?", moment.timestamp(), limit)

    def save(self, change: Change) -> Change:
        with self._db.transaction():
            is_new = not self._db.value("SELECT 1 FROM changes WHERE id = ?", change.id)
            self._tasks.follow_change(change, is_new=is_new)
            self._db.execute(
                "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id)"
                " DO UPDATE SET state = excluded.state, awaits_base = excluded.awaits_base,"
                " model_not_notified = excluded.model_not_notified,"
                " settled_at = excluded.settled_at, body = excluded.body",
                change.id,
                change.project,
                change.origin.chat_id,
                change.origin.job_id,
                change.state,
                change.awaits_base,
                change.model_not_notified,
                change.settled_at and change.settled_at.timestamp(),
                dump(change),
            )
            self._db.announce(CHANGE_SAVED, change, change.id)
        return change

    def update(self, change_id: str, **fields: Any) -> None:
        """Set some fields of a change as it is stored now, unless it has gone or has them."""
        if (stored := self.find(change_id)) and (new := evolve(stored, **fields)) != stored:
            self.save(new)

    def delete(self, change_id: str) -> None:
        self._db.execute("DELETE FROM changes WHERE id = ?", change_id)
        self._db.announce(CHANGE_REMOVED, change_id)

    def series_base(self, job_id: str, subject: str) -> SeriesBase | None:
        query = "SELECT body FROM series WHERE job_id = ? AND subject = ?"
        return next(iter(self._db.objects(SeriesBase, query, job_id, subject)), None)

    def save_series_base(self, job_id: str, subject: str, base: SeriesBase) -> None:
        query = "INSERT OR REPLACE INTO series VALUES (?, ?, ?)"
        self._db.execute(query, job_id, subject, dump(base))

    def delete_unused_series(self) -> None:
        self._db.execute(
            "DELETE FROM series WHERE job_id NOT IN (SELECT id FROM jobs)"
            " AND NOT EXISTS (SELECT * FROM changes WHERE job_id = series.job_id)"
        )
        self._db.execute(
            "DELETE FROM pull_requests WHERE job_id NOT IN (SELECT id FROM jobs)"
            " AND json_extract(body, '$.change_id') NOT IN (SELECT id FROM changes)"
        )

    def old_refs(self) -> dict[str, str]:
        """Return the checkouts in which format 2 may have left refs, by change or job."""
        return dict(self._db.rows("SELECT id, root FROM old_refs"))

    def forget_old_refs(self, ids: Iterable[str]) -> None:
        for each in ids:
            self._db.execute("DELETE FROM old_refs WHERE id = ?", each)

    def turn_journals(self) -> list[TurnJournal]:
        return self._db.readable(TurnJournal, "SELECT body FROM turn_journals")

    def save_turn_journal(self, journal: TurnJournal) -> None:
        self._db.execute("REPLACE INTO turn_journals VALUES (?, ?)", journal.id, dump(journal))

    def delete_turn_journal(self, journal: TurnJournal) -> None:
        self._db.execute("DELETE FROM turn_journals WHERE id = ?", journal.id)

    def journals(self) -> list[ApplyJournal]:
        return self._db.objects(ApplyJournal, "SELECT body FROM apply_journals")

    def save_journal(self, journal: ApplyJournal) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO apply_journals VALUES (?, ?)", journal.folder, dump(journal)
        )

    def delete_journal(self, journal: ApplyJournal) -> None:
        self._db.execute("DELETE FROM apply_journals WHERE folder = ?", journal.folder)
