"""The cards that a job puts in its chat. `jobs/writer.py` stores them."""

from datetime import datetime

from attrs import evolve

from kanna_ls.config import JobSettings
from kanna_ls.jobs.policy.decision import Armed, Missed
from kanna_ls.jobs.results import buttons, job_summary, messages
from kanna_ls.model import actions
from kanna_ls.model.chat import (
    CronArmedEntry,
    MissedEntry,
    NoticeEntry,
    RunEntry,
    SkippedEntry,
)
from kanna_ls.model.job import Job, Run


def armed(job: Job, how: Armed, now: datetime, settings: JobSettings) -> CronArmedEntry:
    headline = f"{how.verb} {job.id}: {messages.title(job)}"
    card = CronArmedEntry(
        job.chat_id,
        "\n".join([headline, *job_summary.terms(job, now, settings), *how.remarks, *how.warnings]),
        job_id=job.id,
        warnings=how.warnings,
        actions=(*buttons.on_card(job), *how.offers),
        reply_to=how.reply_to,
    )
    return with_trial(card, job)


def with_trial(card: CronArmedEntry, job: Job) -> CronArmedEntry:
    """Return the card with the job's latest trial in the place of any earlier one."""
    trial = f"\n{messages.trial(job, job.trial)}" if job.trial else ""
    return evolve(card, text=card.text.removesuffix(card.trial) + trial, trial=trial)


def run(job: Job, run: Run, summary: str | None, now: datetime) -> RunEntry:
    warnings = messages.run_warnings(run)
    details = [
        run.reason,
        run.note,
        summary,
        run.base and f"Base: {run.base}",
        messages.check(job, run),
        *warnings,
    ]
    return RunEntry(
        job.chat_id,
        "\n".join([messages.run_headline(job, run, now), *filter(None, details)]),
        job_id=job.id,
        run_id=run.id,
        state=run.status.value,
        round=run.round,
        label=messages.label(job, run, now),
        line=messages.title(job),
        cause=run.reason or run.note,
        summary=summary,
        attention=run.attention,
        warnings=warnings,
        usage=run.usage if run.usage.tokens else None,
        check=run.check,
        actions=buttons.of_run(job, run),
    )


def skipped(job: Job, run: Run, now: datetime) -> SkippedEntry:
    return SkippedEntry(
        job.chat_id,
        messages.skipped(job, run),
        job_id=job.id,
        run_id=run.id,
        count=run.count,
        label=messages.label(job, run, now),
        line=messages.title(job),
        cause=run.reason,
    )


def missed(job: Job, what: Missed) -> MissedEntry:
    text = messages.missed(job, what.count, what.since, what.obstacle)
    run_now = actions.on_job(actions.RUN, job.id)
    return MissedEntry(job.chat_id, text, job_id=job.id, count=what.count, actions=(run_now,))


def left_running(job: Job) -> NoticeEntry:
    text = messages.left_running(job)
    return NoticeEntry(job.chat_id, text, job_id=job.id, actions=(buttons.stop(job),))
