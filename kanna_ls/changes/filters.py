"""The filters that a repository configures for itself, such as git-crypt's.

They do not run in a worktree, which must not have their keys. So they run afterwards, in the
user's checkout, on the files that a run has written.
"""

import asyncio
import os
import tempfile

from attrs import evolve

from kanna_ls.changes import diffs
from kanna_ls.changes.repository import Repository
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.changes.trees import overlay

# While it is locked, a repository has this attribute and no driver for it.
_CRYPT = "git-crypt"


async def clean(repository: Repository, start: str, left: Snapshot) -> Snapshot:
    """Return `left` with each file as the user's `git add` would store it, or else left out."""
    if left.tree == start:
        return left
    deltas, drivers = await asyncio.gather(
        diffs.deltas(repository, start, left.tree), repository.filter_drivers()
    )
    paths = [each.path for each in deltas]
    if not drivers and _CRYPT not in " ".join((await repository.git.filters_of(paths)).values()):
        return left
    # The run may have added attributes, so they are read from its own tree.
    async with repository.index_of(left.tree) as git:
        names = await git.filters_of(paths, in_index=True)
    filtered = [
        it for it in deltas if names[it.path] in drivers or names[it.path].startswith(_CRYPT)
    ]
    already_clean = {each.old_blob for each in filtered}
    entries: dict[str, str | None] = {}
    refused = []
    for delta in filtered:
        if not delta.new_blob or delta.new_blob in already_clean or delta.new_mode == "120000":
            continue
        name = names[delta.path]
        if name in drivers and (blob := await _clean_file(repository, delta, name)):
            entries[delta.path] = f"{delta.new_mode} {blob}"
        else:
            entries[delta.path] = delta.old_entry
            refused.append(delta.path)
    tree = await overlay(repository, left.tree, entries)
    return evolve(left, tree=tree, left_out=(*left.left_out, *refused))


async def _clean_file(repository: Repository, delta: diffs.Delta, driver: str) -> str | None:
    """Return the file's filtered blob. None if the run edited its stored form, as ciphertext."""
    git, path = repository.git, f"--path={delta.path}"
    written = await git.run("cat-file", "blob", f"{delta.new_blob}")
    with tempfile.NamedTemporaryFile(buffering=0) as attributes:
        attributes.write(os.fsencode(f"* filter={driver}\n"))
        setting = ("-c", f"core.attributesFile={attributes.name}")
        blob = await git.line(*setting, "hash-object", "-w", "--stdin", path, stdin=written)
        if delta.old_blob in (None, blob):
            return blob
        real = await git.run(*setting, "cat-file", "--filters", path, f"{delta.old_blob}")
    stored = await git.run("cat-file", "blob", f"{delta.old_blob}")
    return blob if stored.replace(b"\r", b"") == real.replace(b"\r", b"") else None
