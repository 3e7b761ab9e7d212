"""One chat as the host reports it, and what the user does to it. It draws nothing."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable
from typing import Literal
from urllib.parse import quote

from attrs import frozen

from kanna_ls.clients.chat.composer import Composer
from kanna_ls.clients.chat.transcript import Transcript
from kanna_ls.clients.client import (
    Disconnected,
    HostLost,
    PublishedDiagnostics,
    RemovedChat,
)
from kanna_ls.clients.connection import Connection
from kanna_ls.clients.conversion import to_plain
from kanna_ls.clients.display import runs_table
from kanna_ls.clients.entries import reading_order
from kanna_ls.clients.options import ChatSettings
from kanna_ls.clients.output import ClientError, short_path
from kanna_ls.model.ids import new_id
from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.server.wire.chats import (
    Answered,
    Attachment,
    Chat,
    ChatDelta,
    ChatEntry,
    ChatId,
    OneChat,
    OpenedChat,
)
from kanna_ls.server.wire.common import Action
from kanna_ls.server.wire.host import Popup, Stopping
from kanna_ls.server.wire.inbox import InboxChanged, InboxItems
from kanna_ls.server.wire.jobs import Job, JobId, JobRemoved, Jobs, OneJob, RunPage
from kanna_ls.server.wire.projects import CommandsChanged, Provider, Providers

_FIRST_PAGE = 60
_LONGEST_RETRY_SECONDS = 10


class CurrentSettings:
    """Provider, model, effort and permissions: the chat's, or those that a new one will get."""

    def __init__(
        self, connection: Connection, given: ChatSettings, chat: Callable[[], Chat | None]
    ) -> None:
        self._connection, self._chat = connection, chat
        # For the chat that the first message creates.
        self.chosen = given.given()
        self.offered = Providers([], "", [], "")

    async def load(self, project: str) -> None:
        self.offered = await self._connection.request(
            "kanna/provider/list", Providers, project=project
        )

    @property
    def provider(self) -> str:
        return self._value("provider") or self.offered.default

    @property
    def model(self) -> str | None:
        return self._value("model")

    @property
    def effort(self) -> str | None:
        return self._value("effort")

    @property
    def permissions(self) -> str:
        return self._value("permissions") or self.offered.default_permissions

    @property
    def abilities(self) -> Provider | None:
        return next((each for each in self.offered.providers if each.name == self.provider), None)

    async def change(self, name: str, value: str) -> None:
        """Change one setting. An empty value means the default."""
        if chat := self._chat():
            await self._connection.request(
                "kanna/chat/update", object, chatId=chat.id, **{name: value}
            )
        # A model and an effort belong to their provider.
        dropped = (name, "model", "effort") if name == "provider" else (name,)
        self.chosen = {key: each for key, each in self.chosen.items() if key not in dropped}
        if value:
            self.chosen[name] = value

    def _value(self, name: str) -> str | None:
        chat = self._chat()
        return getattr(chat, name) if chat else self.chosen.get(name)


@frozen
class UnsentMessage:
    text: str
    # The same on every try, so that the host takes the message once.
    id: str
    attachments: tuple[Attachment, ...]
    steer: bool


class ChatSession:
    def __init__(
        self,
        project: str,
        settings: ChatSettings,
        changed: Callable[[], None],
        refused: Callable[[UnsentMessage], None],
    ) -> None:
        """`refused` gets back a message that the host did not take."""
        self._changed, self._refused = changed, refused
        self._events = asyncio.Queue[object]()
        self._connection = Connection(project, lambda event: self._events.put_nowait(event))
        self.request, self.history = self._connection.request, self._connection.history
        self._wanted = asyncio.Event()
        self._sending = asyncio.Lock()
        self.project = project
        self.settings = CurrentSettings(self._connection, settings, lambda: self.chat)
        self.connection_state: Literal["up", "lost", "stopped"] = "up"
        self.transcript = Transcript()
        self.composer = Composer(self._connection, changed)
        self.chat: Chat | None = None
        self.busy_since = time.monotonic()
        # The chats that led here, the latest last.
        self.trail: list[Chat] = []
        self.jobs: dict[str, Job] = {}
        self.popups = deque[Popup](maxlen=3)
        self.inbox = InboxItems([], "")
        self.unsent = deque[UnsentMessage]()

    async def start(self, chat_id: str | None) -> None:
        await self._connect()
        await self.settings.load(self.project)
        if chat_id is None:
            await self._open_draft()
        else:
            if given := self.settings.chosen:
                await self._connection.request("kanna/chat/update", object, chatId=chat_id, **given)
            await self._open(chat_id, _FIRST_PAGE)

    def close(self) -> None:
        self._connection.close()

    async def listen(self) -> None:
        while True:
            try:
                await self._handle(await self._events.get())
            except HostLost:
                pass  # `Disconnected` is on its way.
            except ClientError as failure:
                self.transcript.show_local(str(failure), "red")
            self._changed()

    @property
    def is_busy(self) -> bool:
        return (
            self.connection_state == "up" and self.chat is not None and self.chat.status != "idle"
        )

    def in_project(self, project: str, text: str) -> str:
        """Put the name of its project before a text, unless that is this chat's own."""
        return text if project == self.project else f"{os.path.basename(project)}: {text}"

    def jobs_of(self, *chats: Chat | None) -> list[Job]:
        ids = {chat.id for chat in chats if chat}
        return [job for job in self.jobs.values() if job.chat_id in ids]

    def write(self, text: str, attachments: tuple[Attachment, ...], *, steer: bool) -> None:
        """Queue a message, for `deliver` to send."""
        self.unsent.append(UnsentMessage(text, new_id("message"), attachments, steer))
        self._wanted.set()

    async def deliver(self) -> None:
        async with self._sending:
            while self.unsent and self.connection_state == "up":
                message = self.unsent[0]
                try:
                    await self._send(message)
                except HostLost:
                    return
                except ClientError as failure:
                    self.transcript.show_local(f"Not sent: {failure}", "red")
                    self._refused(message)
                self.unsent.popleft()

    async def answer(
        self, entry_id: str, answers: dict[str, list[str]], reason: str | None = None
    ) -> None:
        if self.chat is None:
            raise ClientError("The chat was deleted.")
        answered = await self._connection.request(
            "kanna/chat/answer",
            Answered,
            chatId=self.chat.id,
            entryId=entry_id,
            answers=answers,
            reason=reason,
        )
        if not answered.accepted:
            raise ClientError("That question was no longer open.")

    async def cancel(self) -> None:
        await self._to_chat("cancel")

    async def run(self, action: Action) -> None:
        done = await self._connection.request(
            "workspace/executeCommand", object, command=action.command, arguments=action.arguments
        )
        # A change's card says what became of it, but it may be in another chat.
        if isinstance(done, dict) and (change := done.get("change")):
            cards = {entry.change_id for entry in self.transcript.entries.values()}
            if change["id"] not in cards:
                self.transcript.show_local(change["text"], "")

    async def _to_chat(self, verb: str, **params: object) -> None:
        if self.chat:
            await self._connection.request(
                f"kanna/chat/{verb}", object, chatId=self.chat.id, **params
            )

    async def _send(self, message: UnsentMessage) -> None:
        if self.chat is None:
            created = await self._connection.request(
                "kanna/chat/create", OneChat, project=self.project, **self.settings.chosen
            )
            await self._open(created.chat.id, _FIRST_PAGE)
        await self._to_chat(
            "send",
            text=message.text,
            messageId=message.id,
            steer=message.steer,
            attachments=list(map(to_plain, message.attachments)) or None,
        )

    async def _open_draft(self) -> None:
        self.composer.close()
        self.composer.open(f"kanna://draft/terminal?project={quote(self.project, safe='')}")
        await self._connection.request("kanna/command/list", object, project=self.project)

    async def _open(self, chat_id: str, limit: int) -> None:
        opened = await self._connection.request(
            "kanna/chat/open", OpenedChat, chatId=chat_id, limit=limit
        )
        # No `await` until the entries are in: the notifications that follow build on them.
        self._take_chat(opened.chat)
        self.project = opened.chat.project
        oldest = min((entry.seq for entry in self.transcript.entries.values()), default=0)
        if opened.cursor and not oldest:
            self.transcript.show_local(f"Earlier entries: kanna-ls export --chat {chat_id}")
        for entry in sorted(opened.entries, key=reading_order):
            if entry.seq >= oldest:
                self.transcript.put(entry)
        self.composer.close()
        self.composer.open(f"kanna://chat/{chat_id}")
        listed = await self._connection.request("kanna/job/list", Jobs, chatId=chat_id)
        others = {job.id: job for job in self.jobs.values() if job.chat_id != chat_id}
        self.jobs = others | {job.id: job for job in listed.jobs}
        for entry in opened.entries:
            if entry.job_id and entry.job_id not in self.jobs:
                self.transcript.finish_skips(entry.job_id)
        await self._connection.request("kanna/command/list", object, project=self.project)

    async def _connect(self) -> None:
        # A queue of its own, so that the end of one connection is never taken for that of the next.
        self._events = asyncio.Queue()
        await self._connection.connect(popups=True)
        await self._read_inbox()

    async def _read_inbox(self) -> None:
        self.inbox = await self._connection.request("kanna/inbox/list", InboxItems)

    def _take_chat(self, chat: Chat) -> None:
        if self.chat is None or self.chat.status == "idle":
            self.busy_since = time.monotonic()
        self.chat = chat

    async def _handle(self, event: object) -> None:
        here = self.chat.id if self.chat else None
        match event:
            case ChatEntry() if event.chat_id == here:
                self.transcript.put(event.entry)
            case ChatDelta() if event.chat_id == here:
                self.transcript.append(event.entry_id, event.text)
            case OneChat() if event.chat.id == here:
                self._take_chat(event.chat)
            case RemovedChat() if event.chat_id == here:
                await self._start_over()
            case ChatId() if event.chat_id != here:
                await self.switch(event.chat_id)
            case OneJob(job=job) if job.chat_id == here or job.id in self.jobs:
                self.jobs[job.id] = job
            case JobRemoved():
                self.jobs.pop(event.job_id, None)
                self.transcript.finish_skips(event.job_id)
            case JobId():
                page = await self._connection.request(
                    "kanna/run/list", RunPage, jobId=event.job_id, limit=10
                )
                self.transcript.show_local(runs_table(page.runs), "")
            case Popup() if event.chat_id != here or here is None:
                self.popups.append(event)
                self.transcript.show_local(
                    event.message, {1: "red", 2: "yellow"}.get(event.type, "blue")
                )
            case InboxChanged():
                await self._read_inbox()
            case CommandsChanged():
                self.composer.refresh()
            case PublishedDiagnostics():
                self.composer.diagnosed(event)
            case Stopping(reason="stopped"):
                self.connection_state = "stopped"
            case Disconnected(failure):
                if not isinstance(failure, HostLost):
                    self.transcript.show_local(str(failure), "red")
                await self._reconnect()

    async def switch(self, chat_id: str) -> None:
        # Asked first, so that a chat which is gone leaves this one on the screen.
        target = await self._connection.request(
            "kanna/chat/open", OpenedChat, chatId=chat_id, limit=1
        )
        await self._to_chat("close")
        if self.trail and self.trail[-1].id == chat_id:
            self.trail.pop()
        elif self.chat:
            self.trail.append(self.chat)
        self.transcript.leave()
        chat = target.chat
        self.transcript.show_local(
            f"━━ {chat.title or chat.id} · {short_path(chat.project)}", "bold"
        )
        await self._open(chat_id, _FIRST_PAGE)

    async def _start_over(self) -> None:
        self.chat = None
        self.transcript.leave()
        self.transcript.show_local(
            "This chat was deleted. Your next message starts a new one.", "yellow"
        )
        await self._open_draft()

    async def _reconnect(self) -> None:
        if self.connection_state == "stopped":
            self._wanted.clear()
            self._changed()
            await self._wanted.wait()
        self.connection_state = "lost"
        delay, said = 0.2, ""
        while True:
            self._changed()
            await asyncio.sleep(delay)
            try:
                await self._resume()
                break
            except (ClientError, OSError) as error:
                if str(error) != said:
                    self.transcript.show_local(said := str(error), "red")
                delay = min(2 * delay, _LONGEST_RETRY_SECONDS)
        self.connection_state = "up"
        await self.deliver()

    async def _resume(self) -> None:
        await self._connect()
        if self.chat is None:
            await self._open_draft()
            return
        try:
            await self._open(self.chat.id, PAGE_ITEMS)
        except ClientError as failure:
            if failure.reason != "notFound":
                raise
            await self._start_over()
