"""What clients send."""

from typing import Any

from attrs import frozen

from kanna_ls.model.spec import Mode
from kanna_ls.model.turn import Permissions


@frozen
class Nothing:
    pass


@frozen
class OfChat:
    chat_id: str


@frozen
class OfJob:
    job_id: str


@frozen
class OfRun:
    run_id: str


@frozen
class OfProject:
    project: str


@frozen
class ProjectFilter:
    project: str | None = None


@frozen
class ChatCreate:
    project: str
    title: str | None = None
    provider: str | None = None
    model: str | None = None
    permissions: Permissions | None = None


@frozen
class ChatList:
    project: str | None = None
    archived: bool | None = None
    before: str | None = None
    limit: int | None = None
    spawned: bool | None = None


@frozen
class ChatOpen:
    chat_id: str
    limit: int | None = None


@frozen
class ChatHistory:
    chat_id: str
    before: str | None = None
    limit: int | None = None


@frozen
class ChatSend:
    chat_id: str
    text: str
    message_id: str | None = None


@frozen
class ChatAnswer:
    chat_id: str
    entry_id: str
    answers: dict[str, list[str]]


@frozen
class ChatCancel:
    chat_id: str
    entry_id: str | None = None


@frozen
class ChatUpdate:
    chat_id: str
    title: str | None = None
    archived: bool | None = None
    unread: bool | None = None
    provider: str | None = None
    model: str | None = None
    permissions: Permissions | None = None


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
    job_id: str
    before: str | None = None
    limit: int | None = None


@frozen
class ProjectTrust:
    project: str
    trusted: bool


@frozen
class ProviderModels:
    provider: str
    project: str | None = None


@frozen
class CommandParse:
    text: str


@frozen
class SchedulePreview:
    schedule: str
    timezone: str | None = None
    after: str | None = None
    count: int | None = None


@frozen
class FileApply:
    path: str
    text: str
    dry_run: bool = False


@frozen
class FileSend:
    uri: str
    block: str


@frozen
class FindingFix:
    project: str
    path: str
    line: int
    message: str
