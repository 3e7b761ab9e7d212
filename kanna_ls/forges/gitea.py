"""Gitea, and Forgejo, which speaks its API."""

import asyncio
import re
from contextlib import suppress
from typing import Any, ClassVar

from attrs import evolve

from kanna_ls.forges.base import CiCheck, Head, Pull, Refused
from kanna_ls.forges.forge import Forge, is_label, login

_DRAFT = re.compile(r"\A(WIP:|\[WIP\])\s*", re.IGNORECASE)
_ACTIONS_JOB = re.compile(r"/actions/runs/\d+/jobs/\d+\Z")


class Gitea(Forge):
    PAGE: ClassVar = {"limit": 50}
    ONLY_ISSUES: ClassVar = {"type": "issues"}
    CHANGES_REQUESTED = "REQUEST_CHANGES"
    STATE_KEY = "status"

    async def find_pull(self, head: Head, base: str) -> Pull | None:
        # `pulls/BASE/HEAD` gives the oldest of several, and cannot take a base with a slash.
        query = {"base_branch": base}
        for state in ("open", "closed"):
            if state == "closed":  # A large project has thousands, by others.
                with suppress(Refused):
                    query["poster"] = await self.user()
            pulls = map(self._read_pull, await self._list("/pulls", None, state=state, **query))
            wanted = (head.owner.lower(), head.branch, base)
            if found := [
                p for p in pulls if (p.head.owner.lower(), p.head.branch, p.base) == wanted
            ]:
                return max(found, key=lambda pull: pull.number)
        return None

    def _title(self, title: str, draft: bool) -> str:
        return f"WIP: {title}" if draft else title

    async def _create(self, fields: dict[str, str], draft: bool) -> Any:
        # Gitea learns of a new branch a moment after the push.
        for seconds in (0.25, 0.5, 1, 2, 4):
            try:
                return await self._api.call("POST", f"{self._path}/pulls", fields)
            except Refused as refusal:
                if refusal.status != 404:
                    raise
            await asyncio.sleep(seconds)
        return await self._api.call("POST", f"{self._path}/pulls", fields)

    def _read_pull(self, found: Any) -> Pull:
        head, draft = found["head"], bool(_DRAFT.match(found["title"]))
        return Pull(
            number=found["number"],
            url=found["html_url"],
            state="merged" if found["merged"] else found["state"],
            title=_DRAFT.sub("", found["title"]),
            body=found["body"] or "",
            draft=draft,
            # `ref` stops being the branch's name once the branch is deleted.
            head=Head(login((head["repo"] or {}).get("owner")), head["label"]),
            head_sha=head["sha"],
            base=found["base"]["label"],
            base_sha=found["base"]["sha"],
            unmergeable=None if draft else not found["mergeable"],
        )

    async def log(self, check: CiCheck) -> str:
        if page := _ACTIONS_JOB.search(check.url):
            # A status names its job's page, whose numbers are not the job's id.
            try:
                jobs = await self._api.get(f"{self._path}/actions/jobs?status=failure&limit=50")
            except Refused:  # Older versions have no such list.
                return ""
            ids = (each["id"] for each in jobs["jobs"] if each["html_url"].endswith(page[0]))
            check = evolve(check, job=next(ids, None))
        return await super().log(check)

    async def labeller(self, number: int, label: str) -> str | None:
        found = [
            login(each["user"])
            for each in await self._list(f"/issues/{number}/timeline")
            # The body is "1" where the label was added, and empty where it was removed.
            if each["type"] == "label" and each["body"] and is_label(each["label"], label)
        ]
        return found[-1] if found else None
