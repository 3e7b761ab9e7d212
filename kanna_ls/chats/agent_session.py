"""Keeps a chat's session: opened when a turn needs it, and closed when idle."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from attrs import define

from kanna_ls.agents.interface import Listener, Notice, SessionConfig, SessionLost, SessionOwner
from kanna_ls.agents.provider import Provider
from kanna_ls.agents.session import Session
from kanna_ls.chats.recap import recap
from kanna_ls.chats.write_queue import WriteQueue
from kanna_ls.model.turn import Outcome, Permissions
from kanna_ls.store.store import Store

SESSION_LOST = Notice("The agent's session was lost. It goes on from the transcript.")


@define(eq=False, repr=False)
class AgentSession(SessionOwner):
    """A chat's session with its agent."""

    _chat_id: str
    _store: Store
    _writes: WriteQueue
    _adopt: Callable[[Awaitable[Outcome]], tuple[Listener, Permissions]]
    _opened_as: tuple[Provider, SessionConfig] | None = None
    session: Session | None = None
    # Of the session that an agent has open, until that agent has ended.
    token: str | None = None
    # The session has had no prompt, and knows the past only from a recap.
    is_new: bool = False

    async def open(self, provider: Provider, launch: SessionConfig, listener: Listener) -> Session:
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
                listener.emit(SESSION_LOST)
        self._update(session=None, session_folder=folder)
        self.is_new = True
        past = recap(self._store, chat)
        self.session = await provider.open(launch, self, token=None, recap=past)
        return self.session

    async def close(self) -> None:
        session, self.session, self._opened_as = self.session, None, None
        if session:
            await session.close()
        self.token = None

    def _update(self, **fields: object) -> None:
        self._writes.write(lambda: self._store.chats.update(self._chat_id, **fields))

    def save(self, token: str | None) -> None:
        if self._opened_as:
            self.token, name = token, self._opened_as[0].name
            self._update(session=token, session_provider=name)

    def adopt(self, turn: Awaitable[Outcome]) -> tuple[Listener, Permissions]:
        return self._adopt(turn)
