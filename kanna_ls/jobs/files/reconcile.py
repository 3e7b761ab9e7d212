"""Sending the messages of a `.kanna` file, and making its jobs match it."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Literal

from attrs import evolve, frozen

from kanna_ls.chats.chats import Chats
from kanna_ls.jobs.files.matching import FileStanding, Standing, standing
from kanna_ls.jobs.service import Jobs, Revision
from kanna_ls.model.chat import Chat, UserEntry
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Cause, JobOrigin
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobPatch
from kanna_ls.projects.projects import Projects, resolve
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import checked_line
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.message import CronArm, CronError
from kanna_ls.syntax.spec import format_line

Action = Literal["arm", "update", "keep", "remove"]
# `Dispatcher.send`: chat, text, message id, environment, and where a new job comes from.
Send = Callable[[str, str, str | None, Mapping[str, str], JobOrigin], Awaitable[UserEntry]]

_ACTIONS: dict[str, Action] = {"unarmed": "arm", "changed": "update", "armed": "keep"}


@frozen
class FileChange:
    action: Action
    line: str
    # None for a job that a dry run would arm.
    job_id: str | None


@frozen
class Applied:
    chat_id: str | None
    changes: list[FileChange]


class FileJobs:
    def __init__(self, store: Store, projects: Projects, chats: Chats, jobs: Jobs) -> None:
        self._store = store
        self._projects = projects
        self._chats = chats
        self._jobs = jobs
        # Two clients that apply one file at once must not both arm its jobs.
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def standing(self, file: str, document: Document) -> FileStanding:
        return standing(document, (j for j in self._store.jobs.view() if j.origin.file == file))

    async def apply(
        self,
        file: str,
        project: str,
        document: Document,
        environment: Mapping[str, str],
        *,
        dry_run: bool,
    ) -> Applied:
        """All of it, or nothing."""
        async with self._locks[file]:
            found = self.standing(file, document)
            for message in found.messages:
                _check(message, document)
            changes = list(_changes(found))
            if dry_run or not changes:
                known = self._store.chats.of_file(file)
                return Applied(known.id if known else None, changes)
            chat = await self._chat_of(file, project, environment)
            plans = [
                await self._jobs.plan(
                    chat.id, checked_line(each.message), JobOrigin(file=file, block=each.key)
                )
                for each in found.messages
                if each.state == "unarmed" and isinstance(each.message, CronArm)
            ]
            kept = [(each, await self._revision(each)) for each in found.messages if each.job]
            with self._store.transaction():
                for job in found.orphans:
                    self._jobs.remove(job.id, Cause.REMOVED_FROM_FILE)
                for message, revision in kept:
                    self._update(message, revision)
                armed = iter([self._jobs.arm(plan).id for plan in plans])
        return Applied(chat.id, [evolve(c, job_id=c.job_id or next(armed)) for c in changes])

    async def send(
        self,
        file: str,
        project: str,
        document: Document,
        key: str,
        environment: Mapping[str, str],
        send: Send,
    ) -> UserEntry | None:
        """Returns the message's entry. Updating a job makes none."""
        async with self._locks[file]:
            found = self.standing(file, document).messages
            if (message := next((each for each in found if each.key == key), None)) is None:
                text = f"The file no longer has the message “{one_line(key)}”."
                raise Refusal("notFound", text, field="block")
            _check(message, document)
            chat = await self._chat_of(file, project, environment)
            if message.job:
                self._update(message, await self._revision(message))
                return None
            origin = JobOrigin(file=file, block=key)
            return await send(chat.id, message.text, None, environment, origin)

    async def _chat_of(self, file: str, project: str, environment: Mapping[str, str]) -> Chat:
        project = resolve(project)
        self._projects.record_environment(project, environment)
        title = os.path.basename(file)
        return await self._chats.create(project, environment, title=title, file=file)

    async def _revision(self, message: Standing) -> Revision | None:
        if not (message.job and message.state == "changed"):
            return None
        assert isinstance(message.message, CronArm)
        spec = message.message.spec
        patch = JobPatch(spec.instruction, spec.mode, spec.schedule, spec.options, True)
        return await self._jobs.plan_update(message.job.id, patch)

    def _update(self, message: Standing, revision: Revision | None) -> None:
        """Make the job what its message says, also if only the name has changed."""
        job = message.job
        assert job is not None
        if revision:
            self._jobs.update(revision, None, evolve(job.origin, block=message.key, verbatim=False))
        elif job.origin.block != message.key:
            self._jobs.set_block(job.id, message.key)


def _check(message: Standing, document: Document) -> None:
    if isinstance(error := message.message, CronError):
        line = document.line_of(message.block.file_span(error.span).start)
        raise Refusal("invalid", f"Line {line}: {error.message}", field="text", fix=error.fix)
    if message.state == "duplicate":
        line = document.line_of((message.block.name_span or message.span).start)
        text = f"Line {line}: an earlier message has the same name or line."
        raise Refusal("invalid", text, field="text")


def _changes(found: FileStanding) -> Iterator[FileChange]:
    for each in found.messages:
        if action := _ACTIONS.get(each.state):
            yield FileChange(action, each.text, each.job.id if each.job else None)
    for job in found.orphans:
        yield FileChange("remove", format_line(job.spec), job.id)
