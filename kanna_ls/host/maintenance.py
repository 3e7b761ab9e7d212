"""Deleting what is no longer needed, at start and then hourly."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from kanna_ls.model.errors import UserError

log = logging.getLogger(__name__)

MAINTENANCE_SECONDS = 3_600


async def keep_tidy(tasks: Sequence[Callable[[], Awaitable[object]]]) -> None:
    while True:
        for task in tasks:
            try:
                await task()
            except UserError as error:
                log.warning("Maintenance failed: %s", error.message)
            except Exception:
                log.exception("Maintenance broke down")
        await asyncio.sleep(MAINTENANCE_SECONDS)
