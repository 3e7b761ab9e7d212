"""Making trees out of other trees, with no checkout."""

from collections.abc import Mapping

from kanna_ls.changes import diffs
from kanna_ls.changes.git import join_paths, split_paths
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.model.change import Difference

# A file's mode and blob by its path. None: there is no such file.
Entries = Mapping[str, str | None]


async def entries(repository: Repository, tree: str) -> dict[str, str]:
    listing = split_paths(await repository.git.run("ls-tree", "-r", "-z", tree))
    rows = (line.split("\t", 1) for line in listing)
    return {path: " ".join(head.split()[::2]) for head, path in rows}


async def differing(repository: Repository, old: str, new: str) -> tuple[Entries, Entries]:
    """Return the entries in which two trees differ, as the old one has them and as the new."""
    found = await diffs.deltas(repository, old, new)
    return {it.path: it.old_entry for it in found}, {it.path: it.new_entry for it in found}


def index_info(changed: Entries, id_length: int) -> bytes:
    """Return the input of `git update-index -z --index-info`, with the removals first."""
    removal = f"0 {'0' * id_length}"
    return join_paths(sorted(f"{entry or removal}\t{path}" for path, entry in changed.items()))


async def overlay(repository: Repository, tree: str, changed: Entries) -> str:
    """Return the tree with these entries in the place of its own."""
    if not changed:
        return tree
    async with repository.index_of(tree) as git:
        await git.run("update-index", "-z", "--index-info", stdin=index_info(changed, len(tree)))
        return await git.line("write-tree", "--missing-ok")


async def compose(repository: Repository, first: Difference, second: Difference) -> Difference:
    """Return one difference that makes both, and none of the edits that came between them.

    Where those cannot be told from the first's in a file that both alter, only the second counts.
    """
    before = await repository.merge_onto(first.after, first.before, onto=second.before)
    if not isinstance(before, Conflict):
        return Difference(before, second.after)
    old, new = await differing(repository, first.before, first.after)
    later, _ = await differing(repository, second.before, second.after)
    whole = [path for path in old if later.get(path, new[path]) == new[path]]
    return Difference(
        await overlay(repository, second.before, {path: old[path] for path in whole}),
        await overlay(repository, second.after, {it: new[it] for it in whole if it not in later}),
    )
