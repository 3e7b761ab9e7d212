"""What a turn has staged or unstaged in the user's index, and putting that back."""

from kanna_ls.changes import snapshot, trees
from kanna_ls.changes.repository import Repository


async def staged_tree(repository: Repository) -> str | None:
    """Return the user's index as a tree. None while it has conflicts."""
    async with snapshot.temporary_index(repository) as git:
        return await git.answer("write-tree")


async def restage(repository: Repository, old: str, new: str) -> None:
    """Bring the difference of two trees into the index, except for files staged anew since."""
    if (now := await staged_tree(repository)) is None:
        return
    _, wanted = await trees.differing(repository, old, new)
    staged_since, _ = await trees.differing(repository, old, now)
    if not (wanted := {it: entry for it, entry in wanted.items() if it not in staged_since}):
        return
    files = [entry.split() for entry in wanted.values() if entry]
    if blobs := [blob for mode, blob in files if mode != "160000"]:
        await repository.export(blobs)
    lines = trees.index_info(wanted, len(old))
    await repository.users_git.run("update-index", "-z", "--index-info", stdin=lines)
