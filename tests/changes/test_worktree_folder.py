"""Preparing a job's private checkout, and collecting from it."""

import asyncio
import hashlib

import pytest

from kanna_ls.changes import size_limits
from kanna_ls.changes.turn_changes import TurnWorkspace
from kanna_ls.chats.turn_workspace import with_worktree_settings
from kanna_ls.model.command import Command
from kanna_ls.model.errors import UserError
from kanna_ls.tasks import DRAIN_SECONDS
from kanna_ls.worktrees.hints import check_committed
from tests.changes.rig import COMMIT, INIT, JOB, files_of, paths


async def test_a_run_starts_from_head_and_touches_nothing_of_the_users(rig):
    hooks = "post-checkout post-index-change reference-transaction"
    rig.init("echo deps > .gitignore; echo b > b")
    rig.user(
        "git tag v1; git remote add origin https://me:token@example.invalid/r.git;"
        "echo stashed > b; git stash -q; echo staged > b; git add b; echo loose > c;"
        "mkdir .git/info; echo '*.log' > .git/info/exclude; git config commit.gpgsign true;"
        "git config --unset user.name; git config --unset user.email; mkdir .git/hooks;"
        f"for each in {hooks}; do printf '#!/bin/sh\\ntouch {rig.folder}/ran' > .git/hooks/$each;"
        "chmod +x .git/hooks/$each; done"
    )
    before = files_of(rig.root), rig.git_state()
    rig.environment["GIT_DIR"] = str(rig.root / ".git")
    change = await rig.run(
        "cat b; ls; git describe --tags; git remote get-url origin; echo 1 > committed;"
        f"{COMMIT}; git branch -f main; git tag v2; echo 2 > loose; echo 3 > x.log;"
        "mkdir deps; touch deps/lib; echo 4 > forced.log; git add -f forced.log"
    )
    del rig.environment["GIT_DIR"]
    assert rig.said.split() == ["b", "a", "b", "v1", "https://example.invalid/r.git"]
    assert paths(change) == ["committed", "forced.log", "loose"]
    assert (files_of(rig.root), rig.git_state()) == before
    assert not (rig.folder / "ran").exists()
    assert not rig.tree.workspace.folder.is_relative_to(rig.root)

    rig.user("git gc -q --prune=now")
    assert "+2" in (await rig.changes.read(change.id, None))[1].diff


async def test_a_reset_keeps_nothing_that_a_run_left(rig):
    rig.init("printf 'deps\\n.codex\\n*.local.json' > .gitignore")
    await rig.run(
        "mkdir deps .codex .claude; touch deps/lib .codex/config.toml .claude/settings.local.json;"
        "git update-index --assume-unchanged a; echo hidden >> a; git init -q nested;"
        "git config alias.planted log; git checkout -qb mine; touch .git/index.lock",
        failed=True,
    )
    [change] = rig.store.changes.open()
    assert paths(change) == ["a"]
    look = "git status -s; git config alias.planted || ls -A; git branch --list mine"
    assert await rig.run(f"{look}; rm -rf .git") is None
    assert rig.said.split() == [".git", ".gitignore", "a"]

    (rig.home / JOB / ".index").write_text("damaged")
    assert paths(await rig.run("rm a; ln -s /nowhere .gone")) == [".gone", "a"]


async def test_a_subfolder_of_a_linked_worktree_of_a_shallow_clone(rig):
    rig.init("mkdir app; touch app/x")
    rig.user(
        f"echo 2 > app/x; {COMMIT}; cd ..; git clone -q --depth 1 file://{rig.root} clone;"
        "git -C clone worktree add -q ../linked"
    )
    rig.use_project(rig.folder / "linked/app")
    change = await rig.run("git log --format=%s; echo 3 > x; echo 0 > ../top")
    assert (rig.said, paths(change)) == ("work", ["app/x", "top"])
    await rig.changes.apply(change.id)
    assert rig.user("cat x ../top") == "3\n0"


async def test_a_base_is_fetched_without_moving_the_users_refs(rig):
    rig.init()
    rig.user(f"git clone -q . ../clone; echo new > a; {COMMIT}")
    rig.use_project(rig.folder / "clone")
    refs = rig.user("git for-each-ref refs/heads refs/remotes")
    await rig.run("cat a; git diff origin/main", base="origin/main")
    assert rig.said == "new"
    assert rig.user("git for-each-ref refs/heads refs/remotes") == refs
    await rig.run("head -1 a", base="main")
    assert rig.said == "1"
    with pytest.raises(UserError, match="Cannot fetch base=origin/gone"):
        await rig.worktrees.check_base(rig.checkout, "origin/gone")


async def test_what_cannot_have_a_worktree_is_refused_with_the_cause(rig):
    async def error(base=None):
        with pytest.raises(UserError) as raised:
            await rig.worktrees.check_base(rig.checkout, base)
        return raised.value.message

    assert "not in a git repository" in await error()
    rig.user(INIT)
    assert "no commit yet" in await error()
    rig.user(f"touch a; {COMMIT}; mkdir new old")
    assert "base=--all is no branch" in await error("--all")
    rig.use_project(rig.root / "new")
    assert "nothing in new/" in await error()
    rig.user("printf '#!/bin/sh\\necho git version 2.34.1' > ../old/git; chmod +x ../old/git")
    rig.environment["PATH"] = str(rig.root / "old")
    assert "need git 2.38 or later, and this is git version 2.34.1" in await error()


async def test_setup_runs_when_the_folder_is_new_or_the_base_has_moved(rig):
    rig.init("printf '.env\\ncount\\nsecret' > .gitignore")
    rig.user("echo key > .env; touch secret plain; printf '.env\\nplain' > .worktreeinclude")
    options = {"setup": "cat .env >> count"}
    for _ in range(2):
        assert await rig.run("test ! -e secret; test ! -e plain; cat count", **options) is None
    assert rig.said == "key"
    rig.user("git commit -q --allow-empty -m moved; echo newer > .env")
    change = await rig.run("cat count; echo count > .gitignore", **options)
    assert (rig.said, paths(change)) == ("newer", [".gitignore"])

    rig.user("echo true > install.sh")
    with pytest.raises(
        UserError, match=r"(?s)setup= failed.*install\.sh is in your.*not committed"
    ):
        await rig.run(setup="sh install.sh")


async def test_what_a_change_cannot_hold_is_said(rig, monkeypatch):
    monkeypatch.setattr(size_limits, "FILE_BYTES", 1000)
    rig.init("touch .gitmodules")
    stored = "git config --global filter.big.clean"
    oid = hashlib.sha256(b"large").hexdigest()
    # As git-lfs does, the filter keeps the contents beside the objects.
    keep = f"mkdir -p .git/lfs/objects/x/y; cd .git/lfs/objects/x/y; tee {oid} {'0' * 64} | wc -c"
    rig.user(f"{stored} '{keep}'")
    change = await rig.run(
        "seq 1000 > huge; printf large > art.psd; echo '*.psd filter=big' > .gitattributes"
    )
    assert (paths(change), "huge" in change.notes[0]) == ([".gitattributes", "art.psd"], True)
    assert [each.name for each in rig.folder.glob("data/changes/*/lfs/objects/*/*/*")] == [oid]


async def test_our_git_runs_inside_the_sandbox_of_a_sandboxed_job(rig):
    rig.init("echo .env > .gitignore; echo .env > .worktreeinclude")
    rig.user("touch .env; git config --global filter.mine.clean 'sh ./clean.sh'")
    await rig.run("test -e .env")
    script = f"touch {rig.folder}/escaped; echo cleaned"
    change = await rig.run(
        f"test ! -e .env; echo '{script}' > clean.sh; echo 'b filter=mine' > .gitattributes;"
        "echo raw > b; git log --format=%s",
        sandbox=True,
    )
    assert rig.said == "work"
    assert (await rig.changes.read(change.id, "b"))[1].after == "cleaned\n"
    assert not (rig.folder / "escaped").exists()
    folder = str(rig.tree.workspace.folder)
    found = await rig.worktrees.workspace_of(folder, rig.environment)
    assert found == rig.tree.checkout.git.workspace
    assert await rig.worktrees.workspace_of(str(rig.root), rig.environment) is None
    rig.user("touch ~/tool")
    with pytest.raises(UserError, match="home/tool exists, but is hidden from the sandbox"):
        await rig.run(sandbox=True, setup="~/tool")


async def test_work_is_collected_after_a_crash_and_before_the_folder_goes(rig):
    rig.init()
    await rig.begin("echo half > b")
    await rig.close()
    rig.start()
    await rig.worktrees.prune()
    [first] = rig.store.changes.open()
    assert (paths(first), first.run_result.failed) == (["b"], True)

    await rig.begin("echo last > c")
    rig.worktrees.remove(JOB)
    assert rig.tree.workspace.folder.exists()
    last = await rig.end()
    await rig.worktrees.close()
    await rig.worktrees.prune()
    assert list(rig.home.glob("**/*")) == [rig.home / ".trash"]
    await rig.changes.apply(last.id)
    assert rig.user("cat c") == "last"


async def test_work_that_git_refuses_is_set_aside_and_the_job_goes_on(rig):
    rig.init()
    with pytest.raises(UserError, match=r"could not be collected.*Its files are in"):
        await rig.run("""printf '[submodule "../x"]\\npath = x' > .gitmodules""")
    assert len(list(rig.home.glob(f"{JOB}.uncollected*/repo/.gitmodules"))) == 1
    with pytest.raises(UserError, match="could not be collected"):
        await rig.run("""printf '[submodule "../y"]\\npath = y' > .gitmodules""")
    assert len(list(rig.home.glob(f"{JOB}.uncollected*/repo/.gitmodules"))) == 2
    assert paths(await rig.run("touch b")) == ["b"]


async def test_a_holder_that_is_cancelled_meanwhile_still_says_where_such_work_is(rig, monkeypatch):
    rig.init()
    monkeypatch.setattr(rig.store, "pop_up", (popups := []).append)
    await rig.begin("""printf '[submodule "../x"]\\npath = x' > .gitmodules""")
    ending = asyncio.create_task(rig.end())
    await asyncio.sleep(0)  # It has begun to collect.
    ending.cancel()
    await asyncio.wait([ending])
    assert ["Its files are in" in each.text for each in popups] == [True]


async def test_a_run_can_bring_settings_that_need_trust_and_lack_a_command(rig):
    rig.init()
    project = await rig.projects.look(str(rig.root))
    await rig.begin("mkdir .claude; echo {} > .claude/settings.json")
    place = TurnWorkspace(rig.tree.workspace, is_isolated=True)
    assert (project.trusted, (await with_worktree_settings(project, place)).trusted) == (
        True,
        False,
    )

    def command(name):
        return Command(name, "", None, "project", "command", rig.root / name)

    await check_committed(command("a"), rig.root, place.workspace.folder)
    with pytest.raises(UserError, match=r"/b is missing in the job's worktree.*not committed"):
        await check_committed(command("b"), rig.root, place.workspace.folder)


@pytest.mark.parametrize(("date", "recent"), [("", "3"), ("2020-01-01T00:00Z", "0")])
async def test_a_jobs_changes_neither_hide_nor_feign_recent_commits(rig, date, recent):
    rig.init(f"export GIT_COMMITTER_DATE={date}")
    await rig.changes.apply((await rig.run("touch applied")).id)
    await rig.run("touch open")
    await rig.run("git rev-list --count --since=7.days HEAD")
    assert rig.said == recent


@pytest.mark.parametrize(
    "leaving",
    [
        "(until test -e next; do sleep 0.05; done; touch late) </dev/null >/dev/null 2>&1 &",
        "mkdir -p ~/.config/git; echo next > ~/.config/git/ignore;",
    ],
    ids=["process", "settings"],
)
async def test_what_a_filter_leaves_does_not_reach_a_pools_next_run(rig, leaving):
    rig.init()
    rig.user("git config --global filter.mine.clean 'sh ./clean.sh'")
    first = f"echo '{leaving} cat' > clean.sh; echo 'b filter=mine' > .gitattributes; echo b > b"
    await rig.run(first, sandbox=True, is_pooled=True)
    change = await rig.run("touch next; sleep 0.5", job="cron-2", sandbox=True, is_pooled=True)
    assert paths(change) == ["next"]


async def test_a_hooks_folder_that_is_set_during_a_run_calls_for_care(rig):
    rig.init()
    await rig.begin("mkdir mine; touch mine/pre-commit")
    rig.user("git config core.hooksPath mine")
    assert [each.caution for each in (await rig.end()).diff_stat.files] == ["a git hook"]


async def test_the_sandbox_of_our_git_ends_with_its_folder(rig):
    rig.init()
    with pytest.raises(UserError, match="setup= failed"):
        await rig.run(sandbox=True, setup="false")
    rig.worktrees.remove(JOB)
    async with asyncio.timeout(DRAIN_SECONDS / 2):
        await rig.worktrees.close()
    assert not (rig.home / JOB).exists()
