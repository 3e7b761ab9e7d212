"""One chat's queue, worked off a turn at a time."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable

from attrs import evolve

from kanna_ls.agents.interface import Listener, Notice, UserPrompt
from kanna_ls.chats.agent_session import AgentSession
from kanna_ls.chats.attachments import gather
from kanna_ls.chats.live_turn import AgentInitiatedTurn, LiveTurn, Toolbox, TurnRequest
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_runner import TurnRunner
from kanna_ls.chats.turn_setup import TurnSetup
from kanna_ls.chats.write_queue import WriteQueue
from kanna_ls.config import Config
from kanna_ls.model.chat import ChatStatus, Turn
from kanna_ls.model.errors import OWN_FAULT, StorageError
from kanna_ls.model.ids import new_id
from kanna_ls.model.turn import Failure, FailureKind, Origin, Outcome, Permissions
from kanna_ls.store.store import Store
from kanna_ls.tasks import first_of, is_set_within

log = logging.getLogger(__name__)

BROKEN = Outcome.failed(Failure(FailureKind.CRASHED, OWN_FAULT))


class TurnQueue:
    """One chat's turns, in order. It exists while the chat has a turn or a live agent."""

    def __init__(
        self,
        chat_id: str,
        store: Store,
        transcripts: Transcripts,
        questions: Questions,
        setup: TurnSetup,
        toolbox: Toolbox,
    ) -> None:
        self._chat_id = chat_id
        self._store = store
        self._transcripts = transcripts
        self._questions = questions
        self._setup = setup
        self._toolbox = toolbox
        self._writes = WriteQueue(store, self._cannot_record)
        self.agent = AgentSession(chat_id, store, self._writes, self._adopt)
        # Of the turns that have begun. An adopted one has, while it is still queued.
        self._recorders: dict[LiveTurn, Recorder] = {}
        self._last: LiveTurn | None = None
        self._wake = asyncio.Event()
        # Held while a message is offered to the running turn, so that it is not also begun.
        self._offering = asyncio.Lock()
        self.queued: deque[LiveTurn] = deque()
        self.current: LiveTurn | None = None

    @property
    def unfinished(self) -> list[LiveTurn]:
        return [turn for turn in (self.current, *self.queued) if turn and not turn.outcome.done()]

    def enqueue(self, turn: LiveTurn) -> None:
        self.queued.append(turn)
        self._wake.set()

    def withdraw(self, turn: LiveTurn) -> None:
        self.queued.remove(turn)
        turn.outcome.set_result(Outcome("cancelled"))
        self._wake.set()

    def restrict(self, permissions: Permissions) -> Permissions | None:
        """Lower the begun turns that have the chat's level. Returns the first one's, if lower."""
        turns = [turn for turn in self._recorders if not turn.request.permissions]
        for turn in turns:
            if turn.permissions.exceeds(permissions):
                turn.permissions = permissions
                if self.agent.session:
                    self.agent.session.restrict(permissions)
        return turns[0].permissions if turns and permissions.exceeds(turns[0].permissions) else None

    async def stop_background_work(self) -> None:
        session = self.agent.session
        if session and session.has_background_work and not self.unfinished:
            await session.interrupt()

    async def steer(self, joining: LiveTurn) -> None:
        """Offer a queued message to the turn ahead of it. If that is too late, it stays queued."""
        turn = self.unfinished[0] if self.unfinished else joining
        if turn is joining or not isinstance(prompt := joining.request.work, UserPrompt):
            return
        await first_of(turn.at_work.wait(), turn.outcome)
        async with self._offering:
            session = self.agent.session
            if not (session and turn.at_work.is_set() and turn.workspace):
                return
            attached, problems = await gather(self._store, joining, turn.workspace)
            if joining not in self.queued or turn.stopping.is_set():
                return
            if await session.steer(prompt, attached):
                self._join(turn, joining, tuple(each.label for each in attached))
                for problem in problems:
                    self._recorders[turn].emit(Notice(f"Not attached: {problem}"))

    def _join(self, turn: LiveTurn, joining: LiveTurn, attachments: tuple[str, ...]) -> None:
        if joining in self.queued:  # else it was withdrawn, too late
            self.withdraw(joining)

        def write() -> None:
            assert joining.message is not None
            message = evolve(
                joining.message,
                state="running",
                steered=True,
                reply_to=turn.reply_to,
                place=turn.message.place if turn.message else joining.message.seq,
                attachments=attachments,
                actions=(),
            )
            turn.steered.append(self._transcripts.save(message))

        self._writes.write(write)

    def _recorder_for(self, turn: LiveTurn) -> Recorder:
        if turn not in self._recorders:
            writing = (self._store, self._transcripts, self._questions, self._writes)
            self._recorders[turn] = Recorder(turn, self._toolbox, self._chat_id, *writing)
        return self._recorders[turn]

    def _cannot_record(self, fault: StorageError) -> None:
        """Fail the turn, since an agent must not work on while nothing of it is recorded."""
        if self.current:
            log.error("Stopping the turn of %s: %s", self._chat_id, fault.message)
            text = f"The turn was ended because {fault.cause}. {fault.message}"
            self.current.fail(Failure(FailureKind.CRASHED, text))

    def _adopt(self, outcome: Awaitable[Outcome]) -> tuple[Listener, Permissions]:
        assert self._last is not None
        last = self._last.request
        request = TurnRequest(
            self._chat_id,
            AgentInitiatedTurn(outcome),
            Origin.AGENT,
            last.permissions,
            last.provider,
            last.model,
            job_id=last.job_id,
            job_grants=last.job_grants,
            project=last.project,
        )
        turn = LiveTurn(request, None, reached_agent=True)
        if chat := self._store.chats.find(self._chat_id):
            turn.permissions = request.permissions or chat.permissions
        # It is under way already, so it goes first.
        self.queued.appendleft(turn)
        self._wake.set()
        return self._recorder_for(turn), turn.permissions

    async def process(self, config: Config, may_begin: Callable[[], bool]) -> None:
        """Take turn after turn, and return with the agent closed once nothing is left."""
        try:
            while self.queued or self.agent.session:
                self._wake.clear()
                # A host that makes way starts no message, but begun work goes on to its end.
                ready = (it for it in self.queued if may_begin() or it.is_begun_work)
                if turn := next(ready, None):
                    self.queued.remove(turn)
                    await self._take(turn)
                else:
                    await self._wait_for_work(config.settings.host.agent_idle.total_seconds())
        finally:
            for turn in self.unfinished:
                turn.outcome.set_result(Outcome("cancelled"))
            await self.agent.close()
            await self._writes.close()

    async def _wait_for_work(self, idle_seconds: float) -> None:
        session, last = self.agent.session, self._last
        has_work = session is not None and session.has_background_work
        # Nobody follows up on a run that starts afresh, so its agent need not linger.
        lingers = has_work or last is None or not last.request.fresh
        seconds = idle_seconds if lingers else 0
        if await is_set_within(self._wake, seconds if session else None):
            return
        is_users = last is not None and last.request.job_id is None
        if not self.queued and not (is_users and session and session.has_background_work):
            await self.agent.close()
            await self._writes.written()

    async def _take(self, turn: LiveTurn) -> None:
        self.current = self._last = turn
        try:
            outcome = await self._carry_out(self._recorder_for(turn))
        except Exception:
            log.exception("A turn of %s could not be recorded", self._chat_id)
            outcome = BROKEN
        self.current = None
        del self._recorders[turn]
        turn.outcome.set_result(outcome)

    async def _carry_out(self, recorder: Recorder) -> Outcome:
        turn = recorder.turn
        record = await self._store.write(lambda: self._begin(turn), forever=True)
        runner = TurnRunner(
            turn, record, recorder, self.agent, self._setup, self._store, self._transcripts
        )
        try:
            outcome = await runner.run()
        except Exception:
            log.exception("The turn of %s broke down", self._chat_id)
            outcome = BROKEN
            await self.agent.close()
        if turn.fault and outcome.status == "cancelled":
            outcome = evolve(Outcome.failed(turn.fault), usage=outcome.usage)
        async with self._offering:  # A message that is being offered joins it first.
            turn.at_work.clear()
        await self._writes.written()
        await self._store.write(lambda: self._end(record, recorder, outcome), forever=True)
        return outcome

    def _begin(self, turn: LiveTurn) -> Turn:
        """Store that the turn has begun. From then on its message is never sent again."""
        request, message, now = turn.request, turn.message, self._transcripts.now()
        chat = self._store.chats.get(self._chat_id)
        turn.permissions = request.permissions or chat.permissions
        self._store.chats.save(evolve(chat, status=ChatStatus.RUNNING, updated_at=now))
        if message and message.state == "queued":
            turn.message = self._transcripts.settle(evolve(message, state="running", actions=()))
            self._store.on_rollback(lambda: setattr(turn, "message", message))
        provider = request.provider or chat.provider
        record = Turn(
            new_id("turn"),
            chat.id,
            request.origin,
            "running",
            now,
            message_id=turn.reply_to,
            job_id=request.job_id,
            run_id=request.run_id,
            provider=provider,
            model=request.model or (chat.model if provider == chat.provider else None),
            effort=chat.effort if request.is_users else request.effort,
        )
        return self._store.turns.save(record)

    def _end(self, record: Turn, recorder: Recorder, outcome: Outcome) -> None:
        status = ChatStatus.RUNNING if self.queued else ChatStatus.IDLE
        self._store.chats.update(self._chat_id, status=status, active_permissions=None)
        if record.origin is not Origin.RUN:
            self._transcripts.mark_unread(self._chat_id)
        recorder.finish(outcome, is_last=not self.queued)
        record = evolve(
            record,
            state=outcome.status,
            usage=outcome.usage,
            change_id=recorder.turn.change_id,
            finished_at=self._transcripts.now(),
        )
        self._store.turns.save(record)
