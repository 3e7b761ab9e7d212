"""Copies of the database, with the changes that lie beside it. Everything here blocks."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from kanna_ls.model.errors import UserError
from kanna_ls.store.errors import explain, kind_of, opened

_PIECE_BYTES = 8 << 20


def changes_folder(database: Path) -> Path:
    """Return where the git repositories with the contents of changes are."""
    return database.with_name("changes")


def copy(database: Path, target: Path) -> None:
    """Write all that is stored as one file that is whole or absent. Safe while a host runs."""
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
                _add_files(destination, changes_folder(database))
            draft.replace(target)
    except OSError as error:
        raise UserError("storage", f"Cannot write {target}: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise explain(error, target if kind_of(error) == "full" else database) from error


def _add_files(connection: sqlite3.Connection, folder: Path) -> None:
    connection.execute("CREATE TABLE IF NOT EXISTS backed_up_files (path, start, data)")
    added = set[Path]()
    # Objects that are repacked meanwhile go from one file, and are in a new one at the next look.
    while new := {each for each in folder.glob("*/**/*") if each.is_file()} - added:
        for path in new:
            name = os.fsencode(path.relative_to(folder))
            with suppress(FileNotFoundError), open(path, "rb") as file:
                while data := file.read(_PIECE_BYTES):
                    row = name, file.tell() - len(data), data
                    connection.execute("INSERT INTO backed_up_files VALUES (?, ?, ?)", row)
        if all(each.exists() for each in new):
            break
        added |= new
    connection.commit()


def restore_files(connection: sqlite3.Connection, database: Path) -> None:
    """Put the changes in place, if the database is a backup that has just been restored."""
    if not connection.execute("PRAGMA table_info(backed_up_files)").fetchall():
        return
    folder = changes_folder(database)
    folder.mkdir(mode=0o700, exist_ok=True)
    for name, start, data in connection.execute("SELECT * FROM backed_up_files ORDER BY rowid"):
        path = Path(os.path.normpath(folder / os.fsdecode(name)))
        if path.is_relative_to(folder):
            path.parent.mkdir(parents=True, exist_ok=True)
            if start == 0:
                path.unlink(missing_ok=True)  # It may be a link to a file of the user's.
            with open(path, "ab") as file:
                file.write(data)
    os.sync()
    connection.executescript("DROP TABLE backed_up_files; PRAGMA incremental_vacuum;")


def settle(database: Path) -> None:
    """Move what a killed host left in the WAL into the file, so that a plain copy is whole."""
    if database.exists() and Path(f"{database}-wal").exists():
        with opened(database, "rw") as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
