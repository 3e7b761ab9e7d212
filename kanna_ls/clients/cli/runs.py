"""`runs`, and how any list shows a run."""

from collections.abc import Sequence
from datetime import UTC, datetime

import click

from kanna_ls.clients import options
from kanna_ls.clients.client import connect, to_json
from kanna_ls.clients.output import remark, say, table, when
from kanna_ls.model.job import RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.jobs import Run, RunPage
from kanna_ls.syntax.messages import duration_words


def _moment(text: str) -> datetime:
    try:
        if "-" in text[1:]:
            return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(
            "Give a duration, as in 12h, or a time, as in 2027-01-05 09:00."
        ) from None
    if text.strip().isdecimal():
        raise click.BadParameter(f"Add a unit, as in {text.strip()}h or {text.strip()}d.")
    return datetime.now(UTC) - options.duration(text)


@click.command()
@click.option("--since", type=_moment, metavar="WHEN", help="Such as 12h, 7d or 2027-01-05.")
@click.option(
    "--status", type=click.Choice([each.value for each in RunStatus], case_sensitive=False)
)
@click.option("--job", "job_id", metavar="ID", help="Only those of this job.")
@options.project_filter
@options.limit(50)
@options.as_json
def runs(
    since: datetime | None,
    status: str | None,
    job_id: str | None,
    project: str | None,
    limit: int,
    as_json: bool,
) -> None:
    """List the runs of all jobs, ended ones too, the newest last, with what they used in all."""
    with connect(project or options.here()) as client:
        page = client.request(
            "kanna/run/list",
            RunPage,
            jobId=job_id,
            project=project,
            since=since and since.isoformat(),
            status=status,
            limit=limit,
        )
    if as_json:
        say(to_json(page))
        return
    if not page.runs:
        remark("No run matches." if since or status or job_id or project else "No runs yet.")
        return
    rows = [
        (*_times(run), run.job_name or one_line(run.job_title, 30), _result(run))
        for run in page.runs
    ]
    say(table(("DUE", "STATUS", "TOOK", "USED", "JOB", "RESULT"), rows))
    say(f"Total: {page.usage.text}")
    if page.cursor:
        remark("The total includes older ones: raise --limit to see them.")


def run_status(run: Run) -> str:
    count = f" {run.count:,}×" if run.count > 1 else ""
    words = run.label[:1].lower() + run.label[1:] or run.status
    if run.attention:
        words = f"{run.status}, needs attention"
    return words + count + ", late" * run.late


def runs_table(found: Sequence[Run]) -> str:
    """Of one job."""
    if not found:
        return "No runs yet."
    rows = [(*_times(run), run.chat_id, _result(run)) for run in found]
    return table(("DUE", "STATUS", "TOOK", "USED", "CHAT", "RESULT"), rows)


def _times(run: Run) -> tuple[str, ...]:
    took = "-"
    if run.started_at and run.finished_at:
        start, end = map(datetime.fromisoformat, (run.started_at, run.finished_at))
        took = duration_words(end - start)
    used = run.usage.text if run.usage.input_tokens + run.usage.output_tokens else "-"
    return when(run.scheduled_at), run_status(run), took, used


def _result(run: Run) -> str:
    said = run.note or run.reason or run.summary
    return " · ".join(filter(None, [said, run.change_id, *run.warnings]))
