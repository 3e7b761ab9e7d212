"""Stored fires. Each is kept from the moment that its source submits it until its run is over."""

from kanna_ls.model.job import Fire
from kanna_ls.store.database import Table, dump


class FireTable(Table):
    def add(self, fire: Fire) -> bool:
        """Store a fire. False if its job has one with this key already."""
        query = "INSERT OR IGNORE INTO fires VALUES (NULL, ?, ?, NULL, ?) RETURNING seq"
        return bool(self._db.rows(query, fire.job_id, fire.key, dump(fire)))

    def of_run(self, job_id: str, run_id: str | None) -> Fire | None:
        """Return a run's fire or, with no run, the job's oldest fire that has none yet."""
        query = "SELECT body FROM fires WHERE job_id = ? AND run_id IS ? ORDER BY seq"
        return next(iter(self._db.readable(Fire, query, job_id, run_id)), None)

    def assign(self, fire: Fire, run_id: str) -> None:
        query = "UPDATE fires SET run_id = ? WHERE job_id = ? AND key = ?"
        self._db.execute(query, run_id, fire.job_id, fire.key)

    def delete(self, fire: Fire) -> None:
        self._db.execute("DELETE FROM fires WHERE job_id = ? AND key = ?", fire.job_id, fire.key)

    def delete_of_run(self, job_id: str, run_id: str) -> None:
        self._db.execute("DELETE FROM fires WHERE job_id = ? AND run_id = ?", job_id, run_id)

    def delete_of_ended_runs(self) -> None:
        self._db.execute(
            "DELETE FROM fires WHERE job_id IN (SELECT id FROM jobs WHERE ended) AND run_id IS NULL"
            " OR run_id IS NOT NULL"
            " AND run_id NOT IN (SELECT id FROM runs WHERE finished_at IS NULL)"
        )
