"""The user's repository: where it is, and what can be worked out in it without touching a file."""

import asyncio
import os
import re
from pathlib import Path

from attrs import frozen

from kanna_ls.changes.git import OUR_EMAIL, OUR_NAME, Git, error_text, identity, shown, split_paths
from kanna_ls.model.errors import UserError

# The first with `merge-tree --write-tree`.
OLDEST_GIT = (2, 38)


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


@frozen
class Repository:
    # It works at the top of the checkout.
    git: Git
    # From there to the project: empty, or ending in a slash.
    prefix: str
    # This checkout's own git folder, and the one that it shares with linked worktrees.
    own_folder: Path
    common_folder: Path
    object_format: str

    @property
    def root(self) -> Path:
        return self.git.workspace.folder

    async def resolve(self, name: str, kind: str = "commit") -> str | None:
        wanted = f"{name}^{{{kind}}}"
        return await self.git.answer("rev-parse", "-q", "--verify", "--end-of-options", wanted)

    async def tree_of(self, commit: str) -> str:
        return await self.git.line("rev-parse", "--verify", f"{commit}^{{tree}}")

    async def head(self) -> Head:
        branch = await self.git.answer("symbolic-ref", "-q", "--short", "HEAD")
        return Head(await self.resolve("HEAD"), branch and shown(branch))

    async def commit(self, tree: str, parent: str | None) -> str:
        parents = ("-p", parent) if parent else ()
        return await self.git.using(_THROWAWAY).line("commit-tree", *parents, "-m", OUR_NAME, tree)

    async def commit_for_worktree(self, tree: str, parent: str, message: str) -> str:
        """It has its parent's date: `git log --since` would stop at an older, and list a newer."""
        seconds, _ = (await self.git.line("rev-list", "--timestamp", "-1", parent, "--")).split()
        git = self.git.using(_ours_at(int(seconds)))
        return await git.line("commit-tree", "-p", parent, "-m", message, tree)

    async def carry(self, old: str, new: str, *, onto: str) -> str | Conflict:
        """The tree `onto`, altered as `old` was to give `new`."""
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
        return Conflict(tuple(dict.fromkeys(map(shown, names))))

    async def _plain_merging(self) -> list[str]:
        """A driver that takes one side, as for lock files, would drop the other in silence."""
        keys = await self.git.answer(
            "config", "--name-only", "--get-regexp", r"^merge\..*\.driver$"
        )
        settings = [f"{key}=git merge-file -q %A %O %B || exit 1" for key in (keys or "").split()]
        return [
            word for each in (*settings, "merge.directoryRenames=false") for word in ("-c", each)
        ]

    async def keep(self, name: str, before: str, after: str) -> None:
        """A ref saves a tree from `git gc`. Unlike a commit, it stays out of `git log --all`."""
        refs = kept_refs(name)
        orders = f"update {refs}before {before}\nupdate {refs}after {after}\n"
        await self.git.run("update-ref", "--stdin", stdin=orders.encode())

    async def release(self, change_id: str) -> None:
        refs = kept_refs(change_id)
        orders = await self.git.run("for-each-ref", "--format=delete %(refname)", refs)
        await self.git.run("update-ref", "--stdin", stdin=orders)

    async def remote_of(self, base: str) -> str | None:
        remotes = (await self.git.line("remote")).splitlines()
        return max((each for each in remotes if base.startswith(f"{each}/")), key=len, default=None)

    async def fetch(self, remote: str, base: str) -> None:
        """Into a ref of ours: moving the user's `origin/main` would defeat `--force-with-lease`."""
        branch = base.removeprefix(f"{remote}/")
        source = branch if branch == "HEAD" else f"refs/heads/{branch}"
        output = await self.git.attempt(
            *("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc"),
            *("--no-recurse-submodules", "--refmap=", "--", remote),
            f"+{source}:{_fetched_ref(base)}",
        )
        if output.exit_code:
            raise UserError("unavailable", f"Cannot fetch base={base}: {error_text(output)}")

    async def find_base(self, base: str | None) -> str | None:
        """A remote's branch is taken as it was last fetched."""
        if base and await self.remote_of(base) and (tip := await self.resolve(_fetched_ref(base))):
            return tip
        return await self.resolve(base or "HEAD")

    async def base_commit(self, base: str | None) -> str:
        """Refuses a base from which no worktree of this project could be made."""
        if commit := await self.find_base(base):
            folder = f"{commit}:{self.prefix}"
            if not self.prefix or await self.git.answer("cat-file", "-e", folder) is not None:
                return commit
            raise UserError(
                "invalid",
                f"{base or 'HEAD'} of {self.root} has nothing in {self.prefix}, so a worktree would"
                " lack the project. Commit it first.",
            )
        if base:
            message = f"base={base} is no branch, tag or commit of {self.root}."
            raise UserError("invalid", message, field="base")
        raise UserError(
            "invalid",
            f"The git repository {self.root} has no commit yet, and a worktree starts from one."
            " Commit first.",
        )


def kept_refs(name: str) -> str:
    return f"refs/kanna/{name}/"


def _fetched_ref(base: str) -> str:
    return f"refs/kanna/bases/{base}"


def may_be_in_repository(folder: Path) -> bool:
    """Spares starting git for a project that is plainly in none."""
    places = (each / ".git" for each in (folder, *folder.parents))
    return any(os.path.isfile(each) or os.path.lexists(each / "HEAD") for each in places)


async def locate(git: Git) -> Repository:
    folder = git.workspace.folder
    if not await asyncio.to_thread(may_be_in_repository, folder):
        raise UserError(
            "invalid",
            f"{folder} is not in a git repository, which worktrees and changes need."
            " Run `git init` there, and commit.",
        )
    version, places = await asyncio.gather(
        git.line("version"),
        git.attempt(
            *("rev-parse", "--path-format=absolute", "--show-toplevel", "--show-prefix"),
            *("--git-dir", "--git-common-dir", "--show-object-format"),
        ),
    )
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_GIT:
        oldest = ".".join(map(str, OLDEST_GIT))
        message = f"Worktrees and changes need git {oldest} or later, and this is {version}."
        raise UserError("unavailable", message)
    lines = os.fsdecode(places.stdout).split("\n")[:-1]
    if places.exit_code or len(lines) != 5:
        cause = error_text(places) if places.exit_code else "Its path holds a line break."
        raise UserError("invalid", f"Cannot use the git repository of {folder}: {cause}")
    root, prefix, own, common, object_format = lines
    return Repository(git.at(Path(root)), prefix, Path(own), Path(common), object_format)
