"""What a turn has done in the user's checkout, as the two trees that Undo goes between."""

import asyncio
import os

from attrs import evolve, frozen

from kanna_ls.changes import diffs, ignored_files, messages, snapshot, staging, trees
from kanna_ls.changes.repository import Head, Repository
from kanna_ls.changes.snapshot import Snapshot
from kanna_ls.model.change import Difference, TurnJournal


@frozen
class TurnResult:
    # None if Undo would have no file to alter.
    files: Difference | None
    staged: Difference | None
    # The permissions of the ignored or private files in `files`.
    modes: dict[str, int]
    # Files and folders that are gone, and of which there is no copy.
    lost: tuple[str, ...]
    # What Undo leaves as it is.
    notes: tuple[str, ...]
    # What no snapshot holds, and is still there.
    left_out: tuple[str, ...]


async def turn_result(repository: Repository, journal: TurnJournal, last: Snapshot) -> TurnResult:
    """Sum up a turn that has been credited with all its edits. `last` is the checkout now."""
    own, root = journal.edits or Difference(last.tree, last.tree), repository.root
    # Ignored files are in no snapshot, so nothing tells which of two turns has written one.
    since = None if journal.overlapped else journal.began
    old, new = await ignored_files.damaged(repository, journal.ignored, since)
    before = await trees.overlay(repository, own.before, old)
    moved_in = await _moved_in(repository, Difference(before, own.after), journal.began)
    after = await trees.overlay(repository, own.after, {**new, **dict.fromkeys(moved_in)})
    files = Difference(before, after) if before != after else None

    uncopied = (*journal.ignored.uncopied, *journal.left_out)
    lost = await asyncio.to_thread(
        lambda: [it for it in uncopied if not os.path.lexists(root / it)]
    )
    first, head = Head(journal.head, journal.branch), await repository.head()
    notes = (
        messages.head_moved(first, head) if head != first else None,
        messages.lost(lost) if lost else None,
        messages.moved_in(moved_in) if moved_in else None,
        messages.UNSURE if files and journal.is_unsure else None,
    )
    # After a commit, the old index would stage that commit's reversal.
    staged = await _staged(repository, journal, files) if files and head == first else None
    modes = {path: journal.ignored.modes[path] for path in old}
    if files and journal.private:
        touched, _ = await trees.differing(repository, before, after)
        modes |= {path: mode for path, mode in journal.private.items() if path in touched}
    left_out = tuple(it for it in dict.fromkeys(last.left_out + journal.left_out) if it not in lost)
    return TurnResult(files, staged, modes, tuple(lost), tuple(filter(None, notes)), left_out)


async def _moved_in(repository: Repository, files: Difference, began: float) -> list[str]:
    """Return the new files that are older than the turn, and that Undo puts back nowhere else."""
    if files.before == files.after:
        return []
    root = repository.root
    deltas = await diffs.deltas(repository, files.before, files.after)

    def is_old(path: str) -> bool:
        return snapshot.is_file_in(root, path) and (root / path).lstat().st_mtime < began

    added = [each for each in deltas if not each.old_blob]
    if not (old := await asyncio.to_thread(lambda: [it for it in added if is_old(it.path)])):
        return []
    known = {it.split()[1] for it in (await trees.entries(repository, files.before)).values()}
    return [each.path for each in old if each.new_blob not in known]


async def _staged(
    repository: Repository, journal: TurnJournal, files: Difference
) -> Difference | None:
    index = repository.own_folder / "index"
    is_written = await asyncio.to_thread(
        lambda: index.exists() and index.stat().st_ctime >= journal.began
    )
    if not (is_written and journal.staged and (now := await staging.staged_tree(repository))):
        return None
    staged = Difference(journal.staged, now)
    if journal.overlapped:
        own, _ = await trees.differing(repository, files.before, files.after)
        _, entries = await trees.differing(repository, staged.before, now)
        entries = {path: entry for path, entry in entries.items() if path in own}
        staged = evolve(staged, after=await trees.overlay(repository, staged.before, entries))
    return staged if staged.before != staged.after else None
