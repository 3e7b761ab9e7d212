"""What a run needs before its agent may start: one of the slots and, if it is inline, its chat."""

import asyncio

from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.causes import Reason
from kanna_ls.jobs.policy.events import Skipped
from kanna_ls.jobs.runs.live_run import LiveRun, Phase, RunEnded
from kanna_ls.model.job import Cause, Job
from kanna_ls.model.spec import Mode
from kanna_ls.store.store import Store
from kanna_ls.tasks import Slots

_CHAT_BUSY = Skipped(Reason.of(Cause.CHAT_BUSY))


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
        return not any(other.is_active and other.kind.repeats for other in others)

    def reserve_chat(self, run: LiveRun) -> bool:
        """Reserve an inline run's chat. False if it cannot have it now."""
        if not traits.needs_idle_chat(run.job) or self.reserved.get(run.job.chat_id) == run.id:
            return True
        if is_free := self.chat_is_free(run.job):
            self.reserved[run.job.chat_id] = run.id
        return is_free

    async def until_chat_is_free(self, job: Job) -> None:
        await self._turns.until_free(job.chat_id)

    async def take(self, run: LiveRun) -> None:
        """Wait for the chat and a slot. A run that does not wait for a busy chat is skipped."""
        job = run.job
        run.phase = Phase.WAITING
        if run.has_waited and traits.needs_idle_chat(job):
            while self.reserved.setdefault(job.chat_id, run.id) != run.id:
                await self._released.wait()
        elif not self.reserve_chat(run):
            raise RunEnded(_CHAT_BUSY)
        if run.stored.tentative or (run.checkpoint.trigger_result and not run.stored.checkpoint):
            await run.record_step()
        waits = run.has_waited or traits.waits_for_chat(job)
        while True:
            if waits and job.spec.mode is Mode.INLINE and self._turns.is_busy(job.chat_id):
                self.slots.free(run.id)
                await self.until_chat_is_free(job)
            await self.slots.take(run.id)
            await self._turns.until_accepting()
            if job.spec.mode is Mode.SPAWN or not self._turns.is_busy(job.chat_id):
                return
            if not waits:
                raise RunEnded(_CHAT_BUSY)

    def step_aside(self, run: LiveRun) -> None:
        """Free the slot. A run with a session keeps its chat, which another run would wipe."""
        if run.checkpoint.agent:
            self.slots.free(run.id)
        else:
            self.release(run)

    def release(self, run: LiveRun) -> None:
        self.slots.free(run.id)
        if self.reserved.get(run.job.chat_id) == run.id:
            del self.reserved[run.job.chat_id]
            self._released.set()
            self._released = asyncio.Event()
