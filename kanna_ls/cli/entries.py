"""What both `chat` and `send` need to know about an entry."""

from kanna_ls.server.wire.objects import Entry


def is_live(entry: Entry) -> bool:
    """It is still going on, and will be replaced."""
    if entry.tool:
        return entry.tool.status == "running"
    if entry.question:
        return entry.question.state == "open"
    return entry.state in ("queued", "running", "waiting", "streaming")
