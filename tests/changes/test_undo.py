"""Undo loses nothing, takes nobody else's work, and outlasts a crash."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from kanna_ls.changes import ignored_files, messages, object_store, service
from kanna_ls.model.change import ChangeOrigin
from kanna_ls.model.chat import Question, QuestionEntry, ToolEntry, ToolUse
from kanna_ls.model.errors import UserError
from tests.changes.rig import COMMIT, JOB, files_of, paths

IGNORED = (
    "printf '.env\\n*.log\\nkeys/\\ndata/\\n__pycache__/\\n' > .gitignore; echo key > .env;"
    "chmod 600 .env; mkdir keys data; echo k > \"keys/$(printf 'k\\377')\"; echo old > x.log"
)
BULK = f"for n in $(seq 0 {ignored_files.FOLDER_FILES}); do echo row $n > data/$n; done"
STAGED = "git status --porcelain; git diff --cached"


@pytest.mark.parametrize(
    "script",
    [
        "mv .env app.env",
        "mv .env app.env; echo more >> app.env",
        "mv keys open",
        "cp a .env",
        "git reset -q --hard; git clean -qfdx",
        "git mv a b",
        "echo 22 >> a; touch b; git add -A",
        "git stash -qa",
    ],
)
async def test_undo_restores_the_files_and_the_index(rig, script):
    rig.init(IGNORED)
    rig.user("echo staged > s; git add s; echo unstaged >> s; echo new > untracked")
    rig.user("chmod 600 untracked")
    before = files_of(rig.root), rig.user(STAGED)
    change = (await rig.turn(script)).change
    after = files_of(rig.root).keys(), rig.user(STAGED)
    rig.user("git stash clear; git gc -q --prune=now")
    await rig.changes.revert(change.id)
    assert (files_of(rig.root), rig.user(STAGED)) == before
    await rig.changes.apply(change.id)
    assert (files_of(rig.root).keys(), rig.user(STAGED)) == after


async def test_undo_keeps_what_was_staged_or_committed_since(rig):
    rig.init()
    change = (await rig.turn("echo 1 > b; echo 1 > c; git add b c; echo 21 >> a")).change
    rig.user("git rm -q --cached c; echo 0 | cat - a > ../a; mv ../a a; git add a")
    await rig.changes.revert(change.id)
    assert rig.user("git status --porcelain") == "MM a"
    change = (await rig.turn("git mv a b")).change
    rig.user(COMMIT)
    await rig.changes.revert(change.id)
    assert rig.user("git diff --cached") == ""


async def test_logs_and_caches_make_no_change(rig):
    rig.init(f"{IGNORED}; mkdir __pycache__; touch __pycache__/a.pyc")
    place = await rig.turn("echo new >> x.log; touch .env y.log; rm -r __pycache__")
    assert (place.change, place.notices) == (None, [])


async def test_what_has_no_copy_is_named_and_never_deleted(rig):
    rig.init(f"{IGNORED}; {BULK}")
    rig.user("echo outside > ../download")
    change = (await rig.turn("mv data/1 one; mv ../download .; cp -p a twin; touch b")).change
    assert "Undo leaves download, one" in messages.text(change)
    await rig.changes.revert(change.id)
    assert rig.user("git status --porcelain") == "?? download\n?? one"
    assert "removed or moved data/, which" in (await rig.turn("rm -r data")).notices[0]


class Chat:
    """A turn that the test takes forward one tool call at a time."""

    def __init__(self, rig, name):
        self.rig, self.name, self.leaving = rig, name, AsyncExitStack()

    async def begin(self):
        turn = self.rig.workplaces.turn(ChangeOrigin(self.name), self.rig.checkout)
        self.place = await self.leaving.enter_async_context(turn)
        return self

    async def _show(self, entry):
        self.rig.turn_changes.follow(entry)
        await self.rig.turn_changes.close()

    async def _tool(self, status):
        await self._show(ToolEntry(self.name, "", id="call", tool=ToolUse("sh", "", status)))

    async def call(self, script=":"):
        await self._tool("running")
        await self.place.before_tools()
        self.rig.user(script)

    async def call_ends(self):
        await self._tool("completed")

    async def question(self, state):
        await self._show(
            QuestionEntry(self.name, "", id="q", question=Question("choice", (), state))
        )

    async def end(self):
        await self.leaving.aclose()
        return self.place.change


async def test_each_of_two_chats_undoes_only_its_own_work(rig):
    rig.init()
    one, two = await Chat(rig, "one").begin(), await Chat(rig, "two").begin()
    await one.call("touch early; git add early")
    await two.call("touch theirs; git add theirs; sed -i s/^1$/top/ a")
    await two.call_ends()
    rig.user("touch slow; sed -i s/^20$/end/ a")  # The first chat's command is still running.
    await one.call_ends()
    for chat in (one, two):
        await chat.call()
        await chat.question("open")
    await one.question("answered")
    rig.user("touch approved")
    await one.call_ends()
    second, first = await two.end(), await one.end()
    assert (paths(first), paths(second)) == (["a", "approved", "early", "slow"], ["a", "theirs"])
    await rig.changes.revert(first.id)
    assert rig.user("git status --porcelain; sed -n '1p;$p' a") == "M a\nA  theirs\ntop\n20"
    await rig.changes.revert(second.id)
    assert rig.user("git status --porcelain") == ""


async def test_work_that_another_chat_built_on_is_undone_after_that(rig):
    rig.init()
    one = await Chat(rig, "one").begin()
    await one.call("echo one > b")
    await one.call_ends()
    second = (await rig.turn("echo two > b", "two")).change
    await one.call("touch c")
    first = await one.end()
    with pytest.raises(UserError, match="conflicts"):
        await rig.changes.revert(first.id)
    await rig.changes.revert(second.id)
    await rig.changes.revert(first.id)
    assert rig.user("git status --porcelain") == ""


async def test_a_change_that_is_applied_during_a_turn_is_not_the_turns(rig):
    rig.init()
    jobs = await rig.run("touch fix")
    chat = await Chat(rig, "one").begin()
    await chat.call("touch b")
    await rig.changes.apply(jobs.id)
    await chat.call("touch c")
    assert paths(await chat.end()) == ["b", "c"]


async def test_a_run_of_several_turns_is_undone_whole(rig):
    rig.init(IGNORED)
    before, run = files_of(rig.root), {"job_id": JOB, "run_id": "run"}
    await rig.turn("echo 1 > b; git add b", **run)
    rig.user("touch mine")
    whole = (await rig.turn("echo 2 > b; rm .env; git mv a c", **run)).change
    assert (paths(whole), rig.states()) == ([".env", "b", "c"], ["superseded", "applied"])
    await rig.changes.revert(whole.id)
    assert rig.user("git status --porcelain; rm mine") == "?? mine"
    assert files_of(rig.root) == before


async def test_a_turn_that_a_crash_cuts_off_can_be_undone(rig):
    rig.init(IGNORED)
    rig.user("echo mine >> a")
    before, chat = files_of(rig.root), await Chat(rig, "chat").begin()
    await chat.call("git reset -q --hard; git clean -qfdx; touch b; git add b")
    dead = rig.store
    rig.start()
    rig.turn_changes.recover()
    await asyncio.sleep(0)
    later = (await rig.turn("touch c")).change
    assert (paths(later), rig.store.changes.turn_journals()) == (["c"], [])
    change = rig.store.changes.page(None, 2)[0][0]
    assert "was cut off" in messages.text(change)
    await rig.changes.revert(change.id)
    assert rig.user("rm c; git status --porcelain") == "M a"
    assert files_of(rig.root) == before
    await chat.end()
    dead.close()


@pytest.mark.parametrize("where", ["worktree", "checkout"])
async def test_a_job_keeps_only_its_last_changes_and_their_objects(rig, monkeypatch, where):
    monkeypatch.setattr(service, "KEEP_PER_JOB", 1)
    monkeypatch.setattr(object_store, "PRUNE_WRITES", 1)
    monkeypatch.setattr(object_store, "GRACE_SECONDS", -1)
    rig.init()
    rig.user("echo mine > b" if where == "checkout" else ":")
    made = []
    for number in range(6):
        script = f"echo {number} > b"
        if where == "worktree":
            made.append(await rig.run(script))
        else:
            made.append((await rig.turn(script, job_id=JOB, run_id=f"run-{number}")).change)
        rig.changes.trim(made[-1])
        await rig.changes.close()
    await rig.changes.prune()
    # In the checkout, the first holds the only copy of the user's file.
    kept = [made[4], made[5]] if where == "worktree" else [made[0], made[5]]
    assert [each for each in made if rig.store.changes.find(each.id)] == kept
    store = "git --git-dir ../data/changes/*.git cat-file -e"
    has = rig.user(
        f"for n in 1 2 5; do {store} $(echo $n | git hash-object --stdin) && echo $n; done"
    )
    assert has == "5"
