"""A chat's past as text, for a session that was not there."""

from kanna_ls.model.chat import (
    AssistantEntry,
    Chat,
    CompactedEntry,
    Entry,
    ErrorEntry,
    QuestionEntry,
    ToolEntry,
    UserEntry,
)
from kanna_ls.model.limits import RECAP_CHARS, clip
from kanna_ls.store.store import Store
from kanna_ls.syntax.message import PlainText, parse_message

RECAP_ENTRIES = 500
TOOL_CHARS = 2_000


def _user_text(message: Entry) -> str:
    labels = message.attachments if isinstance(message, UserEntry) else ()
    return f"User: {message.text}" + (f"\n[Attached: {', '.join(labels)}]" if labels else "")


def _retold(entry: Entry, message: Entry | None) -> str | None:
    if isinstance(entry, UserEntry) and entry.steered:
        return None if entry.withdrawn else _user_text(entry)
    if isinstance(entry, AssistantEntry):
        return f"Assistant: {entry.text}"
    if isinstance(entry, ToolEntry):
        return f"Tool call: {entry.tool.title}\n{clip(entry.tool.output, TOOL_CHARS)}"
    # A job's question quotes a stranger.
    if (
        isinstance(entry, QuestionEntry)
        and entry.question.type == "choice"
        and not entry.question.job_id
    ):
        return f"Assistant asked: {entry.text}" if entry.question.answers else None
    # A user whose turn has hit a limit changes the provider, and says "try again".
    if isinstance(entry, ErrorEntry) and message and _is_prompt(message):
        return "[That turn failed.]"
    return None


def _is_prompt(message: Entry) -> bool:
    return isinstance(parse_message(message.text), PlainText)


def recap(store: Store, chat: Chat) -> str | None:
    """What was said since the last clear or compaction; if that is too long, its end."""
    entries = store.entries.newest_after(chat.id, chat.context_from, RECAP_ENTRIES)
    known = {entry.id: entry for entry in entries}
    parts: list[str] = []
    told: set[str] = set()
    for entry in entries:
        if isinstance(entry, CompactedEntry) and entry.summary:
            parts.append(f"Summary of the conversation so far:\n{entry.summary}")
        message = None
        if entry.reply_to:
            message = known.get(entry.reply_to) or store.entries.find(entry.reply_to)
        if (part := _retold(entry, message)) is None:
            continue
        # A message is told with its first answer, which leaves out those that the model never got.
        if message and message.id not in told:
            told.add(message.id)
            parts.append(_user_text(message))
        parts.append(part)
    text = "\n\n".join(parts)
    if len(text) > RECAP_CHARS:
        return f"[The start is left out.]\n{text[-RECAP_CHARS:]}"
    return text or None
