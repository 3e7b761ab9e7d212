"""Sending a message, answering a question, asking for changes, and forking or deleting a chat."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from attrs import Factory, define, evolve

from kanna_ls.agents.interface import Attachment
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.catalog.listing import Listing
from kanna_ls.changes import messages, rules
from kanna_ls.chats import attachments
from kanna_ls.chats.attachments import Offered
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_workspace import TurnWorkspaces
from kanna_ls.chats.turns import Turns
from kanna_ls.dispatch import readings
from kanna_ls.dispatch.chat_commands import ChatCommands
from kanna_ls.dispatch.command_log import CommandLog, error_card
from kanna_ls.dispatch.cron_lines import CronCommand, CronLines
from kanna_ls.dispatch.task_lines import PERMISSIONS, TaskLines, permissions_question
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.service import TYPED, Jobs
from kanna_ls.jobs.tools.repair import repair_prompt
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.change import Change
from kanna_ls.model.chat import Chat, NoticeEntry, QuestionEntry, UserEntry
from kanna_ls.model.errors import StorageError, UserError
from kanna_ls.model.job import JobOrigin
from kanna_ls.model.limits import MESSAGE_CHARS, TITLE_CHARS
from kanna_ls.model.turn import Answers, Origin
from kanna_ls.projects.projects import Projects, resolve
from kanna_ls.store.store import Store
from kanna_ls.syntax.foreign_commands import foreign_command_hint
from kanna_ls.syntax.message import CronArm, CronError, PlainText, parse_message
from kanna_ls.syntax.task_line import is_task, parse_task
from kanna_ls.tasks import Tasks


@define(eq=False, repr=False)
class Dispatcher:
    _store: Store
    _transcripts: Transcripts
    _chats: Chats
    _turns: Turns
    _workspaces: TurnWorkspaces
    _projects: Projects
    _providers: Providers
    _jobs: Jobs
    _questions: Questions
    _catalog: Catalog
    _clock: Clock
    _log: CommandLog
    _cron: CronLines
    _task_lines: TaskLines
    _commands: ChatCommands
    _tasks: Tasks
    # Arming has to wait for its checks, and the next message must not overtake it.
    _order: defaultdict[str, asyncio.Lock] = Factory(lambda: defaultdict(asyncio.Lock))

    async def send(
        self,
        chat_id: str,
        text: str,
        message_id: str | None,
        environment: Mapping[str, str],
        origin: JobOrigin = TYPED,
        *,
        steer: bool = False,
        offered: Sequence[Offered] = (),
    ) -> UserEntry:
        """Carry out a message, and return its entry, which is stored with all that it did."""
        if offered and not text.strip():
            text = "See the attachment." if len(offered) == 1 else "See the attachments."
        _check(text, message_id)
        chat = self._store.chats.get(chat_id)
        async with self._order[chat_id]:
            if message_id and (known := self._store.entries.of_message(chat_id, message_id)):
                return known
            self._projects.record_environment(chat.project, environment)
            message = UserEntry(chat_id, text, message_id=message_id)
            names = self._jobs.names(chat.project) if text.lstrip().startswith("/") else set()
            parsed = parse_message(text, names)
            # The user's own command takes the place of `/model`, `/task` or another tool's.
            name, commands = parsed.name if isinstance(parsed, PlainText) else None, Listing()
            if name:
                commands = await self._catalog.commands(await self._projects.look(chat.project))
            line = commands.chat_command(text)
            if offered and (line or not isinstance(parsed, PlainText)):
                advice = "This command takes no attachments. Send them with a message."
                raise UserError("invalid", advice, field="attachments")
            if line:
                # A client that leaves during `/undo` sends it again, and must find it stored.
                work = self._commands.run(message, line, commands, environment)
                return await self._tasks.run_shielded(work)
            self._log.withdraw_questions(chat_id)
            if isinstance(parsed, CronError | CronCommand):
                return await self._to_jobs(chat, message, parsed, origin, environment)
            folder = Path(resolve(chat.project))
            if not isinstance(parsed, PlainText):
                return self._queue(message, "")
            attached = await attachments.attach(offered, folder)
            if is_task(text) and not commands.find("task"):
                return await self._start_task(chat, message, text, attached, environment)
            foreign = foreign_command_hint(text) if name and not commands.find(name) else None
            if foreign and foreign.fixes:
                return self._log.reject(message, foreign)
            with self._store.transaction():
                message = self._queue(message, parsed.text, attached, steer=steer)
                if foreign:
                    words = f"Sent as plain text: {foreign.message}."
                    notice = NoticeEntry(chat_id, words, is_status=True, reply_to=message.id)
                    self._transcripts.add(notice)
            return message

    async def answer(
        self,
        chat_id: str,
        entry_id: str,
        answers: Answers,
        reason: str,
        environment: Mapping[str, str],
    ) -> bool:
        """Answer a question, and carry out the line that it was about, if any."""
        if not self._questions.answer(chat_id, entry_id, answers, reason):
            return False
        entry = self._store.entries.find(entry_id)
        assert isinstance(entry, QuestionEntry)
        if entry.question.is_of_line and (line := readings.chosen_line(entry.question)):
            chat = self._store.chats.get(chat_id)
            message = self._store.entries.message(entry.reply_to)
            parsed = parse_message(line, self._jobs.names(chat.project))
            assert message is not None
            if isinstance(parsed, CronError | CronCommand):
                carry_out = partial(self._to_jobs, chat, message, parsed, TYPED, environment)
            else:
                carry_out = partial(self._start_task, chat, message, line, (), environment)
            async with self._order[chat_id]:
                self._projects.record_environment(chat.project, environment)
                # The answer is stored, so the request itself cannot be tried again.
                await self._store.retry_if_locked(carry_out)
        return True

    def send_verbatim(self, chat: Chat, text: str, environment: Mapping[str, str]) -> None:
        """Queue a message that holds a script's words, so no command or `@path` counts."""
        _check(text, None)
        self._projects.record_environment(chat.project, environment)
        self._queue(UserEntry(chat.id, text, prompt=text), "")

    def _queue(
        self,
        message: UserEntry,
        topic: str,
        attached: Sequence[Attachment] = (),
        steer: bool = False,
    ) -> UserEntry:
        with self._store.transaction():
            self._chats.written_in(message.chat_id, topic)
            message = attachments.keep(self._store, message, attached)
            turn = self._turns.queue_message(message, steer=steer)
            self._jobs.stop_loops(message.chat_id)
        assert turn.message is not None
        return turn.message

    async def _to_jobs(
        self,
        chat: Chat,
        message: UserEntry,
        parsed: CronError | CronCommand,
        origin: JobOrigin,
        environment: Mapping[str, str],
    ) -> UserEntry:
        try:
            if not isinstance(parsed, CronError):
                return await self._cron.execute(chat, message, parsed, origin, environment)
            if parsed.readings and await self._repairs(chat):
                zones = Zones.of(environment, self._clock)
                return self._log.ask(message, readings.question(parsed, zones, self._clock.now()))
            error = parsed
        except StorageError:
            raise
        except UserError as refused:
            # Only the clock can show that a one-shot will never occur. An answer is not repaired.
            never = isinstance(parsed, CronArm) and refused.field == "schedule"
            error = CronError(refused.message, refused.fix, repairable=never and not message.seq)
        if not (error.repairable and await self._repairs(chat) and await self._has_agent(chat)):
            return self._log.reject(message, error)
        prompt = repair_prompt(message.text, error.message)
        with self._store.transaction():
            queued = self._queue(evolve(message, origin=Origin.REPAIR, prompt=prompt), message.text)
            self._transcripts.add(error_card(message, error))
        return queued

    async def _start_task(
        self,
        chat: Chat,
        message: UserEntry,
        text: str,
        attached: Sequence[Attachment],
        environment: Mapping[str, str],
    ) -> UserEntry:
        if isinstance(line := parse_task(text), CronError):
            return self._log.reject(message, line)
        try:
            await self._task_lines.start(chat, message, [line], environment, attached)
        except StorageError:
            raise
        except UserError as refused:
            if refused.field != PERMISSIONS:
                return self._log.reject(message, CronError(refused.message))
            question = permissions_question(message.text, refused.message)
            return self._log.ask(message, question, line.instruction, attached)
        return self._store.entries.message(message.id) or message

    async def _repairs(self, chat: Chat) -> bool:
        environment = await self._projects.environment(chat.project)
        return environment.get("KANNA_CRON_REPAIR", "").strip().lower() != "disabled"

    async def _has_agent(self, chat: Chat) -> bool:
        environment = await self._projects.environment(chat.project)
        is_known = self._providers.knows(chat.provider)
        return is_known and await self._providers.get(chat.provider).missing(environment) is None

    async def fork(
        self, chat_id: str, entry_id: str, text: str | None, environment: Mapping[str, str]
    ) -> tuple[Chat, str, list[Attachment]]:
        """Make a chat with the past before a message, and return what is needed to send it again.

        `text` is sent there, with the message's attachments.
        """
        message = self._store.entries.message(entry_id)
        if message is None or message.chat_id != self._store.chats.get(chat_id).id:
            raise UserError("notFound", "This chat has no such message.", field="entryId")
        if text is not None:
            _check(text, None)
        chat = await self._chats.fork(message)
        attached = attachments.kept(self._store, message.id)
        # The others were mentions, or came from a release that did not keep attachments.
        gone = [it for it in message.attachments[len(attached) :] if it not in message.text]
        if gone:
            words = f"Attach these again, since they were not kept: {', '.join(gone)}."
            self._transcripts.add(NoticeEntry(chat.id, words, is_status=True))
        if text is not None:
            await self.send(chat.id, text, None, environment, offered=attached)
        return chat, message.text, attached

    async def ask_for_changes(
        self, change_id: str, text: str | None, environment: Mapping[str, str]
    ) -> str:
        """Have a chat go on with a change, send `text` there, and return that chat's id."""
        store = self._store
        change = store.changes.get(change_id)
        rules.check_current(change)
        chat = await self._chat_for(change, environment)
        with store.transaction():
            store.changes.save(evolve(store.changes.get(change.id), asked_in=chat.id))
            self._workspaces.bind_chat(chat.id, change)
        if text is not None:
            await self.send(chat.id, text, None, environment)
        return chat.id

    async def _chat_for(self, change: Change, environment: Mapping[str, str]) -> Chat:
        """Find or make the chat to ask in. One that armed an isolated job stays in the checkout."""
        store, title = self._store, messages.title(change)
        chat = store.chats.find(change.asked_in or change.origin.chat_id)
        if chat and (change.isolation is None or store.worktrees.binding(chat.id)):
            return chat
        run = store.runs.find(change.origin.run_id or "")
        if run and (message := store.entries.message(run.message_id)):
            return self._chats.branch(message.id, title)
        return await self._chats.create(resolve(change.project), environment, title=title)

    async def delete_chat(self, chat_id: str) -> None:
        chat = self._store.chats.get(chat_id)
        with self._store.transaction():
            self._jobs.chat_deleted(chat_id)
            self._store.chats.delete(chat)
        self._order.pop(chat_id, None)
        # Not the caller's to cancel: it may disconnect, and the agent must still end.
        await self._tasks.run_shielded(self._clean_up(chat_id))

    async def _clean_up(self, chat_id: str) -> None:
        await self._turns.drop(chat_id)
        await self._store.entries.sweep()


def _check(text: str, message_id: str | None) -> None:
    if not text.strip():
        raise UserError("invalid", "text is empty.", field="text")
    if len(text) > MESSAGE_CHARS:
        message = f"The message has {len(text):,} characters, and the limit is {MESSAGE_CHARS:,}."
        raise UserError("tooLarge", f"{message} Put it in a file, and name that.", field="text")
    if message_id is not None and not 0 < len(message_id) <= TITLE_CHARS:
        message = f"messageId must have 1 to {TITLE_CHARS} characters."
        raise UserError("invalid", message, field="messageId")
