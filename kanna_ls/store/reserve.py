"""A file that holds some space back, so that on a full disk a host starts and removes a job."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

# Enough for a start, or for a removal. A part at a time, since jobs may take what is left over.
PART_BYTES = 1 << 20
_BYTES = 4 * PART_BYTES


class Reserve:
    def __init__(self, database: Path) -> None:
        self._path = database.with_name("reserve")

    def is_disk_full(self, parts: int = 1) -> bool:
        return shutil.disk_usage(self._path.parent).free < parts * PART_BYTES

    def draw(self) -> None:
        """Give a part back to the disk, if that is full."""
        with suppress(OSError):  # There is none, and the write that follows says why it fails.
            if self.is_disk_full():
                os.truncate(self._path, max(self._path.stat().st_size - PART_BYTES, 0))

    def refill(self) -> None:
        """Make it whole, if the disk has room to spare. This blocks."""
        with suppress(OSError), self._path.open("ab") as file:  # Then the next refill does.
            if shutil.disk_usage(self._path.parent).free > 2 * _BYTES:
                # Zeros would take no space on a disk that compresses.
                file.write(os.urandom(max(_BYTES - file.tell(), 0)))
