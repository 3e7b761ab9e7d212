"""What waits for a chat to be free."""

import asyncio

from kanna_ls.chats.turns import Turns
from kanna_ls.model.chat import UserEntry


async def test_it_ends_when_the_chat_is_dropped_at_any_moment(host):
    turns = host.container[Turns]
    for steps in range(6):
        chat = host.new_chat()
        queued = [turns.queue_message(UserEntry(chat.id, "/clear")) for _ in range(2)]
        free = asyncio.create_task(turns.until_free(chat.id))
        for _ in range(steps):
            await asyncio.sleep(0)
        await turns.drop(chat.id)
        await asyncio.wait_for(free, 10)
        assert all(turn.outcome.done() for turn in queued)
        assert not turns.is_busy(chat.id)
