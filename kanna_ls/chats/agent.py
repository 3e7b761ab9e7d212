"""A chat's live agent: opened when a turn needs it, and closed when idle."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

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
from kanna_ls.chats.recap import recap
from kanna_ls.chats.recorder import Recorder
from kanna_ls.chats.services import Services
from kanna_ls.chats.turn import Toolbox
from kanna_ls.model.chat import Chat, Question, ToolUse
from kanna_ls.model.errors import Refusal
from kanna_ls.model.turn import Answers, Outcome, Permissions, QuestionItem

log = logging.getLogger(__name__)


class ChatAgent:
    """Holds the session, and is its `Listener`."""

    def __init__(
        self,
        chat_id: str,
        services: Services,
        toolbox: Toolbox,
        adopt: Callable[[Awaitable[Outcome]], Permissions],
    ) -> None:
        self._chat_id = chat_id
        self._services = services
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
        self._opened_as = (provider, launch)
        chat = self._chat()
        if chat.session and chat.session_provider == provider.name:
            try:
                self.session = await provider.open(launch, self, token=chat.session, recap=None)
                return self.session
            except SessionLost:
                self.emit(Remark("The agent's session was lost. It goes on from the transcript."))
        self._services.store.chats.change(chat.id, session=None)
        past = recap(self._services.store, chat)
        self.session = await provider.open(launch, self, token=None, recap=past)
        return self.session

    async def close(self) -> None:
        session, self.session, self._opened_as = self.session, None, None
        if session:
            await session.close()

    def _chat(self) -> Chat:
        return self._services.store.chats.get(self._chat_id)

    def emit(self, event: AgentEvent) -> None:
        chats = self._services.store.chats
        try:
            if isinstance(event, SessionSaved) and self._opened_as:
                provider = self._opened_as[0].name
                chats.change(self._chat_id, session=event.token, session_provider=provider)
            elif isinstance(event, ContextMeasured):
                chats.change(self._chat_id, context_used=event.used, context_window=event.window)
            elif self.recorder:
                self.recorder.record(event)
        except Refusal as refusal:
            # An agent must not work on while nothing of it can be recorded.
            log.error("Stopping the turn of %s: %s", self._chat_id, refusal.message)
            if self.recorder:
                self.recorder.turn.cancelled.set()

    async def approve(self, tool: ToolUse) -> bool:
        if self.recorder is None:
            return False
        return questions.is_allowed(await self.recorder.ask(questions.approval(tool)))

    async def ask(self, items: tuple[QuestionItem, ...]) -> Answers:
        if self.recorder is None or not items:
            return {}
        return await self.recorder.ask(Question("choice", items))

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        if self.recorder is None:
            return ToolResult("This tool works only during a turn.", failed=True)
        return await self.toolbox.call(self.recorder.turn, self.approve, name, arguments)

    def adopt(self, turn: Awaitable[Outcome]) -> Permissions:
        return self._adopt(turn)
