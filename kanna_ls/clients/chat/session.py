"""One chat as the host reports it, and what the user does to it. It draws nothing."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Sequence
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
from kanna_ls.clients.connection import Connection, Result
from kanna_ls.clients.conversion import json_fields
from kanna_ls.clients.display import runs_table
from kanna_ls.clients.entries import reading_order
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
        settings: dict[str, str],
        changed: Callable[[], None],
        prefill: Callable[[str, Sequence[Attachment]], None],
    ) -> None:
        """`prefill` puts a message into the draft, such as one that the host did not take."""
        self._changed, self.prefill = changed, prefill
        self._events = asyncio.Queue[object]()
        self._connection = Connection(project, lambda event: self._events.put_nowait(event))
        self.request, self.pages = self._connection.request, self._connection.pages
        self._wanted = asyncio.Event()
        self._sending = asyncio.Lock()
        self.project = project
        # For the chat that the first message creates.
        self._chosen = settings
        self.offered = Providers([], "", [], "")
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
        self.offered = await self.request("kanna/provider/list", Providers, project=self.project)
        if chat_id is None:
            await self._open_composer()
        else:
            if self._chosen:
                await self.request("kanna/chat/update", object, chatId=chat_id, **self._chosen)
            await self._open(chat_id)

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

    def setting(self, name: str) -> str:
        """The chat's provider, model, effort or permissions, or what a new chat will get.

        An empty model or effort means the provider's default.
        """
        defaults = {
            "provider": self.offered.default,
            "permissions": self.offered.default_permissions,
        }
        value = getattr(self.chat, name) if self.chat else self._chosen.get(name)
        return value or defaults.get(name, "")

    @property
    def provider(self) -> Provider | None:
        name = self.setting("provider")
        return next((each for each in self.offered.providers if each.name == name), None)

    async def change_setting(self, name: str, value: str) -> None:
        if self.chat:
            await self.to_chat("kanna/chat/update", object, **{name: value})
        # A model and an effort belong to their provider.
        dropped = (name, "model", "effort") if name == "provider" else (name,)
        self._chosen = {key: each for key, each in self._chosen.items() if key not in dropped}
        if value:
            self._chosen[name] = value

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
                try:
                    await self._send(self.unsent[0])
                    self.unsent.popleft()
                except HostLost:
                    return
                except ClientError as failure:
                    self.transcript.show_local(f"Not sent: {failure}", "red")
                    # The later ones may build on it, so they return to the draft with it.
                    while self.unsent:
                        last = self.unsent.pop()
                        self.prefill(last.text, last.attachments)

    async def answer(
        self, entry_id: str, answers: dict[str, list[str]], reason: str | None = None
    ) -> None:
        answered = await self.to_chat(
            "kanna/chat/answer", Answered, entryId=entry_id, answers=answers, reason=reason
        )
        if not answered.accepted:
            raise ClientError("That question was no longer open.")

    async def cancel(self) -> None:
        await self.to_chat("kanna/chat/cancel", object)

    async def run(self, action: Action) -> None:
        done = await self.request(
            "workspace/executeCommand", object, command=action.command, arguments=action.arguments
        )
        # A change's card says what became of it, but it may be in another chat.
        if isinstance(done, dict) and (change := done.get("change")):
            cards = {entry.change_id for entry in self.transcript.entries.values()}
            if change["id"] not in cards:
                self.transcript.show_local(change["text"], "")

    async def to_chat(self, method: str, kind: type[Result], /, **params: object) -> Result:
        """Make a request about the chat that is on the screen."""
        if self.chat is None:
            raise ClientError("The chat was deleted.")
        return await self.request(method, kind, chatId=self.chat.id, **params)

    async def _send(self, message: UnsentMessage) -> None:
        if self.chat is None:
            created = await self.request(
                "kanna/chat/create", OneChat, project=self.project, **self._chosen
            )
            await self._open(created.chat.id)
        await self.to_chat(
            "kanna/chat/send",
            object,
            text=message.text,
            messageId=message.id,
            steer=message.steer,
            attachments=list(map(json_fields, message.attachments)) or None,
        )

    async def _open_composer(self) -> None:
        draft = f"kanna://draft/terminal?project={quote(self.project, safe='')}"
        self.composer.open(f"kanna://chat/{self.chat.id}" if self.chat else draft)
        await self.request("kanna/command/list", object, project=self.project)

    async def _open(self, chat_id: str, limit: int = _FIRST_PAGE) -> None:
        opened = await self.request("kanna/chat/open", OpenedChat, chatId=chat_id, limit=limit)
        # No `await` until the entries are in: the notifications that follow build on them.
        self._take_chat(opened.chat)
        self.project = opened.chat.project
        oldest = min((entry.seq for entry in self.transcript.entries.values()), default=0)
        if opened.cursor and not oldest:
            self.transcript.show_local(f"Earlier entries: kanna-ls export --chat {chat_id}")
        for entry in sorted(opened.entries, key=reading_order):
            if entry.seq >= oldest:
                self.transcript.put(entry)
        listed = await self.request("kanna/job/list", Jobs, chatId=chat_id)
        others = {job.id: job for job in self.jobs.values() if job.chat_id != chat_id}
        self.jobs = others | {job.id: job for job in listed.jobs}
        for entry in opened.entries:
            if entry.job_id and entry.job_id not in self.jobs:
                self.transcript.finish_skips(entry.job_id)
        await self._open_composer()

    async def _connect(self) -> None:
        # A queue of its own, so that the end of one connection is never taken for that of the next.
        self._events = asyncio.Queue()
        await self._connection.connect(popups=True)
        await self._read_inbox()

    async def _read_inbox(self) -> None:
        self.inbox = await self.request("kanna/inbox/list", InboxItems)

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
                page = await self.request("kanna/run/list", RunPage, jobId=event.job_id, limit=10)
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
        target = await self.request("kanna/chat/open", OpenedChat, chatId=chat_id, limit=1)
        if self.chat:
            await self.to_chat("kanna/chat/close", object)
        if self.trail and self.trail[-1].id == chat_id:
            self.trail.pop()
        elif self.chat:
            self.trail.append(self.chat)
        self.transcript.leave()
        chat = target.chat
        self.transcript.show_local(f"━━ {chat.title} · {short_path(chat.project)}", "bold")
        await self._open(chat_id)

    async def _start_over(self) -> None:
        self.chat = None
        self.transcript.leave()
        self.transcript.show_local(
            "This chat was deleted. Your next message starts a new one.", "yellow"
        )
        await self._open_composer()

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
            await self._open_composer()
            return
        try:
            await self._open(self.chat.id, PAGE_ITEMS)
        except ClientError as failure:
            if failure.reason != "notFound":
                raise
            await self._start_over()
