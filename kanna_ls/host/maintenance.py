"""Deleting what is no longer needed, at start and then hourly."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence

from kanna_ls.model.errors import UserError

log = logging.getLogger(__name__)

TIDY_SECONDS = 3_600


async def keep_tidy(chores: Sequence[Callable[[], Awaitable[object]]]) -> None:
    while True:
        for chore in chores:
            try:
                await chore()
            except UserError as error:
                log.warning("Cannot tidy up: %s", error.message)
            except Exception:
                log.exception("Tidying up broke down")
        await asyncio.sleep(TIDY_SECONDS)
