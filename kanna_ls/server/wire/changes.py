"""`kanna/change/*`."""

from attrs import frozen

from kanna_ls.model.change import ChangeState
from kanna_ls.server.wire.common import Action, Check

# The start of the command of a change's button. Its verb follows.
ON_CHANGES = "kanna.change."


@frozen
class ChangedFile:
    path: str
    status: str
    added: int
    removed: int
    old_path: str | None
    binary: bool
    caution: str | None
    judge: bool


@frozen
class PullRequest:
    url: str | None
    number: int | None
    state: str
    ci: str
    branch: str
    text: str


@frozen
class Change:
    id: str
    project: str
    root: str
    chat_id: str
    job_id: str | None
    run_id: str | None
    state: ChangeState
    title: str
    description: str | None
    text: str
    actions: list[Action]
    created_at: str
    files: list[ChangedFile]
    file_count: int
    added: int
    removed: int
    verified: bool | None
    verify_output: str | None
    check: Check | None
    apply_warning: str | None
    publish_warning: str | None
    failed: bool
    isolated: bool
    warnings: list[str]
    conflicts: list[str]
    branch: str | None
    superseded_by: str | None
    base: str | None
    base_commit: str | None
    pull_request: PullRequest | None
    not_published: str | None


@frozen
class ChangeList:
    project: str | None = None
    job_id: str | None = None
    chat_id: str | None = None
    state: ChangeState | None = None
    before: str | None = None
    limit: int | None = None


@frozen
class OfChange:
    change_id: str


@frozen
class ChangeGet:
    change_id: str
    path: str | None = None
    brief: bool = False


@frozen
class ChangeBranch:
    change_id: str
    name: str | None = None


@frozen
class ChangePublish:
    change_id: str
    draft: bool | None = None
    base: str | None = None


@frozen
class ChangeAsk:
    change_id: str
    text: str | None = None


@frozen
class ChangePage:
    changes: list[Change]
    cursor: str | None


@frozen
class OneChange:
    change: Change


@frozen
class ChangeId:
    change_id: str


@frozen
class ChangeDiff:
    change: Change
    diff: str
    before: str | None
    after: str | None


@frozen
class ChangeBranched:
    change: Change
    branch: str
