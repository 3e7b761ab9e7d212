"""Sending the messages of a `.kanna` file, and making its jobs match it."""

import os
from collections.abc import Iterator

from kanna_ls.composer import Document, FileStanding, Standing, standing
from kanna_ls.model.chat import Chat, Entry
from kanna_ls.model.errors import Refusal
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import JobPatch, JobSpec
from kanna_ls.projects.projects import resolve
from kanna_ls.server.client import Client
from kanna_ls.server.core import Core
from kanna_ls.server.documents import project_of_file
from kanna_ls.server.wire import objects, results
from kanna_ls.syntax.message import CronArm, CronError
from kanna_ls.syntax.spec import format_line

_ACTIONS = {"unarmed": "arm", "changed": "update", "armed": "keep"}


def standing_of(core: Core, file: str, document: Document) -> FileStanding:
    return standing(document, [job for job in core.store.jobs.view() if job.file == file])


def open_questions(core: Core, chat_id: str | None) -> list[Entry]:
    """Those of a file's chat, and of the chats that its jobs are running in."""
    if chat_id is None:
        return []
    runs = (job.last_run for job in core.store.jobs.of_chat(chat_id))
    askers = {chat_id, *(run.chat_id for run in runs if run and run.status.is_live)}
    return [entry for entry in core.services.questions.open() if entry.chat_id in askers]


async def _chat_of(client: Client, file: str) -> Chat:
    project = resolve(project_of_file(client.core, file, client.roots))
    client.core.services.projects.record_environment(project, client.environment)
    return await client.core.machinery.chats.create(
        project, client.environment, title=os.path.basename(file), file=file
    )


def _spec(message: Standing) -> JobSpec:
    assert isinstance(message.message, CronArm)
    return message.message.spec


def _patch(message: Standing) -> JobPatch:
    spec = _spec(message)
    return JobPatch(spec.instruction, spec.mode, spec.schedule, spec.options, replaces_options=True)


async def _warnings(core: Core, message: Standing) -> list[str]:
    if message.job is None or message.state != "changed":
        return []
    return await core.jobs.warnings_for(message.job.id, _patch(message))


def _update(core: Core, message: Standing, warnings: list[str]) -> None:
    """Make the job what its message says, also if only the name has changed."""
    job = message.job
    assert job is not None
    if message.state == "changed":
        core.jobs.update(job.id, _patch(message), None, warnings, block=message.key, verbatim=False)
    elif job.block != message.key:
        core.store.jobs.change(job.id, block=message.key)


def _check(message: Standing, document: Document) -> None:
    line = document.text.count("\n", 0, message.span.start) + 1
    if isinstance(message.message, CronError):
        error = message.message
        raise Refusal("invalid", f"Line {line}: {error.message}", field="text", fix=error.fix)
    if message.state == "duplicate":
        text = f"Line {line}: an earlier message has the same name or line."
        raise Refusal("invalid", text, field="text")


async def send_message(client: Client, file: str, document: Document, key: str) -> Entry | None:
    """Returns the message's entry. Updating a job makes none."""
    core = client.core
    async with core.file_locks[file]:
        found = standing_of(core, file, document).messages
        if (message := next((each for each in found if each.key == key), None)) is None:
            text = f"The file no longer has the message “{one_line(key)}”."
            raise Refusal("notFound", text, field="block")
        _check(message, document)
        chat = await _chat_of(client, file)
        if message.job:
            _update(core, message, await _warnings(core, message))
            return None
        fields = {"file": file, "block": key} if message.state == "unarmed" else {}
        return await core.dispatcher.send(chat.id, message.text, None, client.environment, **fields)


def _changes(found: FileStanding) -> Iterator[objects.FileChange]:
    for each in found.messages:
        if action := _ACTIONS.get(each.state):
            yield objects.FileChange(action, each.text, each.job.id if each.job else None)
    for job in found.orphans:
        yield objects.FileChange("remove", format_line(job.spec), job.id)


async def apply(client: Client, file: str, document: Document, *, dry_run: bool) -> results.Applied:
    """All of it, or nothing."""
    core = client.core
    async with core.file_locks[file]:
        found = standing_of(core, file, document)
        for message in found.messages:
            _check(message, document)
        changes = list(_changes(found))
        if dry_run or not changes:
            known = core.store.chats.of_file(file)
            return results.Applied(known.id if known else None, changes)
        chat = await _chat_of(client, file)
        plans = [
            await core.jobs.plan(chat.id, _spec(each), file=file, block=each.key)
            for each in found.messages
            if each.state == "unarmed"
        ]
        kept = [(each, await _warnings(core, each)) for each in found.messages if each.job]
        with core.store.transaction():
            for job in found.orphans:
                core.jobs.remove(job.id, "it was removed from its file")
            for message, warnings in kept:
                _update(core, message, warnings)
            armed = iter([core.jobs.arm(plan).id for plan in plans])
    done = [objects.FileChange(c.action, c.line, c.job_id or next(armed)) for c in changes]
    return results.Applied(chat.id, done)
