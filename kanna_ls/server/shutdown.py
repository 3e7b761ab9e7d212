"""When this host began, and the wish that it end."""

import asyncio
from datetime import datetime
from typing import Literal

StopReason = Literal["stopped", "upgrade", "exit"]


class ShutdownSignal:
    def __init__(self, started_at: datetime) -> None:
        self.started_at = started_at
        # A service manager starts it again if it dies.
        self.is_supervised = False
        self.stopping: asyncio.Future[StopReason] = asyncio.get_running_loop().create_future()

    def stop(self, reason: StopReason) -> None:
        if not self.stopping.done():
            self.stopping.set_result(reason)
