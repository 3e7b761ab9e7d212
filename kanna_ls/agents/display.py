"""A tool call as people read it, the same for every agent."""

import difflib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from attrs import evolve

from kanna_ls.model.chat import ToolUse
from kanna_ls.model.limits import DOCUMENT_CHARS, TOOL_OUTPUT_CHARS, clip, one_line
from kanna_ls.model.turn import PlanStep

# The argument that says most about a call is the first of these that it has.
_SUBJECTS = ("op", "command", "pattern", "url", "query", "skill", "description")


def call(name: str, arguments: object) -> ToolUse:
    given = arguments if isinstance(arguments, Mapping) else {}
    subject = next((given[key] for key in _SUBJECTS if given.get(key)), "")
    return ToolUse(name, title(name, subject), input=_arguments_text(arguments))


def command(name: str, script: str) -> ToolUse:
    script = clip(script, DOCUMENT_CHARS)
    return ToolUse(name, title(name, script), input=script)


def in_folder(tool: ToolUse, folder: str, project: Path) -> ToolUse:
    """A command whose title names its folder, unless that is the project's."""
    where = "" if folder == str(project) else f" (in {short(folder, project)})"
    return evolve(tool, title=tool.title + where)


def title(name: str, subject: object) -> str:
    return one_line(f"{name}: {subject}" if subject else name)


def _arguments_text(arguments: object) -> str:
    if not arguments:
        return ""
    return clip(json.dumps(arguments, ensure_ascii=False, indent=2), DOCUMENT_CHARS)


def absolute(path: str, project: Path) -> str:
    return os.path.normpath(project / os.path.expanduser(path))


def short(path: str, project: Path) -> str:
    return path.removeprefix(f"{project}/")


def finished(tool: ToolUse, output: str, *, failed: bool) -> ToolUse:
    if tool.diff:  # It says all that the input does.
        tool = evolve(tool, input=clip(tool.input, TOOL_OUTPUT_CHARS))
    output = clip(output, TOOL_OUTPUT_CHARS)
    return evolve(tool, status="failed" if failed else "completed", output=output)


def unified_diff(old_name: str | None, new_name: str | None, hunks: Iterable[str]) -> str:
    """A diff of one file. A name is None if the file does not exist on that side."""
    header = [f"--- {_side('a', old_name)}", f"+++ {_side('b', new_name)}"]
    return clip("\n".join([*header, *hunks, ""]), DOCUMENT_CHARS)


def diff_between(name: str, old: str | None, new: str | None) -> str:
    """A diff of one file, from its texts. A text is None if the file does not exist then."""
    hunks = list(difflib.unified_diff(_lines(old), _lines(new), lineterm=""))[2:]
    return unified_diff(None if old is None else name, None if new is None else name, hunks)


def _lines(text: str | None) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _side(prefix: str, name: str | None) -> str:
    return "/dev/null" if name is None else os.path.join(prefix, name)


def failed_in_background(tool: ToolUse) -> str:
    """A warning for the card, since the agent's answer may pass over it."""
    return f"Background work failed. {tool.title}: {one_line(tool.output, 160)}"


def plan_step(text: str, status: str) -> PlanStep:
    """A step of a plan, from any agent's word for its status."""
    if status in ("in_progress", "inProgress"):
        return PlanStep(text, "running")
    return PlanStep(text, "completed" if status == "completed" else "pending")
