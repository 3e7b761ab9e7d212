"""Tasks, and the items of backlogs."""

from attrs import frozen

from kanna_ls.model.task import TaskState
from kanna_ls.model.turn import Permissions
from kanna_ls.server.wire.chats import Attachment
from kanna_ls.server.wire.common import Action, Usage


@frozen
class Task:
    id: str
    project: str
    title: str
    state: TaskState
    job_id: str
    item: str | None
    run_id: str | None
    change_id: str | None
    chat_id: str | None
    verdict: str | None
    detail: str | None
    usage: Usage | None
    actions: list[Action]


@frozen
class TaskList:
    project: str | None = None
    job_id: str | None = None
    state: TaskState | None = None
    before: str | None = None
    limit: int | None = None


@frozen
class TaskCount:
    state: TaskState
    count: int


@frozen
class TaskPage:
    tasks: list[Task]
    cursor: str | None
    counts: list[TaskCount]
    summary: str


@frozen
class TaskCreate:
    project: str
    text: str | None = None
    attachments: list[Attachment] | None = None
    permissions: Permissions | None = None
    file: str | None = None
    list: str | None = None


@frozen
class TasksStarted:
    tasks: list[Task]
    chat_id: str | None
    known: int
    warnings: list[str]


@frozen
class OneTask:
    task: Task


@frozen
class OfTask:
    task_id: str


@frozen
class TasksChanged:
    project: str
