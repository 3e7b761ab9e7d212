"""Starting tasks: from a `/task` line, or from a list."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import evolve, frozen

from kanna_ls.agents.interface import Attachment
from kanna_ls.chats import attachments
from kanna_ls.chats.attachments import Offered
from kanna_ls.chats.chats import Chats
from kanna_ls.dispatch.command_log import CommandLog
from kanna_ls.dispatch.readings import among_lines
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.runs.prompts import command_name
from kanna_ls.jobs.service import TYPED, Jobs
from kanna_ls.jobs.task_specs import TaskSpecs
from kanna_ls.jobs.validation import ValidatedJob
from kanna_ls.jobs.zones import Zones
from kanna_ls.model.chat import Chat, Question, UserEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Choice, Permissions
from kanna_ls.projects.projects import Projects, resolve
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import check_fields
from kanna_ls.syntax.slash import slash_call
from kanna_ls.syntax.task_line import TaskLine

PERMISSIONS = "permissions"
_NO_SANDBOX = (
    "There is no sandbox here, so a task gets a worktree, where its commands have all your rights."
)
_LEVELS = {
    "Edit files, and ask before commands": Permissions.EDIT,
    "Allow everything": Permissions.AUTO,
}


@frozen
class Started:
    jobs: list[Job]
    warnings: list[str]


@frozen
class TaskLines:
    _store: Store
    _clock: Clock
    _projects: Projects
    _log: CommandLog
    _chats: Chats
    _jobs: Jobs
    _specs: TaskSpecs

    async def start(
        self,
        chat: Chat,
        message: UserEntry,
        lines: Sequence[TaskLine],
        environment: Mapping[str, str],
        attached: Sequence[Attachment] = (),
        file: str | None = None,
    ) -> Started:
        """Start a job for each line, or none if any is refused. `file` is the list's path."""
        plans = await self._plan(chat, message, lines, Zones.of(environment, self._clock), file)
        jobs: list[Job] = []
        for number, plan in enumerate(plans):
            await asyncio.sleep(0)
            with self._store.transaction():
                if number == 0:
                    self._log.record(message, lines[0].instruction, attached)
                if not self._store.tasks.is_listed(chat.project, file, lines[number].instruction):
                    jobs.append(self._jobs.arm(plan, message.id))
        return Started(jobs, [*dict.fromkeys(each for plan in plans for each in plan.warnings)])

    async def start_in_new_chat(
        self,
        project: str,
        text: str,
        lines: Sequence[TaskLine],
        environment: Mapping[str, str],
        offered: Sequence[Offered],
        file: str | None,
    ) -> Started:
        """Start tasks in a chat of their own, whose first message is `text`."""
        attached = await attachments.attach(offered, Path(resolve(project)))
        chat = await self._chats.create(project, environment, title=text if file else None)
        self._projects.record_environment(chat.project, environment)
        try:
            message = UserEntry(chat.id, text)
            return await self.start(chat, message, lines, environment, attached, file)
        except UserError:
            if not self._jobs.select(chat.id):
                self._store.chats.delete(chat)
            raise

    async def _plan(
        self,
        chat: Chat,
        message: UserEntry,
        lines: Sequence[TaskLine],
        zones: Zones,
        file: str | None,
    ) -> list[ValidatedJob]:
        defaults = await self._specs.defaults(chat.project)
        fallback = [f"{_NO_SANDBOX} {defaults.no_sandbox}"] if defaults.no_sandbox else []
        origin = evolve(TYPED, message_id=message.id, task_list=file)
        plans: list[ValidatedJob] = []
        for line in lines:
            await asyncio.sleep(0)
            spec = zones.applied_to(defaults.spec(line.instruction, line.options))
            if fallback and PERMISSIONS not in spec.options and chat.permissions != "read":
                raise UserError("denied", fallback[0], field=PERMISSIONS)
            try:
                checked = check_fields(spec)
                # Validating starts programs, and only options and commands have a say in it.
                last = plans[-1] if plans and not slash_call(spec.instruction) else None
                is_alike = last and last.checked.spec.options == spec.options
                if last and is_alike and not command_name(last.job):
                    plans.append(evolve(last, checked=checked))
                    continue
                plan = await self._jobs.plan(chat, checked, origin)
            except UserError as error:
                # Its fix would be a `/cron` line.
                error.fix = None
                if file:
                    error.message = f"“{one_line(line.instruction, 40)}”: {error.message}"
                raise
            plans.append(evolve(plan, warnings=(*fallback, *plan.warnings)))
        return plans


def permissions_question(text: str, why: str) -> Question:
    """Ask what the task of a line may do, where there is no sandbox."""
    choices = [
        Choice(label, f"{text.rstrip()} {PERMISSIONS}={level}") for label, level in _LEVELS.items()
    ]
    return among_lines(f"{why}\nWhat may this task do?", choices, "Start nothing")
