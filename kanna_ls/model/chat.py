"""A chat and the entries of its transcript."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar, Literal, get_args

from attrs import field, frozen

from kanna_ls.model.check import Check
from kanna_ls.model.ids import new_id
from kanna_ls.model.turn import Answers, Grant, Origin, Permissions, PlanStep, QuestionItem, Usage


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
    effort: str | None = None
    # The level of the running turn, while that is below `permissions`.
    active_permissions: Permissions | None = None
    # What the user has allowed for the rest of this chat. A job's turn never has these.
    grants: tuple[Grant, ...] = ()
    status: ChatStatus = ChatStatus.IDLE
    archived: bool = False
    unread: bool = False
    has_active_job: bool = False
    # The job that spawned this chat, and whether a person has written in it.
    job_id: str | None = None
    written_in: bool = False
    # The two parts of a spawned chat's title. Renaming it takes the second away.
    job_title: str | None = None
    run_label: str | None = None
    # The `.kanna` file whose messages go here.
    file: str | None = None
    # The provider's token for the model's context. None: the next turn starts a session.
    session: str | None = None
    session_provider: str | None = None
    # Where the session works, if that is not the project's folder.
    session_folder: str | None = None
    # The model knows the entries after this `seq`: all since the last clear or compaction.
    context_from: int = 0
    context_used: int = 0
    context_window: int | None = None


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
    # Of an approval: the call, what "Allow for this chat" covers, and why the user said no.
    tool: ToolUse | None = None
    grant: Grant | None = None
    reason: str = ""
    # It asks what a `/cron` line means, and no turn waits for it.
    is_of_line: bool = False
    # The job that asks whether its agent may have this text from a forge. No turn waits for it.
    job_id: str | None = None


@frozen
class Correction:
    title: str
    line: str


TurnState = Literal["running", "completed", "failed", "cancelled"]

# Added to the place of a queued message, so that it stands below everything else until its turn.
QUEUED_PLACE = 2**40


@frozen
class _Entry:
    """A part of a transcript. `text` and `actions` suffice, and the rest lets a client draw it."""

    kind: ClassVar[str]

    chat_id: str
    text: str
    actions: tuple[Action, ...] = field(default=(), kw_only=True)
    # The user entry that this one answers.
    reply_to: str | None = field(default=None, kw_only=True)
    id: str = field(factory=lambda: new_id("entry"), kw_only=True)
    # The next three are set by `Transcripts.add`. `seq` is the order of writing and never changes.
    seq: int = field(default=0, kw_only=True)
    # The order of reading is by `place`, then `seq`. A message and its answers share one place.
    place: int = field(default=0, kw_only=True)
    at: datetime = field(default=datetime.fromtimestamp(0, UTC), kw_only=True)

    @property
    def is_unfinished(self) -> bool:
        """Whether something still has to happen to it, so that a new host must look at it."""
        return False


@frozen(kw_only=True)
class UserEntry(_Entry):
    kind = "user"

    origin: Origin = Origin.USER
    state: Literal["queued", "running", "completed", "failed", "cancelled"] = "queued"
    # It was cancelled before the model got it.
    withdrawn: bool = False
    # The client's id for the message.
    message_id: str | None = None
    # What the model is sent, where that is not `text`.
    prompt: str | None = None
    # A remark in small print, such as that a command was expanded.
    note: str | None = None
    usage: Usage | None = None
    job_id: str | None = None
    # Their labels. The contents are stored apart, and only until the message is finished.
    attachments: tuple[str, ...] = ()
    # It joined the turn of the message in `reply_to`.
    steered: bool = False
    # It sends no prompt, and has the agent go on with the turn that failed.
    continues: bool = False
    not_before: datetime | None = None

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("queued", "running")


@frozen(kw_only=True)
class _StreamedEntry(_Entry):
    state: Literal["streaming", "done"] = "done"

    @property
    def is_unfinished(self) -> bool:
        return self.state == "streaming"


@frozen(kw_only=True)
class AssistantEntry(_StreamedEntry):
    kind = "assistant"


@frozen(kw_only=True)
class ThinkingEntry(_StreamedEntry):
    kind = "thinking"


@frozen(kw_only=True)
class PlanEntry(_Entry):
    kind = "plan"

    steps: tuple[PlanStep, ...]


@frozen(kw_only=True)
class ChangeEntry(_Entry):
    kind = "change"

    change_id: str


@frozen(kw_only=True)
class SwitchedEntry(_Entry):
    """A divider: the chat goes on with another provider."""

    kind = "switched"


@frozen(kw_only=True)
class ToolEntry(_Entry):
    kind = "tool"

    tool: ToolUse
    # The entry of the subagent whose call this is.
    parent_id: str | None = None

    @property
    def is_unfinished(self) -> bool:
        return self.tool.status == "running"


@frozen(kw_only=True)
class QuestionEntry(_Entry):
    kind = "question"

    question: Question

    @property
    def is_unfinished(self) -> bool:
        return self.question.state == "open"


@frozen(kw_only=True)
class ClearedEntry(_Entry):
    kind = "cleared"


@frozen(kw_only=True)
class CompactedEntry(_Entry):
    kind = "compacted"

    # What the model goes on from, if the agent tells it.
    summary: str | None = None


@frozen(kw_only=True)
class CronArmedEntry(_Entry):
    kind = "cronArmed"

    job_id: str
    warnings: tuple[str, ...] = ()
    # The end of `text`, which tells how `verify=` does now.
    trial: str = ""


@frozen(kw_only=True)
class CronErrorEntry(_Entry):
    kind = "cronError"

    # What was typed, what is wrong with it, and the corrected line.
    line: str
    cause: str
    fix: str | None = None
    # Every plausible correction, `fix` included.
    fixes: tuple[Correction, ...] = ()


@frozen(kw_only=True)
class RunEntry(_Entry):
    kind = "run"

    job_id: str
    run_id: str
    # A word for the status, where that alone would mislead.
    label: str | None = None
    # A `RunStatus`.
    state: str
    round: int | None = None
    # The job's title.
    line: str
    cause: str | None = None
    summary: str | None = None
    attention: bool = False
    warnings: tuple[str, ...] = ()
    usage: Usage | None = None
    check: Check | None = None

    @property
    def verify_output(self) -> str | None:
        return self.check.output if self.check else None


@frozen(kw_only=True)
class SkippedEntry(_Entry):
    kind = "skipped"

    job_id: str
    run_id: str
    label: str | None = None
    count: int
    cause: str | None = None
    # The job's title, which one that began as a run's card has in format 1.
    line: str | None = None


@frozen(kw_only=True)
class MissedEntry(_Entry):
    kind = "missed"

    job_id: str
    count: int


@frozen(kw_only=True)
class NoticeEntry(_Entry):
    kind = "notice"

    markdown: bool = False
    # It tells how the work is going, and is no part of an answer.
    is_status: bool = False
    note: str | None = None
    job_id: str | None = None
    run_id: str | None = None


@frozen(kw_only=True)
class ErrorEntry(_Entry):
    kind = "error"

    # When the usage limit that caused it ends.
    resumes_at: datetime | None = None


Entry = (
    UserEntry
    | AssistantEntry
    | ThinkingEntry
    | PlanEntry
    | ToolEntry
    | ChangeEntry
    | SwitchedEntry
    | QuestionEntry
    | ClearedEntry
    | CompactedEntry
    | CronArmedEntry
    | CronErrorEntry
    | RunEntry
    | SkippedEntry
    | MissedEntry
    | NoticeEntry
    | ErrorEntry
)
ENTRY_TYPES: dict[str, type[Entry]] = {each.kind: each for each in get_args(Entry)}


def is_markdown(entry: Entry) -> bool:
    return isinstance(entry, AssistantEntry | ThinkingEntry) or (
        isinstance(entry, NoticeEntry) and entry.markdown
    )


@frozen
class Turn:
    """The record of one turn, from the moment that it begins."""

    id: str
    chat_id: str
    origin: Origin
    state: TurnState
    started_at: datetime
    # Its `user` entry. A turn that the agent began by itself has none.
    message_id: str | None = None
    job_id: str | None = None
    run_id: str | None = None
    # None in a turn of format 1, which did not record it. A `model` of None is the default one.
    provider: str | None = None
    model: str | None = None
    effort: str | None = None
    usage: Usage = Usage()
    finished_at: datetime | None = None
    # What it altered in the workspace.
    change_id: str | None = None
