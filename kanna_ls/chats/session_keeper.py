"""Keeps a chat's session: opened when a turn needs it, listened to, and closed when idle."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from attrs import evolve

from kanna_ls.agents.interface import (
    AgentEvent,
    ContextMeasured,
    Launch,
    Provider,
    Remark,
    Session,
    SessionLost,
    SessionSaved,
    ToolResult,
)
from kanna_ls.chats import questions
from kanna_ls.chats.backlog import Backlog
from kanna_ls.chats.live_turn import Toolbox
from kanna_ls.chats.recap import recap
from kanna_ls.chats.recorder import Recorder
from kanna_ls.model.chat import Chat, Question, ToolUse
from kanna_ls.model.turn import Answers, Outcome, Permissions, QuestionItem
from kanna_ls.store.store import Store


class SessionKeeper:
    """It is the session's `Listener`."""

    def __init__(
        self,
        chat_id: str,
        store: Store,
        backlog: Backlog,
        toolbox: Toolbox,
        adopt: Callable[[Awaitable[Outcome]], Permissions],
    ) -> None:
        self._chat_id = chat_id
        self._store = store
        self._backlog = backlog
        self.toolbox = toolbox
        self._adopt = adopt
        self._opened_as: tuple[Provider, Launch] | None = None
        self.session: Session | None = None
        # The current turn's.
        self.recorder: Recorder | None = None

    async def open(self, provider: Provider, launch: Launch) -> Session:
        if self.session and self.session.alive and self._opened_as == (provider, launch):
            return self.session
        await self.close()
        await self._backlog.written()
        self._opened_as = (provider, launch)
        chat = self._store.chats.get(self._chat_id)
        if chat.session and chat.session_provider == provider.name:
            try:
                self.session = await provider.open(launch, self, token=chat.session, recap=None)
                return self.session
            except SessionLost:
                self.emit(Remark("The agent's session was lost. It goes on from the transcript."))
        self.forget_session()
        past = recap(self._store, chat)
        self.session = await provider.open(launch, self, token=None, recap=past)
        return self.session

    async def close(self) -> None:
        session, self.session, self._opened_as = self.session, None, None
        if session:
            await session.close()

    def forget_session(self) -> None:
        self._change(lambda chat: evolve(chat, session=None))

    def _change(self, change: Callable[[Chat], Chat]) -> None:
        self._backlog.write(lambda: self._store.chats.change(self._chat_id, change))

    def emit(self, event: AgentEvent) -> None:
        if isinstance(event, SessionSaved) and self._opened_as:
            token, name = event.token, self._opened_as[0].name
            self._change(lambda chat: evolve(chat, session=token, session_provider=name))
        elif isinstance(event, ContextMeasured):
            used, window = event.used, event.window
            self._change(lambda chat: evolve(chat, context_used=used, context_window=window))
        elif self.recorder:
            self.recorder.record(event)

    async def approve(self, tool: ToolUse) -> bool:
        if self.recorder is None:
            return False
        return questions.is_allowed(await self.recorder.ask(questions.approval(tool)))

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        if self.recorder is None or not items:
            return {}
        return await self.recorder.ask(Question("choice", items))

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        await self._backlog.written()
        if self.recorder is None:
            return ToolResult("This tool works only during a turn.", failed=True)
        return await self.toolbox.call(self.recorder.turn, self.approve, name, arguments)

    def adopt(self, turn: Awaitable[Outcome]) -> Permissions:
        return self._adopt(turn)
