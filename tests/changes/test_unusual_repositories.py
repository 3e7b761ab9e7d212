"""Repositories that are set up, or caught, in some unusual way."""

import pytest

from tests.changes.rig import COMMIT, files_of, paths

STATES = {
    "a merge with conflicts": (
        f"git checkout -qb side; echo side > b; {COMMIT}; git checkout -q main; echo main > b;"
        f"{COMMIT}; git merge -q side || :"
    ),
    "a sparse checkout": (
        f"mkdir in out; touch in/x out/x; {COMMIT}; git sparse-checkout set --sparse-index in"
    ),
    "a split index, and a file that is to be added": (
        "git config core.splitIndex true; git update-index --split-index; echo 1 > c; git add -N c"
    ),
    "sha256": f"rm -r .git; git init -q --template= --object-format=sha256; {COMMIT}",
    "borrowed objects": "mv .git ../old; git clone -qsn ../old ../x; mv ../x/.git .; git reset",
    # Since git 2.54. An older one takes no notice.
    "hooks in the config": (
        "git config --global hook.x.command 'touch $HOME/../repo/ran #';"
        "for each in post-checkout post-index-change reference-transaction;"
        "do git config --global --add hook.x.event $each; done"
    ),
    "converted line endings": (
        f"echo 'a eol=crlf' > .gitattributes; {COMMIT}; rm a; git checkout -q a"
    ),
}


@pytest.mark.parametrize("state", STATES)
async def test_a_run_and_a_turn_are_undone_exactly(rig, state):
    rig.user("git config --global user.name U; git config --global user.email u@x")
    rig.init()
    rig.user(STATES[state])
    before, index = files_of(rig.root), (rig.root / ".git/index").read_bytes()
    changes = [await rig.changes.apply((await rig.run("sed -i 1d a; mkdir new; touch new/x")).id)]
    changes.append((await rig.turn("sed -i 1d a; echo more >> b")).change)
    assert [paths(each) for each in changes] == [["a", "new/x"], ["a", "b"]]
    for each in reversed(changes):
        await rig.changes.revert(each.id)
    assert (files_of(rig.root), (rig.root / ".git/index").read_bytes()) == (before, index)
