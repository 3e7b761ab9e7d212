"""What a job is called, and which job a word means."""

import os
from collections.abc import Collection

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results import messages
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import JOB_PREFIX, id_start, only_match
from kanna_ls.model.job import Job
from kanna_ls.store.jobs import JobTable, UnreadableJob
from kanna_ls.syntax.option_values import is_job_name


def find(table: JobTable, word: str, near: Collection[str]) -> Job:
    """Find a job by the start of its id, or by name. An ended job counts if no other matches.

    Of jobs with one name, those of the projects `near` these folders win.
    """
    by_id = table.starting_with(start) if (start := id_start(word, JOB_PREFIX)) else []
    live = [job for job in by_id if not job.ended]
    is_id = word.strip().lower().startswith(JOB_PREFIX) or any(job.id == start for job in live)
    # A short name such as `db` can be the start of some other job's id, by chance.
    found = (is_id and live) or _named(table, word, near, live or by_id) or by_id
    if not found and (row := set_aside(table, word)):
        raise UserError("invalid", messages.set_aside(row.id, row.part), field="jobId")
    return only_match(found, word, "job", "/cron list shows this chat's jobs.")


def _named(table: JobTable, word: str, near: Collection[str], by_id: list[Job]) -> list[Job]:
    named = table.named(word.strip())
    closest = [job for job in named if job.project in near] or [
        job for job in named if any(_overlap(job.project, folder) for folder in near)
    ]
    live = [job for job in closest or named if not job.ended]
    return live or by_id or (closest or named)[:1]


def _overlap(one: str, other: str) -> bool:
    return os.path.commonpath([one or os.sep, other]) in (one, other)


def set_aside(table: JobTable, word: str) -> UnreadableJob | None:
    """The unreadable job that `word` names, if it names no other."""
    start = id_start(word, JOB_PREFIX)
    rows = [row for row in table.aside.values() if start and row.id.startswith(start)]
    return rows[0] if len(rows) == 1 and not table.starting_with(start) else None


def holder(table: JobTable, job: Job, name: str) -> Job | None:
    """The other live job of the project that has this name."""
    others = (each for each in table.named(name) if each.id != job.id and not each.ended)
    return next((each for each in others if each.project == job.project), None)


def name_for(table: JobTable, job: Job) -> str | None:
    """Return a job's `name=`, which must be free, or else its heading if valid and free."""
    if name := traits.options_of(job).name:
        if other := holder(table, job, name):
            message = f"{other.id} has the name “{other.name}” already. Choose another."
            raise UserError("invalid", message, field="options")
        return name
    heading = job.origin.block if job.origin.file else None
    return heading if heading and is_job_name(heading) and not holder(table, job, heading) else None
