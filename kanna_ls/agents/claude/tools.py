"""Claude Code's tool calls as `ToolUse`s."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from kanna_ls.agents import display
from kanna_ls.agents.mcp import OUR_SERVER
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.limits import DOCUMENT_CHARS

OURS = f"mcp__{OUR_SERVER}__"
EDITORS = {"Edit", "Write", "NotebookEdit"}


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
    """What an edit would do to the file as it is now. It reads the file."""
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
    name = display.short(tool.paths[0], project)
    return display.unified_diff(name if exists else None, name, display.hunks_between(old, new))


def applied_diff(tool: ToolUse, result: object, project: Path) -> str | None:
    """What an edit did, from the CLI's own account of it."""
    if not (tool.name in EDITORS and tool.paths and isinstance(result, Mapping)):
        return None
    name = display.short(tool.paths[0], project)
    if result.get("type") == "create":
        return display.unified_diff(None, name, display.hunks_between("", result["content"]))
    lines: list[str] = []
    for hunk in result.get("structuredPatch", []):
        lines.append("@@ -{oldStart},{oldLines} +{newStart},{newLines} @@".format_map(hunk))
        lines += hunk["lines"]
    return display.unified_diff(name, name, lines) if lines else None
