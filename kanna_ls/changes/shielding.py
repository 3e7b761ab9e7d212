"""Work that must not be left half done."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from kanna_ls.model.errors import UserError
from kanna_ls.tasks import Tasks

Result = TypeVar("Result")

CLOSING_SECONDS = 10


async def run_shielded(tasks: Tasks, work: Coroutine[Any, Any, Result]) -> Result:
    """Cancelling the caller does not cancel `work`."""

    async def outcome() -> Result | UserError:
        try:
            return await work
        except UserError as error:
            return error  # It is an answer, which `Tasks` would log as a fault.

    result = await asyncio.shield(tasks.start(outcome()))
    if isinstance(result, UserError):
        raise result
    return result


async def drain(tasks: Tasks) -> None:
    """As the host leaves. What takes too long is left to the next host, as after a crash."""
    with suppress(TimeoutError):
        async with asyncio.timeout(CLOSING_SECONDS):
            await tasks.finish()
    await tasks.cancel()
