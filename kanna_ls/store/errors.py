"""What is wrong with a database, in words that name the way out."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from kanna_ls.model.errors import StorageError, StorageKind, UserError
from kanna_ls.store.schema import require_features, stored_version

# By the start of SQLite's name for the error. Any other, such as a broken constraint, is our bug.
_KINDS: dict[StorageKind, tuple[str, ...]] = {
    "locked": ("SQLITE_BUSY", "SQLITE_PROTOCOL"),
    "full": ("SQLITE_FULL",),
    "damaged": ("SQLITE_CORRUPT", "SQLITE_NOTADB"),
    "unwritable": ("SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM"),
}


def kind_of(error: sqlite3.Error | OSError) -> StorageKind | None:
    """Classify a storage error. None for an error of the statement itself, which no retry fixes."""
    if isinstance(error, OSError):
        return "full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "unwritable"
    name = getattr(error, "sqlite_errorname", "")
    return next((kind for kind, names in _KINDS.items() if name.startswith(names)), None)


def explain(error: sqlite3.Error | OSError, path: Path) -> StorageError:
    """Word an error for the user. One of no known kind, as at start, means a damaged file."""
    match kind := kind_of(error) or "damaged":
        case "damaged":
            return StorageError(kind, _damaged(path, str(error)))
        case "locked":
            cause = "another program, such as sqlite3, has locked it. End its transaction"
        case "full":
            cause = "the disk is full. Free some space (`kanna-ls doctor` says what takes it)"
        case _:
            cause = f"{error}. Check the disk's free space and the folder's permissions"
    return StorageError(kind, f"Cannot write {path}: {cause}; what was stored is safe.")


def _damaged(path: Path, detail: str) -> str:
    return (
        f"{path} is damaged ({detail}). It is untouched. Stop the host, then restore a backup, "
        "salvage it with sqlite3's .recover, or move it away to start afresh."
    )


@contextmanager
def opened(path: Path, mode: str = "ro") -> Iterator[sqlite3.Connection]:
    """Open a database that exists, beside any host. Its errors are raised as `StorageError`."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", uri=True)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise explain(error, path) from error


def check(path: Path) -> str | None:
    """The database's problem, or None. It reads every page, and writes nothing."""
    try:
        require_features()
        if not path.exists():
            return None
        with opened(path) as connection:
            stored_version(connection, path)
            result = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    except UserError as error:
        return error.message
    return None if result == "ok" else _damaged(path, " ".join(result.split()))


def sizes(path: Path) -> dict[str, int]:
    """The bytes of each table, of the `indexes` and `free`, largest first. Blocks."""
    if not path.exists():
        return {}
    # The `dbstat` table would be exact, but not every build of SQLite has it.
    query = 'SELECT total(length(CAST(body AS BLOB))) FROM "{}"'
    with opened(path) as database:
        names = database.execute(
            "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c"
            " WHERE t.type = 'table' AND c.name = 'body' AND t.sql NOT LIKE 'CREATE VIRTUAL%'"
        ).fetchall()
        found = {name: int(database.execute(query.format(name)).fetchone()[0]) for (name,) in names}
        size, pages, free = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_size", "page_count", "freelist_count")
        )
    found |= {"indexes": size * (pages - free) - sum(found.values()), "free": size * free}
    return dict(sorted(found.items(), key=lambda item: -item[1]))
