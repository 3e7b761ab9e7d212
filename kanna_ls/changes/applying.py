"""Bringing the difference of two trees into the user's checkout. Apply and revert are both this."""

import asyncio
import filecmp
import os
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, frozen

from kanna_ls.changes import diffs, snapshot
from kanna_ls.changes.atomic_swap import AtomicSwap, EditedMeanwhile, UntrackedConflict
from kanna_ls.changes.git import join_paths, shown
from kanna_ls.changes.messages import raw_paths, some_paths
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.rules import ChangeAction
from kanna_ls.model.change import ApplyJournal, Change
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.store.store import Store

_PAUSES_BEFORE_RETRY = (0.02, 1.0, None)
_SWAP_PREFIX = ".kanna"
_UNTOUCHED = "No file was changed."


@frozen
class ApplyOperation:
    _store: Store
    _repository: Repository
    _action: ChangeAction
    # As it will be once the action has succeeded.
    _change: Change

    async def run(self) -> None:
        """Merge the change into the checkout's files, or take it out, and store it with that."""
        old, new = self._change.before, self._change.after
        if self._action == "revert":
            new, old = self._change.applied_as or (old, new)
        for pause in _PAUSES_BEFORE_RETRY:
            try:
                return await self._attempt(old, new)
            except EditedMeanwhile as edited:
                if pause is None:
                    message = f"{raw_paths(edited.args)} keeps being written to. {_UNTOUCHED}"
                    raise UserError("busy", f"{message} Try again.") from edited
                await asyncio.sleep(pause)
            except UntrackedConflict as error:
                raise UserError(
                    "conflict",
                    f"It would overwrite {raw_paths(error.args)}, which git does not track here."
                    f" {_UNTOUCHED} Move that away, and try again.",
                ) from error
            except OSError as error:
                message = f"Cannot write {_cause(error, self._repository.root)}. {_UNTOUCHED}"
                raise UserError("storage", message) from error
        return None

    async def _attempt(self, old: str, new: str) -> None:
        store, repository = self._store, self._repository
        swap = AtomicSwap(repository.root, await asyncio.to_thread(_swap_folder, repository))
        journal = ApplyJournal(str(swap.root), str(swap.folder))
        await store.write(lambda: store.changes.save_journal(journal))
        try:
            await asyncio.to_thread(swap.open)
            now, merged = await self._merge(old, new)
            deltas = await diffs.deltas(repository, now.tree, merged)
            going = [each.path for each in deltas if each.old_blob]
            coming = [each.path for each in deltas if each.new_blob]
            await asyncio.to_thread(_check_known, repository.root, going, now)
            await self._check_filtered(swap, now.tree, deltas)
            await self._write_out(merged, coming, swap.incoming)
            await asyncio.to_thread(self._set_modes, swap.incoming)
            await repository.keep(f"changes/{self._change.id}/{self._action}", now.tree, merged)
            await asyncio.to_thread(swap.run, going, coming)

            def succeed() -> None:
                applied_as = (now.tree, merged) if self._action == "apply" else None
                store.changes.save(evolve(self._change, applied_as=applied_as))
                store.changes.save_journal(evolve(journal, done=True))

            await store.write(succeed)
        except Exception:
            await finish_or_roll_back(store, journal)
            raise
        await finish_or_roll_back(store, evolve(journal, done=True))

    def _set_modes(self, folder: Path) -> None:
        """Set the permissions of files that are not there yet. git knows only 644 and 755."""
        for path, mode in self._change.modes.items():
            if snapshot.is_file_in(folder, path) and not (folder / path).is_symlink():
                (folder / path).chmod(mode)

    async def _merge(self, old: str, new: str) -> tuple[snapshot.Snapshot, str]:
        own = await diffs.deltas(self._repository, old, new)
        async with snapshot.temporary_index(self._repository) as git:
            now = await snapshot.take(git, also=[each.path for each in own if each.old_blob])
        merged = await self._repository.merge_onto(old, new, onto=now.tree)
        if isinstance(merged, Conflict):
            paths = some_paths(merged.paths, 50)
            raise UserError("conflict", f"It conflicts with your checkout in {paths}. {_UNTOUCHED}")
        return now, merged

    async def _write_out(self, tree: str, paths: Sequence[str], folder: Path) -> None:
        git = self._repository.git.with_index(folder.with_suffix(".index"))
        if any(os.path.basename(path) == ".gitattributes" for path in paths):
            # git prefers the attributes on disk to the tree's, so it is shown none.
            git = git.using(
                {"GIT_DIR": str(self._repository.own_folder), "GIT_WORK_TREE": str(folder)}
            )
        try:
            await git.run("read-tree", "--no-sparse-checkout", tree)
            flags = (f"--prefix={folder}/", "-z", "--stdin")
            await git.run("checkout-index", *flags, stdin=join_paths(paths))
        except UserError as error:
            raise UserError("storage", f"{error.message} {_UNTOUCHED}") from error

    async def _check_filtered(self, swap: AtomicSwap, now: str, deltas: list[diffs.Delta]) -> None:
        """Refuse to overwrite what a filter keeps from git, as nbstripout does cell output."""
        git, blobs = self._repository.git, {it.path: it.old_blob for it in deltas if it.old_blob}
        suspects = [
            path
            for path, value in (await git.filters_of(blobs)).items()
            if value != "unspecified"
            and not await asyncio.to_thread((swap.root / path).is_symlink)
            and await git.line("hash-object", "--no-filters", "--", path) != blobs[path]
        ]
        if not suspects:
            return
        await asyncio.to_thread((known := swap.folder / "known").mkdir)
        await self._write_out(now, suspects, known)
        _, unlike, unread = await asyncio.to_thread(
            filecmp.cmpfiles, swap.root, known, suspects, shallow=False
        )
        if lossy := [*unlike, *unread]:
            raise UserError(
                "conflict",
                f"A git filter keeps part of {raw_paths(lossy)} from git, such as a notebook's"
                f" output, and that part would be lost. {_UNTOUCHED} Clear it, and try again.",
            )


def _cause(error: OSError, root: Path) -> str:
    """Describe a failed write by the user's own path, and not the one in the swap's folder."""
    named = [str(each) for each in (error.filename, error.filename2) if each]
    path = min(named, key=lambda each: f"/{_SWAP_PREFIX}-" in each, default=str(root))
    return f"{raw_paths([path])}: {error.strerror or error}"


def _swap_folder(repository: Repository) -> Path:
    """Return a new folder's path on the checkout's file system, which a rename cannot leave."""
    is_near = repository.own_folder.stat().st_dev == repository.root.stat().st_dev
    return (repository.own_folder if is_near else repository.root) / new_id(_SWAP_PREFIX)


def _check_known(root: Path, paths: list[str], now: snapshot.Snapshot) -> None:
    """Refuse files that the snapshot did not read, since the merge has missed their edits."""
    left_out = set(now.left_out)
    if unknown := [it for it in paths if it in left_out or not snapshot.is_file_in(root, it)]:
        message = f"It alters {raw_paths(unknown)}, which is not checked out or is too large."
        raise UserError("conflict", f"{message} {_UNTOUCHED}")


async def finish_or_roll_back(store: Store, journal: ApplyJournal) -> None:
    """Roll an apply back unless it is done, and delete its folder and its journal."""
    swap = AtomicSwap(Path(journal.root), Path(journal.folder))
    try:
        if not journal.done:
            await asyncio.to_thread(swap.roll_back)
        await asyncio.to_thread(swap.close)
    except OSError as error:
        if journal.done:
            return  # Only rubbish is left, and the next start tries again.
        raise UserError(
            "storage",
            f"A change is half applied in {journal.root}, and cannot be rolled back:"
            f" {shown(str(error))}. Your files are safe in {journal.folder}. Fix the cause, and the"
            " next apply or start puts them back.",
        ) from error
    await store.write(lambda: store.changes.delete_journal(journal))
