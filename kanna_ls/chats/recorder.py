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
from kanna_ls.chats.services import Services
from kanna_ls.chats.turn import Turn
from kanna_ls.model import actions
from kanna_ls.model.chat import ChatStatus, Entry, EntryKind, Question, ToolUse
from kanna_ls.model.limits import one_line
from kanna_ls.model.popup import Popup
from kanna_ls.model.turn import Answers, Outcome
from kanna_ls.syntax.message import Compact


def _tool_wording(tool: ToolUse) -> str:
    return f"{tool.title} (failed)" if tool.status == "failed" else tool.title


class Recorder:
    def __init__(self, services: Services, turn: Turn) -> None:
        self.turn = turn
        self._chat_id = turn.request.chat_id
        self._store = services.store
        self._transcripts = services.transcripts
        self._questions = services.questions
        # The agent's item that is streaming, and its entry.
        self._streaming: tuple[str, str] | None = None
        self._tools: dict[str, Entry] = {}
        self._asking: set[str] = set()

    @property
    def is_waiting(self) -> bool:
        return bool(self._asking)

    def add(self, kind: EntryKind, text: str, **fields: object) -> Entry:
        self._end_stream()
        return self._transcripts.add(
            self._chat_id, kind, text, reply_to=self.turn.reply_to, **fields
        )

    def note(self, text: str) -> None:
        if self.turn.message:
            self.turn.message = self._transcripts.change(self.turn.message, note=text)

    def record(self, event: AgentEvent) -> None:
        match event:
            case TextDelta(item, text):
                if self._streaming is None or self._streaming[0] != item:
                    self._end_stream()
                    entry_id = self._transcripts.begin_stream(self._chat_id, self.turn.reply_to)
                    self._streaming = (item, entry_id)
                self._transcripts.stream(self._streaming[1], text)
            case ToolUpdate(item, tool):
                text = _tool_wording(tool)
                if entry := self._tools.get(item):
                    self._tools[item] = self._transcripts.change(entry, tool=tool, text=text)
                else:
                    self._tools[item] = self.add(EntryKind.TOOL, text, tool=tool)
            case Compacted():
                self._compacted(event)
            case Expanded():
                self.note("Expanded by kanna-ls before it was sent")
            case Remark(text):
                self.add(EntryKind.NOTICE, text)
            case SessionSaved() | ContextMeasured():
                pass  # they belong to the session, which outlives the turn
            case _:
                assert_never(event)

    def _compacted(self, event: Compacted) -> None:
        was_asked_for = isinstance(self.turn.request.work, Compact)
        text = "Context compacted" if was_asked_for else "Context compacted automatically"
        with self._store.transaction():
            entry = self.add(EntryKind.COMPACTED, text, summary=event.summary or None)
            if event.summary:
                self._store.chats.change(self._chat_id, context_from=entry.seq - 1)

    def _end_stream(self) -> None:
        if streaming := self._streaming:
            self._transcripts.end_stream(streaming[1])
            self._streaming = None
            self._store.on_rollback(lambda: setattr(self, "_streaming", streaming))

    async def ask(self, question: Question) -> Answers:
        self._end_stream()
        entry = self._questions.post(self._chat_id, question, self.turn.reply_to)
        self._asking.add(entry.id)
        try:
            self._show_waiting()
            self._call_user(entry)
            return await self._questions.wait(entry)
        finally:
            self._asking.discard(entry.id)
            if not self.turn.outcome.done():
                self._show_waiting()

    def _show_waiting(self) -> None:
        status = ChatStatus.WAITING if self.is_waiting else ChatStatus.RUNNING
        self._store.chats.change(self._chat_id, status=status)
        if on_waiting := self.turn.request.on_waiting:
            on_waiting(self.is_waiting)

    def _call_user(self, question: Entry) -> None:
        if self.turn.is_attended and self._transcripts.readers[self._chat_id]:
            return
        chat = self._store.chats.get(self._chat_id)
        text = f"“{chat.title}” is waiting for your answer: {one_line(question.text, 160)}"
        buttons = (actions.show_chat(chat.id),)
        self._store.pop_up(Popup("warning", text, chat.project, chat.id, buttons))

    def finish(self, outcome: Outcome) -> None:
        """Close what the turn left open. It can be repeated after a failed commit."""
        self._end_stream()
        for entry in self._tools.values():
            if entry.tool and entry.tool.status == "running":
                tool = evolve(entry.tool, status="failed")
                self._transcripts.change(entry, tool=tool, text=_tool_wording(tool))
        for entry_id in self._asking:
            self._questions.withdraw(entry_id)
        if outcome.status == "failed":
            self.add(EntryKind.ERROR, outcome.error or "The turn failed.")
        elif outcome.status == "cancelled":
            self.add(EntryKind.NOTICE, "Stopped.")
        if message := self.turn.message:
            usage = outcome.usage if outcome.usage.tokens else None
            self._transcripts.change(message, state=outcome.status, usage=usage, actions=())
