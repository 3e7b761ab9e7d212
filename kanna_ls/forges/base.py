"""What every forge can do, with the types and errors that it answers in."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Literal, Protocol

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


class Forge(Protocol):
    """One repository on a forge. Every method is safe to repeat, and raises `ForgeError`."""

    @property
    def owner(self) -> str: ...

    @property
    def name(self) -> str:
        """The host, owner and repository, such as `github.com/me/tool`."""

    @property
    def poll(self) -> timedelta: ...

    async def token(self) -> str: ...

    async def user(self) -> str:
        """Return the login that the token belongs to."""

    async def can_push(self) -> bool:
        """Whether the token may write to the repository."""

    async def is_writer(self, login: str) -> bool | None:
        """Whether someone has write access. None if the forge will not tell."""

    async def pull(self, number: int) -> Pull: ...

    async def find_pull(self, head: Head, base: str) -> Pull | None:
        """Return the branch's open pull request, or else its newest."""

    async def ensure_pull(
        self, head: Head, base: str, *, title: str, body: str, draft: bool
    ) -> Pull:
        """Give the branch one open pull request with this text. `draft` counts for a new one."""

    async def ensure_comment(self, number: int, key: str, text: str) -> None:
        """Give an issue or pull request one comment of ours for `key`, with this text."""

    async def comments(self, number: int) -> list[Comment]:
        """Return the comments on an issue or pull request, oldest first, without our own."""

    async def reviews(self, number: int) -> list[Comment]:
        """Return each reviewer's latest review, if it requests changes and is not dismissed."""

    async def checks(self, commit: str) -> list[CiCheck]: ...

    async def log(self, check: CiCheck) -> str:
        """Return the end of a check's log, or nothing if the forge has none."""

    async def issues(self, label: str) -> list[Issue]:
        """Return the open issues with the label, oldest first."""

    async def labeller(self, number: int, label: str) -> str | None:
        """Return who last gave an issue the label."""
