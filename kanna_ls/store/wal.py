"""Getting the write-ahead log onto the disk, and into the database file. It runs in a thread."""

import fcntl
import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

# Small, since a commit that comes during a checkpoint waits for it.
CHECKPOINT_BYTES = 2 << 20


class Wal:
    def __init__(self, database: Path) -> None:
        self._database = database
        # Before SQLite 3.51.3, a commit on one connection during a checkpoint on another can
        # corrupt the database. So each holds this.
        self.writing = threading.Lock()
        self.wants_checkpoint = False

    def sync(self) -> None:
        # Not the database file: closing a descriptor of that would drop SQLite's locks.
        with open(f"{self._database}-wal", "rb") as wal:
            _flush_to_disk(wal.fileno())
            size = os.fstat(wal.fileno()).st_size
        if size > CHECKPOINT_BYTES or self.wants_checkpoint:
            self.wants_checkpoint = False
            with self.writing, closing(sqlite3.connect(self._database)) as connection:
                connection.execute("PRAGMA checkpoint_fullfsync = ON")
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _flush_to_disk(descriptor: int) -> None:
    # On macOS, fsync stops at the drive's own cache. Not every file system there can do more.
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full)
            return
        except OSError:
            pass
    os.fsync(descriptor)
