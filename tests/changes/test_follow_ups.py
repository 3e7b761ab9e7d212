"""What "Ask for changes" makes of a change that the user has tried and taken back."""

from tests.changes.rig import paths


async def test_a_follow_up_on_a_reverted_change_offers_it_whole(rig):
    rig.init()
    change = await rig.run("touch first")
    await rig.changes.apply(change.id)
    rig.workplaces.aim("chat", await rig.changes.revert(change.id))
    assert paths((await rig.turn("touch second")).change) == ["first", "second"]
