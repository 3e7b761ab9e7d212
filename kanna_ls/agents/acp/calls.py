"""An agent's tool calls, which it reports a few fields at a time."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp import schema
from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.agents.mcp import OUR_SERVER
from kanna_ls.model.chat import ToolUse

Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate
EDITS = ("edit", "delete", "move")
_OURS = re.compile(rf"(?:mcp(?:__|\.))?{OUR_SERVER}(?:__|[-_./])(\w+)")


class Call:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._title = ""
        self._diffs: list[schema.FileEditToolCallContent] = []
        self._locations: list[schema.ToolCallLocation] = []
        self._output = ""
        self._exit_code = 0
        self.kind = "other"
        self.status = "pending"
        self.arguments: dict[str, Any] = {}
        # The agent has asked for permission.
        self.was_put_to_us = False

    def update(self, fields: Update) -> None:
        """What is left out stays. So does what a request for permission tells less exactly."""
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
        match fields.raw_output:
            case {"metadata": {"exit": int(code)}} | {"exit_code": int(code)}:
                self._exit_code = code

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def is_being_written(self) -> bool:
        """The model has named the tool, and has yet to give its arguments."""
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
        """Where its command runs."""
        given = self.arguments.get("workdir") or self.arguments.get("cwd") or "."
        return display.absolute(str(given), self._folder)

    @property
    def paths(self) -> tuple[str, ...]:
        named = [each.path for each in self._diffs] + [each.path for each in self._locations]
        return tuple(dict.fromkeys(display.absolute(path, self._folder) for path in named))

    @property
    def our_tool(self) -> str | None:
        """Each agent has its own way to join a server's name and a tool's."""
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
            tool = display.command("Shell", command)
            if self.folder == str(self._folder):
                return tool
            return evolve(tool, title=f"{tool.title} (in {self._short(self.folder)})")
        if self.kind == "execute" and not self.arguments:
            # The title is all that some agents tell of a command, so none of it may be cut.
            return display.command("Shell", self._title)
        if self.kind == "other":
            return display.call(self.our_tool or self._title or "Tool", self.arguments)
        name = "Shell" if self.kind == "execute" else self.kind.title()
        tool = display.call(name, self.arguments)
        on_files = self.paths if self.kind in (*EDITS, "read") else ()
        subject = ", ".join(map(self._short, on_files)) or self._title
        diff = "".join(map(self._diff, self._diffs)) or None
        return evolve(tool, title=display.title(name, subject), diff=diff, paths=on_files)

    def _diff(self, change: schema.FileEditToolCallContent) -> str:
        name, old = self._short(display.absolute(change.path, self._folder)), change.old_text
        hunks = display.hunks_between(old or "", change.new_text)
        return display.unified_diff(None if old is None else name, name, hunks)

    def _short(self, path: str) -> str:
        return display.short(path, self._folder)
