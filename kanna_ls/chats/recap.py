"""A chat's past as text, for a session that was not there."""

from kanna_ls.model.chat import Chat, Entry, EntryKind
from kanna_ls.model.limits import RECAP_CHARS, clip
from kanna_ls.store.store import Store

RECAP_ENTRIES = 500
TOOL_CHARS = 2_000


def _retold(entry: Entry) -> str | None:
    if entry.kind is EntryKind.COMPACTED and entry.summary:
        return f"Summary of the conversation so far:\n{entry.summary}"
    if entry.kind is EntryKind.ASSISTANT:
        return f"Assistant: {entry.text}"
    if entry.tool:
        return f"Tool call: {entry.tool.title}\n{clip(entry.tool.output, TOOL_CHARS)}"
    return None


def recap(store: Store, chat: Chat) -> str | None:
    """What was said since the last clear or compaction; if that is too long, its end."""
    entries = store.entries.newest_after(chat.id, chat.context_from, RECAP_ENTRIES)
    known = {entry.id: entry for entry in entries}
    parts: list[str] = []
    told: set[str] = set()
    for entry in entries:
        if (part := _retold(entry)) is None:
            continue
        # A queued message stands earlier in the transcript than its turn: tell it where it counted.
        if entry.reply_to and entry.reply_to not in told and entry.kind is not EntryKind.COMPACTED:
            told.add(entry.reply_to)
            if message := known.get(entry.reply_to) or store.entries.find(entry.reply_to):
                parts.append(f"User: {message.text}")
        parts.append(part)
    text = "\n\n".join(parts)
    if len(text) > RECAP_CHARS:
        return f"[The start is left out.]\n{text[-RECAP_CHARS:]}"
    return text or None
