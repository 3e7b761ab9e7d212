"""Starting and stopping turns, in every chat."""

import asyncio
from typing import Literal

from attrs import evolve

from kanna_ls.agents.interface import Continue, UserPrompt, Verbatim
from kanna_ls.chats import cards
from kanna_ls.chats.live_turn import LiveTurn, Toolbox, TurnRequest
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.resume import ResumeQueue
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_queue import TurnQueue
from kanna_ls.chats.turn_setup import TurnSetup
from kanna_ls.config import Config
from kanna_ls.model import actions
from kanna_ls.model.chat import (
    AssistantEntry,
    ChatStatus,
    ErrorEntry,
    QuestionEntry,
    ThinkingEntry,
    ToolEntry,
    UserEntry,
)
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import QUEUED_MESSAGES
from kanna_ls.model.turn import Origin
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import Clear, Compact, parse_message, slash_call
from kanna_ls.tasks import Tasks

CUT_OFF = "This turn was cut off when the kanna-ls host stopped. It was not sent again."


def request_for(message: UserEntry) -> TurnRequest:
    """Return what a typed message asks for. One that we worded carries its own prompt."""
    if message.continues:
        return TurnRequest(message.chat_id, Continue(), Origin.USER)
    if message.prompt is not None:
        return TurnRequest(message.chat_id, Verbatim(message.prompt), message.origin)
    parsed = parse_message(message.text)
    work = parsed if isinstance(parsed, Clear | Compact) else UserPrompt(message.text)
    return TurnRequest(message.chat_id, work, Origin.USER)


class Turns:
    # Set by the host: the tools live in a package above, and need this one.
    toolbox: Toolbox

    def __init__(
        self,
        store: Store,
        transcripts: Transcripts,
        questions: Questions,
        setup: TurnSetup,
        config: Config,
        tasks: Tasks,
    ) -> None:
        self._store = store
        self._transcripts = transcripts
        self._questions = questions
        self._setup = setup
        self._config = config
        self._tasks = tasks
        self._live: dict[str, tuple[TurnQueue, asyncio.Task[None]]] = {}
        self.resumes = ResumeQueue(store, transcripts, self.queue_message, tasks)
        # While the host makes way for a newer one, messages stay queued for that.
        self.is_draining = False

    def start(
        self, request: TurnRequest, message: UserEntry, when_busy: Literal["queue", "refuse"]
    ) -> LiveTurn:
        """Start or queue a turn. It stores `message` and claims the chat, with no gap between."""
        queue = self._queue(request.chat_id)
        if when_busy == "refuse" and self.is_busy(request.chat_id):
            raise UserError("busy", "the chat was busy")
        busy = self.is_draining or bool(queue.unfinished)
        if len(queue.queued) >= QUEUED_MESSAGES:
            text = f"{QUEUED_MESSAGES} messages are queued in this chat. Wait, or cancel some."
            raise UserError("tooLarge", text)
        with self._store.transaction():
            chat = self._store.chats.get(request.chat_id)
            self.resumes.cancel_resume(chat.id)
            if request.fresh and self._store.entries.after(chat.id, 0, 1):
                self._transcripts.clear_context(chat.id, None)
            message = evolve(
                message,
                # A run's prompt is never started again by a later host, so it is never "queued".
                state="running" if request.origin is Origin.RUN else "queued",
                actions=(actions.cancel("Withdraw", chat.id, message.id),) if busy else (),
            )
            is_stored = message.seq > 0  # by the last host, or to wait for a reset
            message = (self._transcripts.save if is_stored else self._transcripts.add)(message)
            if busy and message.state == "queued":
                message = self._transcripts.keep_last(message)
            turn = LiveTurn(request, message)
            queue.enqueue(turn)
            self._store.on_rollback(lambda: queue.withdraw(turn))
        return turn

    def queue_message(self, message: UserEntry, *, steer: bool = False) -> LiveTurn:
        """Queue a message. With `steer` it joins the running turn, which a command cannot."""
        turn = self.start(request_for(message), message, "queue")
        if steer and not slash_call(message.text):
            self._tasks.start(self._queue(message.chat_id).steer(turn))
        return turn

    def follow_permissions(self, chat_id: str) -> None:
        """Apply the chat's new level: a lower one at once, and a higher one at the next turn."""
        if chat_id in self._live:
            chat = self._store.chats.get(chat_id)
            active = self._live[chat_id][0].restrict(chat.permissions)
            self._store.chats.update(chat_id, active_permissions=active)

    def can_continue(self, message_id: str) -> bool:
        """Tell whether the session that got this message is still its chat's."""
        message = self._store.entries.message(message_id)
        chat = self._store.chats.find(message.chat_id) if message else None
        if not (message and chat and chat.session):
            return False
        turns = self._store.turns.since(chat.id, message_id)
        is_same = all(turn.provider == chat.session_provider for turn in turns)
        return is_same and not self._store.entries.is_cleared_after(message)

    def holds_session(self, chat_id: str, token: str) -> bool:
        return chat_id in self._live and self._live[chat_id][0].agent.token == token

    def has_agent(self, chat_id: str) -> bool:
        return chat_id in self._live

    def _queue(self, chat_id: str) -> TurnQueue:
        if chat_id not in self._live:
            queue = TurnQueue(
                chat_id,
                self._store,
                self._transcripts,
                self._questions,
                self._setup,
                self.toolbox,
            )
            self._live[chat_id] = (queue, self._tasks.start(self._keep(chat_id, queue)))
        return self._live[chat_id][0]

    async def _keep(self, chat_id: str, queue: TurnQueue) -> None:
        try:
            await queue.process(self._config, lambda: not self.is_draining)
        finally:
            self._live.pop(chat_id, None)

    def _unfinished(self, chat_id: str) -> list[LiveTurn]:
        return self._live[chat_id][0].unfinished if chat_id in self._live else []

    def is_busy(self, chat_id: str) -> bool:
        """Tell whether the chat has a turn, a question that one waits for, or a queued message."""
        is_scheduled = chat_id in self.resumes.waiting
        return self.is_draining or is_scheduled or bool(self._unfinished(chat_id))

    async def until_accepting(self) -> None:
        if self.is_draining:
            await asyncio.Event().wait()  # this host starts no more turns

    async def until_free(self, chat_id: str) -> None:
        # Each round waits for something that is still to come, so this cannot spin.
        while (turns := self._unfinished(chat_id)) or chat_id in self.resumes.waiting:
            if turns:
                await asyncio.wait([turn.outcome for turn in turns])
            else:
                await self.resumes.until_none(chat_id)
        await self.until_accepting()

    def count(self) -> int:
        return sum(each.current is not None for each, _ in self._live.values())

    def count_waiting(self) -> int:
        return sum(bool(it.current and it.current.open_questions) for it, _ in self._live.values())

    def cancel(self, chat_id: str, entry_id: str | None = None) -> None:
        """Stop the current turn or, given an entry, only that message."""
        # A message that was sent a moment ago is the current turn, though it has not begun.
        for turn in self._unfinished(chat_id):
            if entry_id in (None, turn.reply_to, *(each.id for each in turn.steered)):
                self._cancel(turn)
                return
        waiting = self.resumes.waiting.get(chat_id)
        if waiting and entry_id in (None, waiting.id):
            self.resumes.withdraw(chat_id)
        if entry_id is None and chat_id in self._live:
            self._tasks.start(self._live[chat_id][0].stop_background_work())

    def _cancel(self, turn: LiveTurn) -> None:
        chat_id = turn.request.chat_id
        queue = self._live[chat_id][0]
        if turn is queue.current or turn.message is None:
            turn.stop()
            return
        with self._store.transaction():
            self._transcripts.settle(
                evolve(turn.message, state="cancelled", withdrawn=True, actions=())
            )
            if queue.unfinished == [turn]:
                self._store.chats.update(chat_id, status=ChatStatus.IDLE)
        queue.withdraw(turn)

    async def drop(self, chat_id: str) -> None:
        """End everything of a chat that has been deleted."""
        self.resumes.drop(chat_id)
        self._setup.mcp_servers.pop(chat_id, None)
        if live := self._live.get(chat_id):
            live[1].cancel()
            await asyncio.wait([live[1]])
            # A task that is cancelled before it starts has not cleaned up.
            for turn in live[0].unfinished:
                live[0].withdraw(turn)
            self._live.pop(chat_id, None)

    def recover(self) -> None:
        """Pick up after the last host: what it had started is cut off, and the rest runs."""
        for message in self._close_cut_off():
            if message.not_before:
                self.resumes.wait(message)
            else:
                self.queue_message(message)

    def _close_cut_off(self) -> list[UserEntry]:
        """Fail the turns that had begun. Returns the messages that are still queued."""
        store, transcripts, queued = self._store, self._transcripts, []
        with store.transaction():
            for chat in store.chats.busy():
                store.chats.save(evolve(chat, status=ChatStatus.IDLE, active_permissions=None))
            for turn in store.turns.running():
                store.turns.save(evolve(turn, state="failed", finished_at=transcripts.now()))
            for entry in store.entries.unfinished():
                if store.chats.find(entry.chat_id) is None:
                    continue
                match entry:
                    case UserEntry(state="queued"):
                        queued.append(entry)
                    case UserEntry(steered=True):
                        transcripts.save(evolve(entry, state="failed"))
                    case UserEntry():
                        transcripts.add(ErrorEntry(entry.chat_id, CUT_OFF, reply_to=entry.id))
                        transcripts.save(evolve(entry, state="failed", actions=()))
                        transcripts.mark_unread(entry.chat_id)
                    case ToolEntry():
                        transcripts.save(cards.cut_short(entry))
                    case AssistantEntry() | ThinkingEntry():
                        transcripts.save(evolve(entry, state="done"))
                    # One about trust, a line or a forge's text needs no agent, and stays.
                    case QuestionEntry(question=it) if not (
                        it.type == "trust" or it.is_of_line or it.job_id
                    ):
                        self._questions.withdraw(entry.id)
        return queued
