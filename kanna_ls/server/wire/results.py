"""What the server sends: results, then the parameters of notifications."""

from typing import Any

from attrs import frozen

from kanna_ls.server.wire import objects


@frozen
class Done:
    pass


@frozen
class OneChat:
    chat: objects.Chat


@frozen
class ChatPage:
    chats: list[objects.Chat]
    cursor: str | None


@frozen
class OpenedChat:
    chat: objects.Chat
    entries: list[objects.Entry]
    cursor: str | None


@frozen
class EntryPage:
    entries: list[objects.Entry]
    cursor: str | None


@frozen
class Sent:
    entry_id: str


@frozen
class Answered:
    accepted: bool


@frozen
class Exported:
    text: str


@frozen
class OneJob:
    job: objects.Job


@frozen
class Jobs:
    jobs: list[objects.Job]


@frozen
class OneRun:
    run: objects.Run


@frozen
class RunPage:
    runs: list[objects.Run]
    cursor: str | None


@frozen
class ProjectState:
    project: str
    trusted: bool
    own_settings: list[str]


@frozen
class Providers:
    providers: list[objects.Provider]
    default: str
    permissions: list[objects.PermissionLevel]
    default_permissions: str


@frozen
class Models:
    models: list[objects.Model]


@frozen
class Commands:
    commands: list[objects.Command]


@frozen
class ParsedPrompt:
    kind: str


@frozen
class ParsedCompact:
    kind: str
    focus: str


@frozen
class ParsedArm:
    kind: str
    instruction: str
    mode: str
    schedule: str
    options: dict[str, Any]


@frozen
class ParsedManage:
    kind: str
    subcommand: str
    job_id: str | None


@frozen
class ParsedError:
    kind: str
    message: str
    fix: str | None


Parsed = ParsedPrompt | ParsedCompact | ParsedArm | ParsedManage | ParsedError


@frozen
class Preview:
    description: str
    next: list[str]


@frozen
class Applied:
    chat_id: str | None
    changes: list[objects.FileChange]


@frozen
class HostStatus:
    version: str
    pid: int
    started_at: str
    clients: int
    turns: int
    jobs: int
    timezone: str
    database: str
    problems: list[str]


@frozen
class ChatEntry:
    chat_id: str
    entry: objects.Entry


@frozen
class ChatDelta:
    chat_id: str
    entry_id: str
    text: str


@frozen
class ChatId:
    chat_id: str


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


@frozen
class CommandsChanged:
    project: str


@frozen
class Stopping:
    reason: str


@frozen
class Popup:
    """LSP's `ShowMessageParams`, and what our clients can add to the message."""

    type: int
    message: str
    chat_id: str | None
    actions: list[objects.Action]
