"""What the disk has for an `@path` that is being typed. All of it blocks."""

import os
from itertools import islice
from pathlib import Path

from kanna_ls.catalog.disk import read_start, to_text
from kanna_ls.composer.completion_items import Completion
from kanna_ls.composer.mentions import Mention, line_completions, path_completions

MOST_FILES = 20_000
_FILE_BYTES = 8 << 20


def offers_for(mention: Mention, project: Path, files: list[str]) -> list[Completion]:
    try:
        if mention.lines is not None:
            text = to_text(read_start(project / os.path.expanduser(mention.path), _FILE_BYTES))
            return (
                []
                if "\0" in text
                else line_completions(mention, text.removesuffix("\n").split("\n"))
            )
        folder = mention.path[: mention.path.rfind("/") + 1]
        with os.scandir(project / os.path.expanduser(folder)) as entries:
            beside = [folder + e.name + "/" * e.is_dir() for e in islice(entries, MOST_FILES)]
    except (OSError, ValueError):
        beside = []  # it is half typed, or a part of a longer path
    return path_completions(mention, beside, files) if mention.lines is None else []


def walk(project: Path) -> list[str]:
    """List the files of a project that git cannot list."""
    found: list[str] = []
    for visited, (folder, folders, names) in enumerate(os.walk(project)):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        found += (os.path.relpath(os.path.join(folder, name), project) for name in names)
        if len(found) + visited > MOST_FILES:
            break
    return found
