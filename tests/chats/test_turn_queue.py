"""A chat's queue, at a moment that a real agent cannot be made to hit."""

import asyncio

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.turns import Turns
from kanna_ls.model.chat import UserEntry
from kanna_ls.model.turn import Permissions
from tests.agents.rig import write


async def test_a_lower_level_reaches_the_agents_own_turn_behind_another(host, sandbox):
    # The first turn stays at the question of trust.
    write((project := sandbox.new_project("other")) / ".claude/settings.json", '{"hooks": {}}')
    chat = host.container[Chats].add(str(project), "", "claude", None, Permissions.ASK)
    turns = host.container[Turns]
    first = turns.queue_message(UserEntry(chat.id, "hello"))
    await host.until(lambda: first.question)
    host.store.chats.update(chat.id, permissions=Permissions.AUTO)
    recorder, level = turns._queue(chat.id).agent.adopt(asyncio.Future())
    assert level is Permissions.AUTO

    host.store.chats.update(chat.id, permissions=Permissions.EDIT)
    turns.follow_permissions(chat.id)
    assert (first.permissions, recorder.turn.permissions) == (Permissions.ASK, Permissions.EDIT)
