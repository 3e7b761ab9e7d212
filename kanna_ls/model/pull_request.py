"""What has been published of a series of changes."""

from typing import Literal

from attrs import frozen


@frozen
class FollowUp:
    """A run that answers what was said or found on a pull request."""

    run_id: str
    # Of each comment, review, CI failure and conflict that it answers.
    keys: tuple[str, ...]
    # What the branch held when it began.
    commit: str


@frozen
class PullRequest:
    """A series' branch on a remote, and its pull request if the remote is on a known forge."""

    # Of the series. A change in the user's checkout is a series of its own, under its id.
    job_id: str
    subject: str
    project: str
    root: str
    # The change that the branch holds.
    change_id: str
    # The git remote that has the branch `base`, and the one that has `branch`, such as a fork.
    remote: str
    base: str
    push_remote: str
    branch: str
    # What was pushed last, and the base's commit under it.
    commit: str
    parent: str
    # With no forge there is no number, and the link is whatever the remote answered with.
    url: str | None = None
    number: int | None = None
    state: Literal["open", "merged", "closed"] = "open"
    ci: Literal["none", "pending", "passed", "failed"] = "none"
    # Someone else has pushed to the branch, which is left alone from then on.
    is_taken_over: bool = False
    follow_ups: int = 0
    # The latest, until the forge has been told how it went. Its keys then join `answered`.
    follow_up: FollowUp | None = None
    answered: tuple[str, ...] = ()
    # What keeps it from being followed, or followed up.
    note: str | None = None


@frozen
class NotPublished:
    """Why a change has not been published."""

    reason: str
    # The cause may pass, so it is tried again.
    is_retried: bool = False
