"""Starting and stopping turns, in every chat."""

import asyncio
from typing import Literal

from attrs import evolve

from kanna_ls.agents.interface import Typed, Verbatim
from kanna_ls.chats.conversation import Conversation
from kanna_ls.chats.performer import clear
from kanna_ls.chats.services import Services
from kanna_ls.chats.turn import Toolbox, Turn, TurnRequest
from kanna_ls.model import actions
from kanna_ls.model.chat import ChatStatus, Entry, EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import QUEUED_MESSAGES
from kanna_ls.model.turn import Origin
from kanna_ls.syntax.message import Clear, Compact, parse_message
from kanna_ls.tasks import Tasks


def request_for(message: Entry) -> TurnRequest:
    """What a typed message asks for. One that we worded carries its own prompt."""
    if message.prompt is not None:
        return TurnRequest(message.chat_id, Verbatim(message.prompt), message.origin or Origin.USER)
    parsed = parse_message(message.text)
    work = parsed if isinstance(parsed, Clear | Compact) else Typed(message.text)
    return TurnRequest(message.chat_id, work, Origin.USER)


class Turns:
    # Set by the host: the tools live in a room above, and need this one.
    toolbox: Toolbox

    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._transcripts = services.transcripts
        self._tasks = Tasks()
        self._live: dict[str, tuple[Conversation, asyncio.Task[None]]] = {}
        # While the host makes way for a newer one, messages stay queued for that.
        self.holding = False

    def start(
        self, request: TurnRequest, message: Entry, when_busy: Literal["queue", "refuse"]
    ) -> Turn:
        """The one way to a turn. It stores `message` and claims the chat, with no gap between."""
        conversation = self._conversation(request.chat_id)
        busy = self.is_busy(request.chat_id)
        if busy and when_busy == "refuse":
            raise Refusal("busy", "the chat was busy")
        if len(conversation.queue) >= QUEUED_MESSAGES:
            text = f"{QUEUED_MESSAGES} messages are queued in this chat. Wait, or cancel some."
            raise Refusal("tooLarge", text)
        with self._store.transaction():
            chat = self._store.chats.get(request.chat_id)
            if request.fresh and self._store.entries.after(chat.id, 0, 1):
                clear(self._services, chat.id, None)
                message = evolve(message, seq=self._store.entries.next_seq())
            buttons = (actions.cancel("Withdraw", chat.id, message.id),) if busy else ()
            # A run's prompt is never started again by a later host, so it is never "queued".
            state = "running" if request.origin is Origin.RUN else "queued"
            turn = Turn(request, self._transcripts.change(message, state=state, actions=buttons))
            conversation.enqueue(turn)
            self._store.on_rollback(lambda: conversation.withdraw(turn))
        return turn

    def _conversation(self, chat_id: str) -> Conversation:
        if chat_id not in self._live:
            conversation = Conversation(
                chat_id, self._services, self.toolbox, lambda: not self.holding
            )
            self._live[chat_id] = (conversation, self._tasks.start(self._keep(chat_id)))
        return self._live[chat_id][0]

    async def _keep(self, chat_id: str) -> None:
        conversation = self._live[chat_id][0]
        try:
            await conversation.live()
        finally:
            self._live.pop(chat_id, None)

    def is_busy(self, chat_id: str) -> bool:
        """It has a turn, a question that a turn waits for, or a queued message."""
        conversation, _ = self._live.get(chat_id, (None, None))
        return self.holding or bool(conversation and (conversation.current or conversation.queue))

    async def until_accepting(self) -> None:
        if self.holding:
            await asyncio.Event().wait()  # this host starts no more turns

    async def until_free(self, chat_id: str) -> None:
        while self.is_busy(chat_id):
            await self.until_accepting()
            await self._live[chat_id][0].free.wait()

    def count(self) -> int:
        return sum(each.current is not None for each, _ in self._live.values())

    def count_waiting(self) -> int:
        return sum(each.is_waiting for each, _ in self._live.values())

    def cancel(self, chat_id: str, entry_id: str | None = None) -> None:
        """Stop the current turn or, given an entry, only that message."""
        if chat_id not in self._live:
            return
        conversation = self._live[chat_id][0]
        # A message that was sent a moment ago is the current turn, though it has not begun.
        current = conversation.current or next(iter(conversation.queue), None)
        for turn in (current, *conversation.queue) if entry_id else (current,):
            if turn is None or entry_id not in (None, turn.reply_to):
                continue
            if turn is conversation.current or turn.message is None:
                turn.cancelled.set()
            else:
                self._transcripts.change(turn.message, state="cancelled", actions=())
                conversation.withdraw(turn)
            return

    async def drop(self, chat_id: str) -> None:
        """End everything of a chat that has been deleted."""
        if live := self._live.get(chat_id):
            live[1].cancel()
            await asyncio.wait([live[1]])
            self._live.pop(chat_id, None)

    def recover(self) -> None:
        """Pick up after the last host: what it had started is cut off, and the rest runs."""
        queued = []
        with self._store.transaction():
            for chat in self._store.chats.busy():
                self._store.chats.change(chat.id, status=ChatStatus.IDLE)
            for entry in self._store.entries.unfinished():
                if self._store.chats.find(entry.chat_id) is None:
                    continue
                if entry.state == "queued":
                    queued.append(entry)
                else:
                    self._cut_off(entry)
        for message in queued:
            self.start(request_for(message), message, "queue")

    def _cut_off(self, entry: Entry) -> None:
        if entry.kind is EntryKind.USER:
            text = "This turn was cut off when the kanna-ls host stopped. It was not sent again."
            self._transcripts.add(entry.chat_id, EntryKind.ERROR, text, reply_to=entry.id)
            self._transcripts.change(entry, state="failed", actions=())
            self._transcripts.mark_unread(entry.chat_id)
        elif entry.tool:
            self._transcripts.change(entry, tool=evolve(entry.tool, status="failed"))
        elif entry.question is None:
            self._transcripts.change(entry, state="done")
        elif entry.question.type != "trust":  # that one needs no agent, and can still be answered
            self._services.questions.withdraw(entry.id)

    async def close(self) -> None:
        await self._tasks.cancel()
