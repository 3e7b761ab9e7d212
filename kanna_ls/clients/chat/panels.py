"""The part of the screen that is redrawn: what is above the draft, and what is below it."""

import math
import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime

from attrs import evolve
from rich.cells import cell_len
from rich.text import Text

from kanna_ls.clients.chat import cards
from kanna_ls.clients.chat.controls import Controls
from kanna_ls.clients.chat.lines import Lines, hanging, plain, row
from kanna_ls.clients.chat.markdown import end_of_block
from kanna_ls.clients.chat.menus import Menu, OpenQuestion, Row
from kanna_ls.clients.chat.session import ChatSession
from kanna_ls.clients.display import job_title, run_status
from kanna_ls.clients.options import SETTINGS
from kanna_ls.server.wire.jobs import Job

_MENU_ROWS = 8
_JOB_ROWS = 5
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SEVERITIES = {1: ("✗ ", "red"), 2: ("! ", "yellow")}


def above(controls: Controls, width: int, height: int) -> Lines:
    session, asking, lines = controls.session, controls.asking, []
    live = session.transcript.live()
    if asking:
        # Straight below their question, which is in the scrollback. What waits for it is left out.
        if asking.is_parted:
            lines += [Text(), row(width, ("? ", "bold magenta"), (asking.item.text, "bold"))]
        lines += _choices(asking, controls, width)
        live = [chunk for chunk in live if chunk.entry.kind == "user"]
    for chunk in live:
        if chunk.entry.kind == "assistant":
            text = end_of_block(chunk.entry.text, height)
            chunk = evolve(chunk, entry=evolve(chunk.entry, text=text))
        lines += cards.draw(chunk, width)
    if session.connection_state != "up":
        lines += [row(width, (f"> not sent yet: {each.text}", "dim")) for each in session.unsent]
    for each in controls.attachments:
        name = each.label or f"image {os.path.basename(each.path or 'from the clipboard')}"
        # During a turn that key cancels it.
        way = " · Ctrl-C removes it" * (each is controls.attachments[-1] and not session.is_busy)
        lines.append(row(width, (f"+ {name}", "cyan"), (way, "dim")))
    if not asking and (activity := _activity(session)):
        lines += [Text(), row(width, activity)]
    if jobs := session.jobs_of(session.chat):
        lines += [Text(), *(_job(job, width) for job in jobs[:_JOB_ROWS])]
        if len(jobs) > _JOB_ROWS:
            lines.append(row(width, (f"  and {len(jobs) - _JOB_ROWS} more: /cron list", "dim")))
    return (lines if jobs else [*lines, Text()])[-height:]


def below(controls: Controls, width: int) -> Lines:
    if controls.menu:
        return _open_menu(controls.menu, controls.rows, width)
    composer, lines = controls.session.composer, []
    for problem in composer.problems:
        mark, style = _SEVERITIES.get(problem.severity, ("  ", "dim"))
        lines += hanging(Text(mark, style), plain(problem.message, style), width)
    if composer.usage:
        lines += hanging(Text("  "), plain(composer.usage, "dim"), width)
    if composer.hint not in composer.usage:
        lines += hanging(Text("◆ ", "green"), plain(composer.hint, "green"), width)
    if suggestions := controls.suggestions:
        rows = [(each.label, each.detail) for each in suggestions]
        lines += _menu(rows, controls.picked or 0, width)
        if suggestions == controls.fixes:
            lines.append(_dim("↑↓ choose a fix · Tab takes it", width))
    elif fixes := controls.fixes:
        lines.append(row(width, ("  Tab ", "bold"), ("fixes it: ", "dim"), (fixes[0].text, "")))
    if lines:
        return lines
    # Not this chat's own question, which is right there.
    inbox, chat = controls.session.inbox, controls.session.chat
    if any(each.kind != "question" or not chat or each.chat_id != chat.id for each in inbox.items):
        lines.append(row(width, (f"  Inbox: {inbox.summary}", "yellow"), (" · Ctrl-O", "dim")))
    return [_status(controls, width), *lines]


def countdown(seconds: float) -> str:
    """A time in its two largest units: `42s`, `4m 05s`, `3h 20m`, `2d 04h`."""
    minutes, second = divmod(max(math.ceil(seconds), 0), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d {hour:02}h"
    if hours:
        return f"{hours}h {minute:02}m"
    return f"{minutes}m {second:02}s" if minutes else f"{second}s"


def _activity(session: ChatSession) -> tuple[str, str] | None:
    if session.connection_state == "stopped":
        return "The host was stopped, and no job fires. Sending a message starts it.", "yellow"
    spinner = _SPINNER[int(time.monotonic() * 8) % len(_SPINNER)]
    if session.connection_state == "lost":
        return f"{spinner} Connecting to the host…", "yellow"
    if session.is_busy:
        steer = " · Enter queues, Ctrl-S steers" * bool(
            session.provider and session.provider.can_steer
        )
        elapsed = countdown(int(time.monotonic() - session.busy_since))
        return f"{spinner} Working… {elapsed} · Esc stops{steer}", "cyan"
    return None


def _job(job: Job, width: int) -> Text:
    if job.paused:
        state = ("paused", "yellow")
    elif job.standing:
        state = (job.standing, "yellow")
    elif job.next_fire:
        left = datetime.fromisoformat(job.next_fire) - datetime.now(UTC)
        state = (f"in {countdown(left.total_seconds())}", "green")
    else:
        state = (job.kind, "green")
    last = f" · {run_status(job.last_run)}" if job.last_run and not job.last_run.resumes_at else ""
    failed = job.last_run is not None and job.last_run.status == "failed"
    return row(
        width,
        (f"◆ {job.id} ", "dim"),
        state,
        (last, "red" if failed else "yellow" if job.attention else "dim"),
        (" · its file has changed" * job.file_changed, "yellow"),
        (f" · {job.description} · {job_title(job)}", "dim"),
        (f" · {job.last_summary}" if job.last_summary else "", "dim"),
    )


def question_text(asking: OpenQuestion, width: int) -> Lines:
    """A question's lines for the scrollback, where all of a command or a diff can be read."""
    question, item = asking.question, asking.item
    count = f" ({len(asking.answers) + 1}/{len(question.items)})" * (len(question.items) > 1)
    lines = hanging(Text("? ", "bold magenta"), plain(item.text + count, "bold"), width)
    return [Text(), *lines, *(cards.diff(question.diff, width) if question.diff else ())]


def _choices(asking: OpenQuestion, controls: Controls, width: int) -> Lines:
    item, rows = asking.item, []
    for n, choice in enumerate(item.choices):
        box = ("[x] " if n in asking.ticked else "[ ] ") * item.multi_select
        rows.append((f"{n + 1}. {box}{choice.label}", choice.description))
    ways = ["↑↓ Enter, or a number"] * bool(rows) + ["Space ticks"] * item.multi_select
    ways += ["Tab denies with a reason"] * (asking.question.type == "approval")
    ways += ["type your own answer"] * item.free_text + ["Esc stops the turn"]
    if not controls.draft.text:
        selected = asking.selected if asking.is_settled else -1
        return [*_menu(rows, selected, width), _dim(" · ".join(ways), width)]
    keys = "Send or erase your draft to answer."
    if controls.menu:
        keys = ""
    elif controls.draft_answers:
        keys = "Enter sends this as your answer."
    elif asking.question.type == "approval":
        keys += " Tab makes it your reason to deny."
    return [*_menu(rows, -1, width), _dim(keys, width)]


def _open_menu(menu: Menu, shown: list[Row], width: int) -> Lines:
    if menu.typed:
        rows, keys = [(each.title, each.detail) for each in shown], "↑↓ " * bool(shown) + "Enter"
    else:
        rows = [
            (f"{n}. {each.title}" if n < 10 else f"   {each.title}", each.detail)
            for n, each in enumerate(shown, 1)
        ]
        keys = "↑↓ Enter, or a number"
    title = hanging(Text("  "), plain(menu.title, "bold"), width) if menu.title else []
    return [*title, *_menu(rows, menu.selected, width), _dim(f"{keys} · Esc", width)]


def _menu(rows: Sequence[tuple[str, str]], selected: int, width: int) -> Lines:
    first = max(0, min(selected - _MENU_ROWS // 2, len(rows) - _MENU_ROWS))
    shown = rows[first : first + _MENU_ROWS]
    column = min(max((cell_len(label) for label, _ in shown), default=0), width // 2)
    lines = [
        row(
            width,
            ("❯ " + label, "bold cyan") if n == selected else ("  " + label, ""),
            (" " * (max(column - cell_len(label), 0) + 2) + detail, "dim"),
        )
        for n, (label, detail) in enumerate(shown, first)
    ]
    if more := len(rows) - first - len(shown):
        lines.append(_dim(f"↓ {more:,} more", width))
    return lines


def _status(controls: Controls, width: int) -> Text:
    if controls.flash:
        return row(width, (f"  {controls.flash}", "yellow"))
    session, chat = controls.session, controls.session.chat
    provider, model, effort, permissions = map(session.setting, SETTINGS)
    facts = [provider, model, effort and f"{effort} effort", permissions]
    if chat and chat.active_permissions:
        facts[-1] = f"{chat.active_permissions}, {chat.permissions} from the next turn"
    if chat and chat.context.window:
        facts.append(f"context {chat.context.used / chat.context.window:.0%}")
    used = (
        each.usage for each in reversed(session.transcript.entries.values()) if each.kind == "user"
    )
    if last := next(filter(None, used), None):
        facts.append(f"last turn {last.text}")
    keys = ["Ctrl-G menu", "/ commands", "Ctrl-D leaves", "Alt-Enter new line"]
    left = " · ".join(filter(None, facts))
    while keys and cell_len(left + " · ".join(keys)) + 6 > width:
        keys.pop()
    return _dim(left + " · ".join(keys).rjust(width - cell_len(left) - 3), width)


def _dim(text: str, width: int) -> Text:
    return row(width, (f"  {text}", "dim"))
