"""Fills a sandbox's database through the host's own host, as of any time."""

import asyncio
import os
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.host.wiring import wired
from kanna_ls.jobs.clock import Zone
from kanna_ls.jobs.policy.lifecycle import new_job
from kanna_ls.model.chat import AssistantEntry
from kanna_ls.model.job import JobKind, JobOrigin
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.model.turn import Permissions
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import CheckedSpec


class Filler:
    """It is also the host' clock."""

    def __init__(self, sandbox, ago):
        self._project, self._time = str(sandbox.project), datetime.now(UTC) - ago

    def now(self):
        return self._time

    def zone(self):
        return Zone("UTC")

    def new_chat(self):
        return self.container[Chats].add(self._project, "", "claude", None, Permissions.ASK)

    def add_entry(self, chat, text):
        self.container[Transcripts].add(AssistantEntry(chat.id, text))

    def add_job(self, chat, schedule):
        spec = CheckedSpec(JobKind.CRON, JobSpec("check ci", Mode.SPAWN, schedule))
        job = new_job(self.store.jobs.unused_id(), chat, spec, JobOrigin(), self._time, "UTC")
        self.store.jobs.save(job)


def fill_database(sandbox, fill, ago=timedelta(0)):
    """A list of what `fill` yields. No host may be running."""

    async def run():
        filler = Filler(sandbox, ago)
        async with wired(filler) as parts:
            filler.store, filler.container = parts[Store], parts
            return list(fill(filler))

    with patch.dict(os.environ, sandbox.env, clear=True):
        return asyncio.run(run())
