"""Repositories that are set up, or caught, in some unusual way."""

import shutil

import pytest

from kanna_ls.changes import object_store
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
    "files that git is told never to look at": "git config --global core.ignoreStat true",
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


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


async def test_the_files_of_a_new_nested_repository_are_in_the_change(rig):
    rig.init()
    script = (
        "mkdir -p web/inner; cd web; git init -q; echo x > index.js; echo deps > .gitignore;"
        "touch deps; cd inner; git init -q; touch y; git add y; git -c user.name=A -c user.email=a"
        " commit -qm y"
    )
    expected = ["web/.gitignore", "web/index.js", "web/inner/y"]
    assert paths(await rig.run(script)) == expected
    assert await rig.run("test ! -e web/.git; test ! -e web/inner/.git; cat web/index.js") is None
    assert paths((await rig.turn(script)).change) == expected


async def test_a_rename_that_alters_only_the_case_is_a_rename(rig):
    rig.init("seq 9 > Foo.ts; git config core.ignorecase true")
    change = await rig.run("mv Foo.ts foo.ts")
    await rig.changes.apply(change.id)
    assert rig.user("ls").split() == ["a", "foo.ts"]
    await rig.changes.revert(change.id)
    for each in (change, (await rig.turn("mv Foo.ts foo.ts")).change):
        assert [(it.old_path, it.path) for it in each.diff_stat.files] == [("Foo.ts", "foo.ts")]


async def test_a_file_committed_with_crlf_against_its_attributes_is_no_change(rig):
    rig.init(r"printf 'a\r\nb\r\n' > crlf; printf 'a\r\nb\n' > mixed")
    rig.user("echo '* text eol=crlf' > .gitattributes; git add .gitattributes; git commit -qm eol")
    assert await rig.run("touch crlf mixed") is None
    assert paths(await rig.run("echo c >> crlf; chmod +x mixed")) == ["crlf", "mixed"]


async def test_a_path_that_git_refuses_is_named(rig):
    rig.init()
    change = await rig.run("mkdir .GIT; touch .GIT/x b")
    assert (paths(change), change.notes[0].endswith(": .GIT/x.")) == (["b"], True)
    assert await rig.run("mkdir .GIT; touch .GIT/x") is None
    assert rig.tree.collected.notes == change.notes


@needs("git-crypt")
async def test_what_a_run_writes_under_git_crypt_is_encrypted_or_left_out(rig):
    rig.init(
        "git-crypt init; echo 'secret/** filter=git-crypt' > .gitattributes; mkdir secret;"
        "echo old > secret/edited; echo moved > secret/from"
    )
    before = files_of(rig.root)
    change = await rig.run(
        "echo plain > secret/new; echo more >> secret/edited; mv secret/from secret/to;"
        "echo 'key filter=git-crypt' >> .gitattributes; echo plain > key",
        sandbox=True,
    )
    assert paths(change) == [".gitattributes", "key", "secret/new", "secret/to"]
    assert change.notes[0].endswith(": secret/edited.")
    await rig.changes.branch(change.id, "fix")
    assert rig.user("git grep -al GITCRYPT fix | wc -l; git grep -al plain fix || :") == "4"
    await rig.changes.apply(change.id)
    assert rig.user("cat key secret/*").split() == ["plain", "old", "plain", "moved"]
    await rig.changes.revert(change.id)
    assert files_of(rig.root) == before

    rig.user("git-crypt lock")
    assert await rig.run("echo plain > secret/other") is None
    assert rig.tree.collected.notes[0].endswith(": secret/other.")


@needs("git-crypt")
async def test_git_crypt_counts_as_it_is_when_the_run_ends(rig):
    rig.init("git-crypt init; echo 'secret* filter=git-crypt' > .gitattributes; echo 1 > secret")
    rig.user("git-crypt export-key ../key")
    await rig.begin("echo plain > secret-2")
    rig.user("git-crypt lock")
    assert await rig.end() is None
    assert rig.tree.collected.notes[0].endswith(": secret-2.")

    await rig.begin("echo plain > secret-2")
    rig.user("git-crypt unlock ../key")
    await rig.changes.branch((await rig.end()).id, "fix")
    assert rig.user("git grep -al GITCRYPT fix").split() == ["fix:secret", "fix:secret-2"]


async def test_a_filter_that_only_strips_is_applied_to_what_a_run_edits(rig):
    rig.init("git config filter.strip.clean 'grep -v OUT'; echo 'a filter=strip' > .gitattributes")
    change = await rig.run("echo OUT >> a; echo 21 >> a")
    assert (await rig.changes.read(change.id, "a"))[1].after.endswith("20\n21\n")


async def test_a_blobless_clone_fetches_what_a_sandbox_needs(rig):
    rig.init("git config uploadpack.allowFilter true")
    rig.user(f"git clone -q --filter=blob:none file://{rig.root} ../clone; echo new > b; {COMMIT}")
    rig.use_project(rig.folder / "clone")
    change = await rig.run("cat b; echo more >> b", base="origin/main", sandbox=True)
    assert (rig.said, paths(change)) == ("new", ["b"])
    await rig.changes.branch(change.id, "fix")
    assert rig.user("git show fix:b") == "new\nmore"


@needs("git-lfs")
async def test_lfs_contents_are_fetched_first_and_outlast_both_prunes(rig, monkeypatch):
    rig.user("git lfs install --skip-repo")
    rig.init("git lfs track '*.bin'; echo first > old.bin")
    rig.user(f"git clone -q file://{rig.root} ../clone; echo upstream > up.bin; {COMMIT}")
    rig.use_project(rig.folder / "clone")
    change = await rig.run("cat up.bin; echo made > new.bin", base="origin/main", sandbox=True)
    assert rig.said == "upstream"
    rig.user("echo mine > old.bin")
    turn = (await rig.turn("echo overwritten > old.bin")).change
    rig.user("git lfs prune")
    for limit in ("GRACE_SECONDS", "HOLD_SECONDS", "PRUNE_SECONDS"):
        monkeypatch.setattr(object_store, limit, -1)
    await rig.changes.prune()

    await rig.changes.branch(change.id, "fix")
    assert rig.user("git cat-file --filters fix:new.bin") == "made"
    await rig.changes.apply(change.id)
    await rig.changes.revert(turn.id)
    assert rig.user("cat new.bin old.bin; ls").split() == [
        "made",
        "mine",
        "a",
        "new.bin",
        "old.bin",
    ]
