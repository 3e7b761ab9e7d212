"""What every forge can do, with the part of the REST API that Gitea has in common with GitHub."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, ClassVar, Literal
from urllib.parse import quote

from kanna_ls.forges.api import Api
from kanna_ls.forges.base import CiCheck, Comment, Head, Issue, Pull, Refused

# Our comments come from the user's account, so only this tells them from the user's own.
_MARK = "<!-- kanna-ls: {} -->"
_OURS = re.compile(r"\A<!-- kanna-ls: .* -->")
# Of a status or a check run. Any other is `broken`.
CI_STATES: dict[str | None, Literal["pending", "passed", "failed"]] = {
    **dict.fromkeys((None, "pending"), "pending"),
    **dict.fromkeys(("success", "neutral", "warning", "skipped"), "passed"),
    **dict.fromkeys(("failure", "timed_out"), "failed"),
}


def login(user: Any) -> str:
    """Return a user's name. A deleted account has none."""
    return str(user["login"]) if user else ""


class Forge(ABC):
    """One repository on a forge. Every method is safe to repeat, and raises `ForgeError`."""

    # The query for the largest page.
    PAGE: ClassVar[Mapping[str, Any]]
    # The query that leaves pull requests out of the issues, if there is one.
    ONLY_ISSUES: ClassVar[Mapping[str, str]] = {}
    CHANGES_REQUESTED: ClassVar[str]
    # The key under which a commit's status has its state.
    STATE_KEY: ClassVar[str]

    def __init__(self, api: Api, owner: str, repository: str, poll: timedelta) -> None:
        self.owner = owner
        self.name = f"{api.host}/{owner}/{repository}"
        self.poll = poll
        self._api = api
        self._path = f"/repos/{quote(owner, safe='')}/{quote(repository, safe='')}"

    @abstractmethod
    async def find_pull(self, head: Head, base: str) -> Pull | None:
        """Return the branch's open pull request, or else its newest."""

    @abstractmethod
    async def labeller(self, number: int, label: str) -> str | None:
        """Return who last gave an issue the label."""

    @abstractmethod
    async def _create(self, fields: dict[str, str], draft: bool) -> Any: ...

    @abstractmethod
    def _read_pull(self, found: Any) -> Pull: ...

    def _title(self, title: str, draft: bool) -> str:
        return title

    async def _list(self, path: str, under: str | None = None, **query: str) -> list[Any]:
        return await self._api.pages(self._path + path, under, **self.PAGE, **query)

    async def token(self) -> str:
        return (await self._api.token()).value

    async def user(self) -> str:
        """Return the login that the token belongs to."""
        return login(await self._api.get("/user"))

    async def can_push(self) -> bool:
        """Whether the token may write to the repository."""
        return bool((await self._api.get(self._path)).get("permissions", {}).get("push"))

    async def is_writer(self, login: str) -> bool | None:
        """Whether someone has write access. None if the forge will not tell."""
        if not login:
            return False
        try:
            found = await self._api.get(f"{self._path}/collaborators/{quote(login)}/permission")
        except Refused as refusal:
            return False if refusal.status == 404 else None
        return found["permission"] in ("owner", "admin", "write")

    async def pull(self, number: int) -> Pull:
        return self._read_pull(await self._api.get(f"{self._path}/pulls/{number}"))

    async def ensure_pull(
        self, head: Head, base: str, *, title: str, body: str, draft: bool
    ) -> Pull:
        """Give the branch one open pull request with this text. `draft` counts for a new one."""
        pull = await self.find_pull(head, base)
        if not pull or pull.state != "open":
            ref = head.branch if head.owner == self.owner else f"{head.owner}:{head.branch}"
            fields = {"head": ref, "base": base, "title": self._title(title, draft), "body": body}
            try:
                return self._read_pull(await self._create(fields, draft))
            except Refused:
                pull = await self.find_pull(head, base)  # Another process may have been first.
                if not pull or pull.state != "open":
                    raise
        if (pull.title, pull.body) == (title, body):
            return pull
        fields = {"title": self._title(title, pull.draft), "body": body}
        path = f"{self._path}/pulls/{pull.number}"
        return self._read_pull(await self._api.call("PATCH", path, fields))

    async def ensure_comment(self, number: int, key: str, text: str) -> None:
        """Give an issue or pull request one comment of ours for `key`, with this text."""
        mark = _MARK.format(key)
        fields = {"body": f"{mark}\n{text}"}
        for each in await self._list(f"/issues/{number}/comments"):
            if (each.get("body") or "").startswith(mark) and await self._is_ours(each):
                if each["body"] != fields["body"]:
                    path = f"{self._path}/issues/comments/{each['id']}"
                    await self._api.call("PATCH", path, fields)
                return
        await self._api.call("POST", f"{self._path}/issues/{number}/comments", fields)

    async def _is_ours(self, comment: Any) -> bool:
        try:
            return login(comment["user"]) == await self.user()
        except Refused:  # Not every token may ask whose it is.
            return True

    async def comments(self, number: int) -> list[Comment]:
        """Return the comments on an issue or pull request, oldest first, without our own."""
        return [
            Comment(f"comment-{each['id']}", login(each["user"]), each.get("body") or "")
            for each in await self._list(f"/issues/{number}/comments")
            if not _OURS.match(each.get("body") or "")
        ]

    async def reviews(self, number: int) -> list[Comment]:
        """Return each reviewer's latest review, if it requests changes and is not dismissed."""
        latest = {
            login(each["user"]): each
            for each in await self._list(f"/pulls/{number}/reviews")
            if each["state"] in (self.CHANGES_REQUESTED, "APPROVED", "DISMISSED")
        }
        found = []
        for author, review in latest.items():
            if review["state"] == self.CHANGES_REQUESTED and not review.get("dismissed"):
                lines = [
                    f"{each['path']}:{_line(each)}: {each['body']}"
                    for each in await self._list(f"/pulls/{number}/reviews/{review['id']}/comments")
                    if login(each["user"]) == author
                ]
                text = "\n\n".join(filter(None, [review["body"], *lines]))
                found.append(Comment(f"review-{review['id']}", author, text, True))
        return found

    async def checks(self, commit: str) -> list[CiCheck]:
        return [
            CiCheck(
                each["context"],
                CI_STATES.get(each[self.STATE_KEY], "broken"),
                each["description"] or "",
                each["target_url"] or "",
            )
            for each in await self._list(f"/commits/{quote(commit, safe='')}/status", "statuses")
        ]

    async def log(self, check: CiCheck) -> str:
        """Return the end of a check's log, or nothing if the forge has none."""
        if check.job is None:
            return ""
        try:
            return await self._api.tail(f"{self._path}/actions/jobs/{check.job}/logs")
        except Refused:  # Logs expire, and a token may lack the right to them.
            return ""

    async def issues(self, label: str) -> list[Issue]:
        """Return the open issues with the label, oldest first."""
        found = [
            Issue(e["number"], e["html_url"], login(e["user"]), e["title"], e.get("body") or "")
            for e in await self._list("/issues", state="open", labels=label, **self.ONLY_ISSUES)
            # Gitea lists every issue if there is no such label.
            if not e.get("pull_request") and any(is_label(each, label) for each in e["labels"])
        ]
        return sorted(found, key=lambda issue: issue.number)


def is_label(found: Any, label: str) -> bool:
    name = found if isinstance(found, str) else (found or {}).get("name", "")
    return bool(name.casefold() == label.casefold())


def _line(comment: Any) -> int:
    names = ("line", "original_line", "position", "original_position")
    return int(next(filter(None, map(comment.get, names)), 1))
