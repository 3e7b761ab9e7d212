"""An isolated run has the project's submodules, and no edit in one is dropped in silence."""

import pytest

from kanna_ls.model.errors import UserError
from tests.changes.rig import COMMIT, INIT, files_of, paths

UPDATE = "git submodule -q update --init --recursive"


@pytest.fixture(autouse=True)
def project(rig):
    """It has the submodule `lib`, which has the submodule `deep`."""
    add = "git submodule -q add"
    rig.user(
        "git config --global protocol.file.allow always; cd ..; mkdir deep lib;"
        f"(cd deep; {INIT}; echo deep > d; {COMMIT});"
        f"(cd lib; {INIT}; echo lib > l; echo '*.o' > .gitignore; {add} $PWD/../deep; {COMMIT})"
    )
    rig.init(f"{add} {rig.folder}/lib; {UPDATE}")


@pytest.mark.parametrize("sandbox", [False, True])
async def test_a_run_has_the_committed_submodules_with_no_remote(rig, sandbox):
    rig.user("rm -rf ../lib ../deep; echo uncommitted > lib/l")
    before = files_of(rig.root), files_of(rig.root / ".git")
    look = "cat lib/l lib/deep/d; git status -s; touch lib/built.o"
    assert await rig.run(look, sandbox=sandbox) is None
    assert rig.said.split() == ["lib", "deep"]
    change = await rig.run(f"{look}; touch b", sandbox=sandbox, setup=UPDATE)
    assert (rig.said.split(), paths(change), change.notes) == (["lib", "deep"], ["b"], ())
    assert (files_of(rig.root), files_of(rig.root / ".git")) == before


async def test_an_edit_in_a_submodule_is_reported_and_reaches_no_later_run(rig):
    with pytest.raises(UserError, match="submodule lib/deep can be in no change"):
        await rig.run("cd lib/deep; echo edit > d; git commit -qam edit")
    await rig.begin("cat lib/deep/d; touch b lib/new; echo edit > lib/l")
    change = await rig.end()
    assert rig.said == "deep"
    assert "submodule lib can be in no change" in change.notes[0]
    assert await rig.run("cat lib/l; test ! -e lib/new") is None
    assert rig.said == "lib"


async def test_a_commit_that_the_users_copy_lacks_is_fetched(rig):
    newer = rig.user(f"cd ../lib; echo newer > l; {COMMIT}; git rev-parse HEAD")
    rig.user(f"git update-index --cacheinfo 160000,{newer},lib; git commit -qm bump")
    await rig.run("cat lib/l", sandbox=True)
    assert rig.said == "newer"


async def test_setup_clones_a_submodule_that_the_user_has_not(rig):
    rig.user("git submodule -q deinit --all; rm -rf .git/modules")
    with pytest.raises(UserError, match="submodule lib"):
        await rig.run("test ! -e lib/l; touch lib/new")
    for step in (":", ":", "git commit -q --allow-empty -m moved"):
        rig.user(step)
        assert await rig.run("cat lib/l lib/deep/d; git status -s", setup=UPDATE) is None
        assert rig.said.split() == ["lib", "deep"]


async def test_what_setup_builds_in_a_submodule_stays_and_is_no_edit(rig):
    setup = "echo built > lib/deep/out; echo built > lib/x.o"
    for _ in range(2):
        assert await rig.run("cat lib/deep/out lib/x.o", setup=setup) is None
        assert rig.said.split() == ["built", "built"]
