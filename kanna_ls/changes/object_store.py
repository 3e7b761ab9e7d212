"""kanna-ls's own bare repository for one checkout, where nothing that the user does can reach.

It has only the objects that changes and runs need, so `git gc` cannot work on it: `prune` takes
its place. Each ref is a file of its own:

    refs/changes/ID/...   what a change needs, until the change is deleted
    refs/held/KIND/NAME   what work under way needs, until it has gone unused for `HOLD_SECONDS`
"""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Collection, Mapping
from pathlib import Path

from attrs import frozen

from kanna_ls.changes import lfs
from kanna_ls.changes.git import Git, join_lines
from kanna_ls.model.errors import UserError

# An object with no ref may be about to get one, so it is left for this long.
GRACE_SECONDS = 3600
HOLD_SECONDS = 14 * 24 * 3600
# A prune packs the whole store, so it waits for this long, or for this many writes of refs.
PRUNE_SECONDS, PRUNE_WRITES = 24 * 3600, 200
_MANY = 2_000


@frozen
class ObjectStore:
    # It sees no objects but the store's.
    git: Git
    # Held from finding an object here until it has a ref, and while objects are deleted.
    lock: asyncio.Lock

    @property
    def folder(self) -> Path:
        return self.git.workspace.folder

    @property
    def _prune_mark(self) -> Path:
        """A file with a line for each write of refs since the last prune: the time of it."""
        return self.folder / "needs-prune"

    async def create(self, object_format: str) -> None:
        """Make whatever is missing of the store."""
        config = "[core]\nbare = true\nrepositoryformatversion = 1\n"
        config += f"[extensions]\nobjectformat = {object_format}\npreciousObjects = true\n"

        def make() -> None:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in ("objects/pack", "refs", "lfs/objects"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            for name, text in (("config", config), ("HEAD", "ref: refs/heads/none\n")):
                if not (file := self.folder / name).exists() or not file.stat().st_size:
                    file.write_text(text)

        try:
            await asyncio.to_thread(make)
        except OSError as error:
            raise UserError("storage", f"Cannot write {self.folder}: {error}") from error

    def ref(self, name: str) -> str | None:
        """Return what a ref points to. This blocks, as `newest_ref` and `set_refs` do."""
        file = self.folder / "refs" / name
        return file.read_text().strip() if file.exists() else None

    def newest_ref(self, folder: str) -> str | None:
        files = (self.folder / "refs" / folder).glob("*")
        newest = max(files, key=os.path.getmtime, default=None)
        return newest.read_text().strip() if newest else None

    def set_refs(self, refs: Mapping[str, str]) -> None:
        self._mark()
        for name, target in refs.items():
            file, draft = self.folder / "refs" / name, self.folder / "draft"
            if self.ref(name) == target:
                file.touch()  # It is still in use.
                continue
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(f"{target}\n")
            draft.replace(file)

    async def release(self, change_id: str) -> None:
        async with self.lock:
            if await asyncio.to_thread((refs := self.folder / "refs/changes" / change_id).exists):
                await asyncio.to_thread(shutil.rmtree, refs)
                await asyncio.to_thread(self._mark)

    async def release_snapshots(self, *, but: Collection[str]) -> None:
        """Let go of the trees that were held for turns."""

        def release() -> None:
            for file in self.folder.glob("refs/held/snapshots/*"):
                if file.name not in but:
                    file.unlink()

        async with self.lock:
            await asyncio.to_thread(release)

    def _mark(self) -> None:
        with self._prune_mark.open("a") as file:
            file.write(f"{int(time.time())}\n")

    def _is_prune_due(self) -> bool:
        times = self._prune_mark.read_text().split() if self._prune_mark.exists() else []
        waited = time.time() - int(times[0]) if times and times[0].isdigit() else 0
        return bool(times) and (len(times) >= PRUNE_WRITES or waited >= PRUNE_SECONDS)

    async def blob_sizes(self, ids: Collection[str]) -> dict[str, int]:
        """Return the size of each of these that the store has, as 0 for one that is no blob."""
        # git takes long to be sure that it lacks an object, so for many it lists what it has.
        how = ("--batch-all-objects", "--unordered") if len(ids) > _MANY else ()
        asked = join_lines(() if how else ids)
        listing = await self.git.line("cat-file", "--buffer", "--batch-check", *how, stdin=asked)

        def parse() -> dict[str, int]:
            found = re.finditer(r"(?m)^(\w+) (?:blob (\d+)|\w+ \d+)$", listing)
            return {each[1]: int(each[2] or 0) for each in found}

        return await asyncio.to_thread(parse) if how else parse()

    async def prune(self) -> None:
        """Pack what the refs reach, and delete the rest. It does so only when that is due."""
        async with self.lock:
            if (roots := await asyncio.to_thread(self._roots_if_due)) is None:
                return
            flags = ("--objects", "--no-walk", "--missing=allow-any", "--ignore-missing", "--stdin")
            roots = await self._with_ancestors(roots)
            listing = await self.git.run("rev-list", *flags, stdin=join_lines(roots))
            place = str(self.folder / "objects/pack/pack")
            packs = await self.git.line("pack-objects", "-q", "--threads=1", place, stdin=listing)
            ids = (line.partition(b" ")[0].decode() for line in listing.split(b"\n")[:-1])
            wanted = {f"pack-{name}" for name in packs.split()} | await lfs.pointers(self.git, ids)
            await asyncio.to_thread(self._delete_all_but, wanted)

    def _roots_if_due(self) -> set[str] | None:
        for file in self.folder.glob("refs/held/*/*"):
            if _age(file) > HOLD_SECONDS:
                file.unlink()
                self._mark()
        if not self._is_prune_due():
            return None
        return {
            each.read_text().strip() for each in self.folder.glob("refs/**/*") if each.is_file()
        }

    async def _with_ancestors(self, roots: set[str]) -> set[str]:
        """Add the history that was fetched. git's own walk would die at the first gap in it."""
        form = "--batch-check=%(objecttype) %(objectname)"
        listing = await self.git.line("cat-file", "--batch-all-objects", "--unordered", form)
        commits = join_lines(it[7:] for it in listing.splitlines() if it.startswith("commit "))
        lines = await self.git.line("rev-list", "--no-walk", "--parents", "--stdin", stdin=commits)
        parents = {commit: rest for commit, *rest in map(str.split, lines.splitlines())}
        found = list(roots)
        for each in found:
            found += parents.pop(each, ())
        return set(found)

    def _delete_all_but(self, wanted: Collection[str]) -> None:
        self._prune_mark.unlink()
        for pattern in ("objects/*/*", "lfs/objects/*/*/*"):
            for file in [each for each in self.folder.glob(pattern) if each.stem not in wanted]:
                # git renews the time of a pack, and not of its index, when it relies on it.
                pack = file.with_suffix(".pack")
                if _age(pack if pack.exists() else file) < GRACE_SECONDS:
                    self._mark()
                else:
                    file.unlink()


def _age(file: Path) -> float:
    return time.time() - file.stat().st_mtime
