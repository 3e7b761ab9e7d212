"""Where a message goes: to the chat's agent, or to the jobs. And what spans both rooms."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping

from attrs import evolve

from kanna_ls.agents.registry import Providers
from kanna_ls.chats.chats import ChatPatch, Chats
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns, request_for
from kanna_ls.jobs.results import wording
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.tools.repair import repair_prompt
from kanna_ls.model import actions
from kanna_ls.model.chat import Chat, CronErrorEntry, NoticeEntry, UserEntry
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Job, JobOrigin
from kanna_ls.model.limits import MESSAGE_CHARS, TITLE_CHARS, clip
from kanna_ls.model.turn import Origin
from kanna_ls.projects.projects import Projects, resolve
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import checked_line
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
TYPED = JobOrigin()


class Dispatcher:
    def __init__(
        self,
        store: Store,
        transcripts: Transcripts,
        chats: Chats,
        turns: Turns,
        projects: Projects,
        providers: Providers,
        jobs: Jobs,
    ) -> None:
        self._store = store
        self._transcripts = transcripts
        self._chats = chats
        self._turns = turns
        self._projects = projects
        self._providers = providers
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
        origin: JobOrigin = TYPED,
    ) -> UserEntry:
        """Returns the message's entry, which is stored together with all that it did."""
        _check(text, message_id)
        chat = self._store.chats.get(chat_id)
        async with self._order[chat_id]:
            if message_id and (known := self._store.entries.of_message(chat_id, message_id)):
                return known
            self._projects.record_environment(chat.project, environment)
            message = UserEntry(chat_id, text, message_id=message_id)
            parsed = parse_message(text)
            if isinstance(parsed, CronError):
                return await self._refuse(chat, message, parsed)
            if not isinstance(parsed, CronArm | CronManage | CronUpdate):
                resolve(chat.project)
                return self._queue(message, parsed.text if isinstance(parsed, PlainText) else "")
            try:
                return await self._obey(message, parsed, origin)
            except Refusal as refusal:
                if refusal.reason == "storage":
                    raise
                # Only the clock can show that a one-shot will never occur.
                never = isinstance(parsed, CronArm) and refusal.field == "schedule"
                error = CronError(refusal.message, refusal.fix, repairable=never)
                return await self._refuse(chat, message, error)

    def send_verbatim(self, chat: Chat, text: str, environment: Mapping[str, str]) -> None:
        """For the user, but with a script's words in it: no command or `@path` counts."""
        _check(text, None)
        self._projects.record_environment(chat.project, environment)
        self._queue(UserEntry(chat.id, text, prompt=text), "")

    def _queue(self, message: UserEntry, topic: str) -> UserEntry:
        with self._store.transaction():
            self._chats.written_in(message.chat_id, topic)
            turn = self._turns.start(request_for(message), message, "queue")
            self._jobs.stop_loops(message.chat_id)
        assert turn.message is not None
        return turn.message

    def _add_finished(self, message: UserEntry) -> UserEntry:
        self._chats.written_in(message.chat_id, "")
        return self._transcripts.add(message)

    async def _obey(
        self, message: UserEntry, command: CronArm | CronManage | CronUpdate, origin: JobOrigin
    ) -> UserEntry:
        plan = revision = None
        if isinstance(command, CronArm):
            plan = await self._jobs.plan(message.chat_id, checked_line(command), origin)
        elif isinstance(command, CronUpdate):
            revision = await self._jobs.plan_update(command.job, command.patch)
        with self._store.transaction():
            message = self._add_finished(evolve(message, state="completed"))
            if plan:
                self._jobs.arm(plan, message.id)
            elif revision and revision.job.chat_id == message.chat_id:
                self._jobs.update(revision, message.id)
            elif revision:
                self._reply(message, "Updated", self._jobs.update(revision))
            elif isinstance(command, CronManage):
                self._manage(message, command)
        return message

    def _manage(self, message: UserEntry, command: CronManage) -> None:
        chat_id, prefix = message.chat_id, command.job or ""
        match command.subcommand:
            case "help":
                notice = NoticeEntry(chat_id, CRON_HELP, markdown=True, reply_to=message.id)
                self._transcripts.add(notice)
            case "list":
                empty = "This chat has no jobs. /cron shows how to arm one."
                text = self._jobs.listing(chat_id) or empty
                self._transcripts.add(NoticeEntry(chat_id, text, reply_to=message.id))
            case "pause":
                self._reply(message, "Paused", self._jobs.pause(prefix))
            case "resume":
                self._reply(message, "Resumed", self._jobs.resume(prefix))
            case "remove":
                self._reply(message, "Removed", self._jobs.remove(prefix))
            case "run":
                self._reply(message, "Fired", self._jobs.find_live(prefix))
                self._jobs.run(prefix)

    def _reply(self, message: UserEntry, verb: str, job: Job) -> None:
        notice = NoticeEntry(
            message.chat_id,
            f"{verb} {job.id}: {wording.title(job)}",
            job_id=job.id,
            actions=() if job.chat_id == message.chat_id else (actions.show_chat(job.chat_id),),
            reply_to=message.id,
        )
        self._transcripts.add(notice)

    async def _refuse(self, chat: Chat, message: UserEntry, error: CronError) -> UserEntry:
        repairs = error.repairable and await self._can_repair(chat)
        with self._store.transaction():
            if repairs:
                prompt = repair_prompt(message.text, error.message)
                repair = evolve(message, origin=Origin.REPAIR, prompt=prompt)
                message = self._queue(repair, message.text)
            else:
                message = self._add_finished(evolve(message, state="failed"))
            self._show_error(message, error)
        return message

    async def _can_repair(self, chat: Chat) -> bool:
        environment = await self._projects.environment(chat.project)
        if environment.get("KANNA_CRON_REPAIR", "").strip().lower() == "disabled":
            return False
        is_known = chat.provider in self._providers.names()
        return is_known and await self._providers.get(chat.provider).missing(environment) is None

    def _show_error(self, message: UserEntry, error: CronError) -> None:
        line = clip(message.text.strip(), SHOWN_LINE_CHARS)
        way_on = f"Fix: {error.fix}" if error.fix else "/cron alone shows the grammar."
        card = CronErrorEntry(
            message.chat_id,
            f"Invalid /cron command\n{line}\n{error.message}\n{way_on}",
            reply_to=message.id,
            line=line,
            cause=error.message,
            fix=error.fix,
        )
        buttons = (actions.use_fix(message.chat_id, error.fix, card.id),) if error.fix else ()
        self._transcripts.add(evolve(card, actions=buttons))

    def update_chat(self, chat_id: str, patch: ChatPatch) -> Chat:
        with self._store.transaction():
            self._chats.update(chat_id, patch)
            if patch.archived:
                self._jobs.chat_archived(chat_id)
        return self._store.chats.get(chat_id)

    async def delete_chat(self, chat_id: str) -> None:
        chat = self._store.chats.get(chat_id)
        with self._store.transaction():
            self._jobs.chat_deleted(chat_id)
            self._store.chats.delete(chat)
        self._order.pop(chat_id, None)
        # Not the caller's to cancel: it may disconnect, and the agent must still end.
        await asyncio.shield(self._tasks.start(self._clean_up(chat_id)))

    async def _clean_up(self, chat_id: str) -> None:
        await self._turns.drop(chat_id)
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
