"""One chat's prompts: send each, and relay the chat until it has been answered."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from acp import schema
from attrs import evolve, frozen

from kanna_ls.chats.approvals import ALLOW, ALLOW_FOR_CHAT, ALLOW_FOR_JOB
from kanna_ls.chats.markdown import fenced
from kanna_ls.clients.acp.blocks import PromptMessage
from kanna_ls.clients.acp.markup import literal
from kanna_ls.clients.acp.review import Review, is_command
from kanna_ls.clients.acp.tool_calls import diffs, text_content, tool_call
from kanna_ls.clients.acp.transcript import UpdateStream
from kanna_ls.clients.answers import QuestionFlow, how_to_answer, read_answer
from kanna_ls.clients.client import Disconnected, RemovedChat
from kanna_ls.clients.connection import LazyConnection
from kanna_ls.clients.entries import is_live, reading_order
from kanna_ls.clients.output import ClientError
from kanna_ls.server.wire.chats import (
    Chat,
    ChatDelta,
    ChatEntry,
    Choice,
    Entry,
    OpenedChat,
    Question,
    QuestionItem,
    Sent,
)
from kanna_ls.server.wire.syntax import ParsedPrompt

AskPermission = Callable[[schema.ToolCallUpdate, list[schema.PermissionOption]], Awaitable[object]]
_OPTION_KINDS: dict[str, schema.PermissionOptionKind] = {
    ALLOW: "allow_once",
    ALLOW_FOR_CHAT: "allow_always",
    ALLOW_FOR_JOB: "allow_always",
    "Trust": "allow_always",
}


@frozen
class _Cancel:
    pass


@frozen
class _Decided:
    entry: Entry
    asking: asyncio.Future[object]


class Prompts:
    """Relays a chat during each prompt. It is closed in between, so new entries are unread."""

    def __init__(
        self,
        chat: Chat,
        host: LazyConnection,
        updates: UpdateStream,
        review: Review,
        ask_permission: AskPermission,
    ) -> None:
        self._chat_id, self._project = chat.id, chat.project
        self._host = host
        self._to_chat = partial(host.request, chatId=chat.id)
        self._updates = updates
        self._review = review
        self._ask_permission = ask_permission
        self._answering = asyncio.Lock()
        # None between prompts.
        self._events: asyncio.Queue[object] | None = None
        self._live: dict[str, Entry] = {}
        # The messages that the editor waits for. They outlast a prompt that ends in a question.
        self._awaited: set[str] = set()
        self._question: QuestionFlow | None = None
        self._dialogs: dict[str, asyncio.Future[object]] = {}
        self._error: str | None = None
        self._cancelled = False

    def deliver(self, event: object) -> None:
        if self._events:
            self._events.put_nowait(event)

    def cancel(self) -> None:
        self.deliver(_Cancel())

    async def stop(self) -> None:
        self.cancel()
        async with self._answering:
            pass

    def detach(self) -> None:
        self.deliver(ClientError("The session was closed. Its turn goes on."))

    async def answer(
        self, message: PromptMessage, prepare: Callable[[], Awaitable[None]]
    ) -> schema.StopReason:
        """Send a prompt and relay its answer. `prepare` comes first, and can be cancelled too."""
        if self._answering.locked():
            raise ClientError("This chat is still answering. Cancel that, or wait.", "busy")
        async with self._answering:
            await self._answer(message, prepare)
        if self._error and not self._cancelled:
            raise ClientError(self._error)
        return "cancelled" if self._cancelled else "end_turn"

    async def _answer(self, message: PromptMessage, prepare: Callable[[], Awaitable[None]]) -> None:
        self._events = events = asyncio.Queue[object]()
        self._error, self._cancelled = None, False
        self._updates.begin_reply()
        try:
            await prepare()
            await self._open()
            await self._begin(message, events)
            await self._follow(events)
        finally:
            for dialog in self._dialogs.values():
                dialog.cancel()
            self._dialogs.clear()
            try:
                if self._host.is_connected:
                    await self._to_chat("kanna/chat/close", object)
            finally:
                self._events = None

    async def _open(self) -> None:
        opened = await self._to_chat("kanna/chat/open", OpenedChat)
        entries = sorted(opened.entries, key=reading_order)
        self._live = {entry.id: entry for entry in entries if is_live(entry)}
        self._awaited &= self._live.keys()
        if self._question and self._question.entry_id not in self._live:
            self._question = None
        self._updates.catch_up(entries)

    async def _begin(self, message: PromptMessage, events: asyncio.Queue[object]) -> None:
        earlier = set(self._live)
        if is_command(message.text):
            self._updates.say(await self._review.execute(message.text))
        else:
            parsed = await self._host.request(
                "kanna/command/parse", ParsedPrompt, text=message.text, project=self._project
            )
            if self._question and parsed.kind == "prompt":
                await self._take_answer(self._question, message.text)
            else:
                await self._send(message, parsed.kind)
        # A button may have sent a message, and an invalid `/cron` line may have gone to the agent.
        received = [events.get_nowait() for _ in range(events.qsize())]
        for each in received:
            match each:
                case ChatEntry(entry=entry) if entry.kind == "user":
                    if entry.id not in earlier and not entry.job_id:
                        self._awaited.add(entry.id)
                # A line in English has no turn, and only its question is left to wait for.
                case ChatEntry(entry=entry) if entry.question and entry.reply_to in self._awaited:
                    self._awaited.add(entry.id)
        for each in sorted(received, key=lambda each: isinstance(each, _Cancel)):
            await self._take(each)

    async def _send(self, message: PromptMessage, kind: str) -> None:
        if inbox := await self._review.inbox_updates(self._chat_id):
            self._updates.say(inbox)
        # A command takes no attachments. A file is still named in its text, but an image is not.
        takes_files = kind in ("prompt", "task")
        attachments = [each for each in message.attachments if takes_files or "data" in each]
        sent = await self._to_chat(
            "kanna/chat/send", Sent, text=message.text, attachments=attachments
        )
        self._updates.skip(sent.entry_id)
        self._awaited.add(sent.entry_id)
        if self._question and kind in ("clear", "compact"):
            self._updates.say("That is queued until you answer this.")

    async def _take_answer(self, question: QuestionFlow, typed: str) -> None:
        try:
            question.answers[question.item.id] = read_answer(question.item, typed)
        except ClientError:
            return  # It is asked again, with how to answer.
        if question.is_complete:
            self._question = None
            await self._reply(question.entry_id, question.answers)

    async def _follow(self, events: asyncio.Queue[object]) -> None:
        while self._awaited & self._live.keys():
            if not self._cancelled and self._ask_open_questions():
                return
            try:
                received = await events.get()
            except asyncio.CancelledError:  # The editor has sent `$/cancel_request`.
                received = _Cancel()
            await self._take(received)

    def _ask_open_questions(self) -> bool:
        """Ask the open questions. True if one of them needs the next prompt for its answer."""
        for entry in self._live.values():
            if entry.question is None or entry.id in self._dialogs:
                continue
            if entry.question.type == "choice":
                if not (self._question and self._question.entry_id == entry.id):
                    self._question = QuestionFlow(entry.id, entry.question)
                self._updates.say(_in_words(self._question.item))
                return True
            self._open_dialog(entry, entry.question)
        return False

    def _open_dialog(self, entry: Entry, question: Question) -> None:
        # Editors put the buttons on the call itself, if they are given its id.
        calls = (
            each.id
            for each in self._live.values()
            if each.tool
            and question.tool
            and (each.tool.name, each.tool.input) == (question.tool.name, question.tool.input)
        )
        call = _asked_about(next(calls, entry.id), question, self._project)
        asking = self._ask_permission(call, list(map(_option, question.items[0].choices)))
        self._dialogs[entry.id] = dialog = asyncio.ensure_future(asking)
        dialog.add_done_callback(lambda _: self.deliver(_Decided(entry, dialog)))

    async def _take(self, event: object) -> None:
        match event:
            case ChatEntry(entry=entry):
                self._updates.show(entry)
                if is_live(entry):
                    self._live[entry.id] = entry
                else:
                    self._finished(entry)
            case ChatDelta(entry_id=entry_id, text=text):
                self._updates.append(entry_id, text)
            case _Decided(entry=entry, asking=asking) if not asking.cancelled():
                await self._decided(entry, asking)
            case _Cancel():
                await self._stop()
            case RemovedChat(chat_id=self._chat_id):
                raise ClientError("The chat was deleted.", "notFound")
            case Disconnected(failure) | (ClientError() as failure):
                raise failure

    def _finished(self, entry: Entry) -> None:
        self._live.pop(entry.id, None)
        if dialog := self._dialogs.pop(entry.id, None):
            dialog.cancel()
        if entry.kind == "error" and entry.reply_to in self._awaited:
            self._error = entry.text
        elif entry.id in self._awaited and entry.state == "cancelled":
            self._cancelled = True
        elif entry.id in self._awaited and entry.state == "completed":
            self._error = None

    async def _decided(self, entry: Entry, asking: asyncio.Future[object]) -> None:
        assert entry.question
        (item,) = entry.question.items
        match asking.exception() or asking.result():
            case schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=label)):
                await self._reply(entry.id, {item.id: [label]})
            case ConnectionError():
                pass  # The editor has left, and the question waits for another.
            case Exception() as error:
                self._updates.say(f"The editor could not ask you: {error}")
                await self._stop()
            case _:
                await self._stop()

    async def _reply(self, entry_id: str, answers: dict[str, list[str]]) -> None:
        await self._to_chat("kanna/chat/answer", object, entryId=entry_id, answers=answers)
        self._live.pop(entry_id, None)

    async def _stop(self) -> None:
        self._cancelled = True
        for entry_id in self._awaited & self._live.keys():
            await self._to_chat("kanna/chat/cancel", object, entryId=entry_id)


def _asked_about(call_id: str, question: Question, project: str) -> schema.ToolCallUpdate:
    """The tool call that an approval's dialog shows."""
    if question.tool:
        tool = evolve(question.tool, diff=question.diff)
        call = tool_call(schema.ToolCallUpdate, call_id, tool, project)
    else:
        text = question.items[0].text
        call = schema.ToolCallUpdate(tool_call_id=call_id, title=text.partition("\n")[0])
        call.content = [text_content(fenced(text)), *diffs(question.diff or "", project)]
    call.status = "pending"
    return call


def _option(choice: Choice) -> schema.PermissionOption:
    kind = _OPTION_KINDS.get(choice.label, "reject_once")
    return schema.PermissionOption(option_id=choice.label, name=_name(choice), kind=kind)


def _name(choice: Choice) -> str:
    return f"{choice.label}: {choice.description}" if choice.description else choice.label


def _in_words(item: QuestionItem) -> str:
    """An item of the agent's own question, which ends a prompt. The next prompt answers it."""
    choices = (f"{n}. {literal(_name(each))}" for n, each in enumerate(item.choices, 1))
    parts = (f"**{literal(item.text.strip())}**", "\n".join(choices), f"{how_to_answer(item)}.")
    return "\n\n".join(filter(None, parts))
