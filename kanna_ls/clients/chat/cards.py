"""How each kind of entry looks."""

import shutil

from attrs import evolve
from rich.console import RenderableType
from rich.text import Text

from kanna_ls.clients.chat.lines import Lines, ansi, hanging, plain, row
from kanna_ls.clients.chat.markdown import Markdown
from kanna_ls.clients.chat.transcript import EntryChunk, LocalMessage
from kanna_ls.clients.display import DIFF_COLOURS, visible
from kanna_ls.clients.entries import how_cancelled, is_live, whole_title
from kanna_ls.server.wire.chats import Entry, PlanStep, Question, QuestionItem, Tool
from kanna_ls.syntax.messages import plural

_SHORT_LINES = 4
_LONG_LINES = 30

_MARKS = {
    "assistant": ("●", ""),
    "cronArmed": ("◆", "green"),
    "change": ("±", "cyan"),
    "cronError": ("✗", "red"),
    "error": ("✗", "red"),
    "missed": ("!", "yellow"),
    "skipped": ("·", "yellow"),
}
_RUN_MARKS = {"completed": ("✓", "green"), "failed": ("✗", "red"), "cancelled": ("✗", "yellow")}
_TOOL_COLOURS = {"completed": "green", "failed": "red"}
_STEP_MARKS = {"completed": ("☑ ", "dim"), "running": ("☐ ", "bold")}
_UNFOLD = " · Ctrl-T"
_BRANCH = Text("  └ ", "dim")


class EntryRenderer:
    """Draws entries one below the other. One that only adds to the last hangs under it."""

    def __init__(self) -> None:
        self.last: Entry | None = None

    def draw(self, chunk: EntryChunk | LocalMessage, width: int) -> Lines:
        above, self.last = self.last, chunk.entry if isinstance(chunk, EntryChunk) else None
        if above and self.last and (addition := _addition(above, self.last)):
            return hanging(_BRANCH, addition, width)
        return draw(chunk, width)

    def draw_alone(self, entry: Entry) -> str:
        """An entry for a terminal with no chat on it: unfolded, and without buttons."""
        width = shutil.get_terminal_size().columns - 1
        return ansi(self.draw(EntryChunk(evolve(entry, actions=[]), whole=True), width))


def _addition(above: Entry, entry: Entry) -> RenderableType | None:
    """The answer to the question above, or what the run above has delivered."""
    if entry.id == above.id and entry.question and len(entry.question.items) == 1:
        return _answer(entry.question, entry.question.items[0])
    if (above.kind, entry.kind) == ("run", "notice") and entry.run_id == above.run_id:
        return _content(entry)
    return None


def draw(chunk: EntryChunk | LocalMessage, width: int) -> Lines:
    """The lines of an entry or a message, with the blank line that goes above it."""
    if isinstance(chunk, LocalMessage) and chunk.is_command:
        lines = [plain(line) for line in chunk.text.split("\n")]
    elif isinstance(chunk, LocalMessage):
        lines = hanging(Text("  "), plain(chunk.text, chunk.style), width)
        lines += diff(chunk.diff, width) if chunk.diff else []
    else:
        lines = _draw_entry(chunk, width)
    return [Text(), *lines] if lines else []


def _draw_entry(chunk: EntryChunk, width: int) -> Lines:
    entry = chunk.entry
    if entry.kind == "user":
        return _message(entry, width)
    if entry.tool:
        margin = Text("  │ " * bool(entry.parent_id), "dim")  # A subagent made this call.
        drawn = (_whole_tool if chunk.whole else _tool)(entry.tool, width - margin.cell_len)
        return [Text.assemble(margin, line) for line in drawn]
    if entry.question:
        return _closed_question(entry.question, width)
    if entry.kind in ("cleared", "compacted", "switched"):
        return _divider(entry, width)
    if entry.kind == "thinking":
        return _thinking(chunk, width)
    if entry.steps:
        return _plan(entry.steps, width)
    if not entry.text.strip():
        return []
    mark, style = _mark(entry)
    lines = hanging(Text("  " if chunk.continues else f"{mark} ", style), _content(entry), width)
    # rich starts a list with a blank line of its own.
    if len(lines) > 1 and not lines[0].plain[2:]:
        lines[:2] = [lines[0] + lines[1][2:]]
    if entry.note:
        lines += hanging(_BRANCH, plain(entry.note, "dim"), width)
    if entry.actions:
        titles = " · ".join(action.title for action in entry.actions)
        lines.append(row(width, (f"  Ctrl-O: {titles}", "dim")))
    return lines


def _content(entry: Entry) -> RenderableType:
    if entry.format == "markdown":
        return Markdown(entry.text)
    text = plain(entry.text.rstrip())
    if entry.headline and entry.kind != "run":
        text.stylize("bold", 0, len(entry.headline))
    if entry.warnings:
        text.highlight_words(entry.warnings, "yellow")
    # The marks stay, since a command may hold some of its own.
    text.highlight_regex(r"`[^`\n]+`", "cyan")
    return text


def _thinking(chunk: EntryChunk, width: int) -> Lines:
    entry = chunk.entry
    if chunk.whole:
        return hanging(Text("✻ ", "dim"), plain(entry.text.strip(), "dim italic"), width)
    lines = entry.text.strip().split("\n")
    lead, gist = ("Thinking", lines[-1]) if is_live(entry) else (f"Thought{_UNFOLD}", lines[0])
    return [row(width, (f"✻ {lead} · ", "dim"), (gist[:width], "dim italic"))]


def _plan(steps: list[PlanStep], width: int) -> Lines:
    lines = [Text.assemble(("◇ ", "blue"), "Plan")]
    for step in steps:
        mark, style = _STEP_MARKS.get(step.status, ("☐ ", ""))
        lines += hanging(Text(f"  {mark}", style), plain(step.text, style), width)
    return lines


def _divider(entry: Entry, width: int) -> Lines:
    rule = row(width, (f"── {entry.text} ".ljust(min(width, 60), "─"), "dim"))
    summary = hanging(_BRANCH, plain(entry.summary, "dim"), width) if entry.summary else []
    return [rule, *_first(summary, _LONG_LINES)]


def _mark(entry: Entry) -> tuple[str, str]:
    if entry.attention:
        return "!", "bold yellow"
    if entry.state == "completed" and entry.check and entry.check.verdict == "unproven":
        return "!", "yellow"
    if entry.state == "completed" and entry.round and not entry.check:
        return "·", "dim"  # Its loop may go on.
    if entry.kind == "run":
        return _RUN_MARKS.get(entry.state or "", ("◌", "yellow"))
    return _MARKS.get(entry.kind, ("◇", "blue"))


def _message(entry: Entry, width: int) -> Lines:
    if entry.state == "queued":
        return [
            row(
                width,
                ("> queued: ", "dim"),
                (entry.text, "dim"),
                (f" · {entry.note}" * bool(entry.note), "dim"),
            )
        ]
    if entry.origin not in (None, "user"):
        return _first(hanging(Text("> ", "dim"), plain(entry.text, "dim"), width), _SHORT_LINES)
    style = "dim strike" if entry.withdrawn else "bold"
    lines = hanging(Text("> ", "bold blue"), plain(entry.text, style), width)
    attached = f"Attached: {', '.join(entry.attachments)}" if entry.attachments else None
    notes = [
        attached,
        "Joined the running turn." * entry.steered,
        entry.note,
        how_cancelled(entry) if entry.state == "cancelled" else None,
    ]
    for note in filter(None, notes):
        lines += hanging(_BRANCH, plain(note, "dim"), width)
    return lines


def _tool(tool: Tool, width: int) -> Lines:
    mark = Text("● ", _TOOL_COLOURS.get(tool.status, "yellow"))
    lines = hanging(mark, plain(whole_title(tool)), width)
    if tool.diff and tool.status == "completed":
        return lines + _first(diff(tool.diff, width), _LONG_LINES, _UNFOLD)
    if output := tool.output.strip("\n"):
        style = "red" if tool.status == "failed" else "dim"
        lines += _first(hanging(_BRANCH, plain(output, style), width), _SHORT_LINES, _UNFOLD)
    return lines


def _whole_tool(tool: Tool, width: int) -> Lines:
    lines = hanging(Text("● ", _TOOL_COLOURS.get(tool.status, "yellow")), plain(tool.name), width)
    lines += hanging(Text("  "), plain(tool.input), width) if tool.input else []
    lines += diff(tool.diff, width) if tool.diff else []
    return lines + (hanging(_BRANCH, plain(tool.output, "dim"), width) if tool.output else [])


def is_folded(entry: Entry) -> bool:
    """Whether an entry may hold more than is drawn."""
    return entry.tool is not None or entry.kind == "thinking"


def diff(text: str, width: int) -> Lines:
    return [
        wrapped
        for line in visible(text).rstrip("\n").split("\n")
        for wrapped in hanging(Text("    "), plain(line, DIFF_COLOURS.get(line[:1], "")), width)
    ]


def _closed_question(question: Question, width: int) -> Lines:
    """The lines of a question with its answers. An open one is drawn as a menu instead."""
    if question.state == "open":
        return []
    lines = []
    for item in question.items:
        lines += _first(hanging(Text("? ", "magenta"), plain(item.text), width), _SHORT_LINES)
        lines += hanging(_BRANCH, _answer(question, item), width)
    return lines


def _answer(question: Question, item: QuestionItem) -> Text:
    answer = ", ".join(question.answers.get(item.id, ())) or question.state
    return plain(f"{answer}: {question.reason}" if question.reason else answer, "bold")


def _first(lines: Lines, count: int, way_on: str = "") -> Lines:
    if len(lines) <= count + 1:
        return lines
    more = plural(len(lines) - count, "more line")
    return [*lines[:count], Text(f"    … {more}{way_on}", "dim")]
