"""Getting the write-ahead log onto the disk, and into the database file. It runs in a thread."""

import fcntl
import os
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

CHECKPOINT_BYTES = 2 << 20
# The WAL starts anew only after a checkpoint that no commit came into. Where commits leave no such
# gap until it is this large, they wait for a checkpoint, so that they cannot fill the disk.
MOST_BYTES = 64 << 20


class Wal:
    """The write-ahead log. Commits go on while it is synced and checkpointed.

    Before SQLite 3.51.3, a commit that starts the WAL anew while another connection's checkpoint is
    under way can corrupt the database. A commit does that only once every frame has been copied.
    So a checkpoint must begin with a frame left to copy, or else hold `writing`.
    """

    def __init__(self, database: Path) -> None:
        self._database = database
        self._path = Path(f"{database}-wal")
        # Held by every transaction.
        self.writing = threading.Lock()
        self.wants_checkpoint = False

    def is_checkpoint_due(self) -> bool:
        return self.wants_checkpoint or self._size() > CHECKPOINT_BYTES

    def sync(self) -> None:
        # Not the database file: closing a descriptor of that would drop SQLite's locks.
        with self._path.open("rb") as wal:
            _flush_to_disk(wal.fileno())

    def checkpoint(self, *, has_new_frame: bool) -> None:
        self.wants_checkpoint = False
        if has_new_frame:
            self._checkpoint()
        if not has_new_frame or self._size() > MOST_BYTES:
            with self.writing:
                self._checkpoint()

    def _size(self) -> int:
        try:
            return self._path.stat().st_size
        except OSError:
            return 0  # `sync` reports it

    def _checkpoint(self) -> None:
        with closing(sqlite3.connect(self._database)) as connection:
            connection.execute("PRAGMA checkpoint_fullfsync = ON")
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _flush_to_disk(descriptor: int) -> None:
    # On macOS, fsync stops at the drive's own cache. Not every file system there can do more.
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):
            fcntl.fcntl(descriptor, full)
            return
    os.fsync(descriptor)
