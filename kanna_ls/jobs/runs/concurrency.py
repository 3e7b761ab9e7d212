"""What a run needs before its agent may start: one of the slots and, if it is inline, its chat."""

import asyncio

from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.kinds import KINDS
from kanna_ls.jobs.runs.live_run import LiveRun
from kanna_ls.jobs.runs.slots import Slots
from kanna_ls.model.job import Job
from kanna_ls.model.spec import Mode
from kanna_ls.store.store import Store


class RunLimiter:
    def __init__(self, store: Store, config: Config, turns: Turns) -> None:
        self._store = store
        self._turns = turns
        self.slots = Slots(lambda: config.settings.jobs.slots)
        # By chat: the inline run that has it next.
        self.reserved: dict[str, str] = {}
        self._released = asyncio.Event()

    def chat_is_free(self, job: Job) -> bool:
        """As far as a new run of this job cares."""
        if not traits.needs_idle_chat(job):
            return True
        if job.chat_id in self.reserved or self._turns.is_busy(job.chat_id):
            return False
        others = self._store.jobs.of_chat(job.chat_id)
        return not any(other.is_active and KINDS[other.kind].repeats for other in others)

    def reserve_chat(self, live: LiveRun) -> bool:
        """False if an inline run cannot have its chat now."""
        job = live.job
        if not traits.needs_idle_chat(job) or self.reserved.get(job.chat_id) == live.id:
            return True
        if is_free := self.chat_is_free(job):
            self.reserved[job.chat_id] = live.id
        return is_free

    async def wait_to_reserve_chat(self, live: LiveRun) -> None:
        """A run that has waited out a limit is not skipped for a chat that is busy just then."""
        if traits.needs_idle_chat(live.job):
            live.phase = "queued"
            while self.reserved.setdefault(live.job.chat_id, live.id) != live.id:
                await self._released.wait()

    async def until_chat_is_free(self, live: LiveRun) -> None:
        live.phase = "queued"
        await self._turns.until_free(live.job.chat_id)

    async def take(self, live: LiveRun) -> bool:
        """Get a slot. False if by then the chat is taken, and this run does not wait for it."""
        job, waits = live.job, traits.waits_for_chat(live.job) or live.waited_for_limit
        live.phase = "queued"
        while True:
            if waits and job.spec.mode is Mode.INLINE:
                await self.until_chat_is_free(live)
            await self.slots.take(live.id)
            await self._turns.until_accepting()
            if job.spec.mode is Mode.SPAWN or not self._turns.is_busy(job.chat_id):
                return True
            self.slots.free(live.id)
            if not waits:
                return False

    def release(self, live: LiveRun) -> None:
        self.slots.free(live.id)
        if self.reserved.get(live.job.chat_id) == live.id:
            del self.reserved[live.job.chat_id]
            self._released.set()
            self._released = asyncio.Event()
