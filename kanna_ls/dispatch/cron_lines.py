"""Carrying out a typed `/cron` line, and the cards that answer it."""

from collections.abc import Mapping

from attrs import frozen

from kanna_ls.dispatch.command_log import CommandLog
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.jobs.service import Jobs
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, Chat, NoticeEntry, UserEntry
from kanna_ls.model.job import Job, JobOrigin
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import checked_line
from kanna_ls.syntax.message import CronArm, CronManage, CronUpdate
from kanna_ls.syntax.usage import CRON_HELP

LISTED_JOBS = 100

CronCommand = CronArm | CronManage | CronUpdate


@frozen
class CronLines:
    _store: Store
    _log: CommandLog
    _jobs: Jobs
    _job_status: JobStatus

    async def execute(
        self,
        chat: Chat,
        message: UserEntry,
        command: CronCommand,
        origin: JobOrigin,
        environment: Mapping[str, str],
    ) -> UserEntry:
        plan = revision = None
        if isinstance(command, CronArm):
            plan = await self._jobs.plan(chat, checked_line(command), origin, environment)
        elif isinstance(command, CronUpdate):
            job_id = self._jobs.find(command.job, [chat.project]).id
            revision = await self._jobs.plan_update(job_id, command.patch, environment)
        with self._store.transaction():
            message = self._log.record(message)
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
        self._tell(message, f"{text}\n{self._job_status.line(job)}", job, *buttons)

    def _manage(self, chat: Chat, message: UserEntry, command: CronManage) -> None:
        word, near = command.job or "", [chat.project]
        match command.subcommand:
            case "help":
                self._log.reply(message, NoticeEntry(chat.id, CRON_HELP, markdown=True))
            case "list":
                text = self._job_status.listing(chat.id) or self._jobs_elsewhere(chat)
                self._log.reply(message, NoticeEntry(chat.id, text))
            case "pause":
                self._reply(message, "Paused", self._jobs.pause(word, near))
            case "resume":
                self._reply(message, "Resumed", self._jobs.resume(word, near))
            case "remove":
                self._reply(message, "Removed", self._jobs.remove(word, near))
            case "run":
                self._reply(message, "Fired", job := self._jobs.find_live(word, near))
                self._jobs.run(job.id)

    def _jobs_elsewhere(self, chat: Chat) -> str:
        if not (jobs := self._jobs.select(project=chat.project)):
            return "This chat has no jobs. /cron shows how to arm one."
        lines = [self._job_status.line(job) for job in jobs[:LISTED_JOBS]]
        more = ["kanna-ls jobs lists the rest."] if len(jobs) > LISTED_JOBS else []
        return "\n".join([f"This chat has no jobs. The project has {len(jobs):,}:", *lines, *more])

    def _reply(self, message: UserEntry, verb: str, job: Job) -> None:
        self._tell(message, f"{verb} {job.id}: {messages.title(job)}", job)

    def _tell(self, message: UserEntry, text: str, job: Job, *buttons: Action) -> None:
        if job.chat_id != message.chat_id:
            buttons += (actions.show_chat(job.chat_id),)
        self._log.reply(message, NoticeEntry(message.chat_id, text, job_id=job.id, actions=buttons))
