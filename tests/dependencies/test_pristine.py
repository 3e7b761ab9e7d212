"""What each run starts with, whatever earlier runs and other jobs have done in the folder."""

import os
import sys

import pytest

from kanna_ls.worktrees.dependencies.relocation import Relocation
from tests.changes.rig import COMMIT, INIT, files_of, paths
from tests.dependencies.projects import write

MODULES = {f"node_modules/{name}/index.js": name for name in "abcdef"}
TAMPERING = """
cd node_modules
cp -p a/index.js ../time; printf x > a/index.js; touch -r ../time a/index.js; rm ../time
mv b swap; mv c b; mv swap c
rm -r d; ln -s {users}/d d
rm e/index.js; mkdir -p e/index.js/deep planted; mkfifo e/pipe; chmod 0 e/index.js f
cd ..; mkdir -p ignored; touch ignored/planted
"""


async def test_no_edit_of_dependencies_or_ignored_files_outlasts_its_run(rig, sandbox_option):
    rig.init("echo ignored > .gitignore")
    write(rig.root, MODULES)
    users = files_of(rig.root)
    tampering = TAMPERING.format(users=rig.root / "node_modules")
    for script in (tampering, f"rm -r node_modules; ln -s {rig.root}/node_modules ."):
        assert await rig.run(script, **sandbox_option) is None
        await rig.run(**sandbox_option)
        assert files_of(rig.tree.workspace.folder) == users == files_of(rig.root)


async def test_copies_follow_the_checkout_and_only_what_differs_is_copied(rig):
    rig.init()
    write(rig.root, MODULES | {f"vendor/{number}": "x" for number in range(600)})
    await rig.run()
    tree = rig.tree.workspace.folder
    assert files_of(tree) == files_of(rig.root)
    untouched = (tree / "node_modules/f/index.js").stat()
    rig.user(
        "rm -r vendor; cd node_modules; echo new > a/index.js; rm -r b c; touch c; mkdir g;"
        "touch g/new; chmod +x d/index.js; ln -s ../a e/link"
    )
    await rig.run()
    assert files_of(tree) == files_of(rig.root)
    assert (tree / "node_modules/f/index.js").stat().st_ctime_ns == untouched.st_ctime_ns


async def test_no_copy_lands_on_a_tracked_file_or_goes_through_a_link(rig):
    rig.init("mkdir web vendor; touch web/x vendor/tracked")
    rig.user(f"git branch old; git rm -qr vendor; {COMMIT}; mkdir ../outside")
    write(rig.root, {"web/node_modules/a": "a", "vendor/untracked": "a"})
    await rig.run(f"ls vendor; rm -r web; ln -s {rig.folder}/outside web", base="old")
    assert rig.said == "tracked"
    await rig.run("test -L web", base="old")
    assert os.listdir(rig.folder / "outside") == []


async def test_a_submodule_has_its_dependencies_too(rig, sandbox_option):
    rig.user(f"mkdir ../lib; cd ../lib; {INIT}; touch x; {COMMIT}")
    rig.init("git -c protocol.file.allow=always submodule add -q ../lib lib")
    write(rig.root / "lib", MODULES)
    for _ in range(2):
        script = "cd lib; cat x node_modules/a/index.js; echo edited > node_modules/a/index.js"
        assert (await rig.run(script, **sandbox_option), rig.said) == (None, "a")


async def test_what_setup_made_is_restored_without_running_it_again(rig, sandbox_option):
    rig.init()
    write(rig.root, MODULES)
    home = "~" if sandbox_option["sandbox"] else "."
    setup = f"od -N8 /dev/urandom | tee made {home}/cache node_modules/a/index.js; echo >> a"
    look = f"cat made {home}/cache node_modules/a/index.js"
    options = {"setup": setup, **sandbox_option}
    assert (
        await rig.run(f"{look}; echo | tee made {home}/cache node_modules/*/*.js >&2", **options)
        is None
    )
    first = rig.said
    rig.user("mkdir node_modules/.cache")
    assert await rig.run(look, **options) is None
    assert rig.said == first
    rig.user("echo newer > node_modules/b/index.js")
    await rig.run(f"grep -q newer node_modules/b/index.js; {look}", **options)
    assert rig.said != first


async def test_a_runs_own_file_in_a_folder_that_setup_made_is_in_its_change(rig):
    rig.init()
    setup = "mkdir -p out/empty out/node_modules; touch out/made"
    script = "echo | tee out/made out/empty/report out/node_modules/new"
    assert paths(await rig.run(script, setup=setup)) == ["out/empty/report"]


async def test_copies_beyond_repair_are_made_anew(rig):
    rig.init()
    write(rig.root, MODULES)
    too_deep = "import os\nfor _ in range(50): os.mkdir('d' * 200); os.chdir('d' * 200)"
    await rig.run(f'cd node_modules; {sys.executable} -c "{too_deep}"')
    await rig.run()
    assert files_of(rig.tree.workspace.folder) == files_of(rig.root)


async def test_a_pooled_folder_passes_on_only_pristine_dependencies(rig, sandbox_option):
    rig.init()
    write(rig.root, MODULES)
    options = {"is_pooled": True, **sandbox_option}
    setup = "od -N8 /dev/urandom | tee made node_modules/a/index.js"
    await rig.run("cat made", job="cron-1", setup=setup, **options)
    folder, first = rig.tree.workspace.folder, rig.said
    await rig.run("cat made", job="cron-2", setup=setup, **options)
    assert rig.said != first
    await rig.run(job="cron-3", **options)
    assert (rig.tree.workspace.folder, files_of(folder)) == (folder, files_of(rig.root))


@pytest.mark.parametrize("sandbox_option", [True], indirect=True)
async def test_a_sandboxs_home_folder_is_new_for_each_run(rig, sandbox_option):
    rig.init()
    places = "~/.profile ~/.cache/x ~/.cargo/config.toml ~/go/x /tmp/x"
    await rig.run(f"touch {places}", **sandbox_option)
    await rig.run(f"ls {places} 2>/dev/null || true", **sandbox_option)
    assert rig.said == ""


async def test_our_own_git_is_never_one_from_the_worktree(rig, sandbox_option):
    rig.init()
    write(rig.root, {"node_modules/.bin/tool": ""})
    rig.environment["PATH"] = f"{rig.root}/node_modules/.bin:{rig.environment['PATH']}"
    plant = "for it in git bwrap; do cp /bin/false node_modules/.bin/$it; done; echo fix >> a"
    assert paths(await rig.run(plant, **sandbox_option)) == ["a"]
    await rig.run("git status", **sandbox_option)


async def test_included_links_become_copies_that_are_in_no_change(rig):
    rig.init("printf '.env\\nkeys' | tee .gitignore > .worktreeinclude")
    write(rig.folder / "secrets", {"env": "one", "keys/inner/.env": "two"})
    rig.user("ln -s ../secrets/env .env; ln -s $PWD/../secrets/keys .; ln -s .. keys/inner/loop")
    users = files_of(rig.folder / "secrets")
    for number in range(2):
        files = ".env keys/inner/.env"
        change = await rig.run(f"cat {files}; echo | tee {files}; echo {number} > .gitignore")
        assert (rig.said, paths(change)) == ("onetwo", [".gitignore"])
    assert files_of(rig.folder / "secrets") == users

    # As in a folder that 0.2.0 prepared, which has no record.
    await rig.begin(": > .gitignore")
    (rig.tree.workspace.folder.parent / ".provided.json").unlink()
    assert paths(await rig.end()) == [".gitignore"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/my/app/bin:/usr/bin:/my/app", "/new/bin:/usr/bin:/new"),
        ("/my/app2 /my/app.old /other/my/app", None),
        ('{"url": "file:///my/app"}', '{"url": "file:///new"}'),
        ("sqlite:////my/app/db", "sqlite:////new/db"),
        ("-I/my/app/include -L/my/app", "-I/new/include -L/new"),
        ("'/my/own env/bin' file:///my/own%20env", "'/my/app/copy/bin' file:///my/app/copy"),
        ("/my/app/copy/bin", None),
        ("/my/app/../sibling", "/my/sibling"),
    ],
)
def test_paths_are_moved_whole(text, expected):
    relocation = Relocation({"/my/app": "/new", "/my/own env": "/my/app/copy"})
    assert relocation.text(text) == (expected or text)


def test_a_path_is_moved_under_any_name_and_a_script_starts_from_any_path(rig):
    (rig.folder / "link").symlink_to(rig.root)
    new = rig.folder / "with $pace"
    write(new, {"bin/python": '#!/bin/sh\necho "started $1"'})
    script = f"#!{rig.folder}/link/bin/python\n".encode()
    (rig.root / "it").write_bytes(Relocation({str(rig.root): str(new)}).file("/bin/it", script))
    assert rig.user("chmod +x it ../with*/bin/python; ./it") == "started ./it"
