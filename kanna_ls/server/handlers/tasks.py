"""`kanna/task/*`."""

import asyncio
import os

from attrs import evolve

from kanna_ls.changes.service import Changes
from kanna_ls.dispatch.task_lines import PERMISSIONS, TaskLines
from kanna_ls.events import TASKS_CHANGED
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results import buttons
from kanna_ls.jobs.service import Jobs
from kanna_ls.model.errors import UserError
from kanna_ls.model.task import TaskState
from kanna_ls.projects.projects import resolve, resolve_filter
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.codec import page_size
from kanna_ls.server.handlers.chats import offered
from kanna_ls.server.routes import command, listener, notification, request
from kanna_ls.server.views import tasks as views
from kanna_ls.server.wire import tasks as wire
from kanna_ls.server.wire.common import Done
from kanna_ls.store.store import Store
from kanna_ls.syntax.errors import CronError
from kanna_ls.syntax.task_line import is_task, parse_task, stray_option
from kanna_ls.syntax.task_list import read_task_list

_CHANGED = notification("kanna/task/changed", wire.TasksChanged)


@request("kanna/task/list")
async def list_tasks(
    given: wire.TaskList, client: Client, store: Store, jobs: Jobs, changes: Changes, clock: Clock
) -> wire.TaskPage:
    if given.before is None and given.state in (None, TaskState.REVIEW):
        await changes.refresh()
    job_id = None if given.job_id is None else jobs.find(given.job_id, client.roots).id
    which = {"project": resolve_filter(given.project), "job_id": job_id}
    states = [given.state] if given.state else [*TaskState]
    tasks, cursor = store.tasks.page(states, given.before, page_size(given.limit), **which)
    counts = store.tasks.counts(**which)
    return wire.TaskPage(
        views.page(store, tasks, clock.now()),
        cursor,
        [wire.TaskCount(state, count) for state, count in counts.items()],
        views.summary(counts),
    )


@request("kanna/task/get")
def get(given: wire.OfTask, store: Store, clock: Clock) -> wire.OneTask:
    task = store.tasks.get(given.task_id)
    return wire.OneTask(views.task(store, task, store.jobs.get(task.job_id), clock.now()))


@request("kanna/task/create")
async def create(
    given: wire.TaskCreate, client: Client, store: Store, task_lines: TaskLines, clock: Clock
) -> wire.TasksStarted:
    project = resolve(given.project)
    if given.text is not None and given.list is None:
        file, text = None, given.text if is_task(given.text) else f"/task {given.text}"
        if isinstance(line := parse_task(text), CronError):
            fix = line.fix and line.fix.removeprefix("/task ")
            raise UserError("invalid", line.message, field="text", fix=fix)
        lines = [line]
    elif given.text is None and given.list is not None and (file := given.file):
        text = f"The tasks in {os.path.basename(file)}"
        lines = await asyncio.to_thread(read_task_list, given.list, os.path.basename(file))
    else:
        raise UserError("invalid", "Give either text, or list with its file.", field="text")
    stated = {PERMISSIONS: given.permissions.value} if given.permissions else {}
    new = [
        evolve(line, options={**stated, **line.options})
        for line in lines
        if not store.tasks.is_listed(project, file, line.instruction)
    ]
    if not new:
        return wire.TasksStarted([], None, len(lines), [])
    attached = [*map(offered, given.attachments or ())]
    started = await task_lines.start_in_new_chat(
        project, text, new, client.environment, attached, file
    )
    tasks = filter(None, (store.tasks.find(job.id, "") for job in started.jobs))
    return wire.TasksStarted(
        views.page(store, [*tasks], clock.now()),
        started.jobs[0].chat_id if started.jobs else None,
        len(lines) - len(started.jobs),
        [*started.warnings, *(stray[1] for stray in map(stray_option, new) if stray)],
    )


@command(buttons.RUN_TASK)
def run(given: wire.OfTask, client: Client, store: Store, jobs: Jobs) -> Done:
    task = store.tasks.get(given.task_id)
    client.offer_environment(store.jobs.get(task.job_id).project)
    jobs.run_task(task)
    return Done()


@command(buttons.STOP_TASK)
def stop(given: wire.OfTask, store: Store, jobs: Jobs) -> Done:
    jobs.stop_task(store.tasks.get(given.task_id))
    return Done()


@command(buttons.DISMISS_TASK)
def dismiss(given: wire.OfTask, store: Store, jobs: Jobs) -> Done:
    jobs.dismiss_task(store.tasks.get(given.task_id))
    return Done()


@listener(TASKS_CHANGED)
def tasks_changed(project: str, clients: Clients) -> None:
    clients.notify_all(_CHANGED, lambda: wire.TasksChanged(project))
