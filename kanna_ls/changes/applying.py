"""Bringing the difference of two trees into the user's checkout. Apply and revert are both this."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from kanna_ls.changes import diffs, snapshot
from kanna_ls.changes.git import join_paths, shown
from kanna_ls.changes.repository import Conflict, Repository
from kanna_ls.changes.stage import EditedMeanwhile, InTheWay, Stage
from kanna_ls.changes.wording import some_paths
from kanna_ls.model.change import Move
from kanna_ls.model.errors import Refusal
from kanna_ls.model.ids import new_id
from kanna_ls.store.store import Store

_PAUSES_BEFORE_RETRY = (0.02, 1.0, None)
_STAGE = ".kanna"
_UNTOUCHED = "No file was changed."


async def carry_in(
    store: Store, repository: Repository, old: str, new: str, record: Callable[[], object]
) -> None:
    """Alter the files as `old` was to give `new`. `record` commits together with the success."""
    for pause in _PAUSES_BEFORE_RETRY:
        try:
            return await _attempt(store, repository, old, new, record)
        except EditedMeanwhile as edited:
            if pause is None:
                path = some_paths([shown(edited.args[0])])
                message = f"{path} keeps being written to. {_UNTOUCHED} Try again."
                raise Refusal("busy", message) from edited
            await asyncio.sleep(pause)
        except InTheWay as error:
            raise Refusal(
                "conflict",
                f"It would overwrite {some_paths([shown(path) for path in error.paths])},"
                f" which git does not track here. {_UNTOUCHED} Move that away, and try again.",
            ) from error
        except OSError as error:
            message = f"Cannot write {_cause(error, repository.root)}. {_UNTOUCHED}"
            raise Refusal("storage", message) from error
    return None


def _cause(error: OSError, root: Path) -> str:
    """Of a rename's two paths, the one that the user knows is the one outside the stage."""
    named = [str(each) for each in (error.filename, error.filename2) if each]
    path = min(named, key=lambda each: f"/{_STAGE}-" in each, default=str(root))
    return f"{some_paths([shown(path)])}: {error.strerror or error}"


async def _attempt(
    store: Store, repository: Repository, old: str, new: str, record: Callable[[], object]
) -> None:
    stage = Stage(repository.root, await asyncio.to_thread(_stage_folder, repository))
    move = Move(str(stage.root), str(stage.folder))
    await store.patiently(lambda: store.changes.save_move(move))

    def succeed() -> None:
        record()
        store.changes.save_move(evolve(move, done=True))

    try:
        await asyncio.to_thread(stage.open)
        going, coming = await _write_to_stage(repository, stage, old, new)
        await asyncio.to_thread(stage.swap, going, coming)
        await store.patiently(succeed)
    except Exception:
        await wind_up(store, move)
        raise
    await wind_up(store, evolve(move, done=True))


def _stage_folder(repository: Repository) -> Path:
    """A rename cannot leave its file system, and a linked worktree may be on another."""
    is_near = repository.own_folder.stat().st_dev == repository.root.stat().st_dev
    return (repository.own_folder if is_near else repository.root) / new_id(_STAGE)


async def _write_to_stage(
    repository: Repository, stage: Stage, old: str, new: str
) -> tuple[list[str], list[str]]:
    """Returns the files that go, and those that come. A file that is altered does both."""
    own = await diffs.deltas(repository, old, new, renames=False)
    async with snapshot.spare_index(repository) as git:
        now = await snapshot.take(git, also=[each.path for each in own if each.old_blob])
    merged = await repository.carry(old, new, onto=now.tree)
    if isinstance(merged, Conflict):
        raise Refusal(
            "conflict",
            f"It conflicts with your checkout in {some_paths(merged.paths, 50)}. {_UNTOUCHED}",
        )
    deltas = await diffs.deltas(repository, now.tree, merged, renames=False)
    going = [each.path for each in deltas if each.old_blob]
    coming = [each.path for each in deltas if each.new_blob]
    await asyncio.to_thread(_check_known, repository.root, going, now)
    git = repository.git.with_index(stage.folder / "index")
    try:
        await git.run("read-tree", "--no-sparse-checkout", merged)
        prefix = f"--prefix={stage.incoming}/"
        await git.run("checkout-index", prefix, "-z", "--stdin", stdin=join_paths(coming))
    except Refusal as refusal:
        raise Refusal("storage", f"{refusal.message} {_UNTOUCHED}") from refusal
    return going, coming


def _check_known(root: Path, paths: list[str], now: snapshot.Snapshot) -> None:
    """For these the snapshot has only what the index had, so the merge tells nothing."""
    left_out = set(now.left_out)
    if unknown := [
        shown(path) for path in paths if path in left_out or not snapshot.is_file_in(root, path)
    ]:
        message = f"It alters {some_paths(unknown)}, which is not checked out or is too large."
        raise Refusal("conflict", f"{message} {_UNTOUCHED}")


async def wind_up(store: Store, move: Move) -> None:
    """Roll a move back unless it is done, and clear its stage away."""
    stage = Stage(Path(move.root), Path(move.stage))
    try:
        if not move.done:
            await asyncio.to_thread(stage.roll_back)
        await asyncio.to_thread(stage.close)
    except OSError as error:
        if move.done:
            return  # Only rubbish is left, and the next start tries again.
        raise Refusal(
            "storage",
            f"A change is half applied in {move.root}, and cannot be rolled back:"
            f" {shown(str(error))}. Your files are safe in {move.stage}. Mend the cause, and the"
            " next apply or start puts them back.",
        ) from error
    await store.patiently(lambda: store.changes.delete_move(move))
