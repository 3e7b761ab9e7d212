"""Carrying out a typed `/cron` line, and the cards that answer it."""

from collections.abc import Mapping

from attrs import evolve, frozen

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.dispatch import readings
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.zones import Zones
from kanna_ls.model import actions
from kanna_ls.model.chat import Chat, Correction, CronErrorEntry, NoticeEntry, UserEntry
from kanna_ls.model.job import Job, JobOrigin
from kanna_ls.model.limits import clip
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import checked_line
from kanna_ls.syntax.message import (
    CRON_HELP,
    CronArm,
    CronError,
    CronManage,
    CronUpdate,
)
from kanna_ls.syntax.task_line import is_task

SHOWN_LINE_CHARS = 2_000
LISTED_JOBS = 100

CronCommand = CronArm | CronManage | CronUpdate


def error_card(message: UserEntry, error: CronError) -> CronErrorEntry:
    line = clip(message.text.strip(), SHOWN_LINE_CHARS)
    fixes = list(error.fixes)
    if error.fix:
        others = [each for each in fixes if each.line != error.fix]
        fixes = [Correction("Use the fix", error.fix), *others]
    ways_on = [f"{'Or' if n else 'Fix'}: {each.line}" for n, each in enumerate(fixes)]
    is_cron = not is_task(line)
    lines = [
        "Invalid /cron command" if is_cron else "The task was not started",
        line,
        error.message,
    ]
    card = CronErrorEntry(
        message.chat_id,
        "\n".join([*lines, *(ways_on or ["/cron alone shows the grammar."] * is_cron)]),
        reply_to=message.id,
        line=line,
        cause=error.message,
        fix=error.fix,
        fixes=tuple(fixes),
    )
    buttons = [
        evolve(actions.use_fix(card.chat_id, each.line, card.id), title=each.title)
        for each in fixes
    ]
    return evolve(card, actions=tuple(buttons))


@frozen
class CronLines:
    _store: Store
    _transcripts: Transcripts
    _chats: Chats
    _jobs: Jobs
    _job_status: JobStatus
    _questions: Questions
    _clock: Clock

    def _add(self, message: UserEntry) -> UserEntry:
        self._chats.written_in(message.chat_id, "")
        if message.seq:  # its question has been answered
            self._transcripts.save(message)
            return message
        return self._transcripts.add(message)

    def reject(self, message: UserEntry, error: CronError) -> UserEntry:
        with self._store.transaction():
            message = self._add(evolve(message, state="failed"))
            self._transcripts.add(error_card(message, error))
        return message

    def ask(
        self, message: UserEntry, error: CronError, environment: Mapping[str, str]
    ) -> UserEntry:
        """Ask which reading of a line in English is meant, which needs no model."""
        question = readings.question(error, Zones.of(environment, self._clock), self._clock.now())
        with self._store.transaction():
            message = self._add(evolve(message, state="completed"))
            self._transcripts.add(self._questions.card(message.chat_id, question, message.id))
        return message

    def withdraw_questions(self, chat_id: str) -> None:
        """Withdraw what was asked about earlier lines: the next message may be their correction."""
        for entry in self._questions.open():
            if entry.chat_id == chat_id and entry.question.is_of_line:
                self._questions.withdraw(entry.id)

    async def execute(
        self,
        chat: Chat,
        message: UserEntry,
        command: CronCommand,
        origin: JobOrigin,
        environment: Mapping[str, str],
    ) -> UserEntry:
        plan = revision = None
        zones = Zones.of(environment, self._clock)
        if isinstance(command, CronArm):
            plan = await self._jobs.plan(chat, checked_line(command), origin, zones)
        elif isinstance(command, CronUpdate):
            job_id = self._jobs.id_of(command.job, [chat.project])
            revision = await self._jobs.plan_update(job_id, command.patch, environment, zones=zones)
        with self._store.transaction():
            message = self._add(evolve(message, state="completed"))
            if plan and (twin := self._jobs.twin_of(plan.job)):
                self._say_armed(message, twin)
            elif plan:
                self._jobs.arm(plan, message.id)
            elif revision and revision.after.job.chat_id == chat.id:
                self._jobs.update(revision, message.id)
            elif revision:
                self._reply(message, "Updated", self._jobs.update(revision))
            elif isinstance(command, CronManage):
                self._manage(chat, message, command)
        return message

    def _say_armed(self, message: UserEntry, job: Job) -> None:
        text = f"{job.id} already does this, so no second job was armed. For one, add a name=."
        buttons = [actions.on_job(actions.RESUME, job.id)] if job.paused else []
        buttons += [] if job.chat_id == message.chat_id else [actions.show_chat(job.chat_id)]
        notice = NoticeEntry(
            message.chat_id,
            f"{text}\n{self._job_status.line(job)}",
            job_id=job.id,
            actions=tuple(buttons),
            reply_to=message.id,
        )
        self._transcripts.add(notice)

    def _manage(self, chat: Chat, message: UserEntry, command: CronManage) -> None:
        prefix = self._jobs.id_of(command.job, [chat.project]) if command.job else ""
        match command.subcommand:
            case "help":
                notice = NoticeEntry(chat.id, CRON_HELP, markdown=True, reply_to=message.id)
                self._transcripts.add(notice)
            case "list":
                text = self._job_status.listing(chat.id) or self._jobs_elsewhere(chat)
                self._transcripts.add(NoticeEntry(chat.id, text, reply_to=message.id))
            case "pause":
                self._reply(message, "Paused", self._jobs.pause(prefix))
            case "resume":
                self._reply(message, "Resumed", self._jobs.resume(prefix))
            case "remove":
                self._reply(message, "Removed", self._jobs.remove(prefix))
            case "run":
                self._reply(message, "Fired", self._jobs.find_live(prefix))
                self._jobs.run(prefix)

    def _jobs_elsewhere(self, chat: Chat) -> str:
        if not (jobs := self._jobs.select(project=chat.project)):
            return "This chat has no jobs. /cron shows how to arm one."
        lines = [self._job_status.line(job) for job in jobs[:LISTED_JOBS]]
        more = ["kanna-ls jobs lists the rest."] if len(jobs) > LISTED_JOBS else []
        return "\n".join([f"This chat has no jobs. The project has {len(jobs):,}:", *lines, *more])

    def _reply(self, message: UserEntry, verb: str, job: Job) -> None:
        notice = NoticeEntry(
            message.chat_id,
            f"{verb} {job.id}: {messages.title(job)}",
            job_id=job.id,
            actions=() if job.chat_id == message.chat_id else (actions.show_chat(job.chat_id),),
            reply_to=message.id,
        )
        self._transcripts.add(notice)
