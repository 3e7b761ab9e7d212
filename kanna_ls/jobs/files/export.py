"""Jobs as a `.kanna` file that arms them again."""

from collections.abc import Iterable

from attrs import evolve

from kanna_ls.model.job import Job, JobKind
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.blocks import format_blocks
from kanna_ls.syntax.spec import format_line


def export(jobs: Iterable[Job]) -> str:
    """Tasks, monitors, loops and goals belong to a conversation, and no line arms them."""
    return format_blocks((job.id, _line(job)) for job in jobs if job.kind is JobKind.CRON)


def _line(job: Job) -> str:
    spec = job.spec
    # A typed line gets `auto`, which must not widen what an agent armed with less.
    if job.origin.permissions is not Permissions.AUTO and "permissions" not in spec.options:
        spec = evolve(spec, options={**spec.options, "permissions": job.origin.permissions.value})
    return format_line(spec)
