"""The stored format. `migrations/N/` makes format N of the one before, and is final once released.

A row has the columns that queries need, and the whole object as JSON in `body`. A new field with
a default therefore needs no migration; a renamed or retyped one does.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from kanna_ls.model.errors import UserError
from kanna_ls.syntax.option_values import is_job_name

_MIGRATIONS = Path(__file__).with_name("migrations")
_INCREMENTAL = 2
# For `RETURNING`.
_OLDEST_SQLITE = (3, 35)

FORMAT = max(int(folder.name) for folder in _MIGRATIONS.glob("[0-9]*"))


def require_features() -> None:
    """Raise `UserError` if Python's SQLite is too old, or cannot search text."""
    with closing(sqlite3.connect(":memory:")) as connection:
        [(searches,)] = connection.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')")
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE or not searches:
        has = f"{sqlite3.sqlite_version}{'' if searches else ' without FTS5'}"
        raise UserError(
            "storage",
            f"kanna-ls needs SQLite 3.35 or later with FTS5, and its Python has {has}. Install "
            "it with another Python, such as one from `uv python install`. Your data is untouched.",
        )


def stored_version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UserError(
            "storage",
            f"{path} was written by a newer kanna-ls (format {version}; this one reads up to "
            f"{FORMAT}). Upgrade kanna-ls. The file is untouched.",
        )
    return version


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Bring the database up to date, each format in a transaction, after backing it up."""
    version = stored_version(connection, path)
    if 0 < version < FORMAT:
        backup = path.with_name(f"{path.name}.format{version}.backup")
        backup.touch(mode=0o600)
        with closing(sqlite3.connect(backup)) as copy:
            connection.backup(copy)
    if connection.execute("PRAGMA auto_vacuum").fetchone()[0] != _INCREMENTAL:
        # Only a file that was built this way can give its free pages back.
        connection.executescript(f"PRAGMA auto_vacuum = {_INCREMENTAL}; VACUUM;")
    connection.create_function("job_name_key", 1, _job_name_key)
    for number in range(version + 1, FORMAT + 1):
        script = "\n".join(file.read_text() for file in sorted(_MIGRATIONS.glob(f"{number}/*.sql")))
        with connection:
            connection.executescript(f"BEGIN;\n{script}\nPRAGMA user_version = {number};")


def _job_name_key(heading: bytes | None) -> str | None:
    """Return a valid job name in lower case. SQLite's own functions know only ASCII letters."""
    name = (heading or b"").decode(errors="replace")
    return name.lower() if is_job_name(name) else None
