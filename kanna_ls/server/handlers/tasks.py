"""`kanna/task/*`."""

from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results import buttons
from kanna_ls.jobs.service import Jobs
from kanna_ls.model.errors import UserError
from kanna_ls.model.task import Task, TasksChanged, TaskState
from kanna_ls.projects.projects import resolve_filter
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.codec import page_size
from kanna_ls.server.routes import command, listener, notification, request
from kanna_ls.server.views import tasks as views
from kanna_ls.server.wire import tasks as wire
from kanna_ls.server.wire.common import Done
from kanna_ls.store.store import Store
from kanna_ls.store.tasks import TaskFilter

_CHANGED = notification("kanna/task/changed", wire.TasksChanged)


@request("kanna/task/list")
def list_tasks(
    given: wire.TaskList, client: Client, store: Store, jobs: Jobs, clock: Clock
) -> wire.TaskPage:
    job_id = None if given.job_id is None else jobs.find(given.job_id, client.roots).id
    which = TaskFilter(resolve_filter(given.project), job_id)
    states = [given.state] if given.state else [*TaskState]
    tasks, cursor = store.tasks.page(which, states, given.before, page_size(given.limit))
    counts = store.tasks.counts(which)
    return wire.TaskPage(
        views.page(store, tasks, clock.now()),
        cursor,
        [wire.TaskCount(state, count) for state, count in counts.items()],
        views.summary(counts),
    )


def _find(given: wire.OfTask, client: Client, store: Store, jobs: Jobs) -> Task:
    job = jobs.find(given.job_id, client.roots)
    if task := store.tasks.find(job.id, given.item or ""):
        client.offer_environment(job.project)
        return task
    problem = f"has no item “{given.item}”" if given.item else "is not a task"
    raise UserError("notFound", f"{job.id} {problem}.", field="item" if given.item else "jobId")


@command(buttons.RUN_TASK)
def run(given: wire.OfTask, client: Client, store: Store, jobs: Jobs) -> Done:
    jobs.run(_find(given, client, store, jobs).job_id)
    return Done()


@command(buttons.STOP_TASK)
def stop(given: wire.OfTask, client: Client, store: Store, jobs: Jobs) -> Done:
    jobs.stop(_find(given, client, store, jobs).job_id)
    return Done()


@command(buttons.DISMISS_TASK)
def dismiss(given: wire.OfTask, client: Client, store: Store, jobs: Jobs) -> Done:
    store.tasks.dismiss(_find(given, client, store, jobs))
    return Done()


@listener
def tasks_changed(event: TasksChanged, clients: Clients) -> None:
    clients.notify_all(_CHANGED, lambda: wire.TasksChanged(event.project))
