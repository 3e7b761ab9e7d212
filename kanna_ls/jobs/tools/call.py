"""One call of a tool, and the rule that an agent gains no rights through it."""

from collections.abc import Mapping
from enum import EnumType
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import attrs
import cattrs
from attrs import evolve, frozen

from kanna_ls.agents.interface import ToolSpec
from kanna_ls.chats.live_turn import Approve, LiveTurn
from kanna_ls.jobs.policy import inheritance, traits
from kanna_ls.jobs.tools.confinement import InheritedIsolation
from kanna_ls.model.change import Isolation
from kanna_ls.model.chat import Chat, ToolUse
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Job, JobOrigin
from kanna_ls.model.spec import JobSpec
from kanna_ls.model.turn import Permissions
from kanna_ls.store.store import Store
from kanna_ls.syntax.options import options_where, read_options
from kanna_ls.validation import first_error, require_exact_types

Arguments = TypeVar("Arguments")

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", dict: "object"}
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
            raise UserError("invalid", " ".join(first_error(error))) from error

    @property
    def chat(self) -> Chat:
        return self._store.chats.get(self.turn.request.chat_id)

    @property
    def _bound_isolation(self) -> Isolation | None:
        """The isolation of the tree that the chat is bound to, as after "Ask for changes"."""
        request = self.turn.request
        binding = None if request.workspace else self._store.worktrees.binding(request.chat_id)
        return binding.isolation if binding else None

    @property
    def maker(self) -> Job | None:
        """The job on whose behalf this turn works."""
        bound = self._bound_isolation
        job_id = self.turn.request.job_id or (bound.job_id if bound else None)
        return self._store.jobs.get(job_id) if job_id else None

    @property
    def isolation(self) -> InheritedIsolation | None:
        maker, bound, workspace = self.maker, self._bound_isolation, self.turn.workspace
        if maker is None or not (bound or self.turn.request.workspace):
            return None
        owner = self._store.jobs.get(bound.job_id) if bound else maker
        options = inheritance.options_of(
            owner, lambda it: it.fixed_in_sandbox or it.inherited_by == "isolated"
        )
        # By where the turn really is: the job may have been changed since it began.
        if workspace and workspace.sandbox:
            options["sandbox"] = True
        elif "sandbox" not in options:
            options["worktree"] = True
        return InheritedIsolation(owner.origin.folder_of or owner.id, options)

    @property
    def subject(self) -> str:
        """The key of the backlog's item whose tree this turn works in, if there is one."""
        request = self.turn.request
        binding = self._store.worktrees.binding(request.run_id or request.chat_id)
        return binding.isolation.subject if binding else ""

    @property
    def is_sandboxed(self) -> bool:
        return (isolation := self.isolation) is not None and isolation.is_sandbox

    @property
    def origin(self) -> JobOrigin:
        """The origin of a job that this turn makes."""
        level, maker = self.turn.permissions, self.maker
        origin = (
            inheritance.origin_of(maker, self.turn.request.run_id, level)
            if maker
            else JobOrigin(level)
        )
        # A command can hold shell lines, which would run without asking.
        return evolve(origin, verbatim=level is not Permissions.AUTO, pinned=self.is_sandboxed)

    def confined(self, spec: JobSpec) -> JobSpec:
        return isolation.applied_to(spec) if (isolation := self.isolation) else spec

    def as_continuation(self, spec: JobSpec) -> JobSpec:
        """Give a loop or a monitor its inherited options. Its results stay in its chat."""
        if maker := self.maker:
            inherited = inheritance.options_of(maker, lambda it: it.inherited_by == "continuations")
            spec = evolve(spec, options={**inherited, **spec.options})
        spec = self.confined(spec)
        return evolve(spec, options={name: it for name, it in spec.options.items() if name != "to"})

    def may_manage(self, job: Job) -> bool:
        """Whether the turn may see this job. A sandboxed one sees only its own, while confined."""
        maker, isolation = self.maker, self.isolation
        if maker is None or isolation is None or not isolation.is_sandbox:
            return True
        is_descendant = any(it.id == maker.id for it in self._store.jobs.ancestors(job))
        return is_descendant and job.origin.pinned and isolation.covers(job)

    def escalations(self, spec: JobSpec) -> list[str]:
        """What `spec` would do that this turn may not."""
        own = self.turn.permissions
        if own is Permissions.AUTO:
            return []
        new = read_options(spec.options)
        commands = filter(None, map(spec.options.get, options_where(lambda it: it.runs_shell)))
        reasons = [f"run this shell command unattended: {command}" for command in commands]
        if new.permissions and new.permissions.exceeds(own):
            reasons.append(f"run with the permissions “{new.permissions}”")
        for destination in new.to:
            chat = self._store.chats.find(destination.target)
            if destination.kind == "webhook":
                reasons.append(f"post to the webhook “{destination.target}”")
            elif chat and (chat.permissions.exceeds(own) or chat.project != self.chat.project):
                reasons.append(f"deliver to the chat “{chat.title}” ({chat.permissions})")
        return reasons

    def escalations_to_manage(self, job: Job, verb: str) -> list[str]:
        """Return why this turn may not manage the job without the user's approval."""
        level, own = traits.permissions_of(job), self.turn.permissions
        if level.exceeds(own):
            return [f"{verb} {job.id}, which has the permissions “{level}”"]
        if own is Permissions.AUTO:
            return []
        if job.grants:
            return [f"{verb} {job.id}, which the user has allowed more"]
        is_users = job.origin.is_typed and not traits.options_of(job).permissions
        return [f"{verb} {job.id}, which the user has armed"] if is_users else []

    async def require_approval(self, reasons: list[str], details: str) -> None:
        if not reasons:
            return
        wish = "; ".join(reasons)
        if self.turn.permissions is Permissions.READ:
            raise UserError("denied", f"Refused: with the permissions “read” nothing may {wish}")
        if not self.turn.is_attended:
            raise UserError("denied", f"Refused: no user is here to approve that it would {wish}")
        request = "\n".join([*(f"It would {reason}" for reason in reasons), details])
        tool = ToolUse(self.name, f"this use of {self.name}", input=request)
        if not (await self.approve(tool)).allowed:
            raise UserError("denied", f"The user did not allow it to {wish}")


def tool_spec(name: str, arguments: type, description: str) -> ToolSpec:
    """Describe a tool to the model. Each argument is `Annotated` with its description."""
    return ToolSpec(name, description, _schema(arguments))


def _schema(kind: Any) -> dict[str, Any]:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _schema(inner[0]) | {"description": inner[1]}
    if origin in (Union, UnionType):
        return _schema(inner[0])  # the other is None, which stands for leaving it out
    if origin is Literal or isinstance(kind, EnumType):
        return {"type": "string", "enum": list(map(str, inner or kind))}
    if origin is list:
        return {"type": "array", "items": _schema(inner[0])}
    if not attrs.has(kind):
        return {"type": _JSON_TYPES[origin or kind]}
    fields = attrs.fields(kind)
    return {
        "type": "object",
        "properties": {each.name: _schema(each.type) for each in fields},
        "required": [each.name for each in fields if each.default is attrs.NOTHING],
    }
