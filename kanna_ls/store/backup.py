"""Copies of the database. Both functions block, and run outside the host."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from kanna_ls.model.errors import UserError
from kanna_ls.store.errors import explain, kind_of


def copy(database: Path, target: Path) -> None:
    """All that is committed, as one file that is whole or absent. Safe while a host runs."""
    if not database.exists():
        raise UserError("notFound", f"There is nothing to back up: {database} does not exist.")
    own = {Path(f"{database.resolve()}{ending}") for ending in ("", "-wal", "-shm")}
    if target.resolve() in own:
        raise UserError("invalid", f"{target} is the database itself. Name another file.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".kanna-backup-") as folder:
            draft = Path(folder, "kanna.db")
            draft.touch(mode=0o600)
            with (
                closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as source,
                closing(sqlite3.connect(draft)) as destination,
            ):
                source.backup(destination)
                destination.execute("PRAGMA journal_mode = DELETE")
            draft.replace(target)
    except OSError as error:
        raise UserError("storage", f"Cannot write {target}: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise explain(error, target if kind_of(error) == "full" else database) from error


def settle(database: Path) -> None:
    """Move what a killed host left in the WAL into the file, so that a plain copy is whole."""
    if not (database.exists() and Path(f"{database}-wal").exists()):
        return
    try:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        raise explain(error, database) from error
