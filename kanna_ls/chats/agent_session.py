"""Keeps a chat's session: opened when a turn needs it, listened to, and closed when idle."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from attrs import Factory, define, evolve

from kanna_ls.agents.interface import (
    AgentEvent,
    BackgroundEnded,
    ContextMeasured,
    Listener,
    Notice,
    SessionConfig,
    SessionLost,
    SessionSaved,
    ToolResult,
)
from kanna_ls.agents.provider import Provider
from kanna_ls.agents.session import Session
from kanna_ls.chats import approvals, cards
from kanna_ls.chats.live_turn import Toolbox
from kanna_ls.chats.recap import recap
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.write_queue import WriteQueue
from kanna_ls.model.chat import Chat, Question, ToolEntry, ToolUse
from kanna_ls.model.turn import Answers, ApprovalAnswer, Grant, Outcome, Permissions, QuestionItem
from kanna_ls.store.store import Store


@define(eq=False, repr=False)
class AgentSession(Listener):
    """A chat's session with its agent, and that session's `Listener`."""

    _chat_id: str
    _store: Store
    _writes: WriteQueue
    toolbox: Toolbox
    _adopt: Callable[[Awaitable[Outcome]], Permissions]
    _opened_as: tuple[Provider, SessionConfig] | None = None
    session: Session | None = None
    # Of the session that an agent has open, until that agent has ended.
    token: str | None = None
    # The session has had no prompt, and knows the past only from a recap.
    is_new: bool = False
    # The entries of the session's tool calls, by item, for those that outlast their turn.
    _tool_entries: dict[str, str] = Factory(dict)
    # The current turn's.
    recorder: Recorder | None = None

    async def open(self, provider: Provider, launch: SessionConfig) -> Session:
        if self.session and self.session.alive and self._opened_as == (provider, launch):
            return self.session
        await self.close()
        await self._writes.written()
        self._opened_as = (provider, launch)
        chat = self._store.chats.get(self._chat_id)
        folder = (
            None if launch.workspace.folder == Path(chat.project) else str(launch.workspace.folder)
        )
        if chat.session and (chat.session_provider, chat.session_folder) == (provider.name, folder):
            self.token = chat.session
            try:
                self.session = await provider.open(launch, self, token=chat.session, recap=None)
                return self.session
            except SessionLost:
                self.token = None
                self.emit(Notice("The agent's session was lost. It goes on from the transcript."))
        self._change(lambda chat: evolve(chat, session=None, session_folder=folder))
        self.is_new = True
        past = recap(self._store, chat)
        self.session = await provider.open(launch, self, token=None, recap=past)
        return self.session

    async def close(self) -> None:
        session, self.session, self._opened_as = self.session, None, None
        if session:
            await session.close()
        self.token = None

    def end_turn(self) -> None:
        recorder, self.recorder = self.recorder, None
        if recorder and self.session and self.session.has_background_work:
            self._writes.write(
                lambda: self._tool_entries.update({k: v.id for k, v in recorder.tools.items()})
            )

    def _show_ended(self, event: BackgroundEnded, recorder: Recorder | None) -> None:
        # Its own turn is not over until what that changed has been recorded.
        recent = recorder.tools.get(event.item) if recorder else None
        entry = recent or self._store.entries.find(self._tool_entries.get(event.item, ""))
        if isinstance(entry, ToolEntry):
            text = cards.tool_words(event.tool)
            self._store.entries.save(evolve(entry, tool=event.tool, text=text))

    def _change(self, change: Callable[[Chat], Chat]) -> None:
        self._writes.write(lambda: self._store.chats.change(self._chat_id, change))

    def emit(self, event: AgentEvent) -> None:
        if isinstance(event, SessionSaved) and self._opened_as:
            token = self.token = event.token
            name = self._opened_as[0].name
            self._change(lambda chat: evolve(chat, session=token, session_provider=name))
        elif isinstance(event, ContextMeasured):
            used, window = event.used, event.window
            self._change(lambda chat: evolve(chat, context_used=used, context_window=window))
        elif isinstance(event, BackgroundEnded):
            ended, recorder = event, self.recorder
            self._writes.write(lambda: self._show_ended(ended, recorder))
        elif self.recorder:
            self.recorder.record(event)

    async def approve(self, tool: ToolUse, grant: Grant | None = None) -> ApprovalAnswer:
        if self.recorder is None:
            return ApprovalAnswer(allowed=False)
        request = self.recorder.turn.request
        if of_job := request.job_grants:
            granted, for_good = of_job.read(), approvals.ALLOW_FOR_JOB
        else:
            chat = self._store.chats.get(self._chat_id)
            granted, for_good = chat.grants, approvals.ALLOW_FOR_CHAT
            grant = grant if request.is_users else None
        if grant in granted:
            return ApprovalAnswer(allowed=True)
        answered = await self.recorder.ask(approvals.question(tool, grant, for_good))
        if of_job and grant and answered.answers["approval"] == [for_good]:
            await self._store.write(lambda: of_job.add(grant), forever=True)
        return ApprovalAnswer(answered.answers["approval"] != [approvals.DENY], answered.reason)

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        if self.recorder is None or not items:
            return {}
        return (await self.recorder.ask(Question("choice", items))).answers

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        await self._writes.written()
        if self.recorder is None:
            return ToolResult("This tool works only during a turn.", failed=True)
        return await self.toolbox.call(self.recorder.turn, self.approve, name, arguments)

    def adopt(self, turn: Awaitable[Outcome]) -> Permissions:
        return self._adopt(turn)
