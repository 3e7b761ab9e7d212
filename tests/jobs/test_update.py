"""Changes that conflict with their base, and what a branch's commit says of a change."""

import pytest
from attrs import evolve

from kanna_ls.changes import descriptions, messages
from kanna_ls.changes.service import Changes
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.model.change import ChangeOrigin, ChangeState, RunResult
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Cause, Report, RunStatus
from tests.changes.rig import COMMIT

EDIT = "echo theirs > first; touch other"
MINE = f"echo mine > first; {COMMIT}"
RESOLVE = "grep -q '^<<<<<<<' first && printf 'mine\\ntheirs\\n' > first"


async def leave_change(host, scripted, line, script=EDIT):
    job = await host.arm(line)
    host.jobs.run(job.id)
    scripted.complete(await scripted.next_turn(), script)
    await host.settle()
    return job, scripted.open_changes(job)[-1]


async def update(host, scripted, change, script=None):
    run = host.jobs.update_change(change)
    if script:
        scripted.complete(await scripted.next_turn(), script)
    await host.settle()
    return host.store.runs.get(run.id)


async def test_an_ended_jobs_change_is_resolved_checked_and_then_applies(host, scripted):
    line = "do it spawn @yearly runs=1 worktree setup='! grep \"<<<\" first' verify='test -e other'"
    job, old = await leave_change(host, scripted, line)
    changes = host.container[Changes]
    scripted.user(MINE)
    with pytest.raises(UserError, match=f"kanna-ls changes update {old.id}"):
        await changes.apply(old.id)
    assert messages.UPDATE in [
        it.command for it in messages.actions(host.store.changes.get(old.id))
    ]

    run = await update(host, scripted, old, "echo more >> first")
    assert (run.cause, [it.id for it in scripted.open_changes(job)]) == (Cause.UNRESOLVED, [old.id])

    run = await update(host, scripted, old, RESOLVE)
    [new] = scripted.open_changes(job)
    assert (run.status, run.change_id) == (RunStatus.COMPLETED, new.id)
    assert new.run_result.check.tree == new.after
    assert "conflicts with the base in first" in messages.text(new)
    job = host.store.jobs.get(job.id)
    assert (job.stats.runs_done, job.end_cause) == (1, Cause.HAD_ITS_RUNS)
    await changes.apply(new.id)
    assert scripted.user("cat first; ls").split() == ["mine", "theirs", "first", "other"]


async def test_a_clean_merge_is_checked_again_with_no_model(host, scripted):
    job, old = await leave_change(host, scripted, "do it spawn @yearly worktree verify='! ls bad'")
    scripted.user(f"touch good; {COMMIT}")
    assert (await update(host, scripted, old)).status is RunStatus.COMPLETED
    [new] = scripted.open_changes(job)
    assert (new.base, new.diff_stat) == (scripted.user("git rev-parse HEAD").strip(), old.diff_stat)

    scripted.user(f"touch bad; {COMMIT}")
    assert (await update(host, scripted, new)).cause is Cause.MERGE_FAILS
    assert [it.run_result.failed for it in scripted.open_changes(job)] == [False, True]
    assert not scripted.turns


async def test_a_run_updates_a_conflicting_change_before_its_trigger_and_its_work(host, scripted):
    line = "do it spawn @yearly worktree trigger='! grep \"<<<\" first' on=exit_zero"
    job, old = await leave_change(host, scripted, line)
    scripted.user(MINE)
    host.jobs.run(job.id)
    scripted.complete(turn := await scripted.next_turn(), RESOLVE)
    assert "conflict in first" in turn.request.work.text
    scripted.complete(turn := await scripted.next_turn(), "touch third")
    assert turn.request.work.text == "do it"
    await host.settle()
    [new] = scripted.open_changes(job)
    assert [it.path for it in new.diff_stat.files] == ["first", "other", "third"]
    assert host.store.jobs.get(job.id).stats.runs_done == 2
    assert [it.updates for it in host.runs(job)].count(old.id) == 1


async def test_an_update_never_leaves_its_confinement(host, scripted):
    _, change = await leave_change(host, scripted, "do it spawn @yearly worktree")
    with pytest.raises(UserError, match="no longer confined"):
        host.jobs.update_change(evolve(change, isolation=evolve(change.isolation, sandbox=True)))


async def test_a_change_that_was_merged_upstream_leaves_the_inbox(host, scripted):
    scripted.user("git clone -q . ../upstream; git remote add origin ../upstream")
    line = "do it spawn @yearly runs=1 worktree base=origin/main"
    _, change = await leave_change(host, scripted, line)
    identity = "git config user.name U; git config user.email u@x"
    scripted.user(f"cd ../upstream; {identity}; {EDIT}; {COMMIT}")
    await host.container[Changes].prune()
    assert host.store.changes.get(change.id).state is ChangeState.APPLIED


@pytest.mark.parametrize(("unpushed", "commits"), [("touch private", 1), ("echo mine > first", 2)])
async def test_a_branch_has_unpushed_commits_only_if_it_must(host, scripted, unpushed, commits):
    scripted.user(f"git branch pushed; git branch -qu pushed; {unpushed}; {COMMIT}")
    script = f"{EDIT}; git add -A; git commit -qm 'Add other' -m 'It was missing.'"
    _, change = await leave_change(host, scripted, "do it spawn @yearly worktree", script)
    made = await host.container[Changes].branch(change.id, "out")
    assert int(scripted.user("git rev-list --count pushed..out")) == commits
    assert ("leaves out" if commits == 1 else "also holds") in made.notes[-1]
    assert scripted.user("git log -1 --format=%B out").strip() == "Add other\n\nIt was missing."


async def test_the_report_names_the_change(host, scripted):
    job = await host.arm("do it spawn @yearly worktree")
    run, turn = host.jobs.run(job.id), await scripted.next_turn()
    host.container[RunDispatcher].report(run.id, Report("ok", title="T", description="D"))
    scripted.complete(turn, f"{EDIT}; {COMMIT}")
    await host.settle()
    assert descriptions.commit_message(scripted.open_changes(job)[0]) == "T\n\nD"


@pytest.mark.parametrize(
    ("instruction", "title"),
    [
        ("Drop Python 3.9, e.g. in CI. Then look at the docs.", "Drop Python 3.9, e.g. in CI"),
        ("Fix the parser\nIt fails on tabs.", "Fix the parser"),
        (
            "Rename Signer.sign to sign_value, " + "and so on " * 9,
            "Rename Signer.sign to sign_value",
        ),
        ("word " * 30, "word " * 19 + "word…"),
    ],
)
def test_a_long_instruction_gives_its_first_sentence_as_the_title(instruction, title):
    result = RunResult(instruction=instruction)
    assert descriptions.completed(result, (), None, ChangeOrigin("chat")).title == title


async def test_an_item_whose_update_fails_still_awaits_review(host, scripted):
    job = await host.arm("fix {item} spawn @yearly worktree each='echo a'")
    host.jobs.run(job.id)
    scripted.complete(await scripted.next_turn(), EDIT)
    await host.until(lambda: host.store.tasks.find(job.id, "a").state == "review")
    [old] = host.store.changes.open()
    assert messages.title(old) == "fix a"
    scripted.user(MINE)
    run = host.jobs.update_change(old)
    scripted.complete(await scripted.next_turn())
    await host.until(lambda: host.store.runs.get(run.id).finished_at)
    task = host.store.tasks.find(job.id, "a")
    assert (task.state, task.change_id) == ("review", old.id)
