"""One job's private checkout: resetting it, and reading what was left in it.

Whatever an agent wrote there is untrusted, its `.git` most of all. So that is replaced before each
of our own uses, and git runs in the folder only under the job's confinement.
"""

import asyncio
import os
import re
import shutil
import stat
from collections.abc import Awaitable, Collection
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from kanna_ls.changes import snapshot
from kanna_ls.changes.git import Git, split_paths
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.size_limits import is_among
from kanna_ls.model.change import StartPoint
from kanna_ls.model.errors import UserError
from kanna_ls.worktrees import git_folder
from kanna_ls.worktrees.trash import Trash

# Ignored files outlast a reset, but not these: the next run's agent would obey them.
_AGENT_SETTINGS = (".claude", ".codex", ".agents", ".gemini", ".opencode")
_AGENT_FILES = (".mcp.json", "CLAUDE.local.md", "AGENTS.override.md", "opencode.json")
_NEVER_IGNORED = [
    f"--exclude=!{pattern}"
    for pattern in (*_AGENT_SETTINGS, *(f"**/{each}/**" for each in _AGENT_SETTINGS), *_AGENT_FILES)
]


@frozen
class Checkout:
    # It works at the top of the worktree.
    git: Git
    repository: Repository
    trash: Trash

    @property
    def path(self) -> Path:
        return self.git.workspace.folder

    @property
    def _own_index(self) -> Path:
        """The index as the last reset left it, out of the agent's reach."""
        return self.path.parent / ".index"

    async def reset(
        self, start: StartPoint, base_name: str | None, keep: Collection[str] | None = None
    ) -> bool:
        """Make the folder match `start`, and return whether it is new, so that nothing was kept.

        `keep` names the untracked files, and folders with a slash, that stay and are not walked.
        Without it, what git ignores stays.
        """
        fresh = asyncio.create_task(self._git_folder(start, base_name))
        try:
            if await asyncio.to_thread(self._is_reusable):
                # If a run has left it beyond repair, as with a folder that nobody may write in,
                # it is made anew.
                with suppress(UserError, OSError):
                    await self._check_out(fresh, keep)
                    return False
            # If the fault is in the user's repository, this raises it and the folder is kept.
            await fresh
            await self.trash.move_to_trash(self.path.parent)
            await asyncio.to_thread(self.path.mkdir, parents=True)
            await self._check_out(fresh, keep)
            return True
        finally:
            fresh.cancel()

    async def _git_folder(self, start: StartPoint, base_name: str | None) -> git_folder.GitFolder:
        repository, head = self.repository, start.base
        if start.base_tree != await repository.tree_of(head):
            head = await repository.commit_for_worktree(
                start.base_tree, head, "Applied changes of this job"
            )
        if start.tree != start.base_tree:
            head = await repository.commit_for_worktree(
                start.tree, head, "This job's change, awaiting review"
            )
        is_remote = base_name and await repository.remote_of(base_name)
        moved = {f"refs/remotes/{base_name}": start.base} if is_remote else {}
        return await git_folder.git_folder(repository, head, moved)

    def _is_reusable(self) -> bool:
        return self._own_index.exists() and self.path.is_dir()

    async def _check_out(
        self, fresh: Awaitable[git_folder.GitFolder], keep: Collection[str] | None
    ) -> None:
        # With `-x` in place of "!*", git would walk the folders that it keeps.
        spared = _NEVER_IGNORED if keep is None else ["-e!*", *(f"-e{_pattern(it)}" for it in keep)]
        # `checkout` is twice as fast as `read-tree --reset`: it looks at files in several threads.
        commands = ("checkout", "-qf"), ("clean", "-ffdq", *spared)
        await self.git.run_in_turn(*commands, after=self._refit(fresh))
        await asyncio.to_thread(self._save_index)

    async def _refit(self, fresh: Awaitable[git_folder.GitFolder]) -> None:
        await self.trash.move_to_trash(self.path / ".git")
        await asyncio.to_thread(self._furnish, await fresh)

    def _furnish(self, fresh: git_folder.GitFolder) -> None:
        fresh.write(self.path / ".git")
        with suppress(FileNotFoundError):
            shutil.copy2(self._own_index, self.path / ".git/index")

    def _save_index(self) -> None:
        if snapshot.is_file_in(self.path, ".git/index"):
            shutil.copy2(self.path / ".git/index", self._own_index, follow_symlinks=False)
        if self._own_index.is_symlink():
            self._own_index.unlink()

    def _has_agent_used_index(self) -> bool:
        try:
            theirs, ours = (self.path / ".git/index").lstat(), self._own_index.stat()
        except OSError:
            return False
        return stat.S_ISREG(theirs.st_mode) and theirs.st_mtime_ns != ours.st_mtime_ns

    async def capture(self, start: StartPoint, never: Collection[str]) -> snapshot.Snapshot:
        """The files as they are, committed or not, as a tree.

        Untracked files among `never`, where a folder ends in a slash, are in no tree.
        """
        forced: list[str] = []
        if await asyncio.to_thread(self._has_agent_used_index):
            flags = ("-z", "--cached", "--ignored", "--exclude-standard")
            forced = split_paths((await self.git.attempt("ls-files", *flags)).stdout)
        head = await self.repository.commit(start.tree, start.base)
        await self._refit(git_folder.git_folder(self.repository, head, {}))
        await asyncio.to_thread(self._ignore, never := set(never))
        also = [path for path in forced if not is_among(path, never) and _stays_inside(path)]
        left = await snapshot.take(self.git, also=also, never=never)
        if not re.fullmatch(r"[0-9a-f]{40,64}", left.tree):
            raise UserError("unavailable", "git gave no tree for the worktree's files.")
        if new := await asyncio.to_thread(self._new_objects):
            wanted = "".join(new).encode()
            pack = await self.git.run("pack-objects", "-q", "--window=0", "--stdout", stdin=wanted)
            # `--strict` refuses a tree that holds `.git`, or names an object that is missing.
            await self.repository.git.run("unpack-objects", "-q", "--strict", stdin=pack)
            await asyncio.to_thread(git_folder.take_large_files, self.path, self.repository)
        return left

    def _ignore(self, paths: Collection[str]) -> None:
        """Spare git the walk through these."""
        with open(self.path / ".git/info/exclude", "ab") as file:
            file.writelines(os.fsencode(f"\n{_pattern(it)}") for it in paths if "\n" not in it)

    def _new_objects(self) -> list[str]:
        """One id a line. `.git` was fresh, so it holds just what the user's repository lacks."""
        files = self.path.glob(".git/objects/??/*")
        return [f"{each.parent.name}{each.name}\n" for each in files]

    @classmethod
    def at(cls, git: Git, repository: Repository, trash: Trash) -> "Checkout":
        """git is told where the repository is, so that it never looks for one further up."""
        top = git.workspace.folder
        place = {"GIT_DIR": str(top / ".git"), "GIT_WORK_TREE": str(top)}
        return cls(evolve(git, variables=place), repository, trash)


def _pattern(path: str) -> str:
    """Return the ignore pattern for just this path. A folder's also matches a link in its place."""
    return "/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path.removesuffix("/"))


def _stays_inside(path: str) -> bool:
    return not os.path.isabs(path) and not {"..", ".git"} & set(path.lower().split("/"))
