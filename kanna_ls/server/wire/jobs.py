"""Jobs and their runs."""

from typing import Any

from attrs import frozen

from kanna_ls.model.job import RunStatus
from kanna_ls.model.spec import Mode
from kanna_ls.server.wire.chats import Grant
from kanna_ls.server.wire.common import Action, Check, Usage

Options = dict[str, str | bool]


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
    result: str | None
    summary: str | None
    attention: bool
    late: bool
    usage: Usage
    project: str
    job_title: str
    job_name: str | None
    label: str
    note: str | None
    warnings: list[str]
    resumes_at: str | None
    change_id: str | None
    verified: bool | None
    verify_output: str | None
    check: Check | None
    refused_hosts: list[str]
    base: str | None
    item: str | None
    round: int | None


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
    name: str | None
    standing: str | None
    attention: bool
    last_summary: str | None
    notes: str | None
    file: str | None
    file_changed: bool
    grants: list[Grant]


@frozen
class OfJob:
    job_id: str


@frozen
class JobRemove:
    job_id: str
    stop: bool | None = None


@frozen
class JobHost:
    job_id: str
    host: str


@frozen
class JobRevoke:
    job_id: str
    grant_id: str | None = None


@frozen
class OfRun:
    run_id: str


@frozen
class JobList:
    chat_id: str | None = None
    project: str | None = None


@frozen
class JobCreate:
    chat_id: str
    instruction: str
    mode: Mode
    schedule: str
    options: dict[str, Any] | None = None


@frozen
class JobUpdate:
    job_id: str
    instruction: str | None = None
    mode: Mode | None = None
    schedule: str | None = None
    options: dict[str, Any] | None = None


@frozen
class RunList:
    job_id: str | None = None
    project: str | None = None
    since: str | None = None
    status: RunStatus | None = None
    before: str | None = None
    limit: int | None = None


@frozen
class FindingFix:
    project: str
    path: str
    line: int
    message: str


@frozen
class OneJob:
    job: Job


@frozen
class Jobs:
    jobs: list[Job]


@frozen
class Tried:
    state: str
    text: str
    output: str


@frozen
class OneRun:
    run: Run


@frozen
class RunPage:
    runs: list[Run]
    cursor: str | None
    usage: Usage


@frozen
class JobId:
    job_id: str


@frozen
class JobRemoved:
    job_id: str
    chat_id: str
    reason: str


@frozen
class RunRemoved:
    run_id: str
    job_id: str
