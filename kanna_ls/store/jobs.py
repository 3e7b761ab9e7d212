"""Stored jobs. Those that have not ended are also held in memory, since every fire reads them."""

from collections import defaultdict
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from attrs import evolve

from kanna_ls.events import JobChanged
from kanna_ls.model.job import Job
from kanna_ls.store.chats import ChatTable
from kanna_ls.store.database import Database, dump


class JobTable:
    def __init__(self, database: Database, chats: ChatTable) -> None:
        self._db = database
        self._chats = chats
        self._live: dict[str, Job] = {}
        self._by_chat: defaultdict[str, dict[str, Job]] = defaultdict(dict)
        for job in database.objects(Job, "SELECT body FROM jobs WHERE NOT ended ORDER BY rowid"):
            self._hold(job)

    def _hold(self, job: Job) -> None:
        if job.ended is None:
            self._live[job.id] = self._by_chat[job.chat_id][job.id] = job
        elif self._live.pop(job.id, None):
            del self._by_chat[job.chat_id][job.id]

    def live(self) -> list[Job]:
        return list(self._live.values())

    def view(self) -> Collection[Job]:
        """The live jobs, at no cost. Save none while going through them."""
        return self._live.values()

    def of_chat(self, chat_id: str) -> list[Job]:
        return list(self._by_chat.get(chat_id, {}).values())

    def any_active(self) -> bool:
        return any(job.is_active for job in self._live.values())

    def any_ever(self) -> bool:
        return self._db.value("SELECT 1 FROM jobs LIMIT 1") is not None

    def get(self, job_id: str) -> Job:
        """By its whole id, ended or not."""
        if job := self._live.get(job_id):
            return job
        return self._db.objects(Job, "SELECT body FROM jobs WHERE id = ?", job_id)[0]

    def starting_with(self, prefix: str) -> list[Job]:
        """Ended ones too."""
        clause = "WHERE id >= ? AND id < ? ORDER BY ended LIMIT 20"
        return self._db.objects(Job, f"SELECT body FROM jobs {clause}", prefix, prefix + "~")

    def due(self, until: datetime) -> list[Job]:
        """Those with a fire or their expiry at or before `until`."""
        rows = self._db.rows("SELECT id FROM jobs WHERE wake_at <= ?", until.timestamp())
        return [self._live[job_id] for (job_id,) in rows]

    def next_wake(self) -> datetime | None:
        moment = self._db.value("SELECT min(wake_at) FROM jobs WHERE wake_at IS NOT NULL")
        return None if moment is None else datetime.fromtimestamp(moment, UTC)

    def save(self, job: Job) -> Job:
        times = [] if job.ended else [time for time in (job.next_fire, job.expires_at) if time]
        self._db.write(
            "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET"
            " ended = excluded.ended, active = excluded.active, wake_at = excluded.wake_at,"
            " body = excluded.body",
            job.id,
            job.chat_id,
            job.ended is not None,
            job.is_active,
            min(times).timestamp() if times else None,
            dump(job),
        )
        before = self._live.get(job.id)
        self._hold(job)
        self._db.on_rollback(lambda: self._hold(before or evolve(job, ended="never stored")))
        # A run may finish after its job has ended. Clients have heard of the end already.
        if before or not job.ended:
            self._db.announce(JobChanged(job), job.id)
        was_active = before is not None and before.is_active
        if was_active != job.is_active and (chat := self._chats.find(job.chat_id)):
            self._chats.announce(chat)
        return job

    def change(self, job_id: str, **fields: Any) -> Job:
        return self.save(evolve(self.get(job_id), **fields))
