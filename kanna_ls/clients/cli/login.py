"""`login`."""

import os

import click

from kanna_ls.clients.cli.offline_config import OfflineConfig
from kanna_ls.clients.output import remark


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("provider", required=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def login(provider: str | None, arguments: tuple[str, ...]) -> None:
    """Run a provider's own login.

    The default PROVIDER is the one in config.toml, else claude. ARGUMENTS go to its login:

    \b
    kanna-ls login codex --device-auth
    """
    offline = OfflineConfig()
    for problem in filter(
        None, (offline.config.problem, offline.env_file.problem if offline.env_file else None)
    ):
        remark(problem)
    name = provider or offline.config.settings.provider or offline.providers.names()[0]
    words = [*offline.providers.get(name).login_command(offline.environment), *arguments]
    os.execvpe(words[0], words, offline.environment)
