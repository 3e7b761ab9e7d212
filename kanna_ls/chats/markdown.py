"""A transcript as a Markdown page."""

import asyncio
import re

from kanna_ls.model.chat import Chat, Entry, EntryKind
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


def _section(entry: Entry) -> str:
    if entry.kind is EntryKind.USER:
        who = "Job" if entry.origin == "run" else "You"
        heading = f"## {who}, {entry.at.astimezone():%Y-%m-%d %H:%M}"
        return "\n\n".join(filter(None, [heading, fenced(entry.text), escaped(entry.note or "")]))
    if entry.markdown:
        return _inert(entry.text)
    details = [_quoted(entry.text)]
    if diff := (entry.tool and entry.tool.diff) or (entry.question and entry.question.diff):
        details.append(fenced(diff, "diff"))
    if output := (entry.tool and entry.tool.output) or (
        entry.kind is EntryKind.COMPACTED and entry.summary
    ):
        details.append(fenced(output))
    return "\n\n".join(details)


async def as_markdown(store: Store, chat: Chat) -> str:
    sections, seq = [f"# {escaped(chat.title or 'New chat')}"], 0
    while entries := store.entries.after(chat.id, seq, PAGE_ENTRIES):
        sections += map(_section, entries)
        seq = entries[-1].seq
        await asyncio.sleep(0)
    return "\n\n".join(sections) + "\n"
