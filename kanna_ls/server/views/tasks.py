"""Tasks on the wire."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from kanna_ls.changes import messages as change_messages
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results import buttons, messages
from kanna_ls.model.actions import show_chat
from kanna_ls.model.change import Change, ChangeState
from kanna_ls.model.chat import Action
from kanna_ls.model.job import Cause, Job, Run
from kanna_ls.model.limits import one_line
from kanna_ls.model.task import Task, TaskState
from kanna_ls.server.views.common import actions, mirror, usage
from kanna_ls.server.wire import tasks as wire
from kanna_ls.store.store import Store

_COUNTED = {TaskState.QUESTION: "with a question", TaskState.REVIEW: "to review"}


def summary(counts: Mapping[TaskState, int]) -> str:
    parts = (f"{count:,} {_COUNTED.get(state, state)}" for state, count in counts.items() if count)
    return ", ".join(parts) or "no tasks"


def page(store: Store, tasks: list[Task], now: datetime) -> list[wire.Task]:
    """Convert tasks, but for those of a job that cannot be read."""
    jobs = {job_id: store.jobs.find(job_id) for job_id in {it.job_id for it in tasks}}
    return [task(store, it, job, now) for it in tasks if (job := jobs[it.job_id])]


def task(store: Store, it: Task, job: Job, now: datetime) -> wire.Task:
    run = store.runs.find(it.run_id) if it.run_id else None
    is_over = it.state in (TaskState.REVIEW, TaskState.FAILED, TaskState.DONE)
    change = store.changes.find(it.change_id) if it.change_id and is_over else None
    chat = store.chats.find(run.chat_id) if run and run.message_id else None
    verdict = run.check.label if run and run.check and is_over else None
    return mirror(
        wire.Task,
        it,
        project=job.project,
        title=messages.task(job, it.text if it.subject else None),
        item=it.subject or None,
        change_id=change.id if change else None,
        chat_id=chat.id if chat else None,
        verdict=change_messages.status_text(change) if change else verdict,
        detail=one_line(" · ".join(filter(None, _details(it, job, run, change, now))), 300) or None,
        usage=usage(spent) if (spent := store.runs.spent_on(it)).tokens else None,
        actions=actions(
            [
                *(change_messages.actions(change) if change else ()),
                *([show_chat(chat.id)] if chat else ()),
                *_actions(it, job, change),
            ]
        ),
    )


def _details(
    it: Task, job: Job, run: Run | None, change: Change | None, now: datetime
) -> Iterator[str | None]:
    if change:
        yield None if change.state is ChangeState.OPEN else change.state
        yield "no longer merges" if change.conflicts else None
        yield change_messages.size(change)
        yield change_messages.publication(change)
        yield change_messages.not_published(change)
    elif it.state is TaskState.QUEUED and job.paused:
        yield "paused"
    if run and run.resumes_at:
        yield messages.status(job, run, now)
    elif it.state is TaskState.FAILED and it.run_id is None:
        yield Cause.STOPPED.words
    elif run and (it.state is TaskState.FAILED or not change):
        yield messages.result(run)


def _actions(it: Task, job: Job, change: Change | None) -> Iterator[Action]:
    if it.state in (TaskState.QUESTION, TaskState.WORKING, TaskState.QUEUED):
        yield buttons.on_task(buttons.STOP_TASK, it.job_id, it.subject)
        return
    is_rejected = change and change.state in (ChangeState.DISCARDED, ChangeState.REVERTED)
    if (it.state is TaskState.FAILED or is_rejected) and traits.has_tasks_to_repeat(job):
        yield buttons.on_task(buttons.RUN_TASK, it.job_id, it.subject)
    if it.state is TaskState.FAILED and not change:
        yield buttons.on_task(buttons.DISMISS_TASK, it.job_id, it.subject)
