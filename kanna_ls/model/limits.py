"""Every size limit, in one place. docs/guarantees.md states them."""

import re

FRAME_BYTES = 16 << 20
UNREAD_BYTES = 32 << 20
JSON_DEPTH = 100
MESSAGE_CHARS = 1_000_000
CRON_LINE_CHARS = 100_000
DOCUMENT_CHARS = 2_000_000
COMMAND_FILE_BYTES = 1 << 20
TITLE_CHARS = 200
TOOL_OUTPUT_CHARS = 32_000
TRIGGER_OUTPUT_BYTES = 64 << 10
ATTACHMENTS = 20
ATTACHMENT_CHARS = 200_000
IMAGE_BYTES = 3_500_000
RECAP_CHARS = 200_000
QUEUED_MESSAGES = 100
PAGE_ITEMS = 1_000
FINDINGS = 500
SESSION_TASKS = 50
LISTED_TASKS = 500
BACKLOG_ITEMS = 20_000
ITEM_CHARS = 4_000

_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]|\x1b\(B")


def without_colours(output: str) -> str:
    """Drop the codes with which a program colours its output. Any other control character stays."""
    return _COLOUR.sub("", output)


def clip(text: str, limit: int) -> str:
    """Keep the start of `text`, and mark the cut."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[cut: {len(text) - limit:,} more characters]"


def one_line(text: str, limit: int = 80) -> str:
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"
