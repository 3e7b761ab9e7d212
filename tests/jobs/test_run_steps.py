"""A run's steps go forward under one lease, whatever happens between them."""

import asyncio
import socket
import sqlite3
from contextlib import closing

import pytest

from kanna_ls.chats.turns import Turns
from kanna_ls.jobs.results.webhooks.service import Webhooks
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.model.job import Cause, Fire, JobKind, RunStatus
from kanna_ls.model.spec import JobPatch, JobSpec, Mode
from kanna_ls.model.turn import Outcome
from kanna_ls.syntax.checked import check_fields
from kanna_ls.worktrees.service import Worktrees
from tests.changes.rig import paths
from tests.e2e.test_host import socket_of
from tests.jobs.story import HOUR
from tests.support.sandbox import has_ended

WRITES = "work spawn @yearly worktree trigger='echo . >> a.txt; echo go'"


async def update(host, job, **patch):
    host.jobs.update(await host.jobs.plan_update(job.id, JobPatch(**patch)))


async def held(host, scripted, line):
    job = await host.arm(line)
    run = host.jobs.run(job.id)
    scripted.meet_limit(await scripted.next_turn())
    await host.until(lambda: host.container[UsageLimits].waiting)
    return job, run


async def finish(host, scripted, run):
    turn = await scripted.next_turn()
    scripted.complete(turn, "test $(wc -l < a.txt) = 1; touch b.txt")
    await host.settle()
    run = host.store.runs.get(run.id)
    return run.status, paths(host.store.changes.get(run.change_id))


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_triggers_edit_outlasts_a_usage_limit(host, scripted, restarts):
    other, _ = await held(host, scripted, "other spawn @yearly")
    host.jobs.remove(other.id)
    job = await host.arm(WRITES)
    run = host.container[RunDispatcher].submit(job, Fire(job.id, "tick", host.time))
    await host.until(lambda: host.store.runs.get(run.id).resumes_at)
    if restarts:
        await scripted.restart()
    scripted.pass_limit()
    assert await finish(host, scripted, run) == ("completed", ["a.txt", "b.txt"])


@pytest.mark.parametrize("event", ["update", "crash"])
async def test_a_triggers_edit_outlasts_the_wait_for_a_slot(host, scripted, event):
    slots = host.container[RunLimiter].slots
    for number in range(4):
        slots.take_back(f"other {number}")
    job = await host.arm(WRITES)
    run = host.jobs.run(job.id)
    await host.until(lambda: slots.count() == 5)
    if event == "crash":
        await scripted.restart()
    else:
        await update(host, job, instruction="other work")
        slots.free("other 0")
    await host.until(lambda: scripted.turns)
    assert scripted.turns[0].message.text == {"crash": "work", "update": "other work"}[event]
    assert await finish(host, scripted, run) == ("completed", ["a.txt", "b.txt"])


@pytest.mark.parametrize("event", ["stop", "crash"])
async def test_what_a_trigger_wrote_before_it_was_cut_off_is_offered(host, scripted, event):
    job = await host.arm("work spawn @yearly worktree trigger='touch a.txt; sleep 60'")
    run = host.jobs.run(job.id)
    await host.until((host.folder / "worktrees" / job.id / "project/a.txt").exists)
    if event == "stop":
        host.jobs.stop(job.id)
        await host.settle()
    else:
        await scripted.restart()
        await host.container[Worktrees].prune()
    [change] = scripted.open_changes(job)
    assert (paths(change), change.run_result.failed) == (["a.txt"], True)
    assert host.store.runs.get(run.id).change_id == change.id


async def test_a_trigger_that_finds_no_work_leaves_no_change(host, scripted):
    job = await host.arm("work spawn @yearly worktree trigger='touch a.txt'")
    assert (await host.run_now(job)).cause is Cause.UNMET
    assert scripted.open_changes(job) == []


async def test_a_run_keeps_the_isolation_that_it_began_with(host, scripted):
    job, run = await held(host, scripted, WRITES)
    await update(host, job, options={"worktree": None})
    scripted.pass_limit()
    assert await finish(host, scripted, run) == ("completed", ["a.txt", "b.txt"])
    assert scripted.user("git status --short") == ""
    await host.until(lambda: not (host.folder / "worktrees" / job.id).exists())


async def test_a_run_that_has_done_nothing_yet_follows_its_job_into_a_worktree(host, scripted):
    slots = host.container[RunLimiter].slots
    for number in range(4):
        slots.take_back(f"other {number}")
    job = await host.arm("work spawn @yearly")
    host.jobs.run(job.id)
    await host.until(lambda: slots.count() == 5)
    await update(host, job, options={"worktree": True})
    slots.free("other 0")
    assert (await scripted.next_turn()).request.workspace is not None


async def test_a_result_that_a_webhook_may_have_had_is_not_lost_in_a_crash(host, monkeypatch):
    posts = []

    async def post(_, job, run, text):
        posts.append((run.id, text))
        await asyncio.sleep(60 if len(posts) == 1 else 0)
        return []

    monkeypatch.setattr(Webhooks, "post_result", post)
    (host.folder / "config.toml").write_text('webhooks.team.url = "http://127.0.0.1:1/"')
    job = await host.arm("inline @yearly trigger='echo . >> n; wc -l < n' to=webhook:team")
    run = host.jobs.run(job.id)
    await host.until(lambda: posts)
    await host.stop()
    await host.start()
    await host.settle()
    assert posts == [(run.id, "1")] * 2
    ended = host.store.runs.get(run.id)
    assert (ended.status, ended.summary) == (RunStatus.COMPLETED, "1")


async def test_an_unreadable_chat_does_not_stop_the_timer(host):
    expiring = await host.arm("inline @yearly trigger=date expires=1h")
    other = await host.arm("inline every 2h trigger=date", host.new_chat())
    with closing(sqlite3.connect(host.store.path)) as database, database:
        database.execute("UPDATE chats SET body = '{' WHERE id = ?", [host.chat.id])
    await host.live(2 * HOUR)
    assert host.store.jobs.get(expiring.id).end_cause is Cause.EXPIRED
    assert [run.status for run in host.runs(other)] == [RunStatus.COMPLETED]


async def monitor(host, **options):
    spec = check_fields(JobSpec("saw {output}", Mode.INLINE, "", options), JobKind.MONITOR)
    return host.jobs.arm(await host.jobs.plan(host.chat, spec))


async def test_a_monitors_script_restarts_when_its_setup_changes(host, scripted):
    job = await monitor(host, trigger="cat made; sleep 60", worktree=True, setup="echo 1 > made")
    scripted.complete(first := await scripted.next_turn())
    await update(host, job, options={"setup": "echo 2 > made"})
    assert (first.message.text, (await scripted.next_turn()).message.text) == ("saw 1", "saw 2")


async def test_a_fire_is_stored_once_and_waits_for_the_next_host(host, scripted):
    job = await monitor(host, trigger="sleep 60")
    host.container[Turns].is_draining = True
    for text in ("first", "the same key again"):
        assert (
            host.container[RunDispatcher].submit(
                job, Fire(job.id, "key", host.time, {"output": text})
            )
            is None
        )
    await scripted.restart(handed_over=True)
    scripted.complete(turn := await scripted.next_turn())
    await host.settle()
    assert (turn.message.text, len(host.runs(job))) == ("saw first", 1)
    assert host.store.value("SELECT count(*) FROM fires") == 0


@pytest.mark.own_host
async def test_an_upgrade_lets_a_run_finish_all_its_rounds(connect, sandbox):
    client = await connect()
    chat, host = await client.new_chat(provider="codex"), sandbox.host()
    wait = "touch once; until test -e go; do sleep 0.05; done; false"
    check = f"test ! -e edit || test -e once || {{ {wait}; }}"
    job = await chat.arm(f"[[shell touch edit]] spawn @yearly permissions=auto verify='{check}'")
    run = (await client.call("kanna/job/run", jobId=job["id"]))["run"]
    await sandbox.until((sandbox.project / "once").exists)
    with socket.socket(socket.AF_UNIX) as newer:
        newer.connect(str(socket_of(sandbox)))
        newer.sendall(b'{"version": "999.0.0", "environment": null}\n')
        await sandbox.until(lambda: "Making way" in sandbox.log())
    (sandbox.project / "go").touch()
    await client.until(lambda: client.runs[run["id"]]["status"] == "completed")
    assert client.runs[run["id"]]["verified"] is True
    assert await asyncio.to_thread(has_ended, host, 60)


@pytest.mark.parametrize("is_stopped_in_chat", [False, True])
async def test_a_run_that_is_stopped_at_work_says_so(
    host, scripted, monkeypatch, is_stopped_in_chat
):
    monkeypatch.setattr(Turns, "cancel", lambda *_: None)
    job = await host.arm("work spawn @yearly")
    run = host.jobs.run(job.id)
    turn = await scripted.next_turn()
    if not is_stopped_in_chat:
        host.jobs.stop(job.id)
    turn.outcome.set_result(Outcome("cancelled"))
    await host.settle()
    run = host.store.runs.get(run.id)
    assert (run.status, run.reason) == ("cancelled", "you stopped it")

    host.jobs.run(job.id)
    assert "and the user stopped it." in (await scripted.next_turn()).request.run_context
