"""The disk as a scan sees it: what is missing or unreadable is simply not there."""

import json
import logging
import os
import stat
from typing import Any

from attrs import Factory, define

log = logging.getLogger(__name__)

_JSON_BYTES = 16 << 20


@define
class RecordingFs:
    """A reader of the disk that notes where it has looked, which is what has to be watched."""

    listed: list[str] = Factory(list)
    sought: list[str] = Factory(list)

    def status(self, path: str) -> os.stat_result | None:
        self.sought.append(path)
        return _status(path)

    def is_folder(self, path: str) -> bool:
        status = self.status(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def entries(self, folder: str) -> list[tuple[str, os.stat_result]]:
        """Names in order, with the status of what each leads to."""
        self.sought.append(folder)
        try:
            with os.scandir(folder) as entries:
                names = sorted((entry.name, entry.is_symlink()) for entry in entries)
        except (OSError, ValueError):
            return []
        self.listed.append(folder)
        return [
            (name, status)
            for name, is_link in names
            if name.isprintable()
            and (status := (self.status if is_link else _status)(f"{folder}/{name}"))
        ]

    def json(self, path: str) -> dict[str, Any] | None:
        """Read a file that holds a JSON object. None for any other."""
        if self.status(path) is None:
            return None
        try:
            value = json.loads(read_start(path, _JSON_BYTES))
        except (OSError, ValueError, RecursionError) as error:
            log.debug("Skipped %s: %s", path, error)
            return None
        return value if isinstance(value, dict) else None


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (OSError, ValueError):
        return None


def read_start(path: str | os.PathLike[str], limit: int) -> bytes:
    """Read at most `limit` bytes. Raises `OSError` for a pipe or a device, which might hang."""
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(f"{path} is not a regular file")
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        return file.read(limit) or b""


def to_text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def section(data: object, key: str) -> dict[str, Any]:
    """The JSON object under `key`. Anything of another shape counts as empty."""
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, dict) else {}
