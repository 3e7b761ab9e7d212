"""What an agent sends during one prompt: its updates, and its requests for permission."""

import asyncio
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acp import schema
from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.agents.display import plan_step
from kanna_ls.agents.interface import ContextMeasured, Planned, SessionConfig
from kanna_ls.agents.mcp import OUR_SERVER
from kanna_ls.agents.permissions import are_project_files, only_reads
from kanna_ls.agents.turn_state import TurnState
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.command import Command
from kanna_ls.model.ids import new_id
from kanna_ls.model.turn import ApprovalAnswer, Grant, Permissions
from kanna_ls.tasks import first_of

# An edit to these would widen the agent's own rights.
_SETTINGS = {"opencode.json", "opencode.jsonc", ".opencode", ".gemini", ".github"}
Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
EDITS = ("edit", "delete", "move")
_OURS = re.compile(rf"(?:mcp(?:__|\.))?{OUR_SERVER}(?:__|[-_./])(\w+)")


class ToolCallState:
    """A tool call, which an agent reports a few fields at a time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._title = ""
        self._diffs: list[schema.FileEditToolCallContent] = []
        self._locations: list[schema.ToolCallLocation] = []
        self._output = ""
        self._exit_code = 0
        # Gemini CLI gives no arguments but this text, and names an MCP tool beside its title.
        self._description = ""
        self._mcp_tool: tuple[str, str] | None = None
        self.kind = "other"
        self.status = "pending"
        self.arguments: dict[str, Any] = {}
        # The agent has asked for permission.
        self.asked_permission = False

    def update(self, fields: Update) -> None:
        """Merge in new fields. What is left out stays, as does what is now told less exactly."""
        self.status = fields.status or self.status
        title = fields.title
        # Copilot CLI asks for permission under the tool's name alone.
        if title and title != self.our_tool and not (self.is_over and self._title):
            self._title = title
        if self.kind == "other":
            self.kind = fields.kind or self.kind
        if isinstance(arguments := fields.raw_input, Mapping):
            self.arguments |= arguments
        self._locations = fields.locations or self._locations
        content = fields.content or []
        self._diffs = [each for each in content if each.type == "diff"] or self._diffs
        blocks = (each.content for each in content if each.type == "content")
        texts = (each.text if each.type == "text" else f"[{each.type}]" for each in blocks)
        self._output = "\n".join(texts) or self._output
        if not self.is_over and content:
            self._description = self._output
        match fields.field_meta:
            case {"gemini-cli": {"mcp": {"server_name": str(server), "tool_name": str(name)}}}:
                self._mcp_tool = (server, name)
        match fields.raw_output:
            case {"metadata": {"exit": int(code)}} | {"exit_code": int(code)}:
                self._exit_code = code

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def is_being_written(self) -> bool:
        """Whether the model has named the tool, and has yet to give its arguments."""
        return self.status == "pending" and self.arguments.keys() <= {"cwd"}

    @property
    def command(self) -> str | None:
        match self.kind, self.arguments.get("command"):
            case "execute", str(command):
                return command
            case "execute", [*words]:
                return shlex.join(map(str, words))
        return None

    @property
    def folder(self) -> str:
        """The folder in which its command runs."""
        given = self.arguments.get("workdir") or self.arguments.get("cwd") or "."
        return display.absolute(str(given), self._folder)

    @property
    def paths(self) -> tuple[str, ...]:
        named = [each.path for each in self._diffs] + [each.path for each in self._locations]
        return tuple(dict.fromkeys(display.absolute(path, self._folder) for path in named))

    @property
    def our_tool(self) -> str | None:
        """The name of our tool that this calls, however the agent joins it to the server's."""
        if self._mcp_tool:
            return self._mcp_tool[1] if self._mcp_tool[0] == OUR_SERVER else None
        found = _OURS.fullmatch(self._title) if self.kind == "other" else None
        return found[1] if found else None

    def as_tool(self) -> ToolUse:
        tool = self._begun()
        if not self.is_over:
            return tool
        output = f"Exit code {self._exit_code}\n{self._output}" if self._exit_code else self._output
        failed = self.status == "failed" or self._exit_code != 0
        return display.finished(tool, output.rstrip("\n"), failed=failed)

    def _begun(self) -> ToolUse:
        # The title may be the model's own description, so the command and the paths go first.
        if command := self.command:
            return display.in_folder(display.command("Shell", command), self.folder, self._folder)
        if self.kind == "execute" and not self.arguments:
            # The title is all that some agents tell of a command, so none of it may be cut.
            return display.command("Shell", self._title)
        if self.kind == "other":
            tool = display.call(self.our_tool or self._title or "Tool", self.arguments)
            is_described = self._mcp_tool and not self.arguments
            words = "\n".join(filter(None, [self._title, self._description]))
            return evolve(tool, input=words) if is_described else tool
        name = "Shell" if self.kind == "execute" else self.kind.title()
        tool = display.call(name, self.arguments)
        on_files = self.paths if self.kind in (*EDITS, "read") else ()
        subject = ", ".join(map(self._short, on_files)) or self._title
        diff = "".join(map(self._diff, self._diffs)) or None
        return evolve(tool, title=display.title(name, subject), diff=diff, paths=on_files)

    def _diff(self, change: schema.FileEditToolCallContent) -> str:
        name = self._short(display.absolute(change.path, self._folder))
        return display.diff_between(name, change.old_text, change.new_text)

    def _short(self, path: str) -> str:
        return display.short(path, self._folder)


class AcpDecoder:
    def __init__(
        self, turn: TurnState, agent: str, config: SessionConfig, skills: Sequence[Command]
    ):
        self.turn = turn
        self._agent = agent
        self._folder = config.workspace.folder
        self._our_tools = [tool.name for tool in config.tools]
        self._skills = skills
        self._calls: dict[str, ToolCallState] = {}
        # What the latest chunk was part of, and our name for that.
        self._speaking: tuple[object, ...] = ()
        self._item = ""
        # Why calls were refused, with nothing said since. The protocol has no field for that.
        self.unsent_reasons: list[str] = []
        self.has_denied = False

    def feed(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if self._begins_item(update):
                    self.turn.text = ""
                self.turn.text += text
                self.turn.say(self._item, text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._begins_item(update)
                self.turn.think(self._item, text)
            case schema.ToolCallStart() | schema.ToolCallProgress():
                self._note(update)
            case schema.AgentPlanUpdate(entries=steps):
                self.turn.emit(Planned(tuple(plan_step(it.content, it.status) for it in steps)))
            # After a failed request an agent may say that nothing is used.
            case schema.UsageUpdate(used=used, size=size) if used:
                self.turn.emit(ContextMeasured(used, size))

    async def decide(
        self, request: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> str | None:
        """The id of the option that answers a request for permission, if one does."""
        call = self._note(request, asking=True)
        decision = ApprovalAnswer(True)
        if not await asyncio.to_thread(self._is_harmless, call):
            decision = await self._approve(call)
        if self.turn.over or self.turn.stop.is_set():
            return None
        if not decision.allowed:
            self.has_denied = True
            if decision.reason:
                self.unsent_reasons.append(f"{call.as_tool().title}\n{decision.reason}")
        # Never `always`: the agent would remember it, also for a job, and stop asking.
        kind = "allow_once" if decision.allowed else "reject_once"
        return next((option.option_id for option in options if option.kind == kind), None)

    async def _approve(self, call: ToolCallState) -> ApprovalAnswer:
        """Ask for approval until the turn is stopped: a stopping agent waits for answers."""
        approving = asyncio.create_task(self.turn.approve(call.as_tool(), await self._grant(call)))
        try:
            await first_of(approving, self.turn.stop.wait())
            return approving.result() if approving.done() else ApprovalAnswer(False)
        finally:
            approving.cancel()

    def _begins_item(self, chunk: schema.AgentMessageChunk | schema.AgentThoughtChunk) -> bool:
        before, self._speaking = self._speaking, (chunk.session_update, chunk.message_id)
        if before != self._speaking:
            self._item = new_id("item")
        return before != self._speaking

    def _note(self, fields: Update, *, asking: bool = False) -> ToolCallState:
        if (item := fields.tool_call_id) not in self._calls:
            self._calls[item] = ToolCallState(self._folder)
            self._speaking = ()
        call = self._calls[item]
        call.update(fields)
        if call.is_over and self.turn.stop.is_set():
            call.status = "failed"  # An agent may report a command that it cut short as completed.
        call.asked_permission |= asking
        if not asking and fields.raw_input is not None and call.is_being_written:
            return call
        if (tool := call.as_tool()) != self.turn.running_tools.get(item):
            self.turn.show(item, tool)
        if call.status == "completed" and self._should_have_asked(call):
            self.turn.warn(
                f"{self._agent} did this without asking: {tool.title}. "
                "Its own settings decide what it asks about."
            )
        return call

    def _should_have_asked(self, call: ToolCallState) -> bool:
        if call.asked_permission or self.turn.permissions is Permissions.AUTO:
            return False
        if call.kind in EDITS:
            return self.turn.permissions is not Permissions.EDIT
        return call.kind == "execute" and not self._only_reads(call)

    def _is_harmless(self, call: ToolCallState) -> bool:
        if call.kind in EDITS:
            return self.turn.permissions is Permissions.EDIT and self._edits_project(call)
        if call.kind == "read":
            return bool(call.paths) and all(map(self._is_part_of_a_skill, call.paths))
        # Our tools guard themselves.
        return self._only_reads(call) or call.our_tool in self._our_tools

    def _only_reads(self, call: ToolCallState) -> bool:
        in_root = call.folder == str(self._folder)
        return call.command is not None and only_reads(call.command, in_project_root=in_root)

    def _edits_project(self, call: ToolCallState) -> bool:
        return are_project_files(call.paths, self._folder, _SETTINGS)

    def _is_part_of_a_skill(self, path: str) -> bool:
        folders = (each.path.parent for each in self._skills if each.path and each.kind == "skill")
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(os.path.realpath(folder)) for folder in folders)

    async def _grant(self, call: ToolCallState) -> Grant | None:
        if call.command and call.folder == str(self._folder):
            return Grant("command", call.command)
        if call.kind in EDITS and await asyncio.to_thread(self._edits_project, call):
            return Grant("edits")
        return None
