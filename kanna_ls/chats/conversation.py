"""One chat's queue, worked off a turn at a time."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable

from attrs import evolve

from kanna_ls.chats.agent import ChatAgent
from kanna_ls.chats.performer import Performer
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.services import Services
from kanna_ls.chats.turn import Adopted, Toolbox, Turn, TurnRequest
from kanna_ls.model.chat import ChatStatus, Entry
from kanna_ls.model.errors import OWN_FAULT
from kanna_ls.model.turn import Origin, Outcome, Permissions

log = logging.getLogger(__name__)


class Conversation:
    """Exists while its chat has a turn, a queue or a live agent."""

    def __init__(
        self, chat_id: str, services: Services, toolbox: Toolbox, may_begin: Callable[[], bool]
    ) -> None:
        self._chat_id = chat_id
        self._services = services
        self._store = services.store
        self._may_begin = may_begin
        self._agent = ChatAgent(chat_id, services, toolbox, self._adopt)
        self._last: Turn | None = None
        self._nudged = asyncio.Event()
        self.queue: deque[Turn] = deque()
        self.current: Turn | None = None
        self.free = asyncio.Event()

    @property
    def is_waiting(self) -> bool:
        return self._agent.recorder is not None and self._agent.recorder.is_waiting

    def enqueue(self, turn: Turn) -> None:
        self.queue.append(turn)
        self.free.clear()
        self._nudged.set()

    def withdraw(self, turn: Turn) -> None:
        self.queue.remove(turn)
        turn.outcome.set_result(Outcome("cancelled"))
        self._nudged.set()

    def _adopt(self, outcome: Awaitable[Outcome]) -> Permissions:
        assert self._last is not None
        request = TurnRequest(
            self._chat_id,
            Adopted(outcome),
            Origin.AGENT,
            self._last.request.permissions,
            job_id=self._last.request.job_id,
        )
        chat = self._store.chats.find(self._chat_id)
        turn = Turn(request, None)
        if chat:
            turn.permissions = request.permissions or chat.permissions
        # It is under way already: it goes first, and its events must have somewhere to go.
        self.queue.appendleft(turn)
        self.free.clear()
        self._nudged.set()
        if self.current is None:
            self._agent.recorder = Recorder(self._services, turn)
        return turn.permissions

    async def live(self) -> None:
        """Returns, with the agent closed, once there is nothing left to do."""
        try:
            while True:
                self._nudged.clear()
                if self.queue and (self._may_begin() or self.queue[0].message is None):
                    await self._take(self.queue.popleft())
                    continue
                if not self.queue:
                    self.free.set()
                if self._agent.session is None and not self.queue:
                    return
                await self._rest()
        finally:
            for turn in (self.current, *self.queue):
                if turn and not turn.outcome.done():
                    turn.outcome.set_result(Outcome("cancelled"))
            self.free.set()
            await self._agent.close()

    async def _rest(self) -> None:
        session, last = self._agent.session, self._last
        has_work = session is not None and session.has_background_work
        # Nobody follows up on a run that starts afresh, so its agent need not linger.
        lingers = has_work or last is None or not last.request.fresh
        seconds = self._services.config.settings.host.agent_idle.total_seconds() if lingers else 0
        try:
            await asyncio.wait_for(self._nudged.wait(), seconds if session else None)
        except TimeoutError:
            is_users = last is not None and last.request.job_id is None
            if not self.queue and not (is_users and session and session.has_background_work):
                await self._agent.close()

    async def _take(self, turn: Turn) -> None:
        self.current = self._last = turn
        recorder = self._agent.recorder
        if recorder is None or recorder.turn is not turn:
            recorder = self._agent.recorder = Recorder(self._services, turn)
        turn.message = await self._store.insist(lambda: self._begin(turn))
        try:
            outcome = await Performer(self._services, self._agent, recorder).perform()
        except Exception:
            log.exception("The turn of %s broke down", self._chat_id)
            outcome = Outcome("failed", error=OWN_FAULT)
            await self._agent.close()
        self._agent.recorder = None
        await self._store.insist(lambda: self._end(recorder, outcome))
        self.current = None
        turn.outcome.set_result(outcome)

    def _begin(self, turn: Turn) -> Entry | None:
        """From this commit on the message counts as started, and is never sent again."""
        chat = self._store.chats.get(self._chat_id)
        turn.permissions = turn.request.permissions or chat.permissions
        now = self._services.transcripts.now()
        self._store.chats.save(evolve(chat, status=ChatStatus.RUNNING, updated_at=now))
        if turn.message is None or turn.message.state == "running":
            return turn.message
        return self._services.transcripts.change(turn.message, state="running", actions=())

    def _end(self, recorder: Recorder, outcome: Outcome) -> None:
        if not self.queue:
            self._store.chats.change(self._chat_id, status=ChatStatus.IDLE)
        if recorder.turn.request.origin is not Origin.RUN:
            self._services.transcripts.mark_unread(self._chat_id)
        recorder.finish(outcome)
