"""Work that must not be left half done."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from kanna_ls.model.errors import Refusal
from kanna_ls.tasks import Tasks

Result = TypeVar("Result")

CLOSING_SECONDS = 10


async def see_through(tasks: Tasks, work: Coroutine[Any, Any, Result]) -> Result:
    """Cancelling the caller does not cancel `work`."""

    async def outcome() -> Result | Refusal:
        try:
            return await work
        except Refusal as refusal:
            return refusal  # It is an answer, which `Tasks` would log as a fault.

    result = await asyncio.shield(tasks.start(outcome()))
    if isinstance(result, Refusal):
        raise result
    return result


async def wind_down(tasks: Tasks) -> None:
    """As the host leaves. What takes too long is left to the next host, as after a crash."""
    with suppress(TimeoutError):
        async with asyncio.timeout(CLOSING_SECONDS):
            await tasks.finish()
    await tasks.cancel()
