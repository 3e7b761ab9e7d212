"""Changes, jobs and runs as plain text, the same in every terminal client."""

import os
import textwrap
from collections.abc import Sequence
from datetime import datetime

import click

from kanna_ls.clients.output import escape_controls, short_path, when
from kanna_ls.clients.tables import table
from kanna_ls.server.wire.changes import Change
from kanna_ls.server.wire.jobs import Job, Run
from kanna_ls.syntax.messages import duration_words, plural

_UNDO_CAUTION = "Undo also takes back what you yourself edited in these files during that turn."
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def description(change: Change) -> str:
    lines = [f"{change.title} · {short_path(change.project)}"]
    lines += [textwrap.indent(change.description, "  ")] if change.description else []
    lines.append(change.text)
    if change.verify_output:
        lines += [
            "The end of verify's output:",
            textwrap.indent(change.verify_output.rstrip(), "  "),
        ]
    return "\n".join(lines)


def warning_before(verb: str, change: Change) -> str | None:
    """Say why the user is asked before `verb`, such as `apply`, is done to a change."""
    if verb != "revert" or change.isolated or change.state != "applied":
        return {"apply": change.apply_warning, "publish": change.publish_warning}.get(verb)
    lines = [
        f"  {each.status:8} {each.path if each.path.isprintable() else repr(each.path)}"
        for each in change.files
    ]
    if unlisted := change.file_count - len(lines):
        lines.append(f"  and {unlisted:,} more")
    return "\n".join(["Undo restores:", *lines, _UNDO_CAUTION])


def say_diff(diff: str) -> None:
    """Print a diff, coloured on a terminal. A colour code in a file is shown as text."""
    colours = {} if os.environ.get("NO_COLOR") else DIFF_COLOURS
    for line in visible(diff).rstrip("\n").split("\n"):
        click.secho(line, fg=colours.get(line[:1]))


def visible(diff: str) -> str:
    return escape_controls(diff.replace("\x1b", "\N{SYMBOL FOR ESCAPE}"))


def run_status(run: Run) -> str:
    count = f" {run.count:,}×" if run.count > 1 else ""
    words = run.label[:1].lower() + run.label[1:] or run.status
    if run.attention and not (run.check and run.status == "completed"):
        words = f"{run.status}, needs attention"
    return words + count + ", late" * run.late


def runs_table(found: Sequence[Run]) -> str:
    """A table of one job's runs."""
    if not found:
        return "No runs yet."
    rows = [(*run_times(run), run.chat_id, run_result(run)) for run in found]
    return table(("DUE", "STATUS", "TOOK", "USED", "CHAT", "RESULT"), rows)


def run_times(run: Run) -> tuple[str, ...]:
    took = "-"
    if run.started_at and run.finished_at:
        start, end = map(datetime.fromisoformat, (run.started_at, run.finished_at))
        took = duration_words(end - start)
    used = run.usage.text if run.usage.input_tokens + run.usage.output_tokens else "-"
    return when(run.scheduled_at), run_status(run), took, used


def run_result(run: Run) -> str:
    reasons = run.check.reasons if run.check else ()
    return " · ".join(filter(None, [run.result, run.change_id, *reasons, *run.warnings]))


def job_title(job: Job) -> str:
    return f"{job.name}: {job.title}" if job.name else job.title


def still_running(found: Sequence[Job]) -> str | None:
    """The reminder for someone who walks away from these jobs."""
    active = [job for job in found if not job.paused]
    if not active:
        return None
    which = active[0].id if len(active) == 1 else "ID"
    return "\n".join(
        [
            f"{plural(len(active), 'job')} will keep running in the background:",
            *(f"  {job.id}  {job.description}: {job_title(job)}" for job in active),
            f"Stop with: kanna-ls jobs pause {which}  (or remove {which}, or pause --all)",
        ]
    )
