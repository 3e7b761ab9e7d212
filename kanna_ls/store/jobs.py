"""Stored jobs. Those that have not ended are also held in memory, since every fire reads them."""

import logging
from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime

from attrs import evolve, frozen

from kanna_ls.events import JOB_CHANGED
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_job_id
from kanna_ls.model.job import Job
from kanna_ls.store.chats import ChatTable
from kanna_ls.store.database import Database, dump, readable

log = logging.getLogger(__name__)

# As bytes, so that text which is not UTF-8 spoils only its own row.
_BODY = "CAST(body AS BLOB)"


@frozen
class UnreadableJob:
    """A job that cannot be read. Its body stays as it is, for a host that can."""

    id: str
    chat_id: str
    part: str


class JobTable:
    def __init__(self, database: Database, chats: ChatTable) -> None:
        self._db = database
        self._chats = chats
        self._live: dict[str, Job] = {}
        self._by_chat: defaultdict[str, dict[str, Job]] = defaultdict(dict)
        # When each job next has a fire or expires.
        self._wakes: dict[str, datetime] = {}
        self.aside: dict[str, UnreadableJob] = {}
        query = f"SELECT id, chat_id, {_BODY} FROM jobs WHERE NOT ended ORDER BY rowid"
        for job_id, chat_id, body in database.rows(query):
            if job := readable(body, Job):
                self._cache(job)
            else:
                log.error("The job %s cannot be read", job_id)
                self.aside[job_id] = UnreadableJob(job_id, chat_id, "record")

    def _cache(self, job: Job) -> None:
        if job.ended is not None:
            self._uncache(job)
            return
        self._live[job.id] = self._by_chat[job.chat_id][job.id] = job
        fire, expiry = job.cursor.next_fire, job.cursor.expires_at
        if fire and expiry:
            self._wakes[job.id] = min(fire, expiry, key=datetime.timestamp)
        elif wake := fire or expiry:
            self._wakes[job.id] = wake
        else:
            self._wakes.pop(job.id, None)

    def _uncache(self, job: Job) -> None:
        if self._live.pop(job.id, None):
            del self._by_chat[job.chat_id][job.id]
            self._wakes.pop(job.id, None)

    def live(self) -> list[Job]:
        return list(self._live.values())

    def view(self) -> Collection[Job]:
        """The live jobs, at no cost. Save none while going through them."""
        return self._live.values()

    def of_chat(self, chat_id: str) -> list[Job]:
        return list(self._by_chat.get(chat_id, {}).values())

    def ended_of_chat(self, chat_id: str) -> list[Job]:
        """Return the chat's jobs that have ended, the oldest first."""
        query = f"SELECT {_BODY} FROM jobs WHERE chat_id = ? AND ended ORDER BY rowid"
        return self._db.readable(Job, query, chat_id)

    def any_active(self) -> bool:
        return any(job.is_active for job in self._live.values())

    def any_ever(self) -> bool:
        """Tell whether there has been a job other than a task."""
        is_task = "SELECT 1 FROM tasks WHERE job_id = jobs.id AND subject = ''"
        return bool(self._db.value(f"SELECT 1 FROM jobs WHERE NOT EXISTS ({is_task}) LIMIT 1"))

    def unused_id(self, wanted: str = "") -> str:
        while not wanted or self._db.value("SELECT 1 FROM jobs WHERE id = ?", wanted):
            wanted = new_job_id()
        return wanted

    def find(self, job_id: str) -> Job | None:
        """Return a job by its whole id, ended or not."""
        if job := self._live.get(job_id):
            return job
        body = self._db.value(f"SELECT {_BODY} FROM jobs WHERE id = ? AND ended", job_id)
        return readable(body, Job) if body else None

    def get(self, job_id: str) -> Job:
        if job := self.find(job_id):
            return job
        raise UserError("notFound", f"The job {job_id} is gone or cannot be read.", field="jobId")

    def starting_with(self, prefix: str) -> list[Job]:
        """Return some of the jobs whose id starts so, live ones first."""
        query = "SELECT id FROM jobs WHERE id >= ? AND id < ? ORDER BY ended LIMIT 20"
        ids = (job_id for (job_id,) in self._db.rows(query, prefix, prefix + "~"))
        return list(filter(None, map(self.find, ids)))

    def named(self, name: str) -> list[Job]:
        """Return the jobs of that name in any project: live ones, then the newest ended ones."""
        query = "SELECT id FROM jobs WHERE name = ? ORDER BY ended, rowid DESC LIMIT 1000"
        ids = (job_id for (job_id,) in self._db.rows(query, name.lower()))
        return list(filter(None, map(self.find, ids)))

    def ancestors(self, job: Job) -> tuple[Job, ...]:
        """The job whose run made it, the one whose run made that, and so on."""
        found: dict[str, Job] = {}
        while (maker_id := job.origin.maker_id) and maker_id not in found:
            if (maker := self.find(maker_id)) is None:
                break
            job = found[maker.id] = maker
        return tuple(found.values())

    def descendants(self, job_id: str) -> list[Job]:
        """The live jobs of which it is one of the `ancestors`."""
        made = (job for job in self._live.values() if job.origin.maker_id)
        return [job for job in made if any(each.id == job_id for each in self.ancestors(job))]

    def due(self, until: datetime) -> list[Job]:
        """Return the jobs with a fire or their expiry at or before `until`, the earliest first."""
        ids = [job_id for job_id, wake in self._wakes.items() if wake <= until]
        return [self._live[job_id] for job_id in sorted(ids, key=self._wakes.__getitem__)]

    def next_wake(self) -> datetime | None:
        wake = min(self._wakes.values(), default=None)
        return wake and wake.astimezone(UTC)

    def save(self, job: Job) -> Job:
        before = self._live.get(job.id)
        was_active = before is not None and before.is_active
        if before and not job.ended and (was_active, before.name) == (job.is_active, job.name):
            self._db.execute("UPDATE jobs SET body = ? WHERE id = ?", dump(job), job.id)
        else:
            self._write_row(job)
        self._cache(job)
        self._db.on_rollback(lambda: self._cache(before or evolve(job, ended="never stored")))
        # A run may finish after its job has ended. Clients have heard of the end already.
        if before or not job.ended:
            self._db.announce(JOB_CHANGED, job, job.id)
        if was_active != job.is_active and (chat := self._chats.find(job.chat_id)):
            self._chats.announce(chat)
        return job

    def _write_row(self, job: Job) -> None:
        self._db.execute(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, 0, ?, ?) ON CONFLICT (id) DO UPDATE SET"
            " ended = excluded.ended, active = excluded.active, aside = 0,"
            " name = excluded.name, body = excluded.body",
            job.id,
            job.chat_id,
            job.ended is not None,
            job.is_active,
            job.name and job.name.lower(),
            dump(job),
        )
        if row := self.aside.pop(job.id, None):
            self._db.on_rollback(lambda: self.aside.update({row.id: row}))

    def set_aside(self, job: Job, part: str) -> None:
        self._uncache(job)
        self.aside[job.id] = UnreadableJob(job.id, job.chat_id, part)

    def newly_set_aside(self) -> list[UnreadableJob]:
        """Mark and return newly unreadable jobs. One that can be read again is taken back."""
        known = {job_id for (job_id,) in self._db.rows("SELECT id FROM jobs WHERE aside")}
        for job_id in known & self._live.keys():
            self._write_row(self._live[job_id])
        new = [row for row in self.aside.values() if row.id not in known]
        for row in new:
            self._db.execute("UPDATE jobs SET aside = 1, active = 0 WHERE id = ?", row.id)
        return new
