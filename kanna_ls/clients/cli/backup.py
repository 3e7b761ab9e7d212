"""`backup`."""

from pathlib import Path

import click

from kanna_ls import paths
from kanna_ls.clients.output import ClientError, say, short_path
from kanna_ls.model.sizes import size_words
from kanna_ls.store.backup import copy


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace a file that is there.")
def backup(file: Path, force: bool) -> None:
    """Copy all chats, jobs and changes into one file. It is safe while the host runs."""
    target = file.resolve()
    if target.exists() and not (force and target.is_file()):
        raise ClientError(
            f"{file} exists. Give another path, or --force to replace an older backup."
        )
    copy(Path(paths.database_file()), target)
    say(f"Wrote {short_path(str(target))}, {size_words(target.stat().st_size)}.")
