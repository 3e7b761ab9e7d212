"""One call of a tool, and the rule that an agent gains no rights through it."""

from collections.abc import Mapping
from typing import Any, TypeVar

import cattrs
from attrs import frozen

from kanna_ls.chats.live_turn import Approve, LiveTurn
from kanna_ls.jobs.rules import traits
from kanna_ls.model.chat import Chat, ToolUse
from kanna_ls.model.errors import Refusal
from kanna_ls.model.job import Job, JobOrigin
from kanna_ls.model.spec import JobSpec
from kanna_ls.model.turn import Permissions
from kanna_ls.store.store import Store
from kanna_ls.structuring import first_fault, require_exact_types
from kanna_ls.syntax.options import read_options

Arguments = TypeVar("Arguments")

_converter = require_exact_types(cattrs.Converter(forbid_extra_keys=True))


@frozen
class Call:
    _store: Store
    turn: LiveTurn
    approve: Approve
    name: str
    raw: Mapping[str, Any]

    def arguments(self, kind: type[Arguments]) -> Arguments:
        # Models fill in null for what they mean to leave out.
        given = {name: value for name, value in self.raw.items() if value is not None}
        try:
            return _converter.structure(given, kind)
        except cattrs.BaseValidationError as error:
            raise Refusal("invalid", " ".join(first_fault(error))) from error

    @property
    def chat(self) -> Chat:
        return self._store.chats.get(self.turn.request.chat_id)

    @property
    def origin(self) -> JobOrigin:
        """That of a job that this turn makes."""
        parent_id = self.turn.request.job_id
        parent = self._store.jobs.get(parent_id) if parent_id else None
        return JobOrigin(
            self.turn.permissions,
            # A command can hold shell lines, which would run without asking.
            verbatim=self.turn.permissions is not Permissions.AUTO,
            root_id=(parent.origin.root_id or parent.id) if parent else None,
        )

    def beyond_rights(self, spec: JobSpec) -> list[str]:
        """What `spec` would do that this turn may not."""
        own = self.turn.permissions
        if own is Permissions.AUTO:
            return []
        new = read_options(spec.options)
        reasons = []
        if new.trigger:
            reasons.append(f"run this shell command unattended: {new.trigger}")
        if new.permissions and new.permissions.exceeds(own):
            reasons.append(f"run with the permissions “{new.permissions}”")
        for destination in new.to:
            chat = self._store.chats.find(destination.target)
            if destination.kind == "webhook":
                reasons.append(f"post to the webhook “{destination.target}”")
            elif chat and (chat.permissions.exceeds(own) or chat.project != self.chat.project):
                reasons.append(f"deliver to the chat “{chat.title}” ({chat.permissions})")
        return reasons

    def beyond_reach(self, job: Job, verb: str) -> list[str]:
        level = traits.permissions_of(job)
        is_wider = level.exceeds(self.turn.permissions)
        return [f"{verb} {job.id}, which has the permissions “{level}”"] if is_wider else []

    async def require_approval(self, reasons: list[str], details: str) -> None:
        if not reasons:
            return
        wish = "; ".join(reasons)
        if self.turn.permissions is Permissions.READ:
            raise Refusal("denied", f"Refused: with the permissions “read” nothing may {wish}")
        if not self.turn.is_attended:
            raise Refusal("denied", f"Refused: no user is here to approve that it would {wish}")
        request = "\n".join([*(f"It would {reason}" for reason in reasons), details])
        if not await self.approve(ToolUse(self.name, f"this use of {self.name}", input=request)):
            raise Refusal("denied", f"The user did not allow it to {wish}")
