"""Options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click
from attrs import asdict, frozen

from kanna_ls.model.turn import Permissions

Command = TypeVar("Command", bound=Callable[..., Any])

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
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


@frozen
class ChatSettings:
    """None leaves a setting to the chat, or to the configuration if the chat is new."""

    provider: str | None
    model: str | None
    permissions: str | None

    def given(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def chat_options(command: Command) -> Command:
    options = [
        click.option("--chat", "chat_id", metavar="ID", help="This chat, instead of a new one."),
        click.option("--continue", "-c", "latest", is_flag=True, help="The project's last chat."),
        project,
        click.option("--provider", metavar="NAME", help="claude, openrouter, codex, or your own."),
        click.option("--model", metavar="NAME", help="Default: the provider's."),
        click.option(
            "--permissions",
            type=click.Choice([each.value for each in Permissions]),
            help="What the agent may do without asking.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command
