"""Changes live beside the database, whatever the user does to their repository."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from kanna_ls.changes import object_store
from kanna_ls.store import backup
from tests.changes.rig import COMMIT, files_of, paths

FIX = "sed -i s/^1$/fixed/ a"
COLLECT_GARBAGE = "git reflog expire --expire=now --all; git gc -q --prune=now"


def stored(rig):
    """The ids of all the objects that kanna-ls has."""
    listing = "cat-file --batch-all-objects --batch-check='%(objectname)'"
    return set(rig.user(f"git --git-dir {rig.folder}/data/changes/*.git {listing}").split())


async def test_nothing_is_written_to_the_users_repository(rig):
    rig.init()
    rig.user(f"git clone -q . ../clone; echo 21 >> a; {COMMIT}")
    rig.use_project(rig.folder / "clone")
    rig.user("echo private > untracked")
    before = files_of(rig.project / ".git")
    await rig.changes.revert((await rig.turn("touch b")).change.id)
    change = await rig.changes.apply((await rig.run(FIX, base="origin/main")).id)
    assert files_of(rig.project / ".git") == before

    await rig.changes.branch(change.id, "fix")
    assert rig.user("git fsck --no-dangling; git rev-list --count fix") == "3"


async def test_a_run_and_a_turn_outlast_a_rewritten_history_and_gc(rig):
    rig.init("seq 30 > b")
    await rig.run(FIX)
    await rig.begin("echo 31 >> b")
    rig.user(f"sed -i 1d b; git commit -qam other --amend; {COLLECT_GARBAGE}")
    await rig.agent("git diff --stat; git commit -qam more", rig.tree.workspace)
    await rig.changes.apply((await rig.end()).id)
    assert rig.user("head -1 a; head -1 b; tail -1 b").split() == ["fixed", "2", "31"]

    rig.user("echo staged > c; git add c")
    before = files_of(rig.root)
    change = (await rig.turn(f"git reset -q --hard; {COLLECT_GARBAGE}")).change
    await rig.changes.revert(change.id)
    assert files_of(rig.root) == before


async def test_changes_outlast_a_new_clone_without_their_base(rig):
    rig.init("mkdir d; seq 9 > d/b")
    rig.user(
        f"git clone -q --no-local . ../origin; for n in 1 2; do echo $n >> d/b; {COMMIT}; done"
    )
    undo = (await rig.turn("sed -i 5d a")).change
    rig.workplaces.bind_chat("asking", await rig.run(FIX))
    rig.user("cd ..; rm -rf repo; git clone -q origin repo; cd repo; sed -i 5d a")
    assert (await rig.turn("tail -1 d/b", chat="asking")).change is None
    assert rig.said == "2"
    change = await rig.run("head -1 a; touch new")
    assert (rig.said, paths(change)) == ("fixed", ["a", "new"])
    await rig.changes.branch(undo.id, "undone")
    assert rig.user("git fsck --no-dangling; git diff --shortstat main undone").endswith("(-)")
    await rig.changes.revert(undo.id)
    assert rig.user("git status -s") == ""


async def test_a_turn_copies_only_what_it_changed_and_a_run_no_history(rig):
    rig.init("echo old > b")
    rig.user(f"echo new > b; {COMMIT}")
    old, new = rig.user("git rev-parse HEAD~:b HEAD:b").split()
    await rig.turn(FIX)
    assert not {old, new} & stored(rig)
    await rig.run()
    assert {old, new} & stored(rig) == {new}


async def test_pruning_deletes_only_what_no_change_needs(rig, monkeypatch):
    rig.init()
    rig.user(f"git clone -q . ../clone; for n in 1 2; do echo $n > b; {COMMIT}; done")
    rig.use_project(rig.folder / "clone")
    gone = (await rig.turn("echo secret > c")).change
    secret = rig.user("git hash-object c; rm c")
    kept = await rig.run(FIX, base="origin/main")
    await rig.changes.delete(gone.id)
    await rig.changes.prune()
    assert secret in stored(rig)

    for limit in ("GRACE_SECONDS", "HOLD_SECONDS", "PRUNE_SECONDS"):
        monkeypatch.setattr(object_store, limit, -1)
    await rig.changes.prune()
    assert secret not in stored(rig)
    await rig.changes.branch(kept.id, "fix")
    assert rig.user("git fsck --no-dangling; git show fix~2:b") == "1"
    await rig.changes.discard(kept.id)
    rig.now += timedelta(days=31)
    await rig.changes.prune()
    assert stored(rig) == set()


async def test_a_backup_restores_changes_on_an_empty_disk(rig, monkeypatch):
    monkeypatch.setattr(backup, "_PIECE_BYTES", 100)
    rig.init()
    data = random.Random(1).randbytes(300).hex()
    change = await rig.run(f"echo {data} > b")
    backup.copy(rig.store.path, rig.folder / "backup.db")
    await rig.close()
    shutil.rmtree(rig.folder / "data")
    os.renames(rig.folder / "backup.db", rig.folder / "data/kanna.db")
    rig.start()
    await rig.changes.apply(change.id)
    assert rig.user("cat b") == data


@pytest.mark.parametrize("is_away", [False, True])
async def test_the_refs_of_format_2_move_out_of_the_users_repository(rig, is_away):
    rig.init()
    turn, change = (await rig.turn("echo 21 >> a")).change, await rig.run(FIX)
    await rig.close()
    rig.user(
        "cp -rn ../data/changes/*.git/objects .git;"
        "cp -r ../data/changes/*.git/refs/changes .git/refs/kanna; rm .git/refs/kanna/*/base;"
        "rm -r ../data/changes; git update-ref refs/kanna/bases/origin/main HEAD;"
        "git update-ref refs/kanna/change-of-another-home/before HEAD^{tree}"
    )
    script = next(Path(backup.__file__).parent.glob("migrations/3/*_changes.sql"))
    with closing(sqlite3.connect(rig.store.path)) as database:
        for table in ("series", "old_refs", "turn_journals", "pull_requests"):
            database.execute(f"DROP TABLE {table}")
        database.executescript(script.read_text())
    if is_away:
        rig.root.rename(rig.folder / "away")
    rig.start()
    await rig.changes.prune()
    if is_away:
        (rig.folder / "away").rename(rig.root)
        await rig.changes.read(change.id, None)
        await rig.close()
        rig.start()
    refs = rig.user(f"{COLLECT_GARBAGE}; git for-each-ref --format='%(refname)' refs/kanna")
    assert (refs, rig.store.changes.old_refs()) == ("refs/kanna/change-of-another-home/before", {})
    await rig.changes.apply(change.id)
    await rig.changes.revert(turn.id)
    assert rig.user("head -1 a; tail -1 a") == "fixed\n20"
