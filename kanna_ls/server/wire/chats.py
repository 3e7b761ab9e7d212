"""Chats and their entries."""

from attrs import frozen

from kanna_ls.model.turn import Permissions
from kanna_ls.server.wire.common import Action, Check, Usage
from kanna_ls.server.wire.syntax import LineFix


@frozen
class Context:
    used: int
    window: int | None


@frozen
class Grant:
    id: str
    text: str
    actions: list[Action]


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
    effort: str | None
    active_permissions: str | None
    grants: list[Grant]
    job_title: str | None
    run_label: str | None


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
    headline: str
    detail: str


@frozen
class Question:
    type: str
    state: str
    items: list[QuestionItem]
    answers: dict[str, list[str]]
    diff: str | None
    tool: Tool | None
    reason: str | None


@frozen
class PlanStep:
    text: str
    status: str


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
    place: int = 0
    withdrawn: bool = False
    steered: bool = False
    attachments: list[str] | None = None
    headline: str | None = None
    detail: str | None = None
    parent_id: str | None = None
    steps: list[PlanStep] | None = None
    check: Check | None = None
    verify_output: str | None = None
    change_id: str | None = None
    fixes: list[LineFix] | None = None
    label: str | None = None
    resumes_at: str | None = None
    round: int | None = None


@frozen
class OfChat:
    chat_id: str


@frozen
class ChatCreate:
    project: str
    title: str | None = None
    provider: str | None = None
    model: str | None = None
    permissions: Permissions | None = None
    effort: str | None = None


@frozen
class ChatList:
    project: str | None = None
    archived: bool | None = None
    before: str | None = None
    limit: int | None = None
    spawned: bool | None = None
    job_id: str | None = None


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
class Attachment:
    """An attachment: `path`, or `data` with its `mediaType`, or `text` with its `label`."""

    path: str | None = None
    media_type: str | None = None
    data: str | None = None
    label: str | None = None
    text: str | None = None


@frozen
class ChatSend:
    chat_id: str
    text: str
    message_id: str | None = None
    steer: bool | None = None
    attachments: list[Attachment] | None = None


@frozen
class ChatAnswer:
    chat_id: str
    entry_id: str
    answers: dict[str, list[str]]
    reason: str | None = None


@frozen
class ChatCancel:
    chat_id: str
    entry_id: str | None = None


@frozen
class McpServer:
    name: str
    command: list[str] | None = None
    env: dict[str, str] | None = None
    url: str | None = None
    headers: dict[str, str] | None = None


@frozen
class ChatUpdate:
    chat_id: str
    title: str | None = None
    archived: bool | None = None
    unread: bool | None = None
    provider: str | None = None
    model: str | None = None
    permissions: Permissions | None = None
    effort: str | None = None
    revoke: list[str] | None = None
    mcp_servers: list[McpServer] | None = None


@frozen
class ChatContinue:
    chat_id: str
    entry_id: str
    at_reset: bool = False


@frozen
class KeptJob:
    job_id: str
    provider: str
    model: str | None = None


@frozen
class ChatKeepJobs:
    chat_id: str
    entry_id: str
    jobs: list[KeptJob]


@frozen
class ChatRevoke:
    chat_id: str
    grant_id: str


@frozen
class ChatExport:
    chat_id: str
    paged: bool | None = None
    after: str | None = None


@frozen
class ChatSearch:
    query: str
    project: str | None = None
    limit: int | None = None


@frozen
class ChatFork:
    chat_id: str
    entry_id: str
    text: str | None = None


@frozen
class ExportedChat:
    text: str
    cursor: str | None = None


@frozen
class Match:
    chat_id: str
    entry_id: str
    text: str
    seq: int
    at: str
    title: str
    project: str


@frozen
class Matches:
    matches: list[Match]


@frozen
class Forked:
    chat: Chat
    text: str
    attachments: list[Attachment]


@frozen
class FoundChat:
    chat: Chat
    resume_command: str | None


@frozen
class OneChat:
    chat: Chat


@frozen
class ChatPage:
    chats: list[Chat]
    cursor: str | None


@frozen
class OpenedChat:
    chat: Chat
    entries: list[Entry]
    cursor: str | None


@frozen
class EntryPage:
    entries: list[Entry]
    cursor: str | None


@frozen
class Sent:
    entry_id: str


@frozen
class Answered:
    accepted: bool


@frozen
class ChatEntry:
    chat_id: str
    entry: Entry


@frozen
class ChatDelta:
    chat_id: str
    entry_id: str
    text: str


@frozen
class ChatId:
    chat_id: str
