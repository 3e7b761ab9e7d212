"""Inbox items in words, and their buttons."""

from collections import Counter
from collections.abc import Iterable

from attrs import evolve

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results import messages
from kanna_ls.jobs.results.buttons import RUN_TASK, on_task
from kanna_ls.model import actions
from kanna_ls.model.chat import Action
from kanna_ls.model.inbox import InboxItem, InboxKind
from kanna_ls.model.job import Job
from kanna_ls.syntax.messages import plural


def summary(items: Iterable[InboxItem]) -> str:
    counts = Counter(item.kind for item in items)
    present = (kind for kind in InboxKind if counts[kind])
    return ", ".join(f"{counts[it]:,} {it.counted[counts[it] > 1]}" for it in present)


def detail(item: InboxItem, job: Job | None) -> str:
    """What follows the title."""
    times = f" ({item.count:,}×)" if item.count > 1 else ""
    match item.kind:
        case InboxKind.QUESTION:
            return f"is waiting for your answer{times}: {item.detail}"
        case InboxKind.ATTENTION:
            return f"needs attention{times}: {item.detail}"
        case InboxKind.FAILED:
            return f"failed{times}: {messages.brief(item.detail)}"
        case InboxKind.STOPPED:
            state = "is paused" if job and job.paused else "cannot run"
            return f"{state}: {messages.brief(item.detail)}"
        case InboxKind.CHANGE:
            count = "a change" if item.count == 1 else f"{item.count} changes"
            return f"has {count} to review: {item.detail}"
        case InboxKind.EDITED:
            return f"edited your files{times}: {item.detail}"
        case InboxKind.MISSED:
            since = f" since {messages.moment(job, item.since)}" if job else ""
            return f"missed {plural(item.count, 'fire')}{since}."


def resolved_text(item: InboxItem, title: str) -> str:
    if item.kind is InboxKind.FAILED:
        return f"“{title}” works again after {plural(item.count, 'failed run')}."
    return f"“{title}” runs again."


def job_buttons(item: InboxItem, job: Job | None) -> list[Action]:
    """What gets the job going again."""
    if job is None:
        return [actions.on_job(actions.REMOVE, item.job_id or "")]
    buttons = []
    if item.kind is InboxKind.STOPPED and job.paused:
        buttons.append(actions.on_job(actions.RESUME, job.id))
    elif item.kind is InboxKind.FAILED and item.subject:
        buttons += [on_task(RUN_TASK, job.id, item.subject)] * traits.has_tasks_to_repeat(job)
    elif item.kind is InboxKind.FAILED and traits.can_run_again(job):
        buttons.append(evolve(actions.on_job(actions.RUN, job.id), title="Run again"))
    elif item.kind in (InboxKind.MISSED, InboxKind.STOPPED) and not job.ended:
        buttons.append(actions.on_job(actions.RUN, job.id))
    return buttons
