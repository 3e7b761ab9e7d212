"""Deleting what is no longer needed, at start and then hourly, and naming what fills a disk."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from kanna_ls.disk_usage import largest_words
from kanna_ls.model.errors import UserError
from kanna_ls.model.popup import Popup
from kanna_ls.store.store import Store

log = logging.getLogger(__name__)

MAINTENANCE_SECONDS = 3_600


async def run_maintenance(tasks: Sequence[Callable[[], Awaitable[object]]]) -> None:
    while True:
        for task in tasks:
            try:
                await task()
            except UserError as error:
                log.warning("Maintenance failed: %s", error.message)
            except Exception:
                log.exception("Maintenance broke down")
        await asyncio.sleep(MAINTENANCE_SECONDS)


async def report_full_disk(store: Store) -> None:
    """Say what takes the space when the disk is full, and at most hourly."""
    if not store.reserve.is_disk_full(parts=2):  # The start may have drawn one.
        await store.disk_full.wait()
    while True:
        largest = await asyncio.to_thread(largest_words)
        store.pop_up(Popup("error", f"The disk is full. {largest}"))
        await asyncio.sleep(MAINTENANCE_SECONDS)
        store.disk_full.clear()
        await store.disk_full.wait()
