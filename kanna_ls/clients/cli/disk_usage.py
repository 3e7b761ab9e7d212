"""What takes the disk space."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kanna_ls import paths
from kanna_ls.clients.cli.offline_config import OfflineConfig
from kanna_ls.clients.output import short_path, size_words
from kanna_ls.store import errors

_LARGEST = 4


def space_report(local: OfflineConfig) -> Iterator[str]:
    """A line for the database, and one for each folder that holds anything."""
    database = Path(paths.database_file())
    if parts := list(errors.sizes(database).items())[:_LARGEST]:
        total = sum(map(bytes_in, database.parent.glob(f"{database.name}*")))
        largest = ", ".join(f"{name} {size_words(size)}" for name, size in parts if size)
        yield f"Database: {size_words(total)} ({largest})"
    for root in dict.fromkeys([paths.data_folder(), paths.state_folder()]):
        for folder in sorted(Path(root).glob("*/")):
            if size := bytes_in(folder):
                yield f"{folder.name.capitalize()}: {size_words(size)} in {short_path(str(folder))}"
    providers = map(local.providers.get, local.providers.names())
    sessions = {
        folder: provider.capabilities.agent
        for provider in providers
        for folder in provider.session_folders(local.environment)
    }
    for folder, agent in sessions.items():
        if size := bytes_in(folder):
            where = short_path(str(folder))
            yield f"Sessions of {agent}, with those that you began: {size_words(size)} in {where}"


def bytes_in(path: Path) -> int:
    """Links are not followed, and what goes or is closed to us meanwhile is not counted."""
    below = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    total = 0
    for file in below if path.is_dir() else [str(path)]:
        with suppress(OSError):
            total += os.lstat(file).st_size
    return total
