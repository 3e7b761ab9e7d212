"""What both `chat` and `send` need to know about an entry."""

import re

from kanna_ls.server.wire.chats import Entry, Tool

# It ends the title of a command that runs in another folder than the project's.
_IN_FOLDER = re.compile(r" \(in [^…]*\)\Z")
# Scripts are written against these, so any other kind stays out of what they read.
_RESULT_KINDS = (
    *("user", "assistant", "tool", "question", "cleared", "compacted", "notice", "error"),
    *("cronArmed", "cronError", "run", "skipped", "missed"),
)


def is_commentary(entry: Entry) -> bool:
    """Whether an entry only shows how the work goes, as thinking does."""
    return entry.kind not in _RESULT_KINDS or entry.type == "status"


def is_live(entry: Entry) -> bool:
    """Whether an entry is still going on, and will be replaced."""
    if entry.tool:
        return entry.tool.status == "running"
    if entry.question:
        return entry.question.state == "open"
    return entry.state in ("queued", "running", "waiting", "streaming")


def whole_title(tool: Tool) -> str:
    """A tool's title with all that was run, which an audit needs and one line may cut."""
    folder = _IN_FOLDER.search(tool.title)
    where = folder[0] if folder and folder[0] not in tool.input else ""
    title = tool.title.removesuffix(where)
    is_cut = title.endswith("…") and not tool.paths
    # A command of several lines reads as another when it is put on one.
    is_joined = "\n" in tool.input and title.endswith(" ".join(tool.input.split()))
    is_hidden = tool.input and (is_cut or is_joined)
    return f"{tool.name}{where}: {tool.input}" if is_hidden else tool.title


def reading_order(entry: Entry) -> tuple[int, int]:
    return entry.place, entry.seq


def how_cancelled(message: Entry) -> str:
    if message.withdrawn:
        return "Withdrawn: the agent never got this message."
    return "Cancelled: the agent was stopped, and has this message."
