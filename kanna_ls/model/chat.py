"""A chat and the entries of its transcript."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from attrs import field, frozen

from kanna_ls.model.turn import Answers, Origin, Permissions, QuestionItem, Usage


class ChatStatus(StrEnum):
    IDLE = "idle"
    RUNNING = "running"
    WAITING = "waiting"


@frozen
class Chat:
    id: str
    project: str
    provider: str
    permissions: Permissions
    created_at: datetime
    updated_at: datetime
    # Empty until the user names the chat or sends something.
    title: str = ""
    model: str | None = None
    status: ChatStatus = ChatStatus.IDLE
    archived: bool = False
    unread: bool = False
    has_active_job: bool = False
    # The job that spawned this chat, and whether a person has written in it.
    job_id: str | None = None
    written_in: bool = False
    # The `.kanna` file whose messages go here.
    file: str | None = None
    # The provider's token for the model's context. None: the next turn starts a session.
    session: str | None = None
    session_provider: str | None = None
    # The model knows the entries after this `seq`: all since the last clear or compaction.
    context_from: int = 0
    context_used: int = 0
    context_window: int | None = None


class EntryKind(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    QUESTION = "question"
    CLEARED = "cleared"
    COMPACTED = "compacted"
    CRON_ARMED = "cronArmed"
    CRON_ERROR = "cronError"
    RUN = "run"
    SKIPPED = "skipped"
    MISSED = "missed"
    NOTICE = "notice"
    ERROR = "error"


@frozen
class Action:
    """A button: an LSP command with one object as its argument."""

    title: str
    command: str
    argument: dict[str, Any]


@frozen
class ToolUse:
    name: str
    title: str
    status: Literal["running", "completed", "failed"] = "running"
    input: str = ""
    output: str = ""
    # A unified diff, for tools that change files.
    diff: str | None = None
    paths: tuple[str, ...] = ()


@frozen
class Question:
    type: Literal["approval", "choice", "trust"]
    items: tuple[QuestionItem, ...]
    state: Literal["open", "answered", "withdrawn"] = "open"
    answers: Answers = field(factory=dict)
    diff: str | None = None


@frozen
class Entry:
    """`text` and `actions` tell the whole story. The other fields let a client draw it better."""

    id: str
    chat_id: str
    seq: int
    kind: EntryKind
    at: datetime
    text: str
    actions: tuple[Action, ...] = ()
    markdown: bool = False
    # user and run: a `RunStatus`. assistant: streaming or done.
    state: str | None = None
    origin: Origin | None = None
    # The user entry that this one answers.
    reply_to: str | None = None
    # user: the client's id for the message, and what the model is sent where that is not `text`.
    message_id: str | None = None
    prompt: str | None = None
    # A remark in small print, such as that a command was expanded.
    note: str | None = None
    usage: Usage | None = None
    tool: ToolUse | None = None
    question: Question | None = None
    # compacted: what the model goes on from. run: its result in one line.
    summary: str | None = None
    job_id: str | None = None
    run_id: str | None = None
    count: int | None = None
    attention: bool = False
    warnings: tuple[str, ...] = ()
    # cronError: what was typed, what is wrong, and the corrected line. run: the job, and why.
    line: str | None = None
    cause: str | None = None
    fix: str | None = None

    @property
    def is_unfinished(self) -> bool:
        """Something still has to happen to it, so a new host must look at it."""
        return (
            (self.kind is EntryKind.USER and self.state in ("queued", "running"))
            or self.state == "streaming"
            or (self.tool is not None and self.tool.status == "running")
            or (self.question is not None and self.question.state == "open")
        )
