"""Reads files that may be missing or unreadable, which for an agent or a build are not there."""

from contextlib import suppress
from pathlib import Path


def text_of(file: Path, limit: int | None = None) -> str:
    """Return a regular file's text, up to `limit` characters, or else nothing. Blocks."""
    with suppress(OSError):
        if file.is_file():  # A pipe would hang.
            with file.open(encoding="utf-8-sig", errors="replace") as opened:
                return opened.read(limit)
    return ""
