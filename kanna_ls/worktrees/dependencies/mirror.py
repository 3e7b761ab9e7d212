"""A program that makes folders equal to others, copying only what differs.

A manifest holds the inode, size and ctime that each file had on both sides when they were last
equal. No program can set a ctime, so a run cannot hide an edit. A manifest that is missing or out
of date only causes more copying. Nothing is ever hard-linked, or written through a link.

It reads a `Request` as JSON. It runs in a process of its own, where it holds up no event loop and
can be cancelled, and it uses only the standard library so as to start quickly.
"""

import hashlib
import json
import marshal
import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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
    manifest: str


# By path, which is empty for the top and otherwise starts with a slash.
# A folder's signature is its negated mode. Any other is a hash that is not negative.
Listing = dict[str, int]

_CHUNK_BYTES = 1 << 20
# Below this many files, another process costs more than it saves.
_MANY_FILES = 500
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
# Running the tests writes these, which is no change of the dependencies.
_CACHE = re.compile(r"/(?:__pycache__|\.cache|\.vite[^/]*|\.tmp)(?:/|$)")


def _signature(status: os.stat_result) -> int:
    if stat.S_ISDIR(status.st_mode):
        return -(stat.S_IMODE(status.st_mode) | 0o700)
    return abs(hash((status.st_ino, status.st_ctime_ns, status.st_size)))


def _scan(top: str, *, is_ours: bool) -> Listing:
    """List a file or a folder, parents first. A folder of ours is made writable on the way."""
    listing: Listing = {}

    def visit(path: str, status: os.stat_result) -> None:
        if is_ours and status.st_mode & 0o700 != 0o700:
            os.chmod(top + path, stat.S_IMODE(status.st_mode) | 0o700)
        folder = os.open(top + path, _OPEN | os.O_DIRECTORY)
        try:
            for entry in list(os.scandir(folder)):
                try:
                    inner, found = f"{path}/{entry.name}", entry.stat(follow_symlinks=False)
                    listing[inner] = signature = _signature(found)
                    if signature < 0:
                        visit(inner, found)
                except FileNotFoundError:
                    continue  # The user's tools are at work. The next copy catches up.
        finally:
            os.close(folder)

    with suppress(FileNotFoundError):
        status = os.lstat(top)
        listing[""] = _signature(status)
        if listing[""] < 0:
            visit("", status)
    return listing


@contextmanager
def _in_parallel(work: Callable[[], list[Listing]]) -> Iterator[list[Listing]]:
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
    result: list[Listing] = []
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

    def update(self, source: Listing, target: Listing, known: dict[str, Listing]) -> None:
        """Make the target equal to the source, and bring its listing up to date."""
        was_source, was_target = known.get(self._source, {}), known.get(self._target, {})
        stale = [
            path
            for path, signature in source.items()
            if was_source.get(path) != signature or was_target.get(path, 0) != target.get(path)
        ]
        # Children sort after their parents, so this order empties a folder before removing it.
        for path in sorted(target.keys() - source.keys(), reverse=True):
            self._remove(path, target)
        files, left_out = [], set()
        for path in stale:
            if self._relocation and (is_left_out(path) or path.rpartition("/")[0] in left_out):
                left_out.add(path)
            elif source[path] < 0:
                self._make_folder(path, source[path], target)
            else:
                self._remove(path, target)
                files.append(path)
        for path in sorted(target.keys() & left_out, reverse=True):
            self._remove(path, target)
        if len(files) >= _MANY_FILES:
            half = len(files) // 2
            with _in_parallel(lambda: [self._copy_all(files[half:])]) as others:
                target |= self._copy_all(files[:half])
            target |= others[0]
        else:
            target |= self._copy_all(files)

    def _remove(self, path: str, target: Listing) -> None:
        if path not in target:
            return
        with suppress(FileNotFoundError):
            (shutil.rmtree if target.pop(path) < 0 else os.unlink)(self._target + path)

    def _make_folder(self, path: str, signature: int, target: Listing) -> None:
        if target.get(path, 0) < 0:
            os.chmod(self._target + path, -signature)
        else:
            self._remove(path, target)
            os.mkdir(self._target + path, -signature)
        target[path] = signature

    def _copy_all(self, paths: list[str]) -> Listing:
        copied = {}
        for path in paths:
            with suppress(FileNotFoundError):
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


def _copy(request: Request) -> None:
    pairs, file = request["pairs"], request["manifest"]
    with _in_parallel(lambda: [_scan(each["source"], is_ours=False) for each in pairs]) as sources:
        targets = [_scan(each["target"], is_ours=True) for each in pairs]
        known = _read_manifest(file, request["moves"])
    listings: dict[str, Listing] = {}
    relocation = Relocation(request["moves"])
    for pair, source, target in zip(pairs, sources, targets, strict=True):
        # Both sides' listings must come from one copy, though it may have gone the other way.
        name = "\0".join(sorted((pair["source"], pair["target"])))
        ends = {end: known.get(f"{name}\0{end}", {}) for end in (pair["source"], pair["target"])}
        if ends != {pair["source"]: source, pair["target"]: target}:
            _make_parents(pair["target"])
            _Copier(pair, relocation).update(source, target, ends)
        listings[f"{name}\0{pair['source']}"] = source
        listings[f"{name}\0{pair['target']}"] = target
    if listings != known:
        with open(f"{file}.part", "wb") as part:
            os.fchmod(part.fileno(), 0o600)
            part.write(marshal.dumps((request["moves"], listings)))
        os.replace(f"{file}.part", file)


def _read_manifest(file: str, moves: dict[str, str]) -> dict[str, Listing]:
    with suppress(FileNotFoundError, EOFError, ValueError, TypeError), open(file, "rb") as stored:
        stored_moves, listings = marshal.loads(stored.read())
        if stored_moves == moves:
            return dict(listings)
    return {}


def _digest(request: Request) -> str:
    listings = (_scan(each["source"], is_ours=False) for each in request["pairs"])
    entries = [[each for each in it.items() if not _CACHE.search(each[0])] for it in listings]
    return hashlib.sha256(json.dumps([request["pairs"], entries]).encode()).hexdigest()


def main() -> None:
    request: Request = json.load(sys.stdin)
    os.umask(0)  # A copy has the mode of its original.
    try:
        if request["action"] == "digest":
            print(_digest(request))
        else:
            _copy(request)
    except OSError as error:
        sys.exit(str(error))
