"""`jobs` and its subcommands."""

import itertools
from collections.abc import Sequence
from datetime import datetime

import click

from kanna_ls.cli import options
from kanna_ls.cli.client import connect, to_json
from kanna_ls.cli.output import Exit, remark, say, short_path, table, when
from kanna_ls.server.wire.jobs import Job, Jobs, OneJob, OneRun, Run, RunPage
from kanna_ls.syntax.wording import duration_words, plural

job_argument = click.argument("job_id", metavar="ID")


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND [ARGS]...]")
@options.project_filter
@options.as_json
@click.pass_context
def jobs(context: click.Context, project: str | None, as_json: bool) -> None:
    """List jobs by project, or pause, resume, run and remove them.

    An ID is any unique start of a job's id, with or without `cron-`.
    """
    if name := context.invoked_subcommand:
        # The options mean the same before the subcommand as after it.
        context.default_map = {name: {"project": project, "as_json": as_json}}
        return
    with connect(project) as client:
        found = client.request("kanna/job/list", Jobs, project=project)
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
    with connect(project) as client:
        paused = client.request("kanna/job/pauseAll", Jobs, project=project)
    lines = "\n".join(f"Paused {job.id}: {job.title}" for job in paused.jobs)
    say(to_json(paused) if as_json else lines or "No job was active.")


@jobs.command()
@job_argument
@options.as_json
def resume(job_id: str, as_json: bool) -> None:
    """Let a paused job fire again."""
    _change("resume", job_id, "Resumed", as_json)


@jobs.command()
@job_argument
@options.as_json
def remove(job_id: str, as_json: bool) -> None:
    """End a job for good. Its runs stay listed."""
    _change("remove", job_id, "Removed", as_json)


@jobs.command()
@job_argument
@options.as_json
def run(job_id: str, as_json: bool) -> None:
    """Fire a job now, even a paused one.

    This does not wait for the run. It exits 1 if the fire was skipped or failed at once.
    """
    with connect() as client:
        started = client.request("kanna/job/run", OneRun, jobId=job_id)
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


@jobs.command()
@job_argument
@options.limit(20)
@options.as_json
def runs(job_id: str, limit: int, as_json: bool) -> None:
    """List a job's runs, the newest last."""
    with connect() as client:
        page = client.request("kanna/run/list", RunPage, jobId=job_id, limit=limit)
    say(to_json(page) if as_json else runs_table(page.runs))
    if page.cursor and not as_json:
        remark("There are older ones: raise --limit to see them.")


def _change(verb: str, job_id: str, done: str, as_json: bool) -> None:
    with connect() as client:
        changed = client.request(f"kanna/job/{verb}", OneJob, jobId=job_id)
    job = changed.job
    upcoming = f" (next {when(job.next_fire)})" if verb == "resume" and job.next_fire else ""
    say(to_json(changed) if as_json else f"{done} {job.id}: {job.title}{upcoming}")


def _jobs_table(found: Sequence[Job]) -> str:
    header = ("ID", "SCHEDULE", "MODE", "NEXT", "LAST RUN", "JOB")
    ordered = sorted(found, key=lambda job: job.project)
    return "\n\n".join(
        f"{short_path(project)}\n{table(header, list(map(_job_row, group)))}"
        for project, group in itertools.groupby(ordered, key=lambda job: job.project)
    )


def _job_row(job: Job) -> tuple[str, ...]:
    upcoming = "paused" if job.paused else when(job.next_fire) if job.next_fire else "-"
    last = run_status(job.last_run) if job.last_run else "-"
    mode = job.mode if job.kind == "cron" else job.kind
    title = f"{job.title} (paused: {job.paused_reason})" if job.paused_reason else job.title
    return job.id, job.description, mode, upcoming, last, title


def run_status(run: Run) -> str:
    count = f" {run.count:,}×" if run.count > 1 else ""
    return run.status + count + ", late" * run.late + ", needs attention" * run.attention


def runs_table(found: Sequence[Run]) -> str:
    if not found:
        return "No runs yet."
    return table(("DUE", "STATUS", "TOOK", "USED", "CHAT", "RESULT"), list(map(_run_row, found)))


def _run_row(run: Run) -> tuple[str, ...]:
    took = "-"
    if run.started_at and run.finished_at:
        start, end = map(datetime.fromisoformat, (run.started_at, run.finished_at))
        took = duration_words(end - start)
    used = run.usage.text if run.usage.input_tokens + run.usage.output_tokens else "-"
    result = run.reason or run.summary or ""
    return when(run.scheduled_at), run_status(run), took, used, run.chat_id, result


def still_running(found: Sequence[Job]) -> str | None:
    """What to tell someone who walks away from these jobs."""
    active = [job for job in found if not job.paused]
    if not active:
        return None
    which = active[0].id if len(active) == 1 else "ID"
    return "\n".join(
        [
            f"{plural(len(active), 'job')} will keep running in the background:",
            *(f"  {job.id}  {job.description}: {job.title}" for job in active),
            f"Stop with: kanna-ls jobs pause {which}  (or remove {which}, or pause --all)",
        ]
    )
