"""A transcript as a Markdown page."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from kanna_ls.model.chat import (
    QUEUED_PLACE,
    Chat,
    CompactedEntry,
    Entry,
    QuestionEntry,
    ThinkingEntry,
    ToolEntry,
    UserEntry,
    is_markdown,
)
from kanna_ls.model.errors import UserError
from kanna_ls.store.store import Store

READ_ENTRIES = 20
PAGE_CHARS = 1_000_000
_MARKUP = re.compile(r"[\\`*_\[\]<>#|&]")
# Raw HTML and remote images: a preview would load them. Code is left alone.
_CODE_OR_ACTIVE = re.compile(
    r"""
    ^ (?P<opening> [ ]{0,3} (?P<fence> (?P<mark> [`~] ) (?P=mark){2,}+ ) ) [^`\n]* $
        .*? (?: ^ [ ]{0,3} (?P=fence) (?P=mark)* [ \t\r]* $ | (?P<unclosed> \Z ) )
    | ` [^`\n]+ `
    | (?P<active> < | !\[ )
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _inert(markdown: str) -> str:
    def escape(match: re.Match[str]) -> str:
        # An answer that was stopped within a code block would swallow the rest of the page.
        if match["unclosed"] is not None:
            return f"{match[0].rstrip()}\n{match['opening']}"
        return {"<": "&lt;", "![": "!\\["}.get(match["active"], match[0])

    return _CODE_OR_ACTIVE.sub(escape, markdown)


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}  " for line in escaped(text).splitlines())


def _message(entry: UserEntry) -> str:
    who = "Job" if entry.origin == "run" else "You"
    heading = f"## {who}, {entry.at.astimezone():%Y-%m-%d %H:%M %Z}"
    if entry.withdrawn:
        heading += " (withdrawn: the model never got it)"
    elif entry.state == "queued":
        heading += " (queued)"
    elif entry.steered:
        heading += " (during the turn)"
    attached = entry.attachments and f"Attached: {', '.join(entry.attachments)}"
    remarks = [escaped(each) for each in (attached, entry.note) if each]
    return "\n\n".join([heading, fenced(entry.text), *remarks])


def _section(entry: Entry) -> str:
    blocks: list[tuple[str | None, str]] = []
    match entry:
        case UserEntry():
            return _message(entry)
        case ThinkingEntry():
            return _quoted(f"Thinking: {entry.text}")
        case _ if is_markdown(entry):
            return _inert(entry.text)
        case ToolEntry(tool=tool):
            # A title may be cut short, and a run must be open to audit.
            whole = None if tool.diff or tool.input in tool.title else tool.input
            blocks = [(whole, ""), (tool.diff, "diff"), (tool.output, "")]
        case QuestionEntry():
            blocks = [(entry.question.diff, "diff")]
        case CompactedEntry():
            blocks = [(entry.summary, "")]
    shown = [fenced(text, language) for text, language in blocks if text]
    return "\n\n".join([_quoted(entry.text), *shown])


async def markdown_pieces(
    store: Store, chat: Chat, after: Entry | None = None
) -> AsyncGenerator[tuple[str, Entry | None], None]:
    """The page from `after` on, each piece with its entry. Other work goes on in between."""
    if after is None:
        yield f"# {escaped(chat.title or 'New chat')}\n", None
    while entries := store.entries.read_on(chat.id, after, READ_ENTRIES):
        for after in entries:
            yield f"\n{_section(after)}\n", after
            await asyncio.sleep(0)


async def as_markdown(store: Store, chat: Chat) -> str:
    return "".join([text async for text, _ in markdown_pieces(store, chat)])


async def markdown_page(store: Store, chat: Chat, cursor: str | None) -> tuple[str, str | None]:
    """The next part of `as_markdown`, and the cursor of the one after it."""
    after = store.entries.find(cursor) if cursor else None
    if cursor and (after is None or after.chat_id != chat.id):
        raise UserError("invalid", "after must be the cursor of a page.", field="after")
    pieces, size = [], 0
    async with aclosing(markdown_pieces(store, chat, after)) as every:
        async for text, entry in every:
            pieces.append(text)
            # A queued message is no place to go on from: it is about to move.
            if (size := size + len(text)) > PAGE_CHARS and entry and entry.place < QUEUED_PLACE:
                return "".join(pieces), entry.id
    return "".join(pieces), None
