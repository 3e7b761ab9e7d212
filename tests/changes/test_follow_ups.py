"""What "Ask for changes" and the inbox make of changes that were taken back or have failed."""

import pytest

from kanna_ls.jobs.results.inbox import derived_items
from kanna_ls.model.errors import UserError
from tests.changes.rig import paths


async def test_a_follow_up_on_a_reverted_change_offers_it_whole(rig):
    rig.init()
    change = await rig.run("touch first")
    await rig.changes.apply(change.id)
    rig.workplaces.bind_chat("chat", await rig.changes.revert(change.id))
    assert paths((await rig.turn("touch second")).change) == ["first", "second"]


async def test_a_follow_up_that_passes_at_last_leaves_one_open_change(rig):
    rig.init()
    rig.workplaces.bind_chat("chat", await rig.run("touch first", verify="test ! -e broken"))
    for script in ("touch broken", "touch second"):
        failed = (await rig.turn(script)).change
        assert (failed.run_result.failed, failed.run_result.check.output) == (
            True,
            "[exited with 1]",
        )
    await rig.turn("rm broken")
    assert rig.states() == ["superseded"] * 3 + ["open"]


async def test_the_inbox_marks_a_change_whose_run_was_stopped(rig):
    rig.init()
    await rig.run("touch half", failed=True)
    [item] = derived_items.changes(rig.store)
    assert item.detail == "may be unfinished · 1 file, +0 −0"


async def test_a_conflict_with_the_base_is_marked_by_apply_and_by_a_follow_up(rig):
    rig.init()
    change = await rig.run("echo theirs > a")
    rig.user("echo mine > a; git commit -qam mine")
    with pytest.raises(UserError, match="conflicts"):
        await rig.changes.apply(change.id)
    assert rig.fresh(change).conflicts == ("a",)
    rig.workplaces.bind_chat("chat", change)
    unresolved = (await rig.turn("touch more")).change
    assert unresolved.run_result.failed
    assert unresolved.notes == ("It still has conflict markers in a.",)
    assert rig.states() == ["open", "open"]


async def test_a_change_whose_checkout_has_moved_says_how_to_read_it(rig):
    rig.init()
    change = await rig.run("touch made")
    rig.use_project(rig.root.rename(rig.folder / "moved"))
    with pytest.raises(UserError, match="no longer exists") as refused:
        await rig.changes.apply(change.id)
    assert "made" in rig.user(refused.value.message.split("`")[1])
