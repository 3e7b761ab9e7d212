"""What is wrong with a database, in words that name the way out."""

import sqlite3
from contextlib import closing
from pathlib import Path

from kanna_ls.model.errors import Refusal
from kanna_ls.store.schema import stored_version


def explain(error: sqlite3.Error | OSError, path: Path) -> Refusal:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return Refusal("storage", _damaged(path, str(error)))
    if name == "SQLITE_FULL":
        cause = "the disk is full. Free some space"
    else:
        cause = f"{error}. Check the disk's free space and the folder's permissions"
    return Refusal("storage", f"Cannot write {path}: {cause}; what was stored is safe.")


def _damaged(path: Path, detail: str) -> str:
    return (
        f"{path} is damaged ({detail}). It is untouched. Stop the host, then restore a backup, "
        "salvage it with sqlite3's .recover, or move it away to start afresh."
    )


def check(path: Path) -> str | None:
    """The database's problem, or None. It reads every page, and writes nothing."""
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            stored_version(connection, path)
            verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    except Refusal as refusal:
        return refusal.message
    except sqlite3.Error as error:
        return explain(error, path).message
    return None if verdict == "ok" else _damaged(path, " ".join(verdict.split()))
