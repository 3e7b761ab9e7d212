"""`task`, which starts tasks, and `tasks`, which lists them and acts on them."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import click

from kanna_ls.clients import options
from kanna_ls.clients.answers import can_ask
from kanna_ls.clients.cli.inbox import press
from kanna_ls.clients.client import HostClient, Json, connect, request, to_json
from kanna_ls.clients.output import ClientError, remark, say, short_path, table
from kanna_ls.model.limits import MESSAGE_CHARS, PAGE_ITEMS, one_line
from kanna_ls.model.task import TaskState
from kanna_ls.server.wire.tasks import OneTask, Task, TaskPage, TasksStarted
from kanna_ls.syntax.messages import plural
from kanna_ls.syntax.task_line import TASK_OPTIONS
from kanna_ls.syntax.words import quote_value, unquote_value

_STATES = click.Choice([each.value for each in TaskState], case_sensitive=False)


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option(
    "--file",
    type=click.File(encoding="utf-8-sig"),
    metavar="LIST.md",
    help="Start a task for each item of a Markdown list. A - stands for standard input.",
)
@click.option(
    "--attach",
    "-a",
    multiple=True,
    metavar="PATH",
    help="An image, a file, or lines of one as PATH:10-20. Repeatable.",
)
@options.permissions
@options.project
@options.as_json
def task(
    words: tuple[str, ...],
    file: TextIO | None,
    attach: tuple[str, ...],
    permissions: str | None,
    project: str,
    as_json: bool,
) -> None:
    """Hand off work. Each task runs in a sandbox, and leaves a change to review.

    Options of the job end the text, as name=value. Giving a file again starts only its new items.

    \b
    kanna-ls task 'rename Signer.sign to sign_value'
    kanna-ls task 'drop Python 3.9 verify="make test"'
    kanna-ls task --file tonight.md
    """
    if bool(words) == (file is not None):
        raise click.UsageError("Give either the task's TEXT or --file.")
    given = _list_in(file) if file else {"text": " ".join(map(_requoted, words))}
    given |= {"project": project, "attachments": [{"path": os.path.abspath(it)} for it in attach]}
    with connect(project) as client:
        started = _start(client, given, permissions)
    for warning in started.warnings:
        remark(f"Warning: {warning}")
    if as_json:
        say(to_json(started))
        return
    for each in started.tasks:
        say(f"{each.job_id}  {each.title}")
    known = f", and {started.known:,} earlier" if started.known else ""
    remark(f"Started {plural(len(started.tasks), 'task')}{known}. Look with: kanna-ls tasks")


def _requoted(word: str) -> str:
    """Give `verify="make test"` back the quotes that the shell has taken off."""
    name, _, value = word.partition("=")
    is_option = name in TASK_OPTIONS and value and unquote_value(value) == value
    return f"{name}={quote_value(value)}" if is_option else word


def _list_in(file: TextIO) -> Json:
    try:
        text = file.read(MESSAGE_CHARS + 1)
    except UnicodeDecodeError:
        raise ClientError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    return {"list": text, "file": str(Path(file.name).resolve()) if file.fileno() else file.name}


def _start(client: HostClient, given: Json, permissions: str | None) -> TasksStarted:
    try:
        return client.request("kanna/task/create", TasksStarted, **given, permissions=permissions)
    except ClientError as error:
        if error.reason != "denied" or permissions:
            raise
        if not can_ask():
            advice = "Say what it may do, with --permissions edit or auto, or under [tasks]."
            raise ClientError(f"{error}\n{advice}") from None
        remark(f"{error}\nWith edit it asks before each command, and with auto it does not.")
    level = click.prompt("Permissions", "edit", type=click.Choice(["edit", "auto"]), err=True)
    return _start(client, given, level)


@click.group(invoke_without_command=True, subcommand_metavar="[COMMAND [ARGS]...]")
@click.option("--state", type=_STATES, help="Only those in this state.")
@click.option("--job", metavar="ID", help="Only the items of this backlog.")
@click.option(
    "--limit",
    type=click.IntRange(1, PAGE_ITEMS),
    metavar="N",
    help="The first N of each state. Default: 10, and all with --state or --json.",
)
@options.project_filter
@options.as_json
@click.pass_context
def tasks(
    context: click.Context,
    state: str | None,
    job: str | None,
    limit: int | None,
    project: str | None,
    as_json: bool,
) -> None:
    """List tasks and the items of backlogs by state, or act on one."""
    if context.invoked_subcommand:
        return
    limit = limit or (PAGE_ITEMS if state or as_json else 10)
    with connect(project or options.here()) as client:
        pages = {
            each: client.request(
                "kanna/task/list", TaskPage, project=project, jobId=job, state=each, limit=limit
            )
            for each in ([state] if state else TaskState)
        }
    last = [*pages.values()][-1]
    found = [each for page in pages.values() for each in page.tasks]
    if as_json:
        say(to_json(TaskPage(found, None, last.counts, last.summary)))
    elif not found:
        remark("None is in that state." if state else "No tasks. Start one: kanna-ls task TEXT")
    else:
        say("\n".join([last.summary, *_lines(pages, found)]))
        remark("\nAct with: kanna-ls tasks do ID ACTION")


def _lines(pages: dict[str, TaskPage], found: list[Task]) -> Iterator[str]:
    """Yield a heading for each state, with its actions, and a line for each of its tasks."""
    has_projects = len({each.project for each in found}) > 1
    cells = [
        [
            each.id,
            each.verdict or "",
            each.usage.text if each.usage else "",
            short_path(each.project) * has_projects,
            one_line(each.title, 60),
        ]
        for each in found
    ]
    columns = [column for column in zip(*cells, strict=True) if any(column)]
    rows = iter(table([""] * len(columns), [*zip(*columns, strict=True)]).split("\n")[1:])
    width = max(shutil.get_terminal_size((200, 0)).columns, 80) - 2
    for state, page in pages.items():
        if not page.tasks:
            continue
        count = next(each.count for each in page.counts if each.state == state)
        titles = dict.fromkeys(action.title for each in page.tasks for action in each.actions)
        yield f"\n{state} ({count:,})  {' '.join(f'[{title}]' for title in titles)}".rstrip()
        for task, row in zip(page.tasks, rows, strict=False):
            whole = f"{row} · {task.detail}" if task.detail else row
            if len(whole) <= width:
                yield f"  {whole}"
                continue
            # The detail says why it failed or waits, so it is never cut.
            yield f"  {row if len(row) <= width else row[: width - 1] + '…'}"
            yield from [f"    {task.detail}"] if task.detail else []
        if (more := count - len(page.tasks)) > 0:
            yield f"  and {more:,} more: kanna-ls tasks --state {state}"


@tasks.command()
@click.argument("task_id", metavar="ID")
@click.argument("words", metavar="ACTION", nargs=-1, required=True)
@options.yes
def do(task_id: str, words: tuple[str, ...], yes: bool) -> None:
    """Press one of a task's buttons. ACTION is its title, or a unique start of that."""
    found = request("kanna/task/get", OneTask, taskId=task_id).task
    press(found.title, found.actions, " ".join(words), yes=yes)
