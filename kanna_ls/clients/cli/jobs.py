"""`jobs` with its subcommands, and `runs`."""

import itertools
from collections.abc import Sequence
from datetime import UTC, datetime

import click

from kanna_ls.clients import options
from kanna_ls.clients.answers import can_ask
from kanna_ls.clients.client import request
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.display import (
    job_title,
    run_result,
    run_status,
    run_times,
    runs_table,
)
from kanna_ls.clients.output import Exit, command, remark, say, short_path, when
from kanna_ls.clients.tables import table
from kanna_ls.model.job import RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.server.wire.jobs import Job, Jobs, OneJob, OneRun, RunPage, Tried

job_argument = click.argument("job_id", metavar="ID")


@options.listing
@options.project_filter
@options.as_json
def jobs(project: str | None, as_json: bool) -> None:
    """List jobs by project, or pause, resume, try, run, stop and remove them.

    An ID is a job's name, or any unique start of its id, with or without `cron-`.
    """
    found = request("kanna/job/list", Jobs, project=project)
    if as_json:
        say(to_json(found))
    elif found.jobs:
        say(_jobs_table(found.jobs))
    else:
        remark("No jobs. In `kanna-ls chat`, type /cron to see how to arm one.")


@jobs.command()
@click.argument("job_id", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Pause every job.")
@options.project_filter
@options.as_json
def pause(job_id: str | None, everything: bool, project: str | None, as_json: bool) -> None:
    """Stop a job from firing, and keep it."""
    if everything == (job_id is not None):
        raise click.UsageError("Give either a job's ID or --all.")
    if job_id is not None:
        _change("pause", job_id, "Paused", as_json)
        return
    paused = request("kanna/job/pauseAll", Jobs, project=project)
    lines = "\n".join(f"Paused {job.id}: {job_title(job)}" for job in paused.jobs)
    say(to_json(paused) if as_json else lines or "No job was active.")


@jobs.command()
@job_argument
@options.as_json
def resume(job_id: str, as_json: bool) -> None:
    """Let a paused job fire again."""
    _change("resume", job_id, "Resumed", as_json)


@jobs.command()
@job_argument
@click.option("--stop", "stops", is_flag=True, help="Also stop a run that is under way.")
@options.as_json
def remove(job_id: str, stops: bool, as_json: bool) -> None:
    """End a job for good. Its runs stay listed."""
    job = _change("remove", job_id, "Removed", as_json, stop=stops)
    last = job.last_run
    # A run that has not begun, or waits for a usage limit, is withdrawn with its job.
    if stops or not (last and last.started_at) or last.finished_at or last.resumes_at:
        return
    if not as_json and can_ask() and click.confirm("A run is under way. Stop it?", err=True):
        _change("stop", job.id, "Stopped the run of", as_json)
    else:
        remark(f"Its run goes on. To stop it: {command('jobs', 'stop', job.id)}")


@jobs.command()
@job_argument
@options.as_json
def stop(job_id: str, as_json: bool) -> None:
    """Stop the run that is under way, with all that it began. The job stays armed."""
    _change("stop", job_id, "Stopped the run of", as_json)


@jobs.command()
@job_argument
@click.option("--clear", is_flag=True, help="Make the job forget them.")
@options.as_json
def notes(job_id: str, clear: bool, as_json: bool) -> None:
    """Print the notes that a job with `notes` keeps from run to run."""
    if clear:
        _change("clearNotes", job_id, "Cleared the notes of", as_json)
        return
    found = request("kanna/job/get", OneJob, options.here(), jobId=job_id)
    if as_json:
        say(to_json(found))
    elif found.job.notes:
        say(found.job.notes)
    else:
        remark(f"{found.job.id} has no notes.")


@jobs.command()
@job_argument
@click.option("--withdraw", metavar="GRANT", help="Withdraw the one with this id, or `all`.")
@options.as_json
def grants(job_id: str, withdraw: str | None, as_json: bool) -> None:
    """List what "Allow for this job" has allowed."""
    found = request("kanna/job/get", OneJob, options.here(), jobId=job_id)
    if withdraw is not None:
        if withdraw not in ("all", *(each.id for each in found.job.grants)):
            raise click.UsageError(f"{found.job.id} has no grant {one_line(withdraw)}.")
        chosen = None if withdraw == "all" else withdraw
        found = request("kanna/job/revoke", OneJob, jobId=found.job.id, grantId=chosen)
    if as_json:
        say(to_json(found))
    elif found.job.grants:
        say(table(("ID", "ALLOWED"), [(each.id, each.text) for each in found.job.grants]))
    else:
        remark(f"{found.job.id} has no grants.")


@jobs.command()
@job_argument
@options.as_json
def run(job_id: str, as_json: bool) -> None:
    """Fire a job now, even a paused one.

    This does not wait for the run. It exits 1 if the fire was skipped or failed at once.
    """
    say_started(request("kanna/job/run", OneRun, options.here(), jobId=job_id), as_json)


def say_started(started: OneRun, as_json: bool) -> None:
    fired = started.run
    refused = fired.status in ("skipped", "failed")
    if as_json:
        say(to_json(started))
    elif refused:
        say(f"Run of {fired.job_id} {fired.status}: {fired.reason}")
    else:
        say(f"Started. See how it went with: kanna-ls jobs runs {fired.job_id}")
    if refused:
        Exit.FAILED.now()


@jobs.command("try")
@job_argument
@options.as_json
def try_job(job_id: str, as_json: bool) -> None:
    """Run a job's verify= in its own folder, with no model.

    It exits 1 unless the command passes.
    """
    tried = request("kanna/job/try", Tried, options.here(), jobId=job_id)
    say(to_json(tried) if as_json else tried.text)
    if tried.state != "passed":
        Exit.FAILED.now()


@jobs.command("runs")
@job_argument
@options.limit(20)
@options.as_json
def runs_of_job(job_id: str, limit: int, as_json: bool) -> None:
    """List a job's runs, the newest last."""
    page = request("kanna/run/list", RunPage, options.here(), jobId=job_id, limit=limit)
    say(to_json(page) if as_json else runs_table(page.runs))
    if page.cursor and not as_json:
        remark("There are older ones: raise --limit to see them.")


def _change(verb: str, job_id: str, done: str, as_json: bool, stop: bool | None = None) -> Job:
    changed = request(f"kanna/job/{verb}", OneJob, options.here(), jobId=job_id, stop=stop)
    job = changed.job
    upcoming = f" (next {when(job.next_fire)})" if verb == "resume" and job.next_fire else ""
    say(to_json(changed) if as_json else f"{done} {job.id}: {job_title(job)}{upcoming}")
    return job


def _jobs_table(found: Sequence[Job]) -> str:
    header = ("ID", "SCHEDULE", "MODE", "NEXT", "LAST RUN", "JOB")
    ordered = sorted(found, key=lambda job: job.project)
    return "\n\n".join(
        f"{short_path(project)}\n{table(header, list(map(_job_row, group)))}"
        for project, group in itertools.groupby(ordered, key=lambda job: job.project)
    )


def _job_row(job: Job) -> tuple[str, ...]:
    upcoming = when(job.next_fire) if job.next_fire else "-"
    upcoming = "paused" if job.paused else job.standing or upcoming
    last = run_status(job.last_run) if job.last_run else "-"
    if job.standing and job.last_run and job.last_run.resumes_at:
        last = job.last_run.status  # The column before says what it waits for.
    if job.attention and not (job.last_run and job.last_run.attention):
        last += ", needs attention"
    mode = job.mode if job.kind == "cron" else job.kind
    total = job.spend.total
    remarks = [
        job.paused_reason and f"paused: {job.paused_reason}",
        job.file_changed and f"{short_path(job.file or '')} has changed since it was applied",
        total.input_tokens + total.output_tokens and f"used {total.text}",
        job.last_summary and f"last: {one_line(job.last_summary)}",
    ]
    title = " ".join([job_title(job), *(f"({each})" for each in remarks if each)])
    return job.id, job.description, mode, upcoming, last, title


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
@click.option("--status", type=click.Choice(RunStatus, case_sensitive=False))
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
    page = request(
        "kanna/run/list",
        RunPage,
        options.here(),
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
        (*run_times(run), run.job_name or one_line(run.job_title, 30), run_result(run))
        for run in page.runs
    ]
    say(table(("DUE", "STATUS", "TOOK", "USED", "JOB", "RESULT"), rows))
    say(f"Total: {page.usage.text}")
    if page.cursor:
        remark("The total includes older ones: raise --limit to see them.")
