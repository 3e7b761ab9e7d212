"""How a job's changes follow one another."""

import asyncio
from datetime import timedelta

import pytest

from kanna_ls.changes import messages
from kanna_ls.chats.turn_workspace import with_current_options
from kanna_ls.model.change import ChangeOrigin, Isolation
from kanna_ls.model.check import Check, Verdict
from kanna_ls.model.errors import UserError
from kanna_ls.model.spec import JobOptions
from tests.changes.rig import COMMIT, JOB, paths

FIX = "sed -i s/^1$/fixed/ a"


async def test_a_run_builds_on_the_open_change_and_supersedes_it(rig):
    rig.init()
    first = await rig.run(FIX)
    assert await rig.run("head -1 a; git status -s") is None
    assert rig.said == "fixed"
    rig.user(f"echo 21 >> a; {COMMIT}")
    second = await rig.run("touch b")
    assert (paths(second), rig.states()) == (["a", "b"], ["superseded", "open"])
    with pytest.raises(UserError, match=f"superseded by {second.id}"):
        await rig.changes.apply(first.id)

    await rig.changes.apply(second.id)
    third = await rig.run("test -e b; touch c")
    assert paths(third) == ["c"]
    rig.user(f"touch c; {COMMIT}")
    assert await rig.run() is None
    assert rig.states() == ["superseded", "applied", "applied"]
    assert rig.store.changes.awaiting_base(JOB, "") == []


@pytest.mark.parametrize(("deed", "verified"), [("apply", True), ("discard", None)])
async def test_a_change_that_is_settled_during_a_run_is_taken_out(rig, deed, verified):
    rig.init()
    first = await rig.run(FIX)
    await rig.begin("echo 21 >> a")
    await getattr(rig.changes, deed)(first.id)
    check = Check(Verdict.VERIFIED, tree=(await rig.worktrees.capture(rig.tree)).tree)
    second = await rig.end(check=check)
    assert (second.diff_stat.added, second.diff_stat.removed) == (1, 0)
    assert second.run_result.check == (check if verified else None)
    assert rig.fresh(first).state != "superseded"


async def test_failed_and_repeated_changes(rig):
    rig.init()
    good = await rig.run(FIX)
    await rig.run("touch b", failed=True)
    assert await rig.run("touch b", failed=True) is None
    failed = await rig.run("test ! -e b; touch c", failed=True)
    assert rig.states() == ["open", "superseded", "open"]
    assert "work that failed" in messages.text(failed)

    for each in (good, failed):
        await rig.changes.discard(each.id)
    rig.user(f"echo 21 >> a; {COMMIT}")
    assert await rig.run(FIX) is None
    await rig.run("touch d", failed=True)
    await rig.run("touch d")
    assert rig.states()[3:] == ["superseded", "open"]
    assert await rig.run("rm d") is None
    assert rig.store.changes.open() == []


async def test_a_change_that_no_longer_merges_says_so_and_outlives_a_run_with_no_agent(rig):
    rig.init()
    stale = await rig.run(f"{FIX}; touch b")
    rig.user(f"sed -i s/^1$/mine/ a; {COMMIT}")
    assert "no longer merges" in messages.text((await rig.changes.read(stale.id, None))[0])
    await rig.run("test ! -e b; touch c")
    assert "conflicts in a" in rig.tree.warnings[0]
    assert rig.states() == ["open", "open"]

    await rig.changes.discard(stale.id)
    rig.now += timedelta(days=31)
    await rig.changes.prune()
    assert rig.states() == ["open"]
    assert len(list(rig.folder.glob("data/changes/*/refs/changes/*"))) == 1


async def test_a_follow_up_works_in_its_own_runs_tree_and_takes_the_jobs_place(rig):
    rig.init()
    options = {"verify": "test ! -e bad"}
    await rig.begin("touch first", **options)
    rig.store.worktrees.bind_like("early", rig.run_id)
    await rig.end()
    await rig.begin("touch second", **options)
    rig.store.worktrees.bind_like("late", rig.run_id)
    waiting = asyncio.create_task(rig.turn("ls", chat="early"))
    await rig.end()
    assert (await waiting).change is None
    assert rig.said.split() == ["a", "first"]

    async with rig.workplaces.turn(ChangeOrigin("late"), rig.checkout) as place:
        assert rig.worktrees.locks.is_worked_in(JOB, "another")
        await rig.agent("touch bad", place.workspace)
        place.failed = False
    assert place.change.run_result.check.verdict == "failed"
    rig.worktrees.remove(JOB)
    last = (await rig.turn("mv bad good", chat="late")).change
    assert (paths(last), last.run_result.check.is_verified) == (["first", "good", "second"], True)
    assert rig.store.changes.open() == [last]
    await rig.worktrees.close()
    assert not (rig.home / JOB).exists()
    assert rig.user("git status -s") == ""


def test_a_follow_up_gains_the_jobs_new_hosts_but_never_leaves_its_sandbox():
    old = Isolation(JOB, "/project", "Fix it", 60, sandbox=True)
    assert with_current_options(old, JobOptions(worktree=True), None) == old
    assert with_current_options(old, JobOptions(sandbox=True, hosts=("x",)), None).hosts == ("x",)


async def test_a_branch_is_one_commit_on_the_base_by_the_user(rig):
    rig.init()
    await rig.changes.apply((await rig.run(FIX)).id)
    change = await rig.run("touch b")
    rig.user("git commit -q --allow-empty -m later")
    assert (await rig.changes.branch(change.id, "fix/b")).state == "open"
    assert rig.user("git log --format='%an %s' fix/b") == "U Fix it\nU work"
    assert rig.user("git diff --name-only fix/b~ fix/b") == "b"
    for name in ("fix/b", "main", "a..b", "-D"):
        with pytest.raises(UserError, match="branch"):
            await rig.changes.branch(change.id, name)
    assert (await rig.changes.branch(change.id[7:11], None)).branch.startswith("kanna/fix-it-")


async def test_a_follow_up_on_a_change_that_conflicts_works_on_todays_base(rig):
    rig.init()
    stale = await rig.run(f"{FIX}; touch b")
    rig.user(f"sed -i s/^1$/mine/ a; {COMMIT}")
    rig.workplaces.bind_chat("asked", stale)
    assert (await rig.turn("grep -c '^<<<<<<<' a", chat="asked")).change is None
    assert "conflict in a" in rig.workplaces.pop_model_notices("asked")
    new = (await rig.turn("sed -i '/^[<=>]/d' a", chat="asked")).change
    assert (rig.states(), new.conflicts) == (["superseded", "open"], ())
    await rig.changes.apply(new.id)


async def test_listing_notices_that_the_base_has_moved(rig):
    rig.init()
    change = await rig.run(FIX)
    rig.user(f"sed -i s/^1$/mine/ a; {COMMIT}")
    await rig.changes.refresh()
    await rig.changes.close()
    assert rig.fresh(change).conflicts == ("a",)
