"""Between URIs and paths."""

import os
from pathlib import Path
from urllib.parse import unquote


def path_of(uri: str) -> str | None:
    """With its symlinks, as the client knows it."""
    scheme, _, rest = uri.partition(":")
    path = unquote("/" + rest.removeprefix("//").partition("/")[2], errors="surrogateescape")
    return os.path.normpath(path) if scheme == "file" and "\0" not in path else None


def is_within(path: str, folder: str) -> bool:
    return Path(path).is_relative_to(folder)
