"""Putting many files in place, all or none. Everything here blocks.

The new files are first written whole in a folder beside the checkout. From then on there are only
renames, which need no room on the disk, and which can be undone from what that folder holds.
"""

import json
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from attrs import astuple, frozen

from kanna_ls.changes.size_limits import folders_of
from kanna_ls.changes.snapshot import is_file_in


class UntrackedConflict(Exception):
    """Files that git does not track stand where new ones would go. It is given their paths."""


class EditedMeanwhile(Exception):
    """A file is no longer as the snapshot found it."""


@frozen
class _Step:
    path: str
    has_old: bool
    # What tells the new file from a later edit of it. None: the path is deleted.
    stamp: str | None


def _stamp(path: Path) -> str:
    status = path.lstat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"


@frozen
class AtomicSwap:
    root: Path
    folder: Path

    @property
    def incoming(self) -> Path:
        return self.folder / "new"

    @property
    def _journal(self) -> Path:
        return self.folder / "journal.json"

    def _outgoing(self, number: int) -> Path:
        return self.folder / "old" / str(number)

    def open(self) -> None:
        """Make the folder, before the snapshot. A younger file then counts as edited meanwhile."""
        self.folder.mkdir(mode=0o700)
        self.incoming.mkdir()
        (self.folder / "old").mkdir()
        (self.folder / ".gitignore").write_text("*\n")

    def run(self, old: Sequence[str], new: Sequence[str]) -> None:
        """Take away the files `old`, and bring in `new` from `incoming`. Roll back if it raises."""
        had, brought = set(old), set(new)
        for path in had & brought:
            self._inherit_mode(path)
        steps = [_Step(path, True, None) for path in old if path not in brought]
        deletions = len(steps)
        steps += [_Step(path, path in had, _stamp(self.incoming / path)) for path in new]
        folders = {folder for path in new for folder in folders_of(path)}
        to_make = sorted(folder for folder in folders if not (self.root / folder).is_dir())
        draft = self.folder / "draft.json"
        draft.write_text(json.dumps([[astuple(step) for step in steps], to_make]))
        draft.rename(self._journal)

        opened = (self.folder / ".gitignore").stat().st_ctime_ns
        for number, step in enumerate(steps[:deletions]):
            self._move_out(number, step.path, opened)
        if blocked := {place for path in brought - had if (place := self._obstacle(path))}:
            raise UntrackedConflict(*sorted(blocked))
        for number, step in enumerate(steps[deletions:], start=deletions):
            if step.has_old:
                self._move_out(number, step.path, opened)
            self._move_in(self.incoming / step.path, step.path)
        for step in steps[:deletions]:
            self._drop_empty_folders(step.path)

    def roll_back(self) -> None:
        """Undo `run` from any point, also twice. A file that was edited since is left alone."""
        try:
            rows, made = json.loads(self._journal.read_text())
        except FileNotFoundError:
            return
        for number, step in reversed([(number, _Step(*row)) for number, row in enumerate(rows)]):
            if is_file_in(self.root, step.path) and _stamp(self.root / step.path) == step.stamp:
                (self.root / step.path).unlink()
            if os.path.lexists(self._outgoing(number)):
                with suppress(UntrackedConflict):
                    self._move_in(self._outgoing(number), step.path)
        for folder in reversed(made):
            with suppress(OSError):  # It was never made, or somebody has put a file in it.
                (self.root / folder).rmdir()
        self._journal.unlink()

    def close(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def _inherit_mode(self, path: str) -> None:
        """Give the new file the old one's permissions, of which git knows only one bit."""
        old, new = (self.root / path).lstat(), (self.incoming / path).lstat()
        if stat.S_ISREG(old.st_mode) and stat.S_ISREG(new.st_mode):
            with open(self.incoming / path, "rb") as file:
                os.fsync(file)  # It is about to be the only copy of the user's edits.
            mode = old.st_mode & 0o777
            if (old.st_mode ^ new.st_mode) & stat.S_IXUSR:
                mode = mode & 0o666 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
            (self.incoming / path).chmod(mode)

    def _move_out(self, number: int, path: str, opened: int) -> None:
        if not is_file_in(self.root, path) or (self.root / path).lstat().st_ctime_ns >= opened:
            raise EditedMeanwhile(path)
        (self.root / path).rename(self._outgoing(number))

    def _obstacle(self, path: str) -> str | None:
        for folder in folders_of(path):
            place = self.root / folder
            if place.is_symlink() or (place.exists() and not place.is_dir()):
                return folder.removesuffix("/")
        return None if _is_vacant(self.root / path) else path

    def _move_in(self, source: Path, path: str) -> None:
        if obstacle := self._obstacle(path):
            raise UntrackedConflict(obstacle)
        target = self.root / path
        if target.is_dir():
            for folder, _, _ in os.walk(target, topdown=False):
                os.rmdir(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)

    def _drop_empty_folders(self, path: str) -> None:
        with suppress(OSError):  # The first that is not empty ends it.
            for folder in reversed(list(folders_of(path))):
                (self.root / folder).rmdir()


def _is_vacant(place: Path) -> bool:
    """Return whether nothing is there, or only empty folders."""
    if place.is_symlink():
        return False
    return all(map(_is_vacant, place.iterdir())) if place.is_dir() else not place.exists()
