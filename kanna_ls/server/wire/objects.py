"""The things that results and notifications carry."""

from typing import Any

from attrs import frozen

Options = dict[str, str | bool]


@frozen
class Action:
    title: str
    command: str
    arguments: list[dict[str, Any]]


@frozen
class Usage:
    input_tokens: int
    output_tokens: int
    cost: float | None
    text: str


@frozen
class Context:
    used: int
    window: int | None


@frozen
class Chat:
    id: str
    project: str
    title: str
    provider: str
    model: str | None
    permissions: str
    status: str
    archived: bool
    unread: bool
    has_active_job: bool
    context: Context
    job_id: str | None
    created_at: str
    updated_at: str


@frozen
class Tool:
    name: str
    title: str
    status: str
    input: str
    output: str
    diff: str | None
    paths: list[str]


@frozen
class Choice:
    label: str
    description: str


@frozen
class QuestionItem:
    id: str
    header: str
    text: str
    choices: list[Choice]
    multi_select: bool
    free_text: bool


@frozen
class Question:
    type: str
    state: str
    items: list[QuestionItem]
    answers: dict[str, list[str]]
    diff: str | None


@frozen
class Entry:
    id: str
    seq: int
    kind: str
    at: str
    text: str
    format: str
    actions: list[Action]
    type: str | None = None
    state: str | None = None
    origin: str | None = None
    reply_to: str | None = None
    note: str | None = None
    usage: Usage | None = None
    tool: Tool | None = None
    question: Question | None = None
    summary: str | None = None
    job_id: str | None = None
    run_id: str | None = None
    count: int | None = None
    attention: bool = False
    warnings: list[str] | None = None
    line: str | None = None
    cause: str | None = None
    fix: str | None = None


@frozen
class Run:
    id: str
    job_id: str
    chat_id: str
    scheduled_at: str
    started_at: str | None
    finished_at: str | None
    status: str
    reason: str | None
    count: int
    summary: str | None
    attention: bool
    late: bool
    usage: Usage


@frozen
class Spend:
    today: Usage
    total: Usage
    per_day: Usage | None
    text: str


@frozen
class Job:
    id: str
    chat_id: str
    project: str
    kind: str
    source: str
    title: str
    instruction: str
    mode: str
    schedule: str
    description: str
    timezone: str
    options: Options
    permissions: str
    paused: bool
    paused_reason: str | None
    next_fire: str | None
    last_run: Run | None
    spend: Spend
    edit_line: str
    actions: list[Action]


@frozen
class Command:
    name: str
    description: str
    argument_hint: str | None
    source: str
    available: bool


@frozen
class Provider:
    name: str
    kind: str
    ready: bool
    missing: str | None


@frozen
class Model:
    id: str
    name: str
    is_default: bool


@frozen
class PermissionLevel:
    id: str
    description: str


@frozen
class FileChange:
    action: str
    line: str
    job_id: str | None
