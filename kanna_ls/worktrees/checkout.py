"""One job's private checkout: resetting it, and reading what was left in it.

Whatever an agent wrote there is untrusted, its `.git` most of all. So that is replaced before each
of our own uses, and git runs in the folder only under the job's confinement.
"""

import asyncio
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from kanna_ls.changes import filters, snapshot
from kanna_ls.changes.git import Git, split_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.size_limits import is_among
from kanna_ls.model.change import StartPoint
from kanna_ls.model.errors import UserError
from kanna_ls.model.workspace import Program
from kanna_ls.worktrees import git_folder, submodules
from kanna_ls.worktrees.dependencies.included import files_to_include
from kanna_ls.worktrees.dependencies.provided import Provided
from kanna_ls.worktrees.git_folder import GitFolder
from kanna_ls.worktrees.submodules import Submodules
from kanna_ls.worktrees.trash import Trash


@frozen
class Checkout:
    """A worktree, or one of its submodules."""

    # It works at the top of this checkout.
    git: Git
    repository: Repository
    trash: Trash
    # The index as the last reset left it, out of the agent's reach.
    saved_index: Path

    @classmethod
    def at(cls, git: Git, repository: Repository, trash: Trash) -> "Checkout":
        top = git.workspace.folder
        return cls(_pinned(git, top), repository, trash, top.parent / ".index")

    @property
    def path(self) -> Path:
        return self.git.workspace.folder

    def provided(self) -> Provided:
        """Return what the worktree was given besides its tracked files. Blocks."""
        return Provided.read(self.path.parent) or Provided()

    def close(self) -> None:
        """End the sandbox of our own git, until it is next needed."""
        if self.git.shell:
            self.git.shell.close()

    def _submodule(self, path: str) -> "Checkout":
        digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        index = self.saved_index.with_name(f".index-{digest}")
        return Checkout(_pinned(self.git, self.path / path), self.repository, self.trash, index)

    async def reset(self, start: StartPoint, base_name: str | None, keep: Collection[str]) -> bool:
        """Make the folder match `start`, and return whether it is new, so that nothing was kept.

        `keep` names the untracked files, and folders with a slash, that stay and are not walked.
        """
        exists = await asyncio.to_thread(lambda: self.saved_index.exists() and self.path.is_dir())
        making = asyncio.create_task(self._git_folder_for(start, base_name))
        finding = asyncio.create_task(submodules.provide(self.repository, self.git, start.tree))
        try:
            if exists and self.git.shell:  # The sandbox starts meanwhile.
                with suppress(OSError):  # The next command says so.
                    await self.git.shell.run(Program([":"]), self.path)
            # If the fault is in the user's repository, this raises it and the folder is kept.
            folder, found = await asyncio.gather(making, finding)
        finally:
            making.cancel()
            finding.cancel()
        if exists:
            # A run may have left it beyond repair, as with a folder that nobody may write in.
            with suppress(UserError, OSError):
                await self._reset_all(folder, found, keep)
                return False
        self.close()  # Its sandbox has the old folder mounted.
        await self.trash.move_to_trash(self.path.parent)
        await asyncio.to_thread(self.path.mkdir, parents=True)
        await self._reset_all(folder, found, keep)
        return True

    async def _commits(self, start: StartPoint) -> list[str]:
        """Return the base, and the commits on top of it that hold the job's changes."""
        repository, commits = self.repository, [start.base]
        for tree, under, message in (
            (start.base_tree, await repository.tree_of(start.base), "Applied changes of this job"),
            (start.tree, start.base_tree, "This job's change, awaiting review"),
        ):
            if tree != under:
                commits.append(await repository.commit_for_worktree(tree, commits[-1], message))
        return commits

    async def _git_folder_for(self, start: StartPoint, base_name: str | None) -> GitFolder:
        """Return a `.git` for `start`, whose files are then all in our own objects."""
        repository, commits = self.repository, await self._commits(start)
        await repository.hold(base := start.base)
        for number, commit in enumerate(commits[1:]):
            # Each run makes these anew, so they are held only until the folder's next run.
            await repository.hold(commit, name=f"{self.path.parent.name}-{number}")
        moved = {f"refs/remotes/{base_name}": base} if await repository.remote_of(base_name) else {}
        return await git_folder.git_folder(repository, commits[-1], moved)

    async def _reset_all(self, folder: GitFolder, found: Submodules, keep: Collection[str]) -> None:
        await self._check_out(folder, keep)
        for path, commit in found.items():
            inner = self._submodule(path)
            if not await asyncio.to_thread(snapshot.is_folder_in, self.path, path):
                raise UserError("unavailable", f"git made no folder for the submodule {path}.")
            if commit:
                await inner._check_out(folder.for_submodule(commit), _within(path, keep))
            elif await asyncio.to_thread(os.listdir, inner.path):
                await self.trash.move_to_trash(inner.path)
                await asyncio.to_thread(inner.path.mkdir)

    async def _check_out(self, fresh: GitFolder, keep: Collection[str]) -> None:
        await self._replace_git_folder(fresh)
        # `checkout` is twice as fast as `read-tree --reset`: it looks at files in several threads.
        await self.git.run("checkout", "-qf")
        # With `-x` in place of "!*", git would walk the folders that it keeps.
        await self.git.run("clean", "-ffdq", "-e!*", *(f"-e{_pattern(it)}" for it in keep))
        await asyncio.to_thread(self._save_index)

    async def _replace_git_folder(self, fresh: GitFolder, ignored: Collection[str] = ()) -> None:
        """Replace `.git`. git then does not walk the paths in `ignored`."""

        def write() -> None:
            fresh.write(self.path / ".git")
            with suppress(FileNotFoundError):
                shutil.copy2(self.saved_index, self.path / ".git/index")
            with open(self.path / ".git/info/exclude", "ab") as file:
                lines = (f"\n{_pattern(it)}" for it in ignored if "\n" not in it)
                file.writelines(map(os.fsencode, lines))

        await self.trash.move_to_trash(self.path / ".git")
        await asyncio.to_thread(write)

    def _save_index(self) -> None:
        if snapshot.is_file_in(self.path, ".git/index"):
            self.saved_index.unlink(missing_ok=True)  # Writing over it would wait for the disk.
            shutil.copy2(self.path / ".git/index", self.saved_index, follow_symlinks=False)
        if self.saved_index.is_symlink():
            self.saved_index.unlink()

    def _has_agent_used_index(self) -> bool:
        try:
            theirs, ours = (self.path / ".git/index").lstat(), self.saved_index.stat()
        except OSError:
            return False
        return stat.S_ISREG(theirs.st_mode) and theirs.st_mtime_ns != ours.st_mtime_ns

    async def untracked(self) -> list[str]:
        """Return all untracked files, and folders with a slash, also those in submodules."""
        found = split_paths(await self.git.run("ls-files", "-z", "--others", "--directory"))
        for path in await self.git.submodule_paths():
            inner = evolve(self, git=_pinned(self.git, self.path / path, own_index=False))
            if await asyncio.to_thread(os.path.exists, inner.path / ".git"):
                found += [f"{path}/{each}" for each in await inner.untracked()]
        return found

    async def capture(self, start: StartPoint) -> snapshot.Snapshot:
        """Return the files as they are, committed or not, as a tree, without what was provided."""
        provided = await asyncio.to_thread(Provided.read, self.path.parent)
        paths = provided.never if provided else await files_to_include(self.repository)
        # A run may have put a link in the place of a folder.
        never = {*paths, *(each.removesuffix("/") for each in paths)}
        forced: list[str] = []
        commits: tuple[str, ...] = ()
        ours = await self._commits(start)
        if await asyncio.to_thread(self._has_agent_used_index):
            words = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
            forced = split_paths((await self.git.attempt(*words)).stdout)
            commits = await self._messages_since(ours)
        folder, found = await asyncio.gather(
            git_folder.git_folder(self.repository, ours[-1], {}),
            submodules.provide(self.repository, self.git, start.tree),
        )
        edited = [it for it in found if await self._is_edited(it, found[it], folder, never)]
        await self._replace_git_folder(folder, never)
        also = [path for path in forced if not is_among(path, never) and _stays_inside(path)]
        left = await snapshot.take(self.git, also=also, never=never, nested=True)
        if not re.fullmatch(r"[0-9a-f]{40,64}", left.tree):
            raise UserError("unavailable", "git gave no tree for the worktree's files.")
        for path in filter(_stays_inside, left.nested):
            # Once its files are tracked, no reset would remove it.
            await self.trash.move_to_trash(self.path / path / ".git")
        # In a fresh `.git`, these are the objects that only the worktree has.
        flags = ("-q", "--window=0", "--local", "--pack-loose-unreachable")
        pack = await self.git.run("pack-objects", *flags, "--stdout")
        if any(pack[8:12]):  # Its count of objects.
            # `--strict` refuses a tree that holds `.git`, or names an object that is missing.
            await self.repository.git.run("unpack-objects", "-q", "--strict", stdin=pack)
            await asyncio.to_thread(git_folder.take_large_files, self.path, self.repository)
        left = await filters.clean(self.repository, start.tree, left)
        return evolve(left, submodules=tuple(edited), commits=commits)

    async def _messages_since(self, ours: list[str]) -> tuple[str, ...]:
        flags = ("--no-commit-header", "--format=%B%x00", "--first-parent", "--no-merges")
        log = await self.git.attempt("rev-list", *flags, "-n20", "HEAD", "--not", *ours, "--")
        newest_first = log.stdout.decode(errors="replace").split("\0")
        return tuple(each.strip() for each in reversed(newest_first) if each.strip())

    async def _is_edited(
        self, path: str, commit: str | None, folder: GitFolder, never: Collection[str]
    ) -> bool:
        inner, never = self._submodule(path), _within(path, never)
        if not await asyncio.to_thread(snapshot.is_folder_in, self.path, path):
            return True
        if not commit:
            return bool(await asyncio.to_thread(os.listdir, inner.path))
        await inner._replace_git_folder(folder.for_submodule(commit), never)
        # `setup=` may have cloned it, or moved it to this commit, since the last reset.
        await inner.git.run("read-tree", "--reset", commit)
        left = await snapshot.take(inner.git, never=never)
        return bool(left.left_out) or left.tree != await self.repository.tree_of(commit)


def _pinned(git: Git, top: Path, *, own_index: bool = True) -> Git:
    """Return git for this checkout, which never looks for a repository further up."""
    place = {"GIT_DIR": str(top / ".git"), "GIT_WORK_TREE": str(top)}
    git = evolve(git.at(top), variables=place)
    return git.with_index(top / ".git/index") if own_index else git


def _within(folder: str, paths: Collection[str]) -> list[str]:
    return [it.removeprefix(f"{folder}/") for it in paths if it.startswith(f"{folder}/")]


def _pattern(path: str) -> str:
    """Return the ignore pattern for just this path. A folder's also matches a link in its place."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.removesuffix("/"))


def _stays_inside(path: str) -> bool:
    return not os.path.isabs(path) and not {"..", ".git"} & set(path.lower().split("/"))
