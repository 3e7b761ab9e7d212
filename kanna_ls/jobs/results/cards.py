"""The cards that a job puts in its chat. `commit.py` stores them."""

from datetime import datetime

from kanna_ls.config import JobSettings
from kanna_ls.jobs.results import wording
from kanna_ls.jobs.rules import traits
from kanna_ls.jobs.rules.effects import Armed
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, CronArmedEntry, MissedEntry, RunEntry, SkippedEntry
from kanna_ls.model.job import Job, Run, RunStatus
from kanna_ls.model.spec import Mode


def controls(job: Job) -> tuple[Action, ...]:
    switch = actions.RESUME if job.paused else actions.PAUSE
    commands = (switch, actions.RUN, actions.SHOW_RUNS, actions.REMOVE)
    return tuple(actions.on_job(command, job.id) for command in commands)


def _run_buttons(job: Job, run: Run) -> tuple[Action, ...]:
    buttons = [actions.show_chat(run.chat_id)] if run.chat_id != job.chat_id else []
    if run.message_id and run.status.is_live:
        buttons.append(actions.cancel("Stop", run.chat_id, run.message_id))
    elif run.message_id and job.spec.mode is Mode.INLINE and not traits.waits_for_chat(job):
        buttons.append(actions.continue_run(run.id))
    if run.status is RunStatus.FAILED and not job.ended:
        buttons.append(actions.on_job(actions.RUN, job.id))
    return tuple(buttons)


def armed(job: Job, how: Armed, settings: JobSettings) -> CronArmedEntry:
    headline = f"{how.verb} {job.id}: {wording.title(job)}"
    return CronArmedEntry(
        job.chat_id,
        "\n".join([headline, *wording.terms(job, settings), *how.warnings]),
        job_id=job.id,
        warnings=how.warnings,
        actions=controls(job),
        reply_to=how.reply_to,
    )


def run(job: Job, run: Run, summary: str | None) -> RunEntry:
    details = filter(None, [run.reason, summary, *run.warnings])
    return RunEntry(
        job.chat_id,
        "\n".join([wording.run_headline(job, run), *details]),
        job_id=job.id,
        run_id=run.id,
        state=run.status.value,
        line=wording.title(job),
        cause=run.reason,
        summary=summary,
        attention=run.attention,
        warnings=run.warnings,
        usage=run.usage if run.usage.tokens else None,
        actions=_run_buttons(job, run),
    )


def skipped(job: Job, run: Run) -> SkippedEntry:
    text = wording.skipped(job, run)
    return SkippedEntry(
        job.chat_id, text, job_id=job.id, run_id=run.id, count=run.count, cause=run.reason
    )


def missed(job: Job, count: int, since: datetime) -> MissedEntry:
    text, buttons = wording.missed(job, count, since), (actions.on_job(actions.RUN, job.id),)
    return MissedEntry(job.chat_id, text, job_id=job.id, count=count, actions=buttons)
