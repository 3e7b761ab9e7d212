"""Apply and revert never lose the user's work."""

import itertools
import os
import random
import shutil
from pathlib import Path

import pytest

from kanna_ls.changes.atomic_swap import AtomicSwap
from kanna_ls.model.errors import UserError
from tests.changes.rig import COMMIT, files_of

ODD = [*"ab", "d/a", "d/e/f", "d", "-rf", "x y", "new\nline", "é*", ":(top)", '"q', "\udcff"]


async def test_apply_merges_with_uncommitted_work_and_leaves_the_index(rig):
    rig.init("echo b > b; echo .env > .gitignore")
    change = await rig.run("sed -i s/^1$/fixed/ a; git mv b c; echo new > d; touch mine")
    rig.user(
        "echo 'a merge=ours' > .gitattributes; git config merge.ours.driver true;"
        "echo staged >> a; git add a; echo loose >> a; chmod 600 a; touch .env mine;"
        "git update-index --assume-unchanged a"
    )
    before = files_of(rig.root), rig.git_state()
    await rig.changes.apply(change.id)
    assert rig.user("head -1 a; tail -2 a; cat c d; stat -c %a a").split() == [
        *("fixed", "staged", "loose", "b", "new", "600")
    ]
    assert (await rig.changes.revert(change.id)).state == "reverted"
    assert (files_of(rig.root), rig.git_state()) == before
    assert (await rig.changes.apply(change.id)).state == "applied"
    with pytest.raises(UserError, match="already applied"):
        await rig.changes.apply(change.id)
    assert list(rig.root.glob(".git/.kanna*")) == []


async def test_apply_refuses_whole_and_names_the_paths(rig):
    rig.init("printf '.env\\nout\\n*.log' > .gitignore; mkdir d; touch gone d/f")
    change = await rig.run(
        "sed -i s/^1$/fixed/ a; : > .gitignore; rm -r gone d; mkdir out; touch .env out/x d"
    )
    for mine, undo, reason, words in [
        ("sed -i s/^1$/mine/ a", "git checkout -q a", "conflict", "checkout in a."),
        ("echo key > .env; touch d/x.log", "rm .env d/x.log", "conflict", "overwrite .env, d,"),
        (f"ln -s {rig.folder} out", "rm out", "conflict", "overwrite out,"),
        (
            "git update-index --skip-worktree a; rm a",
            "git update-index --no-skip-worktree a; git checkout -q a",
            "conflict",
            "not checked out",
        ),
        (
            "mkdir .git/info; echo 'd filter=x' > .git/info/attributes;"
            "git config filter.x.smudge false; git config filter.x.required true",
            "rm .git/info/attributes",
            "storage",
            "filter",
        ),
        (
            "echo 'a filter=y' > .git/info/attributes; git config filter.y.clean 'grep -v OUT';"
            "echo OUT >> a",
            "sed -i /OUT/d a",
            "conflict",
            "filter keeps part of a",
        ),
    ]:
        rig.user(mine)
        before = files_of(rig.root)
        with pytest.raises(UserError) as raised:
            await rig.changes.apply(change.id)
        assert (raised.value.reason, words in raised.value.message) == (reason, True), raised.value
        assert (files_of(rig.root), rig.states()) == (before, ["open"])
        rig.user(undo)
    before = files_of(rig.root)
    await rig.changes.apply(change.id)
    await rig.changes.revert(change.id)
    assert files_of(rig.root) == before


async def test_a_file_that_is_saved_during_an_apply_keeps_that_edit(rig, monkeypatch):
    rig.init()
    change = await rig.run("sed -i s/^1$/fixed/ a")
    swap, edits = AtomicSwap.run, ["echo saved >> a"]

    def late_swap(*given):
        if edits:
            rig.user(edits.pop())
        swap(*given)

    monkeypatch.setattr(AtomicSwap, "run", late_swap)
    await rig.changes.apply(change.id)
    assert rig.user("head -1 a; tail -1 a") == "fixed\nsaved"


async def test_a_write_that_fails_half_way_changes_nothing(rig, monkeypatch):
    rig.init()
    change = await rig.run("sed -i 1d a; touch z")
    rig.user("echo mine >> a")
    before, rename = files_of(rig.root), Path.rename

    def failing(source, target):
        if target.name == "z":
            raise PermissionError(13, "Permission denied", source, None, target)
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(UserError, match=r"repo/z: Permission denied\. No file was changed"):
        await rig.changes.apply(change.id)
    assert (files_of(rig.root), rig.states()) == (before, ["open"])


def test_a_swap_that_stops_at_any_rename_is_rolled_back(tmp_path, monkeypatch):
    old, new = ["both", "d/gone", "f"], ["both", "d", "f/inside", "deep/er/new"]
    rename = Path.rename
    for stop in itertools.count():
        root, countdown = tmp_path / str(stop), itertools.count(stop, -1)
        for name in old:
            write(root / name, b"old")
        before, swap = files_of(root), AtomicSwap(root, tmp_path / f"stage{stop}")
        swap.open()
        while (swap.folder / ".gitignore").stat().st_ctime_ns <= (root / "f").stat().st_ctime_ns:
            (swap.folder / ".gitignore").touch()
        for name in new:
            write(swap.incoming / name, b"new")

        def failing(source, target, countdown=countdown):
            if next(countdown) == 0:
                raise OSError("stop")
            return rename(source, target)

        monkeypatch.setattr(Path, "rename", failing)
        try:
            swap.run(old, new)
            break
        except OSError:
            swap.roll_back()
        assert files_of(root) == before
        assert not (root / "deep").exists()
    monkeypatch.undo()
    assert (stop, sorted(files_of(root))) == (8, sorted(new))
    (root / "both").write_text("edited after the crash")
    swap.roll_back()
    assert files_of(root) == before | {"both": (b"edited after the crash", 0o644)}


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def scramble(root, chance, names):
    for name in chance.sample(names, len(names) // 2):
        path, kind = root / name, chance.choice(["text", "binary", "link", "mode", "move", "gone"])
        is_file = path.is_file() and not path.is_symlink()
        if any(each.is_symlink() or each.is_file() for each in path.parents):
            continue
        if kind == "mode" and is_file:
            path.chmod(path.stat().st_mode ^ 0o111)
        elif kind == "move" and is_file:
            path.rename(root / f"moved{chance.random()}")
        else:
            shutil.rmtree(path, ignore_errors=True)
            path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "link":
                os.symlink(chance.choice(["a", "..", "nowhere"]), path)
            elif kind == "binary":
                write(path, b"\0" + chance.randbytes(50))
            elif kind != "gone":
                write(path, f"{chance.random()}\r\nno end".encode())


async def test_apply_and_then_revert_restores_the_tree(rig, request):
    chance = random.Random(request.config.getoption("seed"))
    rig.init("echo ignored > .gitignore")
    for _ in range(200 if request.config.getoption("long") else 6):
        scramble(rig.root, chance, ODD)
        rig.user(f"{COMMIT} --allow-empty")
        await rig.begin()
        scramble(rig.tree.workspace.folder, chance, ODD)
        (rig.tree.workspace.folder / "always").write_text(str(chance.random()))
        wanted, change = files_of(rig.tree.workspace.folder), await rig.end()
        mine = {name: (chance.randbytes(9), 0o644) for name in ("mine", "ignored")}
        for name, (data, _) in mine.items():
            write(rig.root / name, data)
        before = files_of(rig.root), rig.git_state()
        await rig.changes.apply(change.id)
        assert files_of(rig.root) == wanted | mine
        await rig.changes.revert(change.id)
        assert (files_of(rig.root), rig.git_state()) == before
