"""Claude Code's tool calls as `ToolUse`s, and the plan that it keeps through them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.agents.mcp import OUR_SERVER
from kanna_ls.jsonrpc import Json
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.limits import DOCUMENT_CHARS
from kanna_ls.model.turn import PlanStep

OURS = f"mcp__{OUR_SERVER}__"
EDITORS = {"Edit", "Write", "NotebookEdit"}
PLAN_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate")


def plain_name(name: str) -> str:
    return name.removeprefix(OURS)


def describe(name: str, arguments: Mapping[str, Any], project: Path) -> ToolUse:
    name = plain_name(name)
    if name == "Bash":
        return display.command(name, str(arguments.get("command", "")))
    tool = display.call(name, arguments)
    if isinstance(file := arguments.get("file_path") or arguments.get("notebook_path"), str):
        path = display.absolute(file, project)
        return evolve(tool, title=display.title(name, display.short(path, project)), paths=(path,))
    return tool


def proposed_diff(tool: ToolUse, arguments: Mapping[str, Any], project: Path) -> str | None:
    """The diff that an edit would make to the file as it is now. It reads the file."""
    if tool.name == "NotebookEdit" or not tool.paths:
        return None
    path = Path(tool.paths[0])
    try:
        exists = path.exists()
        if exists and (not path.is_file() or path.stat().st_size > DOCUMENT_CHARS):
            return None
        old = path.read_text("utf-8", errors="replace") if exists else ""
    except OSError:
        return None  # The question still shows the call's input.
    if tool.name == "Write":
        new = arguments["content"]
    else:
        if arguments["old_string"] not in old:
            old = arguments["old_string"]  # The CLI also matches across kinds of quotes.
        count = -1 if arguments.get("replace_all") else 1
        new = old.replace(arguments["old_string"], arguments["new_string"], count)
    return display.diff_between(display.short(tool.paths[0], project), old if exists else None, new)


def applied_diff(tool: ToolUse, result: object, project: Path) -> str | None:
    """The diff that an edit made, from the CLI's own account of it."""
    if not (tool.name in EDITORS and tool.paths and isinstance(result, Mapping)):
        return None
    name = display.short(tool.paths[0], project)
    if result.get("type") == "create":
        return display.diff_between(name, None, result["content"])
    lines: list[str] = []
    for hunk in result.get("structuredPatch", []):
        lines.append("@@ -{oldStart},{oldLines} +{newStart},{newLines} @@".format_map(hunk))
        lines += hunk["lines"]
    return display.unified_diff(name, name, lines) if lines else None


class TodoList:
    def __init__(self) -> None:
        self._steps: dict[str, PlanStep] = {}

    def after(self, name: str, arguments: Json, result: object) -> tuple[PlanStep, ...]:
        """The plan once this call has succeeded."""
        match name, arguments, result:
            case "TodoWrite", {"todos": todos}, _:
                self._steps = {
                    str(number): display.plan_step(each["content"], each["status"])
                    for number, each in enumerate(todos)
                }
            case "TaskCreate", _, {"task": {"id": key, "subject": subject}}:
                self._steps[key] = PlanStep(subject, "pending")
            case "TaskUpdate", {"taskId": key, "status": "deleted"}, _:
                self._steps.pop(key, None)
            case "TaskUpdate", {"taskId": key}, _:
                # A step from before a resume is known by its number alone.
                old = self._steps.get(key, PlanStep(f"Task {key}", "pending"))
                text, status = arguments.get("subject") or old.text, arguments.get("status")
                self._steps[key] = (
                    display.plan_step(text, status) if status else evolve(old, text=text)
                )
        return tuple(self._steps.values())
