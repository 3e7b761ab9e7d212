"""Work that must not be left half done."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from kanna_ls.model.errors import Refusal
from kanna_ls.tasks import Tasks

Result = TypeVar("Result")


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
