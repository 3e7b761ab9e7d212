"""A Markdown list of tasks, as people save it."""

import re
import textwrap
from typing import TYPE_CHECKING

from attrs import evolve

from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import LISTED_TASKS, MESSAGE_CHARS
from kanna_ls.syntax.errors import CronError
from kanna_ls.syntax.task_line import TaskLine, parse_task

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# What word processors and note apps save in place of Markdown's own bullets and boxes.
_OTHER_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪▫‣⁃●○■–—·]|[-*+](?=\[[ xX]?\]))[ \t]*")
_BARE_BOX = re.compile(r"^([ \t]*)(?=\[[ xX]?\] |[☐☑☒])")
_MARKER = re.compile(r"\s*(?:[-*+]|[0-9]+[.)])\s*")
_BOX = re.compile(r"(?:\[(?:\s?|(?P<ticked>[xX✓✔-]))\](?![(\[])|☐|(?P<crossed>[☑☒✅]))\s*")
_FRONT_MATTER = re.compile(r"---\n\w+:.*?\n---(?=\n)", re.DOTALL)


def read_task_list(text: str, name: str) -> list[TaskLine]:
    """Read each top-level item with what is nested under it. `name` is the file's, for errors."""
    if len(text) > MESSAGE_CHARS:
        message = f"{name} has {len(text):,} characters, and the limit is {MESSAGE_CHARS:,}."
        raise UserError("tooLarge", message, field="list")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).replace("\xa0", " ")
    if front := _FRONT_MATTER.match(text):
        text = "\n" * front[0].count("\n") + text[front.end() :]
    typed = textwrap.dedent(text).split("\n")
    lines = [_BARE_BOX.sub(r"\1- ", _OTHER_BULLET.sub(r"\1- ", line)) for line in typed]
    blocks = _blocks("\n".join(lines))
    items = [item for block in blocks if block.type.endswith("_list") for item in block.children]
    tasks = [task for item in items if (task := _task(item, lines, typed, name))]
    if not any(item.children for item in items):
        message = f"{name} has no list. Start each task's line with “- ” or “1. ”."
        raise UserError("invalid", message, field="list")
    if len(tasks) > LISTED_TASKS:
        message = f"{name} has {len(tasks):,} tasks, and the limit is {LISTED_TASKS}. Split it."
        raise UserError("tooLarge", message, field="list")
    return tasks


def _blocks(text: str) -> "list[SyntaxTreeNode]":
    from markdown_it import MarkdownIt, tree  # slow to import, and few hosts get a list

    return tree.SyntaxTreeNode(MarkdownIt("commonmark").disable("inline").parse(text)).children


def _task(item: "SyntaxTreeNode", lines: list[str], typed: list[str], name: str) -> TaskLine | None:
    """Return an item's task, unless it is ticked or empty. Options end its first paragraph."""
    if not (item.map and item.children and (first := item.children[0].map)):
        return None
    (start, end), head_end = item.map, first[1]
    head = _MARKER.sub("", " ".join(each.strip() for each in lines[start:head_end]), count=1)
    if box := _BOX.match(head):
        if box["ticked"] or box["crossed"]:
            return None
        head = head[box.end() :]
    if not head and end == head_end:
        return None
    line = parse_task(f"/task {head}")
    if isinstance(line, CronError):
        raise UserError("invalid", f"{name}, line {start + 1}: {line.message}.", field="list")
    nested = textwrap.dedent("\n".join(each.rstrip() for each in typed[head_end:end])).strip("\n")
    return evolve(line, instruction=f"{line.instruction}\n{nested}".strip())
