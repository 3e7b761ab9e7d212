"""What a run's agent is told of its situation, beside the prompt."""

from datetime import datetime

from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results import messages
from kanna_ls.model.change import Change
from kanna_ls.model.job import Job, Run, RunNotes
from kanna_ls.model.limits import one_line

LISTED_FILES = 50


def briefing(job: Job, last: Run | None, open_change: Change | None, now: datetime) -> str:
    called = f" named {job.name}" if job.name else ""
    lines = [
        f"This turn is an unattended run of a scheduled job{called}. Nobody is watching it.",
        f"The time is {messages.moment(job, now)}, in the zone {job.cursor.timezone}.",
        "Before you finish, give its result to the `report` tool.",
        _last_run(job, last),
        *_workplace(job, open_change),
        *_memory(job),
    ]
    return "\n".join(lines)


def _last_run(job: Job, last: Run | None) -> str:
    if last is None:
        return "This is its first run." if not job.stats.runs_done else "It has run before."
    when = messages.moment(job, last.started_at or last.scheduled_at)
    # Further lines would be a script's output.
    reason = f": {one_line(last.reason.splitlines()[0], 200)}" if last.reason else "."
    return f"Its last run was at {when}, and ended as {last.status}{reason}"


def _workplace(job: Job, open_change: Change | None) -> list[str]:
    options, lines = traits.options_of(job), []
    if options.is_isolated:
        lines.append("You work in a private worktree. What you leave there is offered for review.")
    if open_change:
        diff_stat = open_change.diff_stat
        paths = [one_line(file.path, 200) for file in diff_stat.files[:LISTED_FILES]]
        more = (
            f", and {diff_stat.count - len(paths):,} more" if diff_stat.count > len(paths) else ""
        )
        lines.append(
            "It already holds an earlier run's change, which awaits review. "
            f"That touches: {', '.join(paths)}{more}."
        )
    if options.verify:
        lines.append(f"When you are done, this command must pass: {options.verify}")
    return lines


def _memory(job: Job) -> list[str]:
    if not traits.options_of(job).notes:
        return []
    memory = job.stats.memory or RunNotes()
    lines = [
        "To leave notes for the next run, pass `notes` to the `report` tool. They replace the "
        f"old ones, and may have {traits.NOTES_CHARS:,} characters."
    ]
    if memory.summary:
        lines.append(f"The last run's summary: {memory.summary}")
    if memory.notes:
        lines.append(f"Your notes from earlier runs:\n{memory.notes}")
    return lines
