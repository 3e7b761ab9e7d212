"""What a run needs before its agent may start: one of the slots and, if it is inline, its chat."""

import asyncio

from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.kinds import KINDS
from kanna_ls.model.job import Job
from kanna_ls.model.spec import Mode
from kanna_ls.store.store import Store
from kanna_ls.tasks import Slots


class RunLimiter:
    def __init__(self, store: Store, config: Config, turns: Turns) -> None:
        self._store = store
        self._turns = turns
        self.slots = Slots(lambda: config.settings.jobs.slots)
        # By chat: the inline run that has it next.
        self.reserved: dict[str, str] = {}
        self._released = asyncio.Event()

    def chat_is_free(self, job: Job) -> bool:
        """Tell whether a new run of this job could have its chat."""
        if not traits.needs_idle_chat(job):
            return True
        if job.chat_id in self.reserved or self._turns.is_busy(job.chat_id):
            return False
        others = self._store.jobs.of_chat(job.chat_id)
        return not any(other.is_active and KINDS[other.kind].repeats for other in others)

    def reserve_chat(self, job: Job, run_id: str) -> bool:
        """Reserve an inline run's chat. False if it cannot have it now."""
        if not traits.needs_idle_chat(job) or self.reserved.get(job.chat_id) == run_id:
            return True
        if is_free := self.chat_is_free(job):
            self.reserved[job.chat_id] = run_id
        return is_free

    async def take_chat(self, job: Job, run_id: str, *, waits: bool) -> bool:
        """Reserve an inline run's chat. With `waits`, wait for the run that has reserved it."""
        if not (waits and traits.needs_idle_chat(job)):
            return self.reserve_chat(job, run_id)
        while self.reserved.setdefault(job.chat_id, run_id) != run_id:
            await self._released.wait()
        return True

    async def until_chat_is_free(self, job: Job) -> None:
        await self._turns.until_free(job.chat_id)

    async def take_slot(self, job: Job, run_id: str, *, waits: bool) -> bool:
        """Wait for a slot. False if by then the chat is busy, and this run does not wait for it."""
        waits = waits or traits.waits_for_chat(job)
        while True:
            if waits and job.spec.mode is Mode.INLINE and self._turns.is_busy(job.chat_id):
                self.slots.free(run_id)
                await self.until_chat_is_free(job)
            await self.slots.take(run_id)
            await self._turns.until_accepting()
            if job.spec.mode is Mode.SPAWN or not self._turns.is_busy(job.chat_id):
                return True
            if not waits:
                return False

    def release(self, job: Job, run_id: str) -> None:
        self.slots.free(run_id)
        if self.reserved.get(job.chat_id) == run_id:
            del self.reserved[job.chat_id]
            self._released.set()
            self._released = asyncio.Event()
