"""All that the server works with."""

import asyncio
from collections import defaultdict
from datetime import datetime
from typing import Literal

from attrs import define, field

from kanna_ls.chats.services import Services
from kanna_ls.dispatch import Dispatcher
from kanna_ls.events import Events
from kanna_ls.jobs.jobs import Jobs
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.store.store import Store

StopReason = Literal["stopped", "upgrade", "exit"]


@define
class Core:
    events: Events
    services: Services
    machinery: Machinery
    jobs: Jobs
    dispatcher: Dispatcher
    started_at: datetime
    stopping: asyncio.Future[StopReason] = field(
        factory=lambda: asyncio.get_running_loop().create_future()
    )
    # By provider, as last listed. The composer offers them.
    models: dict[str, list[str]] = field(factory=dict)
    # By `.kanna` file: arming waits for its checks, and a double click must make one job.
    file_locks: defaultdict[str, asyncio.Lock] = field(factory=lambda: defaultdict(asyncio.Lock))

    @property
    def store(self) -> Store:
        return self.services.store

    def now(self) -> datetime:
        return self.machinery.clock.now()

    def stop(self, reason: StopReason) -> None:
        if not self.stopping.done():
            self.stopping.set_result(reason)
