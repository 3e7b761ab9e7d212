"""Fills a sandbox's database through the host's own rooms, as of any time."""

import asyncio
import os
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

from kanna_ls.host.wiring import wired
from kanna_ls.jobs.clock import Zone
from kanna_ls.jobs.creation import new_job
from kanna_ls.model.chat import EntryKind
from kanna_ls.model.job import JobKind
from kanna_ls.model.spec import JobSpec, Mode
from kanna_ls.model.turn import Permissions


class Filler:
    """It is also the rooms' clock."""

    def __init__(self, sandbox, ago):
        self._project, self._time = str(sandbox.project), datetime.now(UTC) - ago

    def now(self):
        return self._time

    def zone(self):
        return Zone("UTC")

    def new_chat(self):
        return self.machinery.chats.add(self._project, "", "claude", None, Permissions.ASK)

    def add_entry(self, chat, text):
        self.machinery.services.transcripts.add(chat.id, EntryKind.ASSISTANT, text, state="done")

    def add_job(self, chat, schedule):
        spec = JobSpec("check ci", Mode.SPAWN, schedule)
        self.store.jobs.save(new_job(self.machinery, chat, JobKind.CRON, spec, Permissions.AUTO))


def rooms_of(sandbox, fill, ago=timedelta(0)):
    """A list of what `fill` yields. No host may be running."""

    async def run():
        filler = Filler(sandbox, ago)
        async with wired(filler) as rooms:
            filler.store, filler.machinery = rooms.core.store, rooms.core.machinery
            return list(fill(filler))

    with patch.dict(os.environ, sandbox.env, clear=True):
        return asyncio.run(run())
