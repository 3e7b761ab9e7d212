"""Writes what an agent does in one turn into the transcript."""

from typing import assert_never

from attrs import evolve

from kanna_ls.agents.interface import (
    AgentEvent,
    Compacted,
    ContextMeasured,
    Expanded,
    Remark,
    SessionSaved,
    TextDelta,
    ToolUpdate,
)
from kanna_ls.chats.backlog import Backlog
from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import SomeEntry, Transcripts
from kanna_ls.model import actions
from kanna_ls.model.chat import (
    ChatStatus,
    CompactedEntry,
    ErrorEntry,
    NoticeEntry,
    Question,
    QuestionEntry,
    ToolEntry,
    ToolUse,
)
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.model.turn import Answers, Outcome
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import Compact


def _tool_wording(tool: ToolUse) -> str:
    return f"{tool.title} (failed)" if tool.status == "failed" else tool.title


class Recorder:
    def __init__(
        self,
        turn: LiveTurn,
        store: Store,
        transcripts: Transcripts,
        questions: Questions,
        backlog: Backlog,
    ) -> None:
        self.turn = turn
        self._chat_id = turn.request.chat_id
        self._store = store
        self._transcripts = transcripts
        self._questions = questions
        self._backlog = backlog
        # The agent's item that is streaming, and its entry.
        self._streaming: tuple[str, str] | None = None
        self._tools: dict[str, ToolEntry] = {}
        self._asking: set[str] = set()
        self._finished = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._asking)

    def record(self, event: AgentEvent) -> None:
        self._backlog.write(lambda: self._write(event))

    def _write(self, event: AgentEvent) -> None:
        chat_id, reply_to = self._chat_id, self.turn.reply_to
        match event:
            case TextDelta(item, text):
                self._transcripts.stream(self._stream_of(item), text)
            case ToolUpdate(item, tool):
                self._show_tool(item, tool)
            case Compacted():
                self._compacted(event)
            case Expanded():
                if message := self.turn.message:
                    note = "Expanded by kanna-ls before it was sent"
                    self.turn.message = self._transcripts.save(evolve(message, note=note))
            case Remark(text):
                self._add(NoticeEntry(chat_id, text, reply_to=reply_to))
            case SessionSaved() | ContextMeasured():
                pass  # they belong to the session, which outlives the turn
            case _:
                assert_never(event)

    def _add(self, entry: SomeEntry) -> SomeEntry:
        self._end_stream()
        return self._transcripts.add(entry)

    def _show_tool(self, item: str, tool: ToolUse) -> None:
        entry = ToolEntry(
            self._chat_id, _tool_wording(tool), tool=tool, reply_to=self.turn.reply_to
        )
        if old := self._tools.get(item):
            self._tools[item] = self._transcripts.replace(old, entry)
        else:
            self._tools[item] = self._add(entry)

    def _compacted(self, event: Compacted) -> None:
        was_asked_for = isinstance(self.turn.request.work, Compact)
        text = "Context compacted" if was_asked_for else "Context compacted automatically"
        divider = CompactedEntry(
            self._chat_id, text, summary=event.summary or None, reply_to=self.turn.reply_to
        )
        with self._store.transaction():
            seq = self._add(divider).seq
            if event.summary:
                self._store.chats.change(
                    self._chat_id, lambda chat: evolve(chat, context_from=seq - 1)
                )

    def _stream_of(self, item: str) -> str:
        if self._streaming is None or self._streaming[0] != item:
            self._end_stream()
            entry_id = self._transcripts.begin_stream(self._chat_id, self.turn.reply_to)
            self._streaming = (item, entry_id)
            self._store.on_rollback(lambda: setattr(self, "_streaming", None))
        return self._streaming[1]

    def _end_stream(self) -> None:
        if streaming := self._streaming:
            self._transcripts.end_stream(streaming[1])
            self._streaming = None
            self._store.on_rollback(lambda: setattr(self, "_streaming", streaming))

    async def ask(self, question: Question) -> Answers:
        entry = self._questions.card(self._chat_id, question, self.turn.reply_to)
        answered = self._questions.expect(entry.id)
        self._asking.add(entry.id)
        try:
            self._backlog.write(lambda: self._post(entry))
            return await answered
        finally:
            answered.cancel()
            self._asking.discard(entry.id)
            self._backlog.write(lambda: self._stop_asking(entry.id))

    def _post(self, question: QuestionEntry) -> None:
        with self._store.transaction():
            self._add(question)
            self._transcripts.mark_unread(self._chat_id)
            self._show_waiting()
            self._call_user(question)

    def _stop_asking(self, entry_id: str) -> None:
        if not self._finished:
            with self._store.transaction():
                self._questions.withdraw(entry_id)
                self._show_waiting()

    def _show_waiting(self) -> None:
        status = ChatStatus.WAITING if self.is_waiting else ChatStatus.RUNNING
        self._store.chats.change(self._chat_id, lambda chat: evolve(chat, status=status))
        if on_waiting := self.turn.request.on_waiting:
            on_waiting(self.is_waiting)

    def _call_user(self, question: QuestionEntry) -> None:
        if self.turn.is_attended and self._transcripts.readers[self._chat_id]:
            return
        chat = self._store.chats.get(self._chat_id)
        text = f"“{chat.title}” is waiting for your answer: {one_line(question.text, 160)}"
        buttons = (actions.show_chat(chat.id),)
        self._store.pop_up(Popup("warning", text, chat.project, chat.id, buttons))

    def finish(self, outcome: Outcome) -> None:
        """Close what the turn left open. It can be repeated after a failed commit."""
        chat_id, reply_to = self._chat_id, self.turn.reply_to
        self._finished = True
        self._end_stream()
        for entry in self._tools.values():
            if entry.tool.status == "running":
                tool = evolve(entry.tool, status="failed")
                self._transcripts.save(evolve(entry, tool=tool, text=_tool_wording(tool)))
        for entry_id in self._asking:
            self._questions.withdraw(entry_id)
        if outcome.status == "failed":
            self._add(ErrorEntry(chat_id, outcome.error or "The turn failed.", reply_to=reply_to))
        elif outcome.status == "cancelled":
            self._add(NoticeEntry(chat_id, "Stopped.", reply_to=reply_to))
        if message := self.turn.message:
            self._transcripts.save(
                evolve(
                    message,
                    state=outcome.status,
                    withdrawn=outcome.status == "cancelled" and not self.turn.reached_agent,
                    usage=outcome.usage if outcome.usage.tokens else None,
                    actions=(),
                )
            )
