"""What a job may do: its level, its card, its grants and its wait for an answer."""

import asyncio

import pytest
from attrs import evolve

from kanna_ls.chats.chats import Chats
from kanna_ls.jobs.policy import lifecycle, traits
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.model.job import JobOrigin
from kanna_ls.model.spec import JobPatch
from kanna_ls.model.turn import Grant, Permissions
from tests.jobs.story import CHAT, START, checked
from tests.support.in_process import button


def job_of(options, origin):
    return lifecycle.new_job(
        "cron-a", CHAT, checked(f"a spawn @daily {options}"), origin, START, "UTC"
    )


@pytest.mark.parametrize(
    ("armed_at", "options", "typed", "by_an_agent"),
    [
        ("ask", "", "ask", "ask"),
        ("ask", "worktree", "edit", "ask"),
        ("ask", "sandbox", "auto", "ask"),
        ("edit", "sandbox", "auto", "edit"),
        ("auto", "worktree", "auto", "auto"),
        ("read", "sandbox", "read", "read"),
        ("auto", "sandbox permissions=ask", "ask", "ask"),
    ],
)
def test_isolation_raises_only_a_persons_line(armed_at, options, typed, by_an_agent):
    origins = (JobOrigin(Permissions(armed_at), is_typed=each) for each in (True, False))
    assert [traits.permissions_of(job_of(options, each)) for each in origins] == [
        typed,
        by_an_agent,
    ]


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("", "sandbox", True),
        ("worktree", "worktree notes", True),
        ("worktree", "", False),
        ("sandbox", "worktree", False),
    ],
)
def test_grants_do_not_follow_a_job_out_of_its_isolation(old, new, is_kept):
    job = evolve(job_of(old, JobOrigin()), grants=(Grant("edits"),))
    assert (
        bool(lifecycle.revised(job, checked(f"a spawn @daily {new}"), START, "UTC").grants)
        == is_kept
    )


async def test_a_job_keeps_its_chats_level_and_a_files_job_takes_the_settings(host):
    chat = host.container[Chats].add(str(host.folder), "", "claude", None, Permissions.AUTO)
    typed = await host.arm("a spawn @daily", chat)
    host.store.chats.save(evolve(chat, permissions=Permissions.READ))
    (host.folder / "config.toml").write_text('permissions = "edit"')
    plan = await host.jobs.plan(chat, checked("b spawn @daily"), JobOrigin(file="/a.kanna"))
    jobs = (host.store.jobs.get(typed.id), host.jobs.arm(plan))
    assert [traits.permissions_of(job) for job in jobs] == ["auto", "edit"]


async def test_an_update_that_lowers_the_level_in_passing_says_so(host):
    job = await host.arm("a spawn @daily permissions=auto")
    silent = await host.jobs.plan_update(job.id, JobPatch("a", replaces_options=True))
    assert "from auto to ask. Add `permissions=auto`" in silent.after.warnings[0]
    explicit = await host.jobs.plan_update(job.id, JobPatch(options={"permissions": "ask"}))
    assert "lowers" not in " ".join(explicit.after.warnings)


async def test_the_clock_of_a_run_stands_still_while_it_asks(host, scripted):
    job = await host.arm("a spawn @yearly timeout=1s")
    host.jobs.run(job.id)
    turn = await scripted.next_turn()
    turn.open_questions["entry"] = "Allow it?"
    turn.questions_changed.set()
    await asyncio.sleep(1.2)
    assert not turn.stopping.is_set()

    turn.open_questions.clear()
    turn.questions_changed.set()
    await host.until(turn.stopping.is_set)


async def test_an_answer_that_comes_after_its_run_has_ended_takes_no_slot(host, scripted):
    run = host.jobs.run((await host.arm("a spawn @yearly")).id)
    scripted.complete(turn := await scripted.next_turn())
    await host.settle()
    turn.request.on_waiting(False)
    assert host.store.runs.get(run.id).status == "completed"
    assert host.container[RunLimiter].slots.count() == 0


async def test_a_line_with_no_options_asks_until_the_job_is_allowed(client, sandbox, repository):
    chat, log = await client.new_chat(), sandbox.project / "log"
    job = await chat.arm("[[shell echo x >> log]] inline @yearly name=logger")
    (card,) = chat.entries("cronArmed")
    assert "Permissions: ask (asks before edits and commands)." in card["text"]
    assert button(card, "Isolate it in a sandbox")

    async def run_and_answer(answer):
        run = (await client.call("kanna/job/run", jobId=job["id"]))["run"]
        await chat.answer(answer)
        await chat.entry("run", runId=run["id"], state="completed")

    await run_and_answer("Allow for this job")
    assert (await client.run_now(job))["status"] == "completed"
    assert (log.read_text(), chat.state["grants"]) == ("x\nx\n", [])
    assert "Run echo x >> log" in sandbox.run("jobs", "grants", "logger").stdout

    assert sandbox.run("jobs", "grants", "logger", "--withdraw", "grant-0").returncode == 2
    await client.press(button(client.jobs[job["id"]], "Withdraw: Run echo x >> log"))
    await run_and_answer("Deny")
    assert log.read_text() == "x\nx\n"

    await client.press(button(card, "Allow everything"))
    assert (await client.run_now(job))["status"] == "completed"
    assert log.read_text() == "x\nx\nx\n"
