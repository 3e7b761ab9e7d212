"""Options that several commands share."""

import functools
import os
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import click

from kanna_ls.model.limits import PAGE_ITEMS
from kanna_ls.model.turn import Permissions
from kanna_ls.syntax.values import parse_duration, respell_duration

Command = TypeVar("Command", bound=Callable[..., Any])

SETTINGS = ("provider", "model", "effort", "permissions")

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
attach = click.option(
    "--attach",
    "-a",
    "attachments",
    multiple=True,
    metavar="PATH",
    callback=lambda _context, _option, paths: [{"path": os.path.abspath(it)} for it in paths],
    help="An image, a file, or lines of one as PATH:10-20. Repeatable.",
)
permissions = click.option(
    "--permissions",
    type=click.Choice(Permissions, case_sensitive=False),
    help="What the agent may do without asking.",
)
project = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    default=".",
    metavar="DIR",
    help="Default: this folder.",
)
project_filter = click.option(
    "--project",
    # The folder may be gone, and its jobs still there.
    type=click.Path(file_okay=False, resolve_path=True),
    metavar="DIR",
    help="Only those of this project. Default: all.",
)


def here() -> str | None:
    """This folder, which decides between two projects that have a job of one name."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def duration(text: str) -> timedelta:
    """Read a duration as in a /cron line, or as people say it. A bare number is seconds."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text.strip()) and float(text):
        return timedelta(seconds=float(text))
    try:
        return parse_duration(respell_duration(text) or text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def limit(default: int) -> Callable[[Command], Command]:
    return click.option(
        "--limit",
        type=click.IntRange(1, PAGE_ITEMS),
        default=default,
        show_default=True,
        metavar="N",
        help="The newest N.",
    )


def chat_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that give a command `chat_id`, `latest`, `project` and `settings`.

    `settings` has only those that were given. The others are left to the chat or the configuration.
    """

    @functools.wraps(command)
    def with_settings(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in SETTINGS}
        command(settings={name: it for name, it in chosen.items() if it is not None}, **given)

    options = [
        click.option("--chat", "chat_id", metavar="ID", help="This chat, instead of a new one."),
        click.option("--continue", "-c", "latest", is_flag=True, help="The project's last chat."),
        project,
        click.option("--provider", metavar="NAME", help="claude, openrouter, codex, or your own."),
        click.option("--model", metavar="NAME", help="Default: the provider's."),
        click.option(
            "--effort", metavar="LEVEL", help="The model's reasoning effort, such as high."
        ),
        permissions,
    ]
    for option in reversed(options):
        option(with_settings)
    return with_settings


def listing(command: Callable[..., None]) -> click.Group:
    """Make a group that runs `command` unless it is given a subcommand."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        if name := (context := click.get_current_context()).invoked_subcommand:
            # These mean the same before the subcommand as after it.
            context.default_map = {name: {each: given[each] for each in ("project", "as_json")}}
        else:
            command(**given)

    return click.group(invoke_without_command=True, subcommand_metavar="[COMMAND [ARGS]...]")(run)
