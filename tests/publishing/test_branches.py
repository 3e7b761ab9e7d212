"""What is pushed, and what never is, with a folder for a remote."""

import pytest

from kanna_ls.changes import messages
from kanna_ls.changes.service import Changes
from kanna_ls.model.errors import UserError
from kanna_ls.publishing import leaks, texts
from tests.changes.rig import COMMIT
from tests.publishing.rig import CHECKED, PLAIN, UNATTENDED
from tests.support.tools import tool

SECRET = "s3cr3tValue0123456789"
WORKFLOW = "mkdir -p .github/workflows; echo on > .github/workflows/ci.yml"


def hook(rig, name, script):
    rig.user(
        f"mkdir -p ../remote/hooks; cd ../remote/hooks; printf '#!/bin/sh\\n{script}\\n' > {name}"
    )
    rig.user(f"chmod +x ../remote/hooks/{name}")


async def test_a_change_goes_alone_and_is_checked_again_without_the_unpushed_commit(rig):
    hook(rig, "post-receive", "echo Open one: http://127.0.0.1/new")
    rig.user(f"touch private; {COMMIT}")
    change = await rig.change(f"{PLAIN} verify='test -e new -a -e private'")
    refs = rig.user("git for-each-ref")
    with pytest.raises(UserError, match="On today's origin/main: Verify failed"):
        await rig.publish(change)
    assert rig.branches() == {}

    change = await rig.publish(change, draft=True)
    pull = change.pull_request
    assert rig.branches() == {pull.branch: pull.commit}
    assert rig.remote(f"ls-tree --name-only {pull.branch}").split() == ["first", "new"]
    assert rig.remote(f"rev-parse {pull.branch}^") == rig.remote("rev-parse main")
    assert (pull.number, pull.url, change.not_published) == (None, "http://127.0.0.1/new", None)
    assert pull.url in messages.headline(change)
    assert pull.url in rig.inbox()[0]
    assert rig.user("git for-each-ref") == refs


async def test_a_job_starts_from_the_remote_and_keeps_one_branch_until_a_person_pushes(rig):
    rig.user(f"touch private; {COMMIT}")
    rig.push_as_colleague("main", "touch theirs")
    first = await rig.change(UNATTENDED, "test -e theirs -a ! -e private; echo 1 > new")
    second = await rig.again("echo 2 >> new")
    branch = first.pull_request.branch
    assert rig.branches() == {branch: second.pull_request.commit}
    assert rig.remote(f"show {branch}:new") == "1\n2"
    assert rig.remote(f"rev-list --count main..{branch}") == "1"

    rig.push_as_colleague(branch, "touch by-hand")
    theirs = rig.branches()
    await rig.again("echo 3 >> new")
    assert rig.branches() == theirs
    [item] = rig.inbox()
    assert f"Someone else has pushed to {branch}" in item


async def test_a_ci_file_waits_for_a_person_once(rig):
    change = await rig.change(UNATTENDED, f"touch new; {WORKFLOW}")
    [item] = rig.inbox()
    assert ("ci.yml (a CI file)" in item, rig.branches()) == (True, {})
    assert "Publish, with its CI files" in [it.title for it in messages.actions(change)]
    await rig.publish(change)
    assert (await rig.again("echo 2 > new")).pull_request
    assert not (await rig.again("echo run >> .github/workflows/ci.yml")).pull_request


@pytest.mark.long
async def test_an_unproven_change_waits(rig):
    change = await rig.change(f"{PLAIN} verify='sh tests/t' pr=ready", "mkdir tests; touch tests/t")
    assert change.not_published.reason.startswith("Unproven")
    assert rig.branches() == {}


async def test_a_refused_push_is_one_item_and_is_tried_again_by_the_next_host(rig):
    hook(rig, "pre-receive", "echo branch is protected; exit 1")
    change = await rig.change(UNATTENDED)
    [item] = rig.inbox()
    assert "origin refused the push: branch is protected" in item
    rig.user("rm ../remote/hooks/pre-receive")
    await rig.scripted.restart()
    await rig.host.container.maintenance[0]()
    await rig.host.until(lambda: rig.now(change).pull_request)
    assert "Not published" not in rig.inbox()[0]


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (f"printf '\\0%s' {SECRET} > new", r"new holds a secret from \$SHOP_TOKEN"),
        ("cat $PROJECT/.env > new", r"new holds a secret from .*project/\.env"),
        pytest.param("cat $PROJECT/mine > new", "from .*project/mine", marks=pytest.mark.long),
        pytest.param(f"touch {SECRET}", "A file's name holds", marks=pytest.mark.long),
        (f"touch new; git add -A; git commit -qm 'Use {SECRET}'", "Its description holds"),
    ],
)
async def test_a_known_secret_is_never_published(rig, script, problem):
    rig.host.environment |= {"SHOP_TOKEN": SECRET, "PROJECT": str(rig.scripted.project)}
    rig.scripted.connect()
    rig.user(
        f"echo .env > .gitignore; {COMMIT}; git push -q; echo SHOP=sk_live_4eC39HqLyjWDarj > .env"
    )
    rig.user("echo mine > .worktreeinclude; echo password=correct-horse-battery > mine")
    with pytest.raises(UserError, match=problem) as raised:
        await rig.publish(await rig.change(PLAIN, script))
    assert (SECRET in raised.value.message, rig.branches()) == (False, {})


@pytest.mark.long
async def test_a_value_that_the_base_has_is_no_secret(rig):
    rig.host.environment["SHOP_TOKEN"] = SECRET
    rig.scripted.connect()
    rig.user(f"echo {SECRET} > first; {COMMIT}; git push -q")
    assert (await rig.publish(await rig.change(PLAIN, "cp first new"))).pull_request


async def test_a_file_is_published_only_as_its_filter_stores_it(rig):
    rig.user("git config filter.x.clean 'tr a-z A-Z'; git config filter.x.smudge 'tr A-Z a-z'")
    rig.user(f"echo '*.priv filter=x' > .gitattributes; {COMMIT}; git push -q")
    change = await rig.publish(await rig.change(PLAIN, "echo plain > a.priv"))
    assert rig.remote(f"show {change.pull_request.branch}:a.priv") == "PLAIN"
    with pytest.raises(UserError, match=r"b\.priv would go out as plain text"):
        await rig.publish(await rig.again("rm .gitattributes; echo plain > b.priv"))
    rig.user("echo the recipe of the house > c.priv; git add c.priv")
    with pytest.raises(UserError, match=r"copy holds a secret from .*c\.priv"):
        await rig.publish(await rig.change(PLAIN, f"cp {rig.scripted.project}/c.priv copy"))


async def test_a_base_that_no_remote_has_is_asked_about(rig):
    rig.user("git switch -qc topic")
    with pytest.raises(UserError, match=r"No remote has the branch topic.*origin/main"):
        await rig.host.arm(UNATTENDED)
    change = await rig.change(CHECKED)
    with pytest.raises(UserError, match="No remote has the branch topic"):
        await rig.publish(change)
    assert (await rig.publish(change, base="origin/main")).pull_request.base == "main"


async def test_an_ssh_remote_gets_the_branch(rig):
    rig.user("""printf '#!/bin/sh\\nshift; exec sh -c "$1"\\n' > ../ssh; chmod +x ../ssh""")
    rig.user(f"git config core.sshCommand {rig.host.folder}/ssh; git config ssh.variant simple")
    rig.user(f"git remote set-url origin git@localhost:{rig.host.folder}/remote")
    assert [(await rig.change(UNATTENDED)).pull_request.branch] == list(rig.branches())


@pytest.mark.long
async def test_two_jobs_of_one_name_get_a_branch_each(rig):
    first = await rig.publish(await rig.change(PLAIN))
    second = await rig.publish(await rig.change(PLAIN, "touch other"))
    assert second.pull_request.branch == f"{first.pull_request.branch}-2"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cc @ann and @org/team", "cc @|ann and @|org/team"),
        ("Fixes #12, closes a/b#3, GH-4, !5", "Fixes #|12, closes a/b#|3, GH-|4, !|5"),
        ("fixes http://h/a/b/issues/7", "fixes http://h/a/b/issues/|7"),
        ("/approve\n  /kanna go\r/close", "|/approve\n  |/kanna go\r|/close"),
        ("&#64;ann &commat;ann", "&|#|64;ann &|commat;ann"),
        ("<!-- ![x](http://h)", "<|!-- !|[x](http://h)"),
        ("[skip ci]\nCo-authored-by: Ann", "[|skip ci]\n|Co-authored-by: Ann"),
        ("# Title\na < b && c @ d, src/x.py", "# Title\na < b && c @ d, src/x.py"),
    ],
)
def test_an_agents_text_sets_nothing_off(text, expected):
    assert texts.inert(text).replace("\u200b", "|") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("export API_KEY='abc'", {"abc"}),
        ("DB=postgres://me:word@db/app", {"word"}),
        ("machine h login me password word", {"word"}),
        ('{"accessToken": "abc"}', {"abc"}),
        ("URL=https://api.example.org/v1/items\nMODE=production-like-staging", set()),
    ],
)
def test_what_looks_secret_in_a_file(text, expected):
    assert set(leaks.values_in(text)) == expected


@pytest.mark.long
async def test_a_large_file_goes_along(rig):
    tool("git-lfs")
    rig.user(f"git lfs install --local; git lfs track '*.bin'; {COMMIT}")
    rig.user(f"git remote set-url origin file://{rig.host.folder}/remote; git push -q")
    await rig.publish(await rig.change(PLAIN, "echo large > a.bin"))
    assert rig.user("cat ../remote/lfs/objects/*/*/*") == "large"


@pytest.mark.long
async def test_what_the_user_has_applied_stays_on_the_branch(rig):
    first = await rig.change(UNATTENDED)
    await rig.host.container[Changes].apply(first.id)
    branch = (await rig.again("touch other")).pull_request.branch
    assert rig.remote(f"ls-tree --name-only {branch}").split() == ["first", "new", "other"]
