"""One turn's `Listener`: it writes what the agent does into the transcript, and asks the user."""

from collections.abc import Mapping
from typing import Any, assert_never, cast

from attrs import Factory, define, evolve

from kanna_ls.agents.interface import (
    AgentEvent,
    Compacted,
    ContextMeasured,
    Expanded,
    Listener,
    Notice,
    Planned,
    TextDelta,
    ThinkingDelta,
    ToolResult,
    ToolUpdate,
    UsageUpdate,
    Waiting,
)
from kanna_ls.chats import approvals, cards
from kanna_ls.chats.live_turn import LiveTurn, Toolbox
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.write_queue import WriteQueue
from kanna_ls.model.chat import (
    AssistantEntry,
    ChatStatus,
    CompactedEntry,
    Entry,
    NoticeEntry,
    PlanEntry,
    Question,
    QuestionEntry,
    ThinkingEntry,
    ToolEntry,
    ToolUse,
)
from kanna_ls.model.turn import Answers, ApprovalAnswer, Grant, Outcome, QuestionItem
from kanna_ls.store.entries import SomeEntry
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import Compact

_CHARS_PER_TOKEN = 4


@define(eq=False, repr=False)
class Recorder(Listener):
    turn: LiveTurn
    toolbox: Toolbox
    _chat_id: str
    _store: Store
    _transcripts: Transcripts
    _questions: Questions
    _writes: WriteQueue
    # The agent's item that is streaming, its kind, and its entry.
    _streaming: tuple[str, type, str] | None = None
    # By the agent's item.
    _tools: dict[str, ToolEntry] = Factory(dict)
    _plan: PlanEntry | None = None
    # The notice of a retry, until something else is written.
    _wait: NoticeEntry | None = None
    _finished: bool = False

    def emit(self, event: AgentEvent) -> None:
        if isinstance(event, UsageUpdate):
            self.turn.has_spent(event.usage)
        else:
            self._writes.write(lambda: self._write(event))

    def _write(self, event: AgentEvent) -> None:
        chat_id = self._chat_id
        match event:
            case TextDelta(item, text):
                self._transcripts.stream(self._stream_of(item, AssistantEntry), text)
            case ThinkingDelta(item, text):
                self._transcripts.stream(self._stream_of(item, ThinkingEntry), text)
            case ToolUpdate():
                self._show_tool(event)
            case Planned(steps):
                self._plan = self._put(cards.plan(chat_id, steps), self._plan)
            case Waiting(text):
                self._show_wait(text)
            case Compacted():
                self._compacted(event)
            case Expanded():
                if message := self.turn.message:
                    note = "Expanded by kanna-ls before it was sent"
                    self.turn.message = self._transcripts.save(evolve(message, note=note))
            case Notice(text):
                self._put(NoticeEntry(chat_id, text, is_status=True))
            case ContextMeasured(used, window):
                self._store.chats.update(chat_id, context_used=used, context_window=window)
            case UsageUpdate():
                pass  # it makes no entry
            case _:
                assert_never(event)

    def answer(self, text: str) -> None:
        """Reply in the agent's place."""
        self._writes.write(lambda: self._put(NoticeEntry(self._chat_id, text)))

    def show_attached(self, labels: list[str]) -> None:
        def write() -> None:
            if message := self.turn.message:
                every = tuple(dict.fromkeys([*message.attachments, *labels]))
                self.turn.message = self._transcripts.save(evolve(message, attachments=every))

        self._writes.write(write)

    def _put(self, entry: SomeEntry, old: Entry | None = None) -> SomeEntry:
        """Store an answer to the turn's message: after the others, or in place of `old`."""
        answer = cast(SomeEntry, evolve(cast(Entry, entry), reply_to=self.turn.reply_to))
        if old:
            return self._transcripts.replace(old, answer)
        self._end_stream()
        self._wait = None
        return self._transcripts.add(answer)

    def _show_tool(self, update: ToolUpdate) -> None:
        parent = self._tools.get(update.parent or "")
        entry = ToolEntry(
            self._chat_id,
            cards.tool_words(update.tool),
            tool=update.tool,
            parent_id=parent.id if parent else None,
        )
        self._tools[update.item] = self._put(entry, self._tools.get(update.item))

    def _show_wait(self, text: str) -> None:
        with self._store.transaction():
            if on_delay := self.turn.request.on_delay:
                on_delay(text)
            if text:
                self._wait = self._put(NoticeEntry(self._chat_id, text, is_status=True), self._wait)

    def _compacted(self, event: Compacted) -> None:
        was_asked_for = isinstance(self.turn.request.work, Compact)
        text = "Context compacted" if was_asked_for else "Context compacted automatically"
        divider = CompactedEntry(self._chat_id, text, summary=event.summary or None)
        with self._store.transaction():
            seq = self._put(divider).seq
            if event.summary:
                # Most agents measure their context only with their next request.
                used = len(event.summary) // _CHARS_PER_TOKEN
                self._store.chats.update(self._chat_id, context_from=seq - 1, context_used=used)

    def _stream_of(self, item: str, kind: type[AssistantEntry | ThinkingEntry]) -> str:
        if self._streaming is None or self._streaming[:2] != (item, kind):
            entry = kind(self._chat_id, "", state="streaming")
            self._transcripts.begin_stream(self._put(entry))
            self._streaming = (item, kind, entry.id)
            self._store.on_rollback(lambda: setattr(self, "_streaming", None))
        return self._streaming[2]

    def _end_stream(self) -> None:
        if streaming := self._streaming:
            self._transcripts.end_stream(streaming[2])
            self._streaming = None
            self._store.on_rollback(lambda: setattr(self, "_streaming", streaming))

    async def approve(self, tool: ToolUse, grant: Grant | None = None) -> ApprovalAnswer:
        request = self.turn.request
        if of_job := request.job_grants:
            granted, for_good = of_job.read(), approvals.ALLOW_FOR_JOB
        else:
            chat = self._store.chats.get(self._chat_id)
            granted, for_good = chat.grants, approvals.ALLOW_FOR_CHAT
            grant = grant if request.is_users else None
        if grant in granted:
            return ApprovalAnswer(allowed=True)
        answered = await self.pose(approvals.question(tool, grant, for_good))
        if of_job and grant and answered.answers["approval"] == [for_good]:
            await self._store.write(lambda: of_job.add(grant), forever=True)
        return ApprovalAnswer(answered.answers["approval"] != [approvals.DENY], answered.reason)

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        if not items:
            return {}
        return (await self.pose(Question("choice", items))).answers

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        await self._writes.written()
        return await self.toolbox.call(self.turn, self.approve, name, arguments)

    async def pose(self, question: Question) -> Question:
        """Post a question, and return it once it is answered."""
        entry = self._questions.card(self._chat_id, question, self.turn.reply_to)
        answered = self._questions.expect(entry.id)
        self.turn.open_questions[entry.id] = question.items[0].text
        self.turn.questions_changed.set()
        try:
            self._writes.write(lambda: self._post(entry))
            return await answered
        finally:
            answered.cancel()
            del self.turn.open_questions[entry.id]
            self.turn.questions_changed.set()
            self._writes.write(lambda: self._stop_asking(entry.id))

    def _post(self, question: QuestionEntry) -> None:
        with self._store.transaction():
            self._put(question)
            self._transcripts.mark_unread(self._chat_id)
            self._show_waiting()

    def _stop_asking(self, entry_id: str) -> None:
        if not self._finished:
            with self._store.transaction():
                self._questions.withdraw(entry_id)
                self._show_waiting()

    def _show_waiting(self) -> None:
        is_waiting = bool(self.turn.open_questions)
        status = ChatStatus.WAITING if is_waiting else ChatStatus.RUNNING
        self._store.chats.update(self._chat_id, status=status)
        if on_waiting := self.turn.request.on_waiting:
            on_waiting(is_waiting)

    def finish(self, outcome: Outcome, *, is_last: bool) -> None:
        """Close what the turn left open. It can be repeated after a failed commit."""
        turn = self.turn
        self._finished = True
        self._end_stream()
        for entry in self._tools.values():
            if entry.tool.status == "running":
                self._transcripts.save(cards.cut_short(entry))
        for entry_id in turn.open_questions:
            self._questions.withdraw(entry_id)
        if outcome.failure:
            self._put(cards.error(turn, outcome.failure, self._transcripts.now(), is_last=is_last))
        elif outcome.status == "cancelled":
            self._put(NoticeEntry(self._chat_id, "Stopped."))
        self._finish_steered(outcome)
        if message := turn.message:
            # A run's card has its warnings.
            warnings = () if turn.request.run_id else outcome.warnings
            self._transcripts.save(
                evolve(
                    message,
                    state=outcome.status,
                    withdrawn=outcome.status == "cancelled" and not turn.reached_agent,
                    usage=outcome.usage if outcome.usage.tokens else None,
                    note="\n".join(filter(None, [message.note, *warnings])) or None,
                    actions=(),
                )
            )

    def _finish_steered(self, outcome: Outcome) -> None:
        unread = self.turn.unread.copy()
        # Of two with the same text, the later one is read last.
        for message in reversed(self.turn.steered):
            if unread[message.text] > 0:
                unread[message.text] -= 1
                self._transcripts.save(evolve(message, state="cancelled", withdrawn=True))
            else:
                self._transcripts.save(evolve(message, state=outcome.status))
