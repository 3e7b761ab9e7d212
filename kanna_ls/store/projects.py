"""What is stored of a project: trust, the harmless part of its environment, and findings."""

import json
from collections.abc import Sequence

from kanna_ls.events import FINDINGS_CHANGED, TRUST_CHANGED
from kanna_ls.model.job import Finding, Job
from kanna_ls.store.database import Table, dump, load


class ProjectTable(Table):
    def trusted(self, project: str) -> bool | None:
        """Return whether the user trusts the project, or None until they have said."""
        stored = self._db.value("SELECT trusted FROM projects WHERE path = ?", project)
        return None if stored is None else bool(stored)

    def set_trusted(self, project: str, trusted: bool) -> None:
        self._set(project, "trusted", trusted)
        self._db.announce(TRUST_CHANGED, project)

    def environment(self, project: str) -> dict[str, str]:
        stored = self._db.value("SELECT environment FROM projects WHERE path = ?", project)
        return dict(json.loads(stored or "{}"))

    def set_environment(self, project: str, environment: dict[str, str]) -> None:
        self._set(project, "environment", json.dumps(environment))

    def _set(self, project: str, column: str, value: object) -> None:
        insert = f"INSERT INTO projects (path, {column}) VALUES (?1, ?2)"
        self._db.execute(f"{insert} ON CONFLICT (path) DO UPDATE SET {column} = ?2", project, value)


class FindingTable(Table):
    def projects(self) -> list[str]:
        return [project for (project,) in self._db.rows("SELECT DISTINCT project FROM findings")]

    def of_project(self, project: str) -> dict[str, list[Finding]]:
        """Return a project's findings, by the id of the job that found them."""
        rows = self._db.rows("SELECT job_id, body FROM findings WHERE project = ?", project)
        return {job_id: load(body, list[Finding]) for job_id, body in rows}

    def replace(self, job: Job, findings: Sequence[Finding]) -> None:
        body = dump(list(findings)) if findings else None
        if body == self._db.value("SELECT body FROM findings WHERE job_id = ?", job.id):
            return
        if body:
            self._db.execute("REPLACE INTO findings VALUES (?, ?, ?)", job.id, job.project, body)
        else:
            self._db.execute("DELETE FROM findings WHERE job_id = ?", job.id)
        self._db.announce(FINDINGS_CHANGED, job.project, job.project)
