"""`task`, which starts tasks."""

from pathlib import Path
from typing import TextIO

import click

from kanna_ls.clients import options
from kanna_ls.clients.answers import can_ask
from kanna_ls.clients.client import HostClient, Json, connect
from kanna_ls.clients.conversion import to_json
from kanna_ls.clients.output import ClientError, remark, say
from kanna_ls.model.limits import MESSAGE_CHARS
from kanna_ls.server.wire.tasks import TasksStarted
from kanna_ls.syntax.messages import plural
from kanna_ls.syntax.task_line import TASK_OPTIONS
from kanna_ls.syntax.words import quote_value, unquote_value


@click.command()
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option(
    "--file",
    type=click.File(encoding="utf-8-sig"),
    metavar="LIST.md",
    help="Start a task for each item of a Markdown list. A - stands for standard input.",
)
@options.attach
@options.permissions
@options.project
@options.as_json
def task(
    words: tuple[str, ...],
    file: TextIO | None,
    attachments: list[Json],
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
    given |= {"project": project, "attachments": attachments}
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
