"""What a run starts from: its base, and those of its job's changes that still count."""

import asyncio

import pytest
from attrs import evolve

from kanna_ls.changes import diffs, messages
from kanna_ls.model.change import ChangeState
from kanna_ls.model.errors import UserError
from tests.changes.rig import COMMIT

FIX = "sed -i s/^1$/fixed/ a"
BREAK = "sed -i s/^fixed$/1/ a"


async def first_line(rig, **options):
    assert await rig.run("head -1 a", **options) is None
    return rig.said


@pytest.mark.parametrize(
    ("then", "seen"),
    [
        ("echo 21 >> a", "fixed"),
        ("git checkout -- .", "1"),
        ("sed -i s/^fixed$/mine/ a", "1"),
        (f"{COMMIT}; {BREAK}; {COMMIT}", "1"),
        (f"{COMMIT}; {BREAK}; {COMMIT}; {FIX}", "1"),
    ],
)
async def test_an_applied_change_never_hides_a_failure(rig, then, seen):
    rig.init()
    await rig.changes.apply((await rig.run(FIX)).id)
    rig.user(then)
    assert await first_line(rig) == seen


async def test_applied_changes_to_one_line_count_again_once_they_are_unstashed(rig):
    rig.init()
    for script in (FIX, "sed -i s/^fixed$/better/ a"):
        await rig.changes.apply((await rig.run(script)).id)
    rig.user("git stash -q")
    assert await first_line(rig) == "1"
    rig.user("git stash pop -q")
    assert await first_line(rig) == "better"


async def test_a_change_that_was_merged_elsewhere_counts_until_it_is_pulled(rig):
    rig.init()
    rig.store.changes.save(evolve(await rig.run(FIX), state=ChangeState.APPLIED, awaits_base=True))
    assert await first_line(rig) == "fixed"
    rig.user(f"{FIX}; {COMMIT}; {BREAK}; {COMMIT}")
    assert await first_line(rig) == "1"


async def test_an_open_change_that_the_base_has_had_is_applied_and_not_added_again(rig):
    rig.init()
    await rig.changes.branch((await rig.run(FIX)).id, "fix")
    rig.user(f"git merge -q fix; {BREAK}; {COMMIT}")
    assert (await first_line(rig), rig.states()) == ("1", ["applied"])


async def test_a_change_that_takes_an_applied_one_back_stays_open_as_the_base_moves(rig):
    rig.init()
    await rig.changes.apply((await rig.run(FIX)).id)
    await rig.run(BREAK)
    rig.user("git commit -q --allow-empty -m moved")
    assert (await first_line(rig), rig.states()) == ("1", ["applied", "open"])


@pytest.mark.parametrize("base", ["main", "HEAD"])
async def test_trying_a_changes_branch_leaves_it_open(rig, base):
    rig.init()
    change = await rig.run(FIX, base=base)
    assert f"Based on main ({rig.user('git rev-parse HEAD')[:7]})" in messages.text(change)
    await rig.changes.branch(change.id, "fix")
    rig.user("git checkout -q fix")
    assert (await first_line(rig, base=base), rig.states()) == ("fixed", ["open"])
    rig.user("git checkout -q main; git merge -q fix")
    assert (await first_line(rig, base=base), rig.states()) == ("fixed", ["applied"])


async def test_a_local_branch_comes_before_a_tag_or_a_remotes_branch_of_its_name(rig):
    rig.init()
    rig.user(f"git remote add origin /no; {FIX}; {COMMIT}; git branch origin/x; git tag main HEAD~")
    assert [await first_line(rig, base=base) for base in ("main", "origin/x")] == ["fixed"] * 2
    with pytest.raises(UserError, match="base=gone is no branch") as raised:
        await rig.run(base="gone")
    assert raised.value.field == "base"


@pytest.mark.parametrize("first", ["apply", "collect"])
async def test_apply_and_the_end_of_a_run_that_supersedes_the_change_take_turns(
    rig, monkeypatch, first
):
    rig.init()
    old = await rig.run(FIX)
    await rig.begin("echo 21 >> a")
    steps = {"apply": lambda: rig.changes.apply(old.id), "collect": rig.end}
    start_first, (start_second,) = steps.pop(first), steps.values()
    name = {"apply": "deltas", "collect": "diff_stat"}[first]
    original, others = getattr(diffs, name), []

    async def in_the_middle(*given, **options):
        if not others:
            others.append(asyncio.create_task(start_second()))
            # With no lock it is done by then. With one it cannot be.
            await asyncio.wait(others, timeout=1)
        return await original(*given, **options)

    monkeypatch.setattr(diffs, name, in_the_middle)
    await start_first()
    await asyncio.wait(others)
    [new] = rig.store.changes.open()
    if first == "collect":
        assert f"superseded by {new.id}" in others[0].exception().message
    assert new.diff_stat.added == {"apply": 1, "collect": 2}[first]
    await rig.changes.apply(new.id)
    assert rig.user("head -1 a; tail -1 a") == "fixed\n21"
