"""The user's repository, seen together with kanna-ls's own objects for it."""

import asyncio
import hashlib
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from attrs import evolve, field, frozen

from kanna_ls.changes import lfs
from kanna_ls.changes.git import (
    OUR_EMAIL,
    OUR_NAME,
    Git,
    error_text,
    identity,
    join_lines,
    shown,
    split_paths,
)
from kanna_ls.changes.object_store import ObjectStore
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner

# The first with `merge-tree --write-tree`.
OLDEST_GIT = (2, 38)
_REMEMBERED_BYTES = 1 << 20


def _ours_at(seconds: int) -> dict[str, str]:
    dates = {f"GIT_{role}_DATE": f"@{seconds} +0000" for role in ("AUTHOR", "COMMITTER")}
    return identity(OUR_NAME, OUR_EMAIL) | dates


# With a fixed date, the same trees always make the same commits, so few are left lying about.
_THROWAWAY = _ours_at(946_684_800)


@frozen
class Head:
    commit: str | None
    # None while it is detached.
    branch: str | None


@frozen
class Conflict:
    paths: tuple[str, ...]
    # The merge, with conflict markers. None if none could be made.
    tree: str | None = None


@frozen
class Repository:
    """A checkout's repository. Every object that is made in it goes to `objects` instead."""

    # It works at the top of the checkout, and writes to the user's repository.
    users_git: Git
    objects: ObjectStore
    # From there to the project: empty, or ending in a slash.
    prefix: str
    # This checkout's own git folder, and the one that it shares with linked worktrees.
    own_folder: Path
    common_folder: Path
    object_format: str
    _answers: dict[tuple[str, ...], str] = field(factory=dict, init=False, eq=False)

    @property
    def root(self) -> Path:
        return self.users_git.workspace.folder

    @property
    def git(self) -> Git:
        """Git with the user's settings and refs, which reads all objects and writes only ours."""
        ours, theirs = str(self.objects.folder / "objects"), str(self.common_folder / "objects")
        # git-lfs looks for contents beside each alternate, so ours is named as one too.
        both = (re.sub(r'["\\]', r"\\\g<0>", each) for each in (ours, theirs))
        alternates = ":".join(f'"{each}"' for each in both)
        return self.users_git.using(
            {"GIT_OBJECT_DIRECTORY": ours, "GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates}
        )

    async def resolve(self, name: str, kind: str = "commit") -> str | None:
        wanted = f"{name}^{{{kind}}}"
        return await self.git.answer("rev-parse", "-q", "--verify", "--end-of-options", wanted)

    async def ask_once(self, *words: str) -> str:
        """Return git's output, where that need not be asked twice in one run or request."""
        if (answer := self._answers.get(words)) is None:
            answer = os.fsdecode(await self.git.run(*words))
            if len(answer) < _REMEMBERED_BYTES:
                self._answers[words] = answer
        return answer

    async def settings(self, *, own: bool = False) -> dict[str, str]:
        """Return git's settings, or only the repository's `own`. Only subsections keep capitals.

        Its own are read anew: they guard a change, and `git-crypt lock` alters them during a run.
        """
        ask = self.git.line if own else self.ask_once
        fields = (await ask("config", "-z", "--list", "--show-scope")).split("\0")
        pairs = zip(fields[::2], fields[1::2], strict=False)
        found = (setting for scope, setting in pairs if not own or scope in ("local", "worktree"))
        # A setting with no value means true.
        return dict([*each.split("\n", 1), "true"][:2] for each in found)

    async def tree_of(self, commit_id: str) -> str:
        return (await self.ask_once("cat-file", "commit", commit_id)).split(maxsplit=2)[1]

    async def raw_diff(self, old_id: str, new_id: str) -> list[str]:
        """Return by turns a header and a path, for each file and folder in which trees differ."""
        listing = await self.ask_once("diff-tree", "-r", "-t", "-z", "--no-renames", old_id, new_id)
        return listing.split("\0")[:-1]

    async def branch(self) -> str | None:
        """Return the branch that is checked out. None while HEAD is detached."""
        ref = await self.git.answer("symbolic-ref", "-q", "HEAD")
        return ref and shown(ref.removeprefix("refs/heads/"))

    async def head(self) -> Head:
        return Head(*await asyncio.gather(self.resolve("HEAD"), self.branch()))

    async def submodules_of(self, tree: str) -> dict[str, str]:
        """Return each submodule's commit by its path, without the nested ones."""
        listing = await self.ask_once("ls-tree", "-r", "-d", "-z", tree)
        found = re.findall(r"\x00160000 commit (\w+)\t([^\x00]+)", f"\0{listing}")
        return {path: pinned for pinned, path in found}

    @asynccontextmanager
    async def index_of(self, tree: str | None) -> AsyncIterator[Git]:
        """Give git with an index of its own, which holds `tree` or nothing."""
        with tempfile.TemporaryDirectory(prefix="kanna-ls-") as folder:
            git = self.git.with_index(Path(folder, "index"))
            if tree:
                await git.run("read-tree", "--no-sparse-checkout", tree)
            yield git

    async def commit(self, tree: str, parent: str | None) -> str:
        parents = ("-p", parent) if parent else ()
        return await self.git.using(_THROWAWAY).line("commit-tree", *parents, "-m", OUR_NAME, tree)

    async def commit_for_worktree(self, tree: str, parent: str, message: str) -> str:
        """Make a commit with its parent's date, so that `git log --since` finds the same."""
        text = await self.ask_once("cat-file", "commit", parent)
        seconds = re.search(r"(?m)^committer .*> *(\d+)", text)
        git = self.git.using(_ours_at(int(seconds[1])) if seconds else _THROWAWAY)
        return await git.line("commit-tree", "-p", parent, "-m", message, tree)

    async def commit_as_user(self, tree: str, parent: str | None, message: str) -> str:
        """Make a commit in the user's name, or in ours if git knows none."""
        git, text = self.git, f"{message}\n".replace("\0", "").encode(errors="replace")
        if await git.answer("var", "GIT_COMMITTER_IDENT") is None:
            git = git.using(identity(OUR_NAME, OUR_EMAIL))
        return await git.line("commit-tree", *(("-p", parent) if parent else ()), tree, stdin=text)

    async def merge_onto(self, old: str, new: str, *, onto: str) -> str | Conflict:
        """Return the tree `onto` with the difference from `old` to `new` merged in."""
        if onto == old:
            return new
        if new in (old, onto):
            return onto
        # `--merge-base` would spare these commits, but needs git 2.40.
        root = await self.commit(old, None)
        ours, theirs, settings = await asyncio.gather(
            self.commit(onto, root), self.commit(new, root), self._plain_merging()
        )
        sides = (ours, theirs)
        output = await self.git.attempt(
            *settings,
            *("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides),
        )
        if output.exit_code not in (0, 1) or not output.stdout:
            raise UserError("unavailable", f"git merge-tree failed: {error_text(output)}")
        merged, *paths = split_paths(output.stdout)
        if output.exit_code == 0:
            return merged
        # Where a file meets a folder, git names the file after the commit that it came from.
        names = (re.sub(f"~({'|'.join(sides)})$", "", path) for path in paths)
        return Conflict(tuple(dict.fromkeys(map(shown, names))), merged)

    async def unresolved(self, base: str, tree: str) -> list[str]:
        """Return the files in which a tree still has markers from `merge_onto`."""
        marker = "-G^(<{7,}|>{7,}) [0-9a-f]{40}"
        listing = await self.git.run("diff-tree", "-r", "-z", "--name-only", marker, base, tree)
        return [shown(path) for path in split_paths(listing)]

    async def _plain_merging(self) -> list[str]:
        """Return flags that turn merge drivers off, since some drop one side in silence."""
        keys = filter(re.compile(r"merge\..*\.driver").fullmatch, await self.settings())
        settings = [f"{key}=git merge-file -q %A %O %B || exit 1" for key in keys]
        return [
            word for each in (*settings, "merge.directoryRenames=false") for word in ("-c", each)
        ]

    async def keep(self, name: str, before: str, after: str, base: str | None = None) -> None:
        """Own what it takes to show, apply and revert a difference, under refs in `name`.

        That is every tree, since a merge may read any, and only the files that differ. A `base`
        is kept too: it must be held, together with `before`.
        """
        ids = {before, after, *await self._differing(before, after)}
        if base is None:
            folders = await self.git.line("ls-tree", "-r", "-d", before)
            ids.update(re.findall(r"(?m)^040000 tree (\w+)", folders))
        refs = {f"{name}/before": before, f"{name}/after": after}
        async with self.objects.lock:
            await self._copy_in(ids, refs | ({f"{name}/base": base} if base else {}))

    async def hold_snapshot(self, tree: str, head: str | None) -> None:
        """Own what a snapshot has that no commit has, such as a staged file, while a turn lasts."""
        ref = f"held/snapshots/{tree}"
        async with self.objects.lock:
            is_held = await asyncio.to_thread(self.objects.ref, ref)
            await self._copy_in(() if is_held else await self._new_in(tree, head), {ref: tree})

    async def hold(
        self, commit: str, kind: str = "commits", *, name: str = "", fetch_lfs: bool = True
    ) -> None:
        """Own a commit with all its files, but not its history. What is not local is fetched.

        With a `name`, it takes the place of the commit that was held under that.
        """
        ref, ids = f"held/{kind}/{name or commit}", set[str]()
        async with self.objects.lock:
            if await asyncio.to_thread(self.objects.ref, ref) != commit:
                whole = await asyncio.to_thread(self.objects.newest_ref, f"held/{kind}")
                old = whole and await self.tree_of(whole)
                ids = {commit, *await self._new_in(await self.tree_of(commit), old)}
            await self._copy_in(ids, {ref: commit}, fetch_for=commit if fetch_lfs else None)

    async def filter_drivers(self) -> set[str]:
        """Return the filters that the repository configures for itself, other than LFS."""
        own = "\n".join(await self.settings(own=True))
        return {*re.findall(r"(?m)^filter\.(.*)\.(?:clean|process)$", own)} - {"lfs"}

    async def _new_in(self, tree: str, old: str | None) -> set[str]:
        old = old or await self.git.line("mktree")
        return {tree, *await self._differing(old, tree, sides=(1,))}

    async def _differing(self, old: str, new: str, sides: Collection[int] = (0, 1)) -> set[str]:
        """Return the trees and blobs in which two trees differ. Side 0 is the old one."""
        headers = (await self.raw_diff(old, new))[::2]

        def parse() -> set[str]:
            rows = (header.removeprefix(":").split() for header in headers)
            no_object = ("000000", "160000")
            return {row[2 + side] for row in rows for side in sides if row[side] not in no_object}

        return await asyncio.to_thread(parse)

    async def _copy_in(
        self, ids: Collection[str], refs: Mapping[str, str], fetch_for: str | None = None
    ) -> None:
        """Copy what the store lacks, and set `refs`. The caller holds the store's lock."""
        stored = await self.objects.blob_sizes(ids) if ids else {}
        if missing := set(ids).difference(stored):
            # In a partial clone this fetches what is absent, all at once.
            place = str(self.objects.folder / "objects/pack/pack")
            flags = ("-q", "--window=0", "--compression=1")
            await self.git.run("pack-objects", *flags, place, stdin=join_lines(missing))
        try:
            if maybe := [it for it in ids if it in missing or stored[it] in lfs.POINTER_BYTES]:
                await self._copy_lfs_in(await lfs.pointers(self.git, maybe), fetch_for)
            await asyncio.to_thread(self.objects.set_refs, refs)
        except OSError as error:
            raise UserError("storage", f"Cannot write {self.objects.folder}: {error}") from error

    async def _copy_lfs_in(self, hashes: Collection[str], fetch_for: str | None) -> None:
        if not hashes:
            return
        folders = await self._lfs_folder(), self.objects.folder / "lfs"
        absent = await asyncio.to_thread(lfs.copy, hashes, *folders)
        skip = self.git.workspace.environment.get("GIT_LFS_SKIP_SMUDGE", "").lower()
        if not absent or not fetch_for or skip in ("1", "true", "on", "yes"):
            return
        smudge = (await self.settings()).get("filter.lfs.smudge")
        if smudge and "--skip" not in smudge and (remote := await self.default_remote()):
            await self.git.run("lfs", "fetch", remote, fetch_for)
            await asyncio.to_thread(lfs.copy, absent, *folders)

    async def _lfs_folder(self) -> Path:
        return self.common_folder / ((await self.settings()).get("lfs.storage") or "lfs")

    async def objects_to_export(self, commit: str) -> list[str] | None:
        """Return what no ref of the user's reaches of a commit. None if part of that is lost."""
        flags = ("--objects", "--no-object-names", "--missing=allow-promisor")
        listing = await self.git.answer("rev-list", *flags, commit, "--not", "--all")
        return None if listing is None else listing.split()

    async def export(self, ids: Collection[str]) -> None:
        """Copy objects into the user's repository."""
        pack = await self.git.run("pack-objects", "-q", "--stdout", stdin=join_lines(ids))
        await self.users_git.run("unpack-objects", "-q", stdin=pack)
        await self.export_large_files(await lfs.pointers(self.git, ids))

    async def export_large_files(self, hashes: Collection[str]) -> None:
        folders = self.objects.folder / "lfs", await self._lfs_folder()
        await asyncio.to_thread(lfs.copy, hashes, *folders)

    async def default_remote(self) -> str | None:
        remotes = (await self.git.line("remote")).splitlines()
        return "origin" if "origin" in remotes else next(iter(remotes), None)

    async def remote_of(self, base: str | None) -> str | None:
        """Return the remote whose branch `base` names. A local branch of that name comes first."""
        if not base or "/" not in base or await self.resolve(f"refs/heads/{base}"):
            return None
        remotes = (await self.git.line("remote")).splitlines()
        return max((each for each in remotes if base.startswith(f"{each}/")), key=len, default=None)

    async def fetch(self, remote: str, commit: str) -> None:
        """Fetch with no ref: moving the user's `origin/main` would defeat `--force-with-lease`."""
        await self.git.run(
            *("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"),
            *("--refmap=", "--", remote, commit),
        )

    async def fetch_base(self, remote: str, base: str) -> str:
        branch = base.removeprefix(f"{remote}/")
        source = branch if branch == "HEAD" else f"refs/heads/{branch}"
        try:
            listing = await self.git.line("ls-remote", "--", remote, source)
            if tip := re.search(rf"(?m)^(\w+)\t{re.escape(source)}$", listing):
                await self.fetch(remote, tip[1])
        except UserError as error:
            raise UserError("unavailable", f"Cannot fetch base={base}: {error.message}") from error
        if not tip:
            message = f"Cannot fetch base={base}: {remote} has no such branch."
            raise UserError("invalid", message, field="base")
        async with self.objects.lock:
            await self._copy_in([tip[1]], {_fetched_ref(base): tip[1]})
        return tip[1]

    async def find_base(self, base: str | None) -> str | None:
        """Return the commit that `base` names. A remote's branch is as it was last fetched."""
        if base in (None, "HEAD"):
            return await self.resolve("HEAD")
        if commit := await self.resolve(f"refs/heads/{base}"):
            return commit
        fetched = await asyncio.to_thread(self.objects.ref, _fetched_ref(f"{base}"))
        return fetched or await self.resolve(f"{base}")

    async def base_commit(self, base: str | None, *, fetch: bool = False) -> str:
        """Return the commit to start from, or refuse a base that makes no worktree of the project.

        A remote's branch is fetched if it is not known yet, and always with `fetch`.
        """
        remote = await self.remote_of(base)
        if base and remote and (fetch or not await self.find_base(base)):
            await self.fetch_base(remote, base)
        if commit := await self.find_base(base):
            folder = f"{commit}:{self.prefix}"
            if not self.prefix or await self.git.answer("cat-file", "-e", folder) is not None:
                return commit
            raise UserError(
                "invalid",
                f"{base or 'HEAD'} of {self.root} has nothing in {self.prefix}, so a worktree would"
                " lack the project. Commit it first.",
            )
        if base not in (None, "HEAD"):
            message = f"base={base} is no branch, tag or commit of {self.root}."
            raise UserError("invalid", message, field="base")
        raise UserError(
            "invalid",
            f"The git repository {self.root} has no commit yet, and a worktree starts from one."
            " Commit first.",
        )

    async def submodule(self, path: str) -> "Repository | None":
        """Return the user's copy of a submodule, if they have one. It shares our objects."""
        git = self.users_git.at(self.root / path)
        folder = await asyncio.to_thread(os.path.exists, self.root / path / ".git") and (
            await git.answer("rev-parse", "--path-format=absolute", "--git-common-dir")
        )
        return evolve(self, users_git=git, common_folder=Path(folder)) if folder else None


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _fetched_ref(base: str) -> str:
    return f"held/bases/{_digest(base)}"


class Repositories:
    """Finds a folder's repository, and keeps the object stores, which lie in `home`."""

    def __init__(self, processes: ProcessRunner, home: Path) -> None:
        self._processes = processes
        self._home = home
        self._locks = defaultdict[Path, asyncio.Lock](asyncio.Lock)
        # The values of PATH whose git is new enough.
        self._good_paths: set[str | None] = set()

    def _store_at(self, folder: Path, environment: Mapping[str, str]) -> ObjectStore:
        git = Git(self._processes, Workspace(folder, environment), {"GIT_DIR": str(folder)})
        return ObjectStore(git, self._locks[folder])

    def store_of(self, root: str, id_length: int, environment: Mapping[str, str]) -> ObjectStore:
        """Return the store for a checkout's path, which a new clone there inherits."""
        name = f"{os.path.basename(root)[:40]}-{_digest(f'{root} {id_length}')}.git"
        return self._store_at(self._home / name, environment)

    def stores(self, environment: Mapping[str, str]) -> list[ObjectStore]:
        return [self._store_at(folder, environment) for folder in self._home.glob("*.git")]

    async def locate(self, checkout: Workspace) -> Repository:
        git = Git(self._processes, checkout)
        root, prefix, own, common, object_format = await self._describe(git)
        id_length = hashlib.new(object_format).digest_size * 2
        objects = self.store_of(root, id_length, checkout.environment)
        await objects.create(object_format)
        git = git.at(Path(root))
        return Repository(git, objects, prefix, Path(own), Path(common), object_format)

    async def _describe(self, git: Git) -> list[str]:
        folder, path = git.workspace.folder, git.workspace.environment.get("PATH")
        if not await asyncio.to_thread(may_be_in_repository, folder):
            raise UserError(
                "invalid",
                f"{folder} is not in a git repository, which worktrees and changes need."
                " Run `git init` there, and commit.",
            )
        if path not in self._good_paths:
            _require_version(await git.line("version"))
            self._good_paths.add(path)
        places = await git.attempt(
            *("rev-parse", "--path-format=absolute", "--show-toplevel", "--show-prefix"),
            *("--git-dir", "--git-common-dir", "--show-object-format"),
        )
        lines = os.fsdecode(places.stdout).split("\n")[:-1]
        if places.exit_code or len(lines) != 5:
            cause = error_text(places) if places.exit_code else "Its path holds a line break."
            raise UserError("invalid", f"Cannot use the git repository of {folder}: {cause}")
        return lines


def may_be_in_repository(folder: Path) -> bool:
    """Return False, without starting git, for a folder that is plainly in no repository."""
    places = (each / ".git" for each in (folder, *folder.parents))
    return any(os.path.isfile(each) or os.path.lexists(each / "HEAD") for each in places)


def _require_version(version: str) -> None:
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        message = f"Worktrees and changes need git {oldest} or later, and this is {version}."
        raise UserError("unavailable", message)
