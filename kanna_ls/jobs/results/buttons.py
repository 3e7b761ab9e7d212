"""What can be done with a job or a run, as buttons."""

from collections.abc import Mapping

from kanna_ls.changes import messages as change_messages
from kanna_ls.chats.approvals import grant_id, grant_words
from kanna_ls.jobs.policy import traits
from kanna_ls.model import actions
from kanna_ls.model.chat import Action
from kanna_ls.model.job import Job, Run, RunStatus
from kanna_ls.model.limits import one_line
from kanna_ls.model.spec import Mode
from kanna_ls.model.task import task_id
from kanna_ls.model.turn import Grant

STOP = "kanna.job.stop"
UPDATE = "kanna.job.update"
ALLOW_HOST = "kanna.job.allowHost"
CLEAR_NOTES = "kanna.job.clearNotes"
REVOKE = "kanna.job.revoke"
RUN_TASK = "kanna.task.run"
STOP_TASK = "kanna.task.stop"
DISMISS_TASK = "kanna.task.dismiss"

OFFERED_HOSTS = 5
_TASK_TITLES = {RUN_TASK: "Run again", STOP_TASK: "Stop", DISMISS_TASK: "Dismiss"}


def on_task(command: str, job_id: str, subject: str) -> Action:
    return Action(_TASK_TITLES[command], command, {"taskId": task_id(job_id, subject)})


def stop(job: Job) -> Action:
    return Action("Stop", STOP, {"jobId": job.id})


def update(title: str, job: Job, params: Mapping[str, object]) -> Action:
    """Make a button that updates the job, with `params` as `kanna/job/update` takes them."""
    return Action(title, UPDATE, {"jobId": job.id, **params})


def revoke(job: Job, grant: Grant) -> Action:
    title = f"Withdraw: {one_line(grant_words(grant), 60)}"
    return Action(title, REVOKE, {"jobId": job.id, "grantId": grant_id(grant)})


def on_card(job: Job) -> tuple[Action, ...]:
    """Return the buttons that stay right, since the card is not rewritten for every run."""
    if traits.is_task(job) and not job.paused:
        return (actions.on_job(actions.SHOW_RUNS, job.id), actions.on_job(actions.REMOVE, job.id))
    switch = actions.RESUME if job.paused else actions.PAUSE
    commands = (switch, actions.RUN, actions.SHOW_RUNS, actions.REMOVE)
    return tuple(actions.on_job(command, job.id) for command in commands)


def in_list(job: Job) -> tuple[Action, ...]:
    buttons = list(on_card(job))
    if job.stats.open_run_id:
        buttons.append(stop(job))
    if job.stats.memory:
        buttons.append(Action("Clear notes", CLEAR_NOTES, {"jobId": job.id}))
    return (*buttons, *(revoke(job, grant) for grant in job.grants))


def of_run(job: Job, run: Run) -> tuple[Action, ...]:
    buttons = [actions.show_chat(run.chat_id)] if run.chat_id != job.chat_id else []
    if run.change_id:
        buttons.append(Action("Review", change_messages.SHOW, {"changeId": run.change_id}))
    if run.subject:
        if run.status.is_live or run.status is RunStatus.FAILED:
            command = STOP_TASK if run.status.is_live else RUN_TASK
            buttons.append(on_task(command, job.id, run.subject))
    elif run.status.is_live:
        buttons.append(stop(job))
    elif run.message_id and job.spec.mode is Mode.INLINE and not traits.waits_for_chat(job):
        buttons.append(actions.continue_run(run.id))
    has_failed = run.status is RunStatus.FAILED and traits.can_run_again(job)
    if (run.resumes_at or has_failed) and not run.subject:
        buttons.append(actions.on_job(actions.RUN, job.id))
    options = traits.options_of(job)
    if run.offered_base not in (None, options.base) and not job.ended:
        buttons.append(
            update(f"Use {run.offered_base}", job, {"options": {"base": run.offered_base}})
        )
    if options.sandbox and not job.ended:
        hosts = [host for host in run.refused_hosts if host not in options.hosts][:OFFERED_HOSTS]
        buttons += [
            Action(f"Allow {host}", ALLOW_HOST, {"jobId": job.id, "host": host}) for host in hosts
        ]
    return tuple(buttons)
