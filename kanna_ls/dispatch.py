"""Where a message goes: to the chat's agent, or to the jobs. And what spans both rooms."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve

from kanna_ls.chats.turns import request_for
from kanna_ls.jobs import wording
from kanna_ls.jobs.jobs import Jobs
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.tools.repair import repair_prompt
from kanna_ls.model import actions
from kanna_ls.model.chat import Chat, Entry, EntryKind
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Job
from kanna_ls.model.limits import MESSAGE_CHARS, TITLE_CHARS, clip
from kanna_ls.model.turn import Origin
from kanna_ls.projects.projects import resolve
from kanna_ls.syntax.message import (
    CRON_HELP,
    CronArm,
    CronError,
    CronManage,
    CronUpdate,
    PlainText,
    parse_message,
)
from kanna_ls.tasks import Tasks

SHOWN_LINE_CHARS = 2_000


class Dispatcher:
    def __init__(self, machinery: Machinery, jobs: Jobs) -> None:
        self._machinery = machinery
        self._services = machinery.services
        self._store = machinery.services.store
        self._transcripts = machinery.services.transcripts
        self._jobs = jobs
        self._tasks = Tasks()
        # Arming has to wait for its checks, and the next message must not overtake it.
        self._order: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def send(
        self,
        chat_id: str,
        text: str,
        message_id: str | None,
        environment: Mapping[str, str],
        **job_fields: Any,
    ) -> Entry:
        """Returns the message's entry, which is stored together with all that it did."""
        _check(text, message_id)
        chat = self._store.chats.get(chat_id)
        async with self._order[chat_id]:
            if message_id and (known := self._store.entries.of_message(chat_id, message_id)):
                return known
            self._services.projects.record_environment(chat.project, environment)

            def draft(**fields: Any) -> Entry:
                return self._transcripts.draft(
                    chat_id,
                    EntryKind.USER,
                    text,
                    origin=Origin.USER,
                    message_id=message_id,
                    **fields,
                )

            parsed = parse_message(text)
            if isinstance(parsed, CronError):
                return await self._refuse(chat, draft, parsed)
            if not isinstance(parsed, CronArm | CronManage | CronUpdate):
                resolve(chat.project)
                return self._queue(draft(), parsed.text if isinstance(parsed, PlainText) else "")
            try:
                return await self._obey(chat, draft, parsed, job_fields)
            except Refusal as refusal:
                if refusal.reason == "storage":
                    raise
                # Only the clock can show that a one-shot will never occur.
                never = isinstance(parsed, CronArm) and refusal.field == "schedule"
                error = CronError(refusal.message, refusal.fix, repairable=never)
                return await self._refuse(chat, draft, error)

    def send_verbatim(self, chat: Chat, text: str, environment: Mapping[str, str]) -> None:
        """For the user, but with a script's words in it: no command or `@path` counts."""
        _check(text, None)
        self._services.projects.record_environment(chat.project, environment)
        fields = {"origin": Origin.USER, "prompt": text}
        self._queue(self._transcripts.draft(chat.id, EntryKind.USER, text, **fields), "")

    def _queue(self, message: Entry, topic: str) -> Entry:
        with self._store.transaction():
            self._machinery.chats.written_in(message.chat_id, topic)
            self._machinery.turns.start(request_for(message), message, "queue")
            self._jobs.stop_loops(message.chat_id)
        return message

    async def _obey(
        self,
        chat: Chat,
        draft: Callable[..., Entry],
        command: CronArm | CronManage | CronUpdate,
        job_fields: Mapping[str, Any],
    ) -> Entry:
        plan, warnings = None, []
        if isinstance(command, CronArm):
            plan = await self._jobs.plan(chat.id, command.spec, **job_fields)
        elif isinstance(command, CronUpdate):
            warnings = await self._jobs.warnings_for(command.job, command.patch)
        with self._store.transaction():
            message = self._store.entries.save(draft(state="completed"))
            self._machinery.chats.written_in(chat.id, "")
            if plan:
                self._jobs.arm(plan, message.id)
            elif isinstance(command, CronUpdate):
                self._update(message, command, warnings)
            elif isinstance(command, CronManage):
                self._manage(message, command)
        return message

    def _update(self, message: Entry, command: CronUpdate, warnings: list[str]) -> None:
        is_here = self._jobs.find_live(command.job).chat_id == message.chat_id
        reply_to = message.id if is_here else None
        job = self._jobs.update(command.job, command.patch, reply_to, warnings)
        if not is_here:
            self._reply(message, "Updated", job)

    def _manage(self, message: Entry, command: CronManage) -> None:
        prefix = command.job or ""
        match command.subcommand:
            case "help":
                self._notice(message, CRON_HELP, markdown=True)
            case "list":
                now = self._machinery.clock.now()
                lines = [wording.listing(job, now) for job in self._jobs.select(message.chat_id)]
                empty = "This chat has no jobs. /cron shows how to arm one."
                self._notice(message, "\n".join(lines) or empty)
            case "pause":
                self._reply(message, "Paused", self._jobs.pause(prefix))
            case "resume":
                self._reply(message, "Resumed", self._jobs.resume(prefix))
            case "remove":
                self._reply(message, "Removed", self._jobs.remove(prefix))
            case "run":
                self._reply(message, "Fired", self._jobs.find_live(prefix))
                self._jobs.run(prefix)

    def _reply(self, message: Entry, verb: str, job: Job) -> None:
        elsewhere = () if job.chat_id == message.chat_id else (actions.show_chat(job.chat_id),)
        text = f"{verb} {job.id}: {wording.title(job)}"
        self._notice(message, text, job_id=job.id, actions=elsewhere)

    def _notice(self, message: Entry, text: str, **fields: Any) -> None:
        self._transcripts.add(
            message.chat_id, EntryKind.NOTICE, text, reply_to=message.id, **fields
        )

    async def _refuse(self, chat: Chat, draft: Callable[..., Entry], error: CronError) -> Entry:
        repairs = error.repairable and await self._can_repair(chat)
        with self._store.transaction():
            message = draft(state="failed")
            if repairs:
                prompt = repair_prompt(message.text, error.message)
                self._queue(evolve(message, origin=Origin.REPAIR, prompt=prompt), message.text)
            else:
                self._store.entries.save(message)
                self._machinery.chats.written_in(chat.id, "")
            self._show_error(message, error)
        return message

    async def _can_repair(self, chat: Chat) -> bool:
        environment = await self._services.projects.environment(chat.project)
        if environment.get("KANNA_CRON_REPAIR", "").strip().lower() == "disabled":
            return False
        providers = self._services.providers
        is_known = chat.provider in providers.names()
        return is_known and await providers.get(chat.provider).missing(environment) is None

    def _show_error(self, message: Entry, error: CronError) -> None:
        line = clip(message.text.strip(), SHOWN_LINE_CHARS)
        way_on = f"Fix: {error.fix}" if error.fix else "/cron alone shows the grammar."
        card = self._transcripts.draft(
            message.chat_id,
            EntryKind.CRON_ERROR,
            f"Invalid /cron command\n{line}\n{error.message}\n{way_on}",
            reply_to=message.id,
            line=line,
            cause=error.message,
            fix=error.fix,
        )
        buttons = (actions.use_fix(message.chat_id, error.fix, card.id),) if error.fix else ()
        self._transcripts.change(card, actions=buttons)

    def update_chat(self, chat_id: str, **fields: Any) -> Chat:
        with self._store.transaction():
            if self._machinery.chats.update(chat_id, **fields).archived and fields.get("archived"):
                self._jobs.end_session(chat_id)
                self._jobs.pause_all(self._jobs.select(chat_id), "its chat was archived")
        return self._store.chats.get(chat_id)

    async def delete_chat(self, chat_id: str) -> None:
        chat = self._store.chats.get(chat_id)
        with self._store.transaction():
            for job in self._jobs.select(chat_id):
                self._jobs.remove(job.id, "its chat was deleted")
            self._store.chats.delete(chat)
        self._order.pop(chat_id, None)
        # Not the caller's to cancel: it may disconnect, and the agent must still end.
        await asyncio.shield(self._tasks.start(self._clean_up(chat_id)))

    async def _clean_up(self, chat_id: str) -> None:
        await self._machinery.turns.drop(chat_id)
        await self._store.entries.sweep()

    async def close(self) -> None:
        await self._tasks.cancel()


def _check(text: str, message_id: str | None) -> None:
    if not text.strip():
        raise Refusal("invalid", "text is empty.", field="text")
    if len(text) > MESSAGE_CHARS:
        message = f"The message has {len(text):,} characters, and the limit is {MESSAGE_CHARS:,}."
        raise Refusal("tooLarge", f"{message} Put it in a file, and name that.", field="text")
    if message_id is not None and not 0 < len(message_id) <= TITLE_CHARS:
        message = f"messageId must have 1 to {TITLE_CHARS} characters."
        raise Refusal("invalid", message, field="messageId")
