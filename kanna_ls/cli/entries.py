"""What both `chat` and `send` need to know about an entry."""

from kanna_ls.server.wire.objects import Entry, Tool


def is_live(entry: Entry) -> bool:
    """It is still going on, and will be replaced."""
    if entry.tool:
        return entry.tool.status == "running"
    if entry.question:
        return entry.question.state == "open"
    return entry.state in ("queued", "running", "waiting", "streaming")


def whole_title(tool: Tool) -> str:
    """A title is one short line, and an audit needs all that was run."""
    is_cut = tool.title.endswith("…") and not tool.paths
    # A command of several lines reads as another when it is put on one.
    is_joined = "\n" in tool.input and tool.title.endswith(" ".join(tool.input.split()))
    return f"{tool.name}: {tool.input}" if tool.input and (is_cut or is_joined) else tool.title
