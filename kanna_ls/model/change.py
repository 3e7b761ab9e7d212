"""A change to a repository's files, and the private checkout in which a job makes one."""

from datetime import datetime
from enum import StrEnum
from typing import Literal, Self

from attrs import field, frozen

from kanna_ls.model.check import Check
from kanna_ls.model.ids import JOB_PREFIX, new_job_id
from kanna_ls.model.pull_request import NotPublished, PullRequest
from kanna_ls.model.spec import JobOptions
from kanna_ls.model.task import task_id
from kanna_ls.model.turn import Usage

CHANGE_PREFIX = "change-"

FileStatus = Literal["added", "modified", "deleted", "renamed"]


def new_change_id() -> str:
    """Make an id that is as short as a job's, since people type both."""
    return CHANGE_PREFIX + new_job_id().removeprefix(JOB_PREFIX)


class ChangeState(StrEnum):
    OPEN = "open"
    APPLIED = "applied"
    REVERTED = "reverted"
    DISCARDED = "discarded"
    SUPERSEDED = "superseded"


@frozen
class ChangedFile:
    # From the top of the repository.
    path: str
    status: FileStatus
    added: int = 0
    removed: int = 0
    old_path: str | None = None
    binary: bool = False
    # What kind of file it is, if that calls for a careful look.
    caution: str | None = None


@frozen
class DiffStat:
    """What differs between two trees. `files` may be only the first of `count`."""

    files: tuple[ChangedFile, ...]
    count: int
    added: int
    removed: int


@frozen
class Isolation:
    """How a job's worktree is made and confined."""

    job_id: str
    project: str
    title: str
    # For `setup` and `verify`.
    timeout_seconds: float
    sandbox: bool = False
    hosts: tuple[str, ...] = ()
    base: str | None = None
    setup: str | None = None
    verify: str | None = None
    judges: tuple[str, ...] = ()
    # Which of the job's series it works on: a backlog's item, or none.
    subject: str = ""
    # The job's `pr=`, and what its branches are named for, if not `title`.
    pr: str | None = None
    name: str | None = None
    # The issue that its pull request closes, such as `#12`.
    closes: str | None = None

    @property
    def series_id(self) -> str:
        """What its folder, its sandbox and the lock on them go by."""
        return task_id(self.job_id, self.subject)

    @classmethod
    def of(
        cls,
        job_id: str,
        project: str,
        title: str,
        options: JobOptions,
        seconds: float,
        armed_on: str | None,
        subject: str = "",
    ) -> Self:
        return cls(
            job_id,
            project,
            title,
            seconds,
            options.sandbox,
            options.hosts,
            # With `pr=`, arming has put the remote's copy in the place of the base.
            (armed_on if options.pr else None) or options.base or armed_on,
            options.setup,
            options.verify,
            options.judges,
            subject,
            options.pr,
            options.name,
            subject if options.issues and subject else None,
        )


@frozen
class RunResult:
    """How the work that left a change ended."""

    failed: bool = False
    # None: nothing checked it.
    check: Check | None = None
    # The agent's own account.
    summary: str | None = None
    # As for a commit. None: the job's title and the summary stand in.
    title: str | None = None
    description: str | None = None
    # What the job was asked to do, if its title holds only the start of that.
    instruction: str | None = None
    # On a change, with that of the earlier changes that it holds.
    usage: Usage = Usage()


@frozen
class ChangeOrigin:
    """The turn or run that a change comes from, and the message that its card answers."""

    chat_id: str
    job_id: str | None = None
    run_id: str | None = None
    reply_to: str | None = None


@frozen
class Difference:
    """Two trees: an old one and a new one."""

    before: str
    after: str


@frozen
class Change:
    """Two trees, which never alter, and what has become of their difference."""

    id: str
    project: str
    # The top of the user's checkout.
    root: str
    origin: ChangeOrigin
    created_at: datetime
    state: ChangeState
    before: str
    after: str
    # The commit that it was made on. None before a repository's first.
    base: str | None
    diff_stat: DiffStat
    # None: it was made in the user's own checkout.
    isolation: Isolation | None = None
    run_result: RunResult = RunResult()
    # What it cannot show, such as files that were left out.
    notes: tuple[str, ...] = ()
    # When it last came into a state other than open.
    settled_at: datetime | None = None
    built_on: str | None = None
    superseded_by: str | None = None
    # open: where it no longer merges with its job's base.
    conflicts: tuple[str, ...] = ()
    # applied: the base has never had it, so its job's runs may start with it.
    awaits_base: bool = False
    # applied: the user's files before and after that. They may have had part of it already.
    applied_as: tuple[str, str] | None = None
    branch: str | None = None
    # The chat in which the user has asked for changes to it.
    asked_in: str | None = None
    # The model that made it has not been told of its latest undo or redo.
    model_not_notified: bool = False
    # The branch or tag that `base` was. None for a bare commit.
    base_name: str | None = None
    # Of a turn in the checkout: the user's index before and after it, if the turn altered that.
    staged: Difference | None = None
    # The permissions of the ignored or private files that Undo brings back.
    modes: dict[str, int] = field(factory=dict)
    # A job in the checkout has altered or removed files that no commit holds and no job wrote.
    took_users_work: bool = False
    pull_request: PullRequest | None = None
    not_published: NotPublished | None = None


@frozen
class StartPoint:
    """What a worktree is reset to."""

    base: str
    # The tree that a change is measured from: the base's, with the applied changes that it lacks.
    base_tree: str
    # That tree, with the change `built_on`.
    tree: str
    built_on: str | None = None
    base_name: str | None = None
    # The work is to move `built_on` onto this base, and `tree` has these conflicts marked.
    is_update: bool = False
    conflicts: tuple[str, ...] = ()


@frozen
class SeriesBase:
    """What the changes of a series are measured against, also once its job has gone."""

    # As `Isolation.base`.
    name: str | None
    # Its history up to this commit has been searched for the changes.
    searched: str | None = None


@frozen
class ChatBinding:
    """The tree in which a run's further turns work."""

    isolation: Isolation
    start: StartPoint


@frozen
class UncollectedWork:
    """What an agent has begun in a worktree. The folder stays as it is until this is collected."""

    # The run's, or that of the message of a later turn.
    id: str
    origin: ChangeOrigin
    start: StartPoint


@frozen
class Worktree:
    """A private checkout: a job's own, or one of a project's pool."""

    # The name of its folder.
    id: str
    # Of the job that had it last.
    isolation: Isolation
    # The top of the user's checkout.
    root: str
    work: UncollectedWork | None = None
    # Only of a folder in a pool: when it was last leased.
    pooled_at: datetime | None = None


@frozen
class ApplyJournal:
    """An apply or a revert under way. One that is not `done` after a crash is rolled back."""

    root: str
    # The folder that holds the files on their way in and out.
    folder: str
    done: bool = False


@frozen
class IgnoredFiles:
    """What git ignored in a checkout as a turn began. A folder's path ends in a slash."""

    paths: tuple[str, ...]
    # Copies of the small files among them, and the permissions of those.
    tree: str | None
    modes: dict[str, int]
    # The paths that have no copy, apart from caches.
    uncopied: tuple[str, ...]


@frozen
class TurnJournal:
    """A turn under way in the user's checkout, with all that it takes to make its change."""

    # That of the change to come.
    id: str
    project: str
    root: str
    origin: ChangeOrigin
    # These describe its start. The time is the file system's, in seconds.
    began: float
    head: str | None
    branch: str | None
    # The user's index as a tree. None while that had conflicts.
    staged: str | None
    ignored: IgnoredFiles
    left_out: tuple[str, ...]
    # The permissions of the uncommitted files that other accounts may not read.
    private: dict[str, int]
    # The edits that it has been credited with, and the snapshot from which all others are its too.
    edits: Difference | None = None
    since: str | None = None
    # Another turn has used tools in the checkout meanwhile.
    overlapped: bool = False
    # Some of its edits came while another turn's tool call was running.
    is_unsure: bool = False

    @property
    def trees(self) -> set[str]:
        edits = (self.edits.before, self.edits.after) if self.edits else ()
        return set(filter(None, (self.staged, self.ignored.tree, self.since, *edits)))


@frozen
class CheckoutEdited:
    """A turn has altered the user's checkout. `lost` is gone from it, and has no copy."""

    project: str
    origin: ChangeOrigin
    change: Change | None
    lost: tuple[str, ...]
