"""The items of a Codex turn as `ToolUse`s."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from kanna_ls.agents import display
from kanna_ls.jsonrpc import Json
from kanna_ls.model.chat import ToolUse
from kanna_ls.model.limits import DOCUMENT_CHARS, clip

# The model can name a shell of its own, and then the whole line is the command.
_SYSTEM_SHELL = re.compile(
    r"(/usr|/usr/local|/opt/homebrew|/run/current-system/sw)?/bin/(ba|da|z)?sh"
)


def script_of(command: str) -> str:
    """The script inside a shell's command line: the `ls` of `/bin/bash -c ls`."""
    with suppress(ValueError):
        match shlex.split(command):
            case [shell, "-c" | "-lc", script] if _SYSTEM_SHELL.fullmatch(shell):
                return script
    return command


def shell(command: str) -> ToolUse:
    return display.command("Shell", script_of(command))


def describe(item: Json, project: Path) -> ToolUse | None:
    """An item as a tool call, or None if it is none."""
    match item["type"]:
        case "commandExecution":
            return shell(item["command"])
        case "fileChange":
            return _edit(item["changes"], project)
        case "dynamicToolCall":
            return display.call(item["tool"], item["arguments"])
        case "mcpToolCall":
            return display.call(f"mcp__{item['server']}__{item['tool']}", item["arguments"])
        case "webSearch":
            return display.call("WebSearch", {"query": item["query"]})
        case "imageView":
            title = display.title("ViewImage", display.short(item["path"], project))
            return ToolUse("ViewImage", title, paths=(item["path"],))
        case "collabAgentToolCall":
            return display.call("Agent", {"op": item["tool"], "prompt": item.get("prompt")})
    return None


def finished(tool: ToolUse, item: Json) -> ToolUse:
    parts = item.get("contentItems") or (item.get("result") or {}).get("content") or []
    lines = [part.get("text", f"[{part.get('type')}]") for part in parts]
    lines += [item.get("aggregatedOutput"), (item.get("error") or {}).get("message")]
    if item.get("exitCode"):
        lines.insert(0, f"Exit code {item['exitCode']}")
    if item.get("status") == "declined":
        lines = ["Not allowed."]
    failed = item.get("status") in ("failed", "declined") or item.get("success") is False
    return display.finished(tool, "\n".join(filter(None, lines)).rstrip("\n"), failed=failed)


def _edit(changes: list[Json], project: Path) -> ToolUse:
    named = (path for each in changes for path in (each["path"], each["kind"].get("move_path")))
    paths = tuple(display.absolute(path, project) for path in named if path)
    title = display.title("Edit", ", ".join(display.short(path, project) for path in paths))
    diff = clip("".join(_diff(change, project) for change in changes), DOCUMENT_CHARS)
    return ToolUse("Edit", title, diff=diff, paths=paths)


def _diff(change: Json, project: Path) -> str:
    # For a file that is added or deleted, `diff` is its content.
    name, kind, text = display.short(change["path"], project), change["kind"], change["diff"]
    if kind["type"] == "add":
        return display.diff_between(name, None, text)
    if kind["type"] == "delete":
        return display.diff_between(name, text, None)
    target = kind.get("move_path") or change["path"]
    hunks = text.removesuffix(f"\n\nMoved to: {target}").removesuffix("\n").split("\n")
    return display.unified_diff(name, display.short(target, project), hunks)
