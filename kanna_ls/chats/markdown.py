"""A transcript as a Markdown page."""

import asyncio
import re

from kanna_ls.model.chat import (
    Chat,
    CompactedEntry,
    Entry,
    QuestionEntry,
    ToolEntry,
    UserEntry,
    is_markdown,
)
from kanna_ls.store.store import Store

PAGE_ENTRIES = 200
_MARKUP = re.compile(r"[\\`*_\[\]<>#|&]")
# Raw HTML and remote images: a preview would load them. Code is left alone.
_CODE_OR_ACTIVE = re.compile(r"(?ms)^ {0,3}(`{3,}|~{3,})[^`\n]*$.*?^ {0,3}\1|`[^`\n]+`|(<|!\[)")


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _inert(markdown: str) -> str:
    replacements = {"<": "&lt;", "![": "!\\["}
    return _CODE_OR_ACTIVE.sub(lambda match: replacements.get(match[2], match[0]), markdown)


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}  " for line in escaped(text).splitlines())


def _message(entry: UserEntry) -> str:
    who = "Job" if entry.origin == "run" else "You"
    heading = f"## {who}, {entry.at.astimezone():%Y-%m-%d %H:%M}"
    if entry.withdrawn:
        heading += " (withdrawn: the model never got it)"
    elif entry.state == "queued":
        heading += " (queued)"
    return "\n\n".join(filter(None, [heading, fenced(entry.text), escaped(entry.note or "")]))


def _section(entry: Entry) -> str:
    diff = output = None
    match entry:
        case UserEntry():
            return _message(entry)
        case _ if is_markdown(entry):
            return _inert(entry.text)
        case ToolEntry():
            diff, output = entry.tool.diff, entry.tool.output
        case QuestionEntry():
            diff = entry.question.diff
        case CompactedEntry():
            output = entry.summary
    parts = [_quoted(entry.text), diff and fenced(diff, "diff"), output and fenced(output)]
    return "\n\n".join(filter(None, parts))


async def as_markdown(store: Store, chat: Chat) -> str:
    sections, last = [f"# {escaped(chat.title or 'New chat')}"], None
    while entries := store.entries.read_on(chat.id, last, PAGE_ENTRIES):
        sections += map(_section, entries)
        last = entries[-1]
        await asyncio.sleep(0)
    return "\n\n".join(sections) + "\n"
