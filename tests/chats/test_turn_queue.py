"""A chat's queue, at moments that a real agent cannot be made to hit."""

import asyncio
from contextlib import asynccontextmanager, closing
from datetime import UTC, datetime
from unittest.mock import AsyncMock, Mock

from kanna_ls.agents.interface import UserPrompt
from kanna_ls.chats.live_turn import LiveTurn, TurnRequest
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_queue import TurnQueue
from kanna_ls.events import Events
from kanna_ls.model.chat import Chat
from kanna_ls.model.turn import Origin, Permissions
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

NOW = datetime(2027, 1, 5, tzinfo=UTC)


async def test_a_lower_level_reaches_the_agents_own_turn_behind_another(tmp_path):
    has_begun, tasks = asyncio.Event(), Tasks()

    @asynccontextmanager
    async def endless_setup(*_):
        has_begun.set()
        yield await asyncio.Future()

    with closing(Store(tmp_path / "kanna.db", Events())) as store:
        chat = store.chats.save(Chat("chat-1", str(tmp_path), "claude", Permissions.ASK, NOW, NOW))
        transcripts, setup = Transcripts(store, lambda: NOW), Mock(context=endless_setup)
        queue = TurnQueue(chat.id, store, transcripts, Mock(), setup, Mock())
        session = queue.agent.session = Mock(close=AsyncMock())
        queue.enqueue(LiveTurn(TurnRequest(chat.id, UserPrompt("hello"), Origin.USER), None))
        tasks.start(queue.process(Mock(), lambda: True))
        try:
            await has_begun.wait()
            store.chats.update(chat.id, permissions=Permissions.AUTO)
            _, level = queue.agent.adopt(asyncio.Future())
            assert level is Permissions.AUTO

            assert queue.restrict(Permissions.EDIT) is Permissions.ASK
            session.restrict.assert_called_once_with(Permissions.EDIT)
        finally:
            await tasks.cancel()
