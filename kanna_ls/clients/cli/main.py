"""`kanna-ls COMMAND`."""

from importlib import import_module
from typing import Any

import click

from kanna_ls import __version__
from kanna_ls.clients.output import ClientError, Exit, remark
from kanna_ls.model.errors import UserError

# Each command and its module, in the order of `--help`. Only the one that runs is imported.
_COMMANDS = {
    "chat": "chats",
    "send": "send",
    "task": "task",
    "tasks": "tasks",
    "chats": "chats",
    "inbox": "inbox",
    "jobs": "jobs",
    "runs": "jobs",
    "changes": "changes",
    "check": "files",
    "apply": "files",
    "run": "run",
    "export": "export",
    "template": "template",
    "login": "login",
    "doctor": "doctor",
    "backup": "backup",
    "status": "host_commands",
    "stop": "host_commands",
    "acp": "chats",
    "host": "host_commands",
    "service": "service.commands",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        found: click.Command = getattr(
            import_module(f"kanna_ls.clients.cli.{_COMMANDS[cmd_name]}"), cmd_name
        )
        return found

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has had enough
        except (ClientError, UserError, OSError) as error:
            remark(f"Error: {error}")
            ctx.exit(Exit.FAILED)
        except (KeyboardInterrupt, click.Abort):
            remark("")
            ctx.exit(Exit.INTERRUPTED)


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 failed, 2 wrong usage, 3 a question waits, 124 timed out, "
    "130 interrupted.",
)
@click.version_option(__version__, message="kanna-ls %(version)s")
def commands() -> None:
    """Coding-agent chats and /cron jobs, for the terminal and any editor.

    Start with `kanna-ls chat`. With no command, or with --stdio, kanna-ls is a language server.
    """
