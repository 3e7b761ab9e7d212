"""Sending the messages of a `.kanna` file, making its jobs match it, and telling if they do."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Literal

from attrs import Factory, define, evolve, frozen

from kanna_ls.catalog.disk import read_start, to_text
from kanna_ls.chats.chats import Chats
from kanna_ls.jobs.clock import Clock, zone_named
from kanna_ls.jobs.files.matching import BlockStatus, FileComparison, compare_file, whole_line
from kanna_ls.jobs.policy.causes import REMOVALS
from kanna_ls.jobs.policy.ticks import is_one_shot
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.zones import Zones, as_written
from kanna_ls.model.chat import Chat, UserEntry
from kanna_ls.model.errors import StorageError, UserError
from kanna_ls.model.job import Cause, Job, JobKind, JobOrigin
from kanna_ls.model.limits import DOCUMENT_CHARS, one_line
from kanna_ls.model.spec import JobPatch
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Projects, resolve
from kanna_ls.store.store import Store
from kanna_ls.syntax.checked import checked_line
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.message import CronArm, CronError
from kanna_ls.syntax.options import read_options
from kanna_ls.syntax.schedule import is_now
from kanna_ls.syntax.spec import format_line
from kanna_ls.syntax.timetable import timetable

Action = Literal["arm", "update", "keep", "remove"]
# `Dispatcher.send`: chat, text, message id, environment, and where a new job comes from.
Send = Callable[[str, str, str | None, Mapping[str, str], JobOrigin], Awaitable[UserEntry]]

# Other clients wait for a transaction, so a large file is stored in several.
CHANGES_AT_ONCE = 10

_ACTIONS: dict[str, Action] = {"unarmed": "arm", "changed": "update", "armed": "keep"}
# A name that one job gives up is then free for the next.
_ORDER: tuple[Action, ...] = ("remove", "keep", "update", "arm")
# UTF-8 takes up to four bytes for a character.
_FILE_BYTES = 4 * DOCUMENT_CHARS + 1


@frozen
class FileChange:
    action: Action
    line: str
    # None for a job that a dry run would arm, and for a line whose time has passed.
    job_id: str | None
    warnings: tuple[str, ...] = ()
    note: str | None = None


@frozen
class _Step:
    change: FileChange
    # Makes the change, and returns the job. None if there is nothing to store.
    store: Callable[[], Job] | None = None


@define(eq=False, repr=False)
class FileJobs:
    _store: Store
    _projects: Projects
    _chats: Chats
    _jobs: Jobs
    _clock: Clock
    # Two clients that apply one file at once must not both arm its jobs.
    _locks: defaultdict[str, asyncio.Lock] = Factory(lambda: defaultdict(asyncio.Lock))

    async def apply(
        self,
        file: str,
        project: str,
        document: Document,
        environment: Mapping[str, str],
        *,
        dry_run: bool,
    ) -> list[FileChange]:
        """Make the file's jobs match it. Nothing is changed unless every line can be."""
        async with self._locks[file]:
            found = await self._compare(file, project, document)
            await asyncio.to_thread(_check, found.messages, document)
            lines = [each for each in found.messages if each.state in _ACTIONS]
            if not (lines or found.orphans):
                return []
            chat = self._store.chats.of_file(file, project)
            if not dry_run:
                chat = await self._chat_of(file, project, environment)
            trial = chat or await self._unsaved_chat(project, environment)
            steps, finished = [], self._finished(chat, lines)
            for each in lines:
                try:
                    step = self._spent(each, finished, environment)
                    steps.append(step or await self._step(each, file, trial, environment))
                except StorageError:
                    raise
                except UserError as error:
                    if not dry_run:
                        error.message = f"Line {document.line_of(each.span.start)}: {error.message}"
                        raise
                    steps.append(_Step(_change(each, file, (f"Refused: {error.message}",))))
                await asyncio.sleep(0)
            steps += map(self._removal, found.orphans)
            return [step.change for step in steps] if dry_run else await self._take(steps)

    async def send(
        self,
        file: str,
        project: str,
        document: Document,
        key: str,
        environment: Mapping[str, str],
        send: Send,
    ) -> UserEntry | None:
        """Send one message, and return its entry. Updating a job makes none."""
        async with self._locks[file]:
            found = (await self._compare(file, project, document)).messages
            if (message := next((each for each in found if each.key == key), None)) is None:
                text = f"The file no longer has the message “{one_line(key)}”."
                raise UserError("notFound", text, field="block")
            _check([message], document)
            chat = await self._chat_of(file, project, environment)
            if message.job:
                await self._take([await self._step(message, file, chat, environment)])
                return None
            origin = JobOrigin(file=file, block=key)
            return await send(chat.id, message.text, None, environment, origin)

    async def _compare(self, file: str, project: str, document: Document) -> FileComparison:
        jobs = self._jobs.select(None, project)
        own = [job for job in jobs if job.origin.file == file]
        others = [job for job in jobs if job.origin.file != file]
        return await asyncio.to_thread(
            lambda: _with_adopted_jobs(file, _with_former_jobs(file, document, own, others), others)
        )

    async def _chat_of(self, file: str, project: str, environment: Mapping[str, str]) -> Chat:
        project = resolve(project)
        self._projects.record_environment(project, environment)
        title = os.path.basename(file)
        return await self._chats.create(project, environment, title=title, file=file)

    async def _unsaved_chat(self, project: str, environment: Mapping[str, str]) -> Chat:
        """Make the chat that the file would get, for a dry run that must not store it."""
        environment = await self._projects.environment_for(project, environment)
        provider, now = await self._chats.default_provider(environment), datetime.now(UTC)
        return Chat("", project, provider, Permissions.ASK, now, now)

    def _finished(self, chat: Chat | None, lines: list[BlockStatus]) -> dict[Hashable, Job]:
        """Return the file's jobs that have had all their runs, by their lines."""
        if chat is None or all(each.job for each in lines):
            return {}
        return {
            whole_line(as_written(job)): job
            for job in self._store.jobs.ended_of_chat(chat.id)
            if job.origin.file
            and job.end_cause not in REMOVALS
            and (job.end_cause is Cause.HAD_ITS_RUNS or is_one_shot(job))
        }

    def _spent(
        self, each: BlockStatus, finished: dict[Hashable, Job], environment: Mapping[str, str]
    ) -> _Step | None:
        """Return the step of a line that has nothing left to do, which is no reason to refuse."""
        if each.job or not isinstance(each.message, CronArm):
            return None
        spec, now = each.message.spec, self._clock.now()
        if job := finished.get(whole_line(spec)):
            return _Step(FileChange("keep", each.text, job.id, note=f"has ended: {job.ended}"))
        typed_in = Zones.of(environment, self._clock).typed_in
        zone = zone_named(read_options(spec.options).tz or typed_in)
        if not (is_now(spec.schedule) or timetable(spec.schedule, zone, now).next_after(now)):
            return _Step(
                FileChange("keep", each.text, None, note="is not armed: its time has passed")
            )
        return None

    async def _step(
        self, each: BlockStatus, file: str, chat: Chat, environment: Mapping[str, str]
    ) -> _Step:
        line, job = each.message, each.job
        assert isinstance(line, CronArm)
        if job and each.state == "armed":
            rename = partial(self._jobs.set_block, job.id, each.key)
            return _Step(_change(each, file, ()), rename if job.origin.block != each.key else None)
        if job:
            spec = line.spec
            patch = JobPatch(spec.instruction, spec.mode, spec.schedule, spec.options, True)
            origin = self._jobs.as_in_file(evolve(job.origin, file=file, block=each.key))
            revision = await self._jobs.plan_update(job.id, patch, environment, origin=origin)
            former = dict(job.origin.former_blocks)
            if job.origin.file and job.origin.block:
                former[job.origin.file] = job.origin.block
            former.pop(file, None)
            added = (
                None if "tz" in spec.options else read_options(revision.after.job.spec.options).tz
            )
            origin = evolve(origin, added_zone=added, former_blocks=former)
            update = partial(self._jobs.update, revision, None, origin)
            return _Step(_change(each, file, revision.after.warnings), update)
        origin = JobOrigin(file=file, block=each.key)
        plan = await self._jobs.plan(chat, checked_line(line), origin, environment)
        return _Step(_change(each, file, plan.warnings), partial(self._jobs.arm, plan))

    def _removal(self, job: Job) -> _Step:
        remove = partial(self._jobs.remove, job.id, cause=Cause.REMOVED_FROM_FILE)
        return _Step(FileChange("remove", format_line(job.spec), job.id), remove)

    async def _take(self, steps: list[_Step]) -> list[FileChange]:
        """Store the steps, and empty `steps`. After a failure, applying again does the rest."""
        changes = [step.change for step in steps]
        waiting = [(index, step.store) for index, step in enumerate(steps) if step.store]
        waiting.sort(key=lambda each: _ORDER.index(changes[each[0]].action))
        steps.clear()  # so that only `waiting` holds the plans, and can free them in pieces

        def store(piece: list[tuple[int, Callable[[], Job]]]) -> None:
            for index, make in piece:
                changes[index] = evolve(changes[index], job_id=make().id)

        for start in range(0, len(waiting), CHANGES_AT_ONCE):
            await self._store.write(partial(store, waiting[start : start + CHANGES_AT_ONCE]))
            # Long enough for a waiting request to be read, handled and answered.
            await asyncio.sleep(0.001)
        # Freeing the plans meanwhile would hide the new jobs from the garbage collector's count,
        # and it would then take them all in one long pause.
        while waiting:
            del waiting[-CHANGES_AT_ONCE:]
            await asyncio.sleep(0)
        return changes


def _change(each: BlockStatus, file: str, warnings: tuple[str, ...]) -> FileChange:
    job, note = each.job, None
    if job and job.origin.file != file:
        note = f"taken over from {job.origin.file or 'the chat that armed it'}"
    return FileChange(_ACTIONS[each.state], each.text, job.id if job else None, warnings, note)


def _check(messages: list[BlockStatus], document: Document) -> None:
    for each in messages:
        if isinstance(error := each.message, CronError):
            line = document.line_of(each.block.file_span(error.span).start)
            raise UserError("invalid", f"Line {line}: {error.message}", field="text", fix=error.fix)
        if each.state == "duplicate":
            line = document.line_of((each.block.name_span or each.span).start)
            message = f"Line {line}: an earlier message has the same name or line."
            raise UserError("invalid", message, field="text")


def _with_former_jobs(
    file: str, document: Document, own: list[Job], others: list[Job]
) -> FileComparison:
    """Match the file's own jobs, and then those that another file has taken over from it."""
    found = compare_file(document, own)
    former = {job.id: job for job in others if file in job.origin.former_blocks}
    if not former:
        return found
    as_they_were = [
        evolve(job, origin=evolve(job.origin, block=job.origin.former_blocks[file]))
        for job in former.values()
    ]
    messages = [
        evolve(each, state="changed", job=former[old.job.id])
        if each.state == "unarmed" and old.job
        else each
        for each, old in zip(
            found.messages, compare_file(document, as_they_were).messages, strict=True
        )
    ]
    return FileComparison(messages, found.orphans)


def _with_adopted_jobs(file: str, found: FileComparison, others: Iterable[Job]) -> FileComparison:
    """Match lines with jobs that this file did not arm, as in an export or a moved file."""
    others = [job for job in others if job.kind is JobKind.CRON]
    files = {job.origin.file for job in others}
    # A buffer that was never saved is not where another file has moved to.
    gone = {old for old in files if old and not os.path.exists(old) and os.path.exists(file)}
    by_clue: dict[Hashable, Job] = {}
    for job in others:
        for clue in _clues_to_job(job, job.origin.file in gone):
            by_clue.setdefault(clue, job)
    taken = {each.job.id for each in found.messages if each.job}
    messages = []
    for each in found.messages:
        named = (by_clue[clue] for clue in _clues_in_message(each) if clue in by_clue)
        if job_named := next((job for job in named if job.id not in taken), None):
            taken.add(job_named.id)
        messages.append(evolve(each, state="changed", job=job_named) if job_named else each)
    return FileComparison(messages, found.orphans)


def _clues_to_job(job: Job, file_is_gone: bool) -> Iterable[Hashable]:
    yield "heading", job.id
    if name := job.name:
        yield "name", name.lower()
        # Two files may well use one heading, each for a job of its own.
        if job.origin.file is None:
            yield "heading", name.lower()
    if file_is_gone:
        yield "key", job.origin.block
        yield whole_line(as_written(job))


def _clues_in_message(each: BlockStatus) -> Iterable[Hashable]:
    """Yield what may identify a message's job, the surest first."""
    if each.state == "unarmed" and isinstance(each.message, CronArm):
        spec = each.message.spec
        yield "heading", (each.block.name or "").lower()
        yield "name", str(spec.options.get("name", "")).lower()
        yield "key", each.key
        yield whole_line(spec)


def drifted(jobs: Iterable[Job]) -> set[str]:
    """The ids of those whose line has changed or gone, or whose file has. Blocks."""
    by_file: defaultdict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        if job.origin.file and not job.ended:
            by_file[job.origin.file, job.project].append(job)
    found: set[str] = set()
    for (file, _), own in by_file.items():
        lines = compare_file(_on_disk(file), own).messages
        found |= {job.id for job in own} - {e.job.id for e in lines if e.job and e.state == "armed"}
    return found


def _on_disk(file: str) -> Document:
    try:
        status = os.stat(file)
        return _read(file, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return Document("", is_file=True)  # it says nothing any more


@lru_cache(maxsize=8)
def _read(file: str, _stamp: tuple[int, ...]) -> Document:
    return Document(to_text(read_start(file, _FILE_BYTES)), is_file=True)
