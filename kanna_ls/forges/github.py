"""GitHub, on github.com or a company's own server."""

from typing import Any, ClassVar
from urllib.parse import quote

from kanna_ls.forges.base import CiCheck, Head, Pull, Refused
from kanna_ls.forges.forge import CI_STATES, Forge, is_label, login


class GitHub(Forge):
    PAGE: ClassVar = {"per_page": 100}
    CHANGES_REQUESTED = "CHANGES_REQUESTED"
    STATE_KEY = "state"

    async def find_pull(self, head: Head, base: str) -> Pull | None:
        ref = f"{head.owner}:{head.branch}"
        found = map(self._read_pull, await self._list("/pulls", state="all", head=ref, base=base))
        return max(found, key=lambda pull: (pull.state == "open", pull.number), default=None)

    async def _create(self, fields: dict[str, str], draft: bool) -> Any:
        try:
            return await self._api.call("POST", f"{self._path}/pulls", {**fields, "draft": draft})
        except Refused as refusal:
            # Some plans have no drafts in private repositories.
            if not (draft and refusal.status == 422 and "draft" in refusal.message.lower()):
                raise
        return await self._create(fields, False)

    def _read_pull(self, found: Any) -> Pull:
        head, mergeable = found["head"], found.get("mergeable")
        return Pull(
            number=found["number"],
            url=found["html_url"],
            state="merged" if found["merged_at"] else found["state"],
            title=found["title"],
            body=found["body"] or "",
            draft=found.get("draft", False),
            head=Head(login(head["user"]), head["ref"]),
            head_sha=head["sha"],
            base=found["base"]["ref"],
            base_sha=found["base"]["sha"],
            unmergeable=None if mergeable is None else not mergeable,
        )

    async def checks(self, commit: str) -> list[CiCheck]:
        path = f"/commits/{quote(commit, safe='')}/check-runs"
        return await super().checks(commit) + [
            CiCheck(
                each["name"],
                CI_STATES.get(each["conclusion"], "broken"),
                "\n".join(filter(None, map(each["output"].get, ("title", "summary", "text")))),
                each["html_url"] or "",
                each["id"] if (each["app"] or {}).get("slug") == "github-actions" else None,
            )
            for each in await self._list(path, "check_runs")
        ]

    async def labeller(self, number: int, label: str) -> str | None:
        found = [
            login(each["actor"])
            for each in await self._list(f"/issues/{number}/events")
            if each["event"] == "labeled" and is_label(each["label"], label)
        ]
        return found[-1] if found else None
