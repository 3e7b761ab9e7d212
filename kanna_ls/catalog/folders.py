"""Find the files in a `skills` or `commands` folder."""

import os
import stat
from collections import deque
from collections.abc import Iterator
from typing import Literal, NamedTuple

from kanna_ls.catalog.disk import RecordingFs
from kanna_ls.catalog.header import Header, read_header

# A link from `commands` to some vast tree must not hang the picker. The nearest folders come first.
_MOST_FOLDERS = 2_000


class CommandSource(NamedTuple):
    source: Literal["user", "project", "plugin"]
    available: bool
    # "name:" for a plugin.
    prefix: str = ""


class CommandFile(NamedTuple):
    """A skill's or command's file. It is all tuples, since a rescan builds and hashes thousands."""

    origin: CommandSource
    kind: Literal["command", "skill"]
    # As its place on disk gives it.
    name: str
    path: str
    # The same for every link to one file.
    identity: tuple[int, int]
    header: Header


def skills_in(disk: RecordingFs, folder: str, origin: CommandSource) -> Iterator[CommandFile]:
    for name, status in disk.entries(folder):
        if stat.S_ISDIR(status.st_mode):
            yield from skill_at(disk, f"{folder}/{name}", origin)


def skill_at(disk: RecordingFs, folder: str, origin: CommandSource) -> list[CommandFile]:
    path = f"{folder}/SKILL.md"
    return _found(origin, "skill", os.path.basename(folder), path, disk.status(path))


def command_at(disk: RecordingFs, path: str, name: str, origin: CommandSource) -> list[CommandFile]:
    return _found(origin, "command", name, path, disk.status(path))


def commands_in(disk: RecordingFs, top: str, origin: CommandSource) -> Iterator[CommandFile]:
    """Find the commands in a folder. `a/b.md` is `a:b`, and a folder with a `SKILL.md` is one."""
    if (top_status := disk.status(top)) is None:
        return
    visited = {(top_status.st_dev, top_status.st_ino)}
    pending = deque([(top, "")])
    while pending:
        folder, prefix = pending.popleft()
        files = []
        for name, status in disk.entries(folder):
            if not stat.S_ISDIR(status.st_mode):
                if name.endswith(".md"):
                    files.append((name, status))
            elif (status.st_dev, status.st_ino) not in visited and len(visited) < _MOST_FOLDERS:
                visited.add((status.st_dev, status.st_ino))
                pending.append((f"{folder}/{name}", f"{prefix}{name}:"))
        if whole := next((file for file in files if file[0].lower() == "skill.md"), None):
            name = prefix[:-1] or os.path.basename(top)
            yield from _found(origin, "command", name, f"{folder}/{whole[0]}", whole[1])
        else:
            for name, status in files:
                yield from _found(origin, "command", prefix + name[:-3], f"{folder}/{name}", status)


def is_typeable(name: str) -> bool:
    return bool(name) and name.isprintable() and " " not in name


def _found(
    origin: CommandSource,
    kind: Literal["command", "skill"],
    name: str,
    path: str,
    status: os.stat_result | None,
) -> list[CommandFile]:
    name = name and origin.prefix + name
    if status and is_typeable(name) and (header := read_header(path, status)):
        return [CommandFile(origin, kind, name, path, (status.st_dev, status.st_ino), header)]
    return []
