"""Jobs as a `.kanna` file that arms them again."""

from collections import Counter
from collections.abc import Callable, Iterable

from attrs import evolve

from kanna_ls.jobs.policy import traits
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import Job, JobKind
from kanna_ls.syntax.blocks import format_blocks
from kanna_ls.syntax.spec import format_line


def export(jobs: Iterable[Job], chat_of: Callable[[str], Chat | None]) -> str:
    """Write the `/cron` jobs as a file. Other kinds belong to a chat, and no line arms them."""
    jobs = [job for job in jobs if job.kind is JobKind.CRON]
    uses = Counter((job.name or "").lower() for job in jobs)
    # Either heading lets the file take its job over. Jobs of several projects may share a name.
    names = [job.name if job.name and uses[job.name.lower()] == 1 else None for job in jobs]
    return format_blocks(
        (name or job.id, _line(job, name, chat_of(job.chat_id)))
        for job, name in zip(jobs, names, strict=True)
    )


def _line(job: Job, name: str | None, chat: Chat | None) -> str:
    options = dict(job.spec.options)
    if name:
        options.setdefault("name", name)
    # Or the level would depend on the settings of whoever applies the file.
    if traits.needs_model(job):
        options.setdefault("permissions", traits.permissions_of(job).value)
    if traits.needs_model(job) and chat:
        provider, model = traits.runs_on(job, chat)
        options |= {"provider": provider} | ({"model": model} if model else {})
    if job.paused:
        options["paused"] = True
    return format_line(evolve(job.spec, options=options))
