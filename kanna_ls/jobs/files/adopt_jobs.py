"""Jobs that a file's lines stand for, though it did not arm them: it is an export, or was moved."""

import os
from collections.abc import Hashable, Iterable

from attrs import evolve

from kanna_ls.jobs.files.matching import BlockStatus, FileComparison, whole_line
from kanna_ls.model.job import Job, JobKind
from kanna_ls.syntax.message import CronArm


def with_takeovers(file: str, found: FileComparison, others: Iterable[Job]) -> FileComparison:
    """`others` are the project's jobs that are not this file's. Blocks."""
    others = [job for job in others if job.kind is JobKind.CRON]
    files = {job.origin.file for job in others}
    # A buffer that was never saved is not where another file has moved to.
    gone = {old for old in files if old and not os.path.exists(old) and os.path.exists(file)}
    by_clue: dict[Hashable, Job] = {}
    for job in others:
        for clue in _clues_to_job(job, job.origin.file in gone):
            by_clue.setdefault(clue, job)
    taken: set[str] = set()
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
        yield whole_line(job.spec)


def _clues_in_message(each: BlockStatus) -> Iterable[Hashable]:
    """The surest first."""
    if each.state == "unarmed" and isinstance(each.message, CronArm):
        spec = each.message.spec
        yield "heading", (each.block.name or "").lower()
        yield "name", str(spec.options.get("name", "")).lower()
        yield "key", each.key
        yield whole_line(spec)
