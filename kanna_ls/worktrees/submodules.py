"""Finding the commits of a worktree's submodules, without the network wherever they are local."""

import asyncio

from kanna_ls.changes.git import Git
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.snapshot import is_folder_in
from kanna_ls.model.errors import UserError

_KIND = "submodules"

# Each one's commit, by its path from the top of the worktree.
# None if neither the user nor `setup=` has cloned it, so that it stays empty.
Submodules = dict[str, str | None]


async def provide(repository: Repository, worktree: Git, tree: str, prefix: str = "") -> Submodules:
    """Return a tree's submodules, outer ones first, with their files in our own objects."""
    found: Submodules = {}
    for name, commit in (await repository.submodules_of(tree)).items():
        path = prefix + name
        try:
            source = await _source(repository, worktree, path, commit)
            if source:
                await source.hold(commit, _KIND)
        except UserError as error:
            message = f"Cannot get commit {commit[:7]} of the submodule {path}. {error.message}"
            raise UserError("unavailable", message) from error
        found[path] = commit if source else None
        if source:
            found |= await provide(repository, worktree, commit, f"{path}/")
    return found


async def _source(
    repository: Repository, worktree: Git, path: str, commit: str
) -> Repository | None:
    """Return a repository that has the commit."""
    if await asyncio.to_thread(repository.objects.ref, f"held/{_KIND}/{commit}"):
        return repository
    if users := await repository.submodule(path):
        if not await users.resolve(commit):
            await users.fetch(await users.default_remote() or "origin", commit)
        return users
    top = worktree.workspace.folder
    if not await asyncio.to_thread(is_folder_in, top, path):
        return None
    # What `setup=` cloned goes at the next reset. Objects are named by their contents, so it does
    # not matter who else has written there.
    clone = worktree.using({"GIT_DIR": str(top / path / ".git")})
    wanted = f"--shallow {commit}\n{commit}\n".encode()
    pack = await clone.attempt("pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
    if pack.exit_code:
        return None
    await repository.git.run("index-pack", "--stdin", stdin=pack.stdout)
    return repository
