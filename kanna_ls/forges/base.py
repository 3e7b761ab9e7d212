"""The types and errors that a forge answers in."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Literal

from attrs import frozen

from kanna_ls.model.errors import UserError

PullState = Literal["open", "merged", "closed"]
CiState = Literal["none", "pending", "passed", "failed"]


class ForgeError(UserError):
    """A request to a forge that failed. The message names the host, the cause and the way out."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message)


class BadToken(ForgeError):
    """There is no token for the forge, or it has expired."""


class Refused(ForgeError):
    """The forge understood the request and will not do it."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class RateLimited(ForgeError):
    def __init__(self, message: str, wait: timedelta) -> None:
        super().__init__(message)
        self.wait = wait


class ForgeDown(ForgeError):
    """The forge cannot be reached, or what answers is not its API."""


@frozen
class Head:
    """The branch that a pull request offers."""

    # The owner of the repository that has it: a fork's, or the forge's own `owner`.
    owner: str
    branch: str


@frozen
class Pull:
    number: int
    url: str
    state: PullState
    title: str
    body: str
    draft: bool
    head: Head
    head_sha: str
    base: str
    base_sha: str
    # False: it merges cleanly. True: the forge says not, and only git can tell whether a conflict
    # is why. None: the forge has not said.
    unmergeable: bool | None


@frozen
class CiCheck:
    """The latest result of one CI job or status on a commit."""

    name: str
    # `broken` is a failure that is not the code's fault, such as a cancelled job.
    state: Literal["pending", "passed", "failed", "broken"]
    summary: str = ""
    url: str = ""
    # The job whose log the forge keeps.
    job: int | None = None


def ci_state(checks: Iterable[CiCheck]) -> CiState:
    """Sum up a commit's checks. It is pending until all have ended."""
    states = {check.state for check in checks}
    if not states or "pending" in states:
        return "pending" if states else "none"
    return "passed" if states == {"passed"} else "failed"


@frozen
class Comment:
    """A comment, or a review together with its comments on lines."""

    # Unique in the repository, over comments and reviews.
    id: str
    author: str
    text: str
    requests_changes: bool = False


@frozen
class Issue:
    number: int
    url: str
    author: str
    title: str
    body: str
