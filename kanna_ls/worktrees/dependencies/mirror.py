"""A program that makes folders equal to others, copying only what differs.

A manifest holds the inode, size and ctime that each file had on both sides when they were last
equal. No program can set a ctime, so a run cannot hide an edit. A manifest that is missing or out
of date only causes more copying. Nothing is ever hard-linked, or written through a link.

Its last argument is the manifest, and it reads a `Request` as JSON. It runs in a process of its
own, where it holds up no event loop and can be cancelled, and it uses only the standard library so
as to start quickly.
"""

import json
import marshal
import os
import re
import shutil
import stat
import sys
import time
from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Literal, TypedDict

from kanna_ls.worktrees.dependencies.relocation import Relocation, is_left_out, is_rewritten


class Pair(TypedDict):
    source: str
    target: str
    # Whether the copy is relocated and lacks credentials. Otherwise it is exact.
    relocate: bool


class Request(TypedDict):
    # `digest` copies nothing, and prints a hash that changes when a source does.
    action: Literal["copy", "digest"]
    pairs: list[Pair]
    moves: dict[str, str]


# Signatures by path, which is empty for the top and otherwise starts with a slash.
# A folder's is negative.
Listing = dict[str, int]
# What differs from a listing. None stands for a path that has gone.
Changes = dict[str, int | None]

# A ctime moves in steps, so a second edit within this time of the first might not show.
_TICK_SECONDS = 0.02
_CHUNK_BYTES = 1 << 20
# Below this many files, another process costs more than it saves.
_MANY_FILES = 500
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# Running the tests writes these, which is no change of the dependencies.
_CACHE = re.compile(r"/(?:__pycache__|\.cache|\.vite[^/]*|\.tmp)(?:/|$)")


def _signature(status: os.stat_result) -> int:
    number = abs(hash((status.st_ino, status.st_ctime_ns, status.st_size)))
    return ~number if stat.S_ISDIR(status.st_mode) else number


def _suspects(top: str, known: Listing) -> Iterator[str]:
    """Yield the known paths that may have changed. This loop is most of a later copy's time."""
    try:
        folder = os.open(top, _OPEN | os.O_DIRECTORY)
    except OSError:
        yield from known
        return
    for path, signature in known.items():
        try:
            it = os.lstat(path[1:] or ".", dir_fd=folder)
        except OSError:
            yield path
            continue
        # As `_signature`, without the cost of a call.
        number = abs(hash((it.st_ino, it.st_ctime_ns, it.st_size)))
        if number != signature and ~number != signature:
            yield path
    os.close(folder)


def _scan(top: str, known: Listing, *, is_ours: bool) -> Changes:
    """Return what has changed in a file or folder. One of ours is made writable on the way.

    As with git's index, a folder is listed only if its own ctime has moved.
    """
    changes: Changes = {}
    gone_folders: set[str] = set()

    def visit(path: str) -> None:
        try:
            status = os.lstat(top + path)
            is_folder = stat.S_ISDIR(status.st_mode)
            if is_folder and is_ours:
                _make_writable(top + path)
            is_recent = 0 <= time.time() - status.st_ctime < _TICK_SECONDS
            changes[path] = -is_folder if is_recent and not is_ours else _signature(status)
            names = os.listdir(top + path) if is_folder else []
        except (FileNotFoundError, NotADirectoryError):
            changes[path], is_folder, names = None, False, []
        if known.get(path, 0) < 0 and not is_folder:
            gone_folders.add(path)
        for name in names:
            if f"{path}/{name}" not in known:
                visit(f"{path}/{name}")

    # Parents sort first. What lay in a folder must not be looked for behind a link of its name.
    for path in sorted(_suspects(top, known)) if known else [""]:
        if gone_folders.isdisjoint(_parents(path)):
            visit(path)
    if gone_folders:
        changes |= {path: None for path in known if not gone_folders.isdisjoint(_parents(path))}
    return changes


def _make_writable(folder: str) -> None:
    """Go's module cache is read-only, and a run may lock a folder."""
    if (mode := os.lstat(folder).st_mode) & 0o700 != 0o700:
        os.chmod(folder, mode | 0o700)


def _parents(path: str) -> Iterator[str]:
    while path:
        path = path.rpartition("/")[0]
        yield path


def _apply(changes: Changes, listing: Listing) -> None:
    for path, signature in changes.items():
        if signature is None:
            listing.pop(path, None)
        else:
            listing[path] = signature


@contextmanager
def _in_parallel(work: Callable[[], list[Changes]]) -> Iterator[list[Changes]]:
    """Do the work in a second process. The list holds its result once the block has ended."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as pipe:
                try:
                    pipe.write(marshal.dumps(work()))
                except OSError as error:
                    pipe.write(marshal.dumps(str(error)))
        finally:
            if failure := sys.exception():
                print(repr(failure), file=sys.stderr, flush=True)
            os._exit(0)
    os.close(writing)
    result: list[Changes] = []
    with open(reading, "rb") as pipe:
        yield result
        answer = marshal.loads(pipe.read())
    os.waitpid(child, 0)
    if isinstance(answer, str):
        raise OSError(answer)
    result += answer


class _Copier:
    def __init__(self, pair: Pair, relocation: Relocation) -> None:
        self._source, self._target = pair["source"], pair["target"]
        self._relocation = relocation if pair["relocate"] else None

    def update(self, source: Listing, target: Listing, stale: set[str]) -> None:
        """Make the `stale` paths of the target equal to the source, and update its listing."""
        left_out = self._left_out(stale)
        wanted = sorted(path for path in stale - left_out if path in source)
        folders = [path for path in wanted if source[path] < 0]
        files = [path for path in wanted if source[path] >= 0]
        kept = {path for path in folders if target.get(path, 0) < 0}
        parents = {path.rpartition("/")[0] for path in stale if path}
        parents = {path for path in parents if target.get(path, 0) < 0}
        for path in parents:
            _make_writable(self._target + path)
        # Children sort after their parents, so this order empties a folder before removing it.
        for path in sorted((stale & target.keys()) - kept, reverse=True):
            (shutil.rmtree if target.pop(path) < 0 else os.unlink)(self._target + path)
        for path in folders:
            with suppress(FileNotFoundError):
                mode = stat.S_IMODE(os.lstat(self._source + path).st_mode) | 0o700
                (os.chmod if path in kept else os.mkdir)(self._target + path, mode)
        if len(files) >= _MANY_FILES:
            half = len(files) // 2
            with _in_parallel(lambda: [self._copy_all(files[half:])]) as others:
                _apply(self._copy_all(files[:half]), target)
            _apply(others[0], target)
        else:
            _apply(self._copy_all(files), target)
        for path in {*folders, *(parents & target.keys())}:
            with suppress(FileNotFoundError):
                target[path] = _signature(os.lstat(self._target + path))

    def _left_out(self, paths: set[str]) -> set[str]:
        if not self._relocation:
            return set()

        @cache
        def is_excluded(path: str) -> bool:
            return bool(path) and (is_left_out(path) or is_excluded(path.rpartition("/")[0]))

        return set(filter(is_excluded, paths))

    def _copy_all(self, paths: list[str]) -> Changes:
        copied: Changes = {}
        for path in paths:
            with suppress(FileNotFoundError):  # The user's tools are at work.
                if status := self._copy(path):
                    copied[path] = _signature(status)
        return copied

    def _copy(self, path: str) -> os.stat_result | None:
        source, copy = self._source + path, self._target + path
        status = os.lstat(source)
        if stat.S_ISLNK(status.st_mode):
            text = self._relocation.link(source, copy) if self._relocation else os.readlink(source)
            os.symlink(text, copy)
            return os.lstat(copy)
        if not stat.S_ISREG(status.st_mode):
            return None
        reading = os.open(source, _OPEN)
        writing = os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode & 0o777)
        try:
            if self._relocation and is_rewritten(path):
                with open(reading, "rb", closefd=False) as file:
                    _write(writing, self._relocation.file(path, file.read()))
            else:
                while chunk := os.read(reading, min(status.st_size + 1, _CHUNK_BYTES)):
                    _write(writing, chunk)
            # Python's compiled files are valid only beside a source with the same time.
            os.utime(writing, ns=(status.st_atime_ns, status.st_mtime_ns))
            return os.fstat(writing)
        finally:
            os.close(reading)
            os.close(writing)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def _make_parents(path: str) -> None:
    if not os.path.isdir(parent := os.path.dirname(path)):
        _make_parents(parent)
        os.mkdir(parent, 0o755)


def _copy(request: Request, file: str, known: dict[str, Listing]) -> None:
    pairs, listings = request["pairs"], dict[str, Listing]()

    def listing(pair: Pair, end: Literal["source", "target"]) -> Listing:
        # Both sides' listings must come from one copy, though it may have gone the other way.
        name = "\0".join([*sorted((pair["source"], pair["target"])), pair[end]])
        return listings.setdefault(name, known.get(name, {}))

    def scan(end: Literal["source", "target"]) -> list[Changes]:
        return [_scan(it[end], listing(it, end), is_ours=end == "target") for it in pairs]

    with _in_parallel(lambda: scan("source")) as in_sources:
        in_targets = scan("target")
    if not any(in_sources) and not any(in_targets):
        return
    relocation = Relocation(request["moves"])
    for pair, in_source, in_target in zip(pairs, in_sources, in_targets, strict=True):
        source, target = listing(pair, "source"), listing(pair, "target")
        _apply(in_source, source)
        _apply(in_target, target)
        _make_parents(pair["target"])
        _Copier(pair, relocation).update(source, target, {*in_source, *in_target})
    packed = {name: _pack(each) for name, each in listings.items()}
    # Replacing a file makes ext4 write it out at once. One that is cut short counts as missing.
    with suppress(FileNotFoundError):
        os.unlink(file)
    with open(file, "xb") as manifest:
        copied_at = _touch(manifest.fileno())
        manifest.write(marshal.dumps((request["moves"], packed)))
        # Until the disk's clock has moved on, an edit of a copy might leave its ctime as it is.
        deadline = time.monotonic() + _TICK_SECONDS
        while _touch(manifest.fileno()) == copied_at and time.monotonic() < deadline:
            time.sleep(0.001)


def _touch(descriptor: int) -> int:
    """Make a file private, and return the ctime that this has given it."""
    os.fchmod(descriptor, 0o600)
    return os.fstat(descriptor).st_ctime_ns


def _pack(listing: Listing) -> tuple[str, bytes]:
    """Return a listing in a form that is quicker to store than a dictionary."""
    return "\0".join(listing), array("q", listing.values()).tobytes()


def _unpack(paths: str, signatures: bytes) -> Listing:
    return dict(zip(paths.split("\0"), array("q", signatures), strict=False))


def _read_manifest(file: str) -> tuple[dict[str, str] | None, dict[str, Listing]]:
    """Return the moves and the listings of the last copy."""
    with suppress(FileNotFoundError, EOFError, ValueError, TypeError), open(file, "rb") as stored:
        moves, packed = marshal.loads(stored.read())
        return moves, {name: _unpack(*each) for name, each in packed.items()}
    return None, {}


def _digest(request: Request) -> str:
    import hashlib  # A copy would wait for it.

    time.sleep(_TICK_SECONDS)  # So that nothing which was there at the start counts as recent.
    files = [
        sorted(
            (path, signature)
            for path, signature in _scan(each["source"], {}, is_ours=False).items()
            if signature is not None and signature >= 0 and not _CACHE.search(path)
        )
        for each in request["pairs"]
    ]
    return hashlib.sha256(json.dumps([request["pairs"], files]).encode()).hexdigest()


def main() -> None:
    os.umask(0)  # A copy has the mode of its original.
    try:
        # First, since the request may have to wait for git.
        moves, known = _read_manifest(file := sys.argv[-1])
        request: Request = json.load(sys.stdin)
        if request["action"] == "digest":
            print(_digest(request), flush=True)
        else:
            _copy(request, file, known if moves == request["moves"] else {})
    except OSError as error:
        sys.exit(str(error))
    os._exit(0)  # Python would take some milliseconds to free what it has.
