"""What a sandboxed process sees of the disk, as bubblewrap's arguments. All of this blocks.

The whole disk is there, read-only. Folders are hidden on top of that, and what is needed from a
hidden one is shown again. The deeper mount always wins.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from attrs import frozen

_MOST_LINKS = 40
_ROOT = Path("/")


class _Kind(Enum):
    # An empty folder, or for a file /dev/null. It cannot be written.
    HIDDEN = auto()
    # An empty folder in memory, gone when the process ends.
    SCRATCH = auto()
    # One of the job's own folders stands in its place.
    REPLACED = auto()
    READ = auto()
    WRITE = auto()
    LINK = auto()


@frozen
class _Mount:
    kind: _Kind
    # The folder or file outside, or a link's text.
    source: str = ""


class MountPlan:
    """The mounts of one sandboxed process.

    Hide and replace first, then say what may be written, and last what is to be shown.
    """

    def __init__(self) -> None:
        self._mounts = {_ROOT: _Mount(_Kind.READ, "/")}
        self._always_hidden: set[Path] = set()
        self._writable: set[Path] = set()
        self._absent: set[Path] = set()
        self._links: dict[Path, str] = {}

    def hide(self, path: Path) -> None:
        real = Path(os.path.realpath(path))
        # bubblewrap fails on a path that is missing, or a link.
        if real != _ROOT and os.path.exists(real):
            self._mounts[real] = _Mount(_Kind.HIDDEN)

    def keep_hidden(self, path: Path) -> None:
        """Hide a path even if it is asked for later. What lies in it can still be shown."""
        self.hide(path)
        self._always_hidden.add(Path(os.path.realpath(path)))

    def scratch(self, path: Path) -> None:
        if os.path.isdir(path):
            self._mounts[Path(os.path.realpath(path))] = _Mount(_Kind.SCRATCH)

    def replace(self, path: Path, own: Path) -> None:
        links, real = _follow(path)
        if real != _ROOT:
            own.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._mounts[real] = _Mount(_Kind.REPLACED, str(own))
            self._links |= links

    def share(self, path: Path, *, writable: bool) -> None:
        """Mount a real folder that runs may write, though perhaps not this process."""
        links, real = _follow(path)
        if (
            os.path.exists(real)
            and real not in self._always_hidden
            and not self._any_is_writable(links)
        ):
            self._mounts[real] = _Mount(_Kind.WRITE if writable else _Kind.READ, str(real))
            self._writable.add(real)
            self._links |= links

    def show(self, path: Path) -> None:
        """Make a path readable under this name, with every link on the way."""
        links, real = _follow(path)
        if self._any_is_writable([*links, real]) or real in self._always_hidden:
            return
        if not os.path.exists(real):
            self._absent.add(real)
            return
        self._links |= links
        if not self.shows(real):
            self._mounts[real] = _Mount(_Kind.READ, str(real))

    def substitute(self, path: Path, file: Path) -> None:
        """Show `file`, read-only, under another name."""
        self._mounts[Path(os.path.realpath(path.parent), path.name)] = _Mount(_Kind.READ, str(file))

    def shows(self, path: Path) -> bool:
        mount = self._mounts.get(path) or self._mounts[self._mount_above(path)]
        return mount.kind in (_Kind.READ, _Kind.WRITE)

    def is_writable_by_runs(self, path: Path) -> bool:
        """Whether a run could replace the path or a link on the way, which might lead anywhere."""
        links, real = _follow(path)
        return self._any_is_writable([*links, real])

    def covers(self, folder: Path) -> bool:
        """Whether showing this real folder would undo the hiding of it, or of one within."""
        return any(
            mount.kind in (_Kind.HIDDEN, _Kind.SCRATCH, _Kind.REPLACED) and _lies_in(path, folder)
            for path, mount in self._mounts.items()
        )

    def arguments(self) -> list[str]:
        """Return bubblewrap's arguments, and make the job's own folders ready to be mounted on."""
        for link, text in self._links.items():
            if not self.shows(link):
                self._mounts[link] = _Mount(_Kind.LINK, text)
        for path in self._absent:
            # An earlier start may have left an empty mount point there, or a run its own settings.
            if own := self._in_own_folder(path):
                _remove(own)
        for path in sorted(self._mounts, key=lambda each: each.parts):
            # No mount point can be made on the real disk.
            if self.shows(path.parent) and not os.path.lexists(path):
                del self._mounts[path]
            else:
                self._keep_mount_point_shallow(path)

        words: list[str] = []
        last: list[str] = []
        for path in sorted(self._mounts, key=lambda each: each.parts):
            mount, own = self._mounts[path], self._in_own_folder(path)
            is_file = os.path.exists(named := mount.source or path) and not os.path.isdir(named)
            if own and not _is_ready(own, mount, is_file=is_file):
                _remove(own)
            match mount.kind:
                case _Kind.HIDDEN if is_file:
                    words += ["--ro-bind", "/dev/null", str(path)]
                case _Kind.HIDDEN:
                    words += ["--tmpfs", str(path)]
                    last += ["--remount-ro", str(path)]
                case _Kind.SCRATCH:
                    words += ["--tmpfs", str(path)]
                case _Kind.REPLACED | _Kind.WRITE:
                    words += ["--bind", mount.source, str(path)]
                case _Kind.READ:
                    words += ["--ro-bind", mount.source, str(path)]
                case _Kind.LINK if own:
                    with suppress(FileExistsError):
                        own.symlink_to(mount.source)
                case _Kind.LINK:
                    words += ["--symlink", mount.source, str(path)]
            if path == _ROOT:
                words += ["--dev", "/dev", "--proc", "/proc"]
        return words + last

    def _keep_mount_point_shallow(self, path: Path) -> None:
        """Keep mount points to the top level of the job's own folders.

        A run can put links in those folders, and bubblewrap would follow one on its way to a
        deeper mount point. So the way there goes through a scratch folder.
        """
        above = self._mount_above(path)
        if self._mounts[above].kind is _Kind.REPLACED and path.parent != above:
            self._mounts[above / path.relative_to(above).parts[0]] = _Mount(_Kind.SCRATCH)

    def _in_own_folder(self, path: Path) -> Path | None:
        """Return a path's place on the real disk, if it lies directly in a job's own folder."""
        parent = self._mounts.get(path.parent)
        return Path(parent.source, path.name) if parent and parent.kind is _Kind.REPLACED else None

    def _mount_above(self, path: Path) -> Path:
        return next((each for each in path.parents if each in self._mounts), _ROOT)

    def _any_is_writable(self, paths: Iterable[Path]) -> bool:
        return any(_lies_in(path, folder) for path in paths for folder in self._writable)


def _lies_in(path: Path, folder: Path) -> bool:
    # `is_relative_to` takes ten times as long, and each start asks this a hundred times.
    return path.parts[: len(folder.parts)] == folder.parts


def _follow(path: Path) -> tuple[dict[Path, str], Path]:
    """Return each link on the way to a path, with its text, and the real path at the end."""
    links: dict[Path, str] = {}
    real, rest = "/", list(reversed(path.parts[1:]))
    for _ in range(_MOST_LINKS):
        while rest:
            step = os.path.normpath(f"{real.rstrip('/')}/{rest.pop()}")
            if os.path.islink(step):
                links[Path(step)] = text = os.readlink(step)
                real = "/" if os.path.isabs(text) else real
                rest += reversed(text.strip("/").split("/"))
                break
            real = step
        else:
            return links, Path(real)
    return {}, _ROOT


def _is_ready(own: Path, mount: _Mount, *, is_file: bool) -> bool:
    if own.is_symlink():
        return mount.kind is _Kind.LINK and os.readlink(own) == mount.source
    return mount.kind is not _Kind.LINK and (own.is_file() if is_file else own.is_dir())


def _remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            delete_folder(path)
        else:
            path.unlink()


def delete_folder(folder: Path) -> None:
    """Delete a folder, also one that holds read-only folders, as Go's cache does."""
    for _, names, _, parent in os.fwalk(folder):
        for name in names:
            # Not through a link, which Linux refuses in one of these ways.
            with suppress(OSError, ValueError, NotImplementedError):
                os.chmod(name, 0o700, dir_fd=parent, follow_symlinks=False)
    shutil.rmtree(folder)
