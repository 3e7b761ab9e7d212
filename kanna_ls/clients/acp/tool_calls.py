"""A tool call as ACP shows it."""

import os
import re
from collections.abc import Iterator
from typing import TypeVar

from acp import schema

from kanna_ls.chats.markdown import fenced
from kanna_ls.server.wire.chats import Tool

Call = TypeVar("Call", schema.ToolCallStart, schema.ToolCallProgress, schema.ToolCallUpdate)
Content = schema.ContentToolCallContent | schema.FileEditToolCallContent
_KINDS: dict[str, schema.ToolKind] = {
    **dict.fromkeys(("bash", "shell", "execute"), "execute"),
    **dict.fromkeys(("edit", "write", "notebookedit"), "edit"),
    **dict.fromkeys(("grep", "glob", "search"), "search"),
    **dict.fromkeys(("webfetch", "websearch", "fetch"), "fetch"),
    "read": "read",
    "agent": "think",
}
_STATUSES: dict[str, schema.ToolCallStatus] = {"completed": "completed", "failed": "failed"}
_FILE_HEADER = re.compile(r"^--- (?:a/)?(.*)\n\+\+\+ (?:b/)?(.*)\n(?=@@ )", re.MULTILINE)
_HUNK_HEADER = re.compile(r"^@@ .*\n", re.MULTILINE)
_NO_FILE = "/dev/null"


def tool_call(kind: type[Call], call_id: str, tool: Tool, project: str) -> Call:
    content: list[Content] = list(diffs(tool.diff or "", project))
    if not content and tool.input not in tool.title:
        content.append(text_content(fenced(tool.input)))
    if tool.output:
        content.append(text_content(fenced(tool.output)))
    return kind(
        tool_call_id=call_id,
        title=tool.title,
        kind="edit" if tool.diff else _KINDS.get(tool.name.lower(), "other"),
        status=_STATUSES.get(tool.status, "in_progress"),
        content=[*content],
        locations=[schema.ToolCallLocation(path=os.path.join(project, it)) for it in tool.paths],
    )


def text_content(markdown: str) -> Content:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=markdown))


def diffs(unified: str, project: str) -> Iterator[Content]:
    """Each hunk of a unified diff as the texts before and after, which ACP wants."""
    _, *parts = _FILE_HEADER.split(unified)
    for old_name, new_name, hunks in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = os.path.join(project, old_name if new_name == _NO_FILE else new_name)
        for hunk in _HUNK_HEADER.split(hunks)[1:]:
            before = None if old_name == _NO_FILE else _side(hunk, "-")
            yield schema.FileEditToolCallContent(
                path=path, old_text=before, new_text=_side(hunk, "+")
            )


def _side(hunk: str, sign: str) -> str:
    return "".join(f"{line[1:]}\n" for line in hunk.split("\n") if line.startswith((" ", sign)))
