"""Backlogs, and the budget of tasks, with turns that the test ends."""

from datetime import timedelta

import pytest
from attrs import evolve

from kanna_ls.changes.service import Changes
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.jobs.service import TYPED
from kanna_ls.model.job import Cause
from kanna_ls.model.task import TaskState
from kanna_ls.model.turn import Failure, FailureKind, Outcome, Usage
from kanna_ls.server.views import tasks as views
from tests.changes.rig import COMMIT
from tests.jobs.story import HOUR

LINE = "fix {item} spawn @hourly worktree each='cat ../items'"
NOW = timedelta(0)


def tasks(host):
    found = host.store.tasks.page([*TaskState], None, 100)[0]
    return {each.subject or each.text: each for each in found}


async def reach(host, **states):
    await host.until(lambda: {key: it.state for key, it in tasks(host).items()} == states)


async def listing(host, job, text, step=HOUR):
    (host.folder / "items").write_text(text) if text else (host.folder / "items").unlink()
    host.move_clock(step)
    await host.until(lambda: not host.store.jobs.get(job.id).stats.open_run_id)


async def turns(scripted, count):
    started = [await scripted.next_turn() for _ in range(count)]
    return {turn.request.work.text.removeprefix("fix "): turn for turn in started}


def fail(turn):
    turn.outcome.set_result(Outcome.failed(Failure(FailureKind.REFUSED, "no")))


async def test_each_item_runs_once_with_a_change_of_its_own(host, scripted):
    job = await host.arm(f"{LINE} open=2 failures=1")
    assert traits.permissions_of(job) == "edit"
    await listing(host, job, "a\tone\r\n\nb\na\ttwo\nc\nd\n")
    first = await turns(scripted, 2)
    scripted.complete(first["a\tone"], "touch a")
    scripted.complete(first["b"], "touch b")
    await reach(host, a="review", b="review", c="queued", d="queued")
    made = {key: host.store.changes.get(tasks(host)[key].change_id) for key in "ab"}
    assert [[file.path for file in it.diff_stat.files] for it in made.values()] == [["a"], ["b"]]
    assert sorted(host.container[Inbox].word(it).title for it in host.container[Inbox].items()) == [
        "fix a one",
        "fix b",
    ]

    await host.container[Changes].discard(made["a"].id)
    fail((await turns(scripted, 1))["c"])
    scripted.complete((await turns(scripted, 1))["d"])
    await listing(host, job, "a\tother\nb\nc\nd\n")
    await reach(host, a="done", b="review", c="failed", d="done")
    assert host.store.jobs.get(job.id).is_active
    assert not scripted.turns
    assert len(host.store.worktrees.all()) <= 2

    host.jobs.run_task(tasks(host)["c"])
    scripted.complete((await turns(scripted, 1))["c"])
    await reach(host, a="done", b="review", c="done", d="done")
    assert [it.subject for it in host.container[Inbox].items()] == ["b"]

    scripted.user(f"touch moved; {COMMIT}")
    host.jobs.update_change(made["b"])
    await host.settle()
    updated = host.store.changes.get(tasks(host)["b"].change_id)
    assert (updated.state, updated.isolation.subject) == ("open", "b")
    assert updated.base != made["b"].base


async def test_an_item_that_leaves_the_list_before_it_begins_is_dropped(host, scripted):
    (host.folder / "config.toml").write_text("[jobs]\nslots = 1")
    job = await host.arm(f"{LINE} open=2")
    await listing(host, job, "a\nb\nc\nd\n")
    ((key, turn),) = (await turns(scripted, 1)).items()
    await listing(host, job, None)
    assert "exited with 1" in host.runs(job)[-1].reason
    assert len(tasks(host)) == 4
    await listing(host, job, "d\n")
    await reach(host, **{key: "working", "d": "queued"})
    scripted.complete(turn)
    scripted.complete((await turns(scripted, 1))["d"])
    await reach(host, **{key: "done", "d": "done"})
    assert host.container[Inbox].items() == []


async def test_a_crash_repeats_no_item_and_loses_none(host, scripted):
    (host.folder / "config.toml").write_text("[jobs]\nslots = 1")
    job = await host.arm(f"{LINE} open=2")
    await listing(host, job, "a\nb\nc\n")
    (cut_off,) = await turns(scripted, 1)
    await scripted.restart()
    await listing(host, job, "a\nb\nc\n")
    later = {}
    for _ in range(2):
        later |= (started := await turns(scripted, 1))
        scripted.complete(*started.values())
    await reach(host, **{cut_off: "failed"}, **dict.fromkeys(later, "done"))
    assert sorted([cut_off, *later]) == ["a", "b", "c"]


async def test_an_item_is_text_and_a_backlog_that_fires_once_ends_with_its_items(host, scripted):
    item = "/clear @first $(touch ../ran) {output}"
    job = await host.arm("{item} spawn now worktree each='cat ../items' verify='test {item}'")
    await listing(host, job, item, NOW)
    turn = await scripted.next_turn()
    assert (type(turn.request.work).__name__, turn.request.work.text) == ("Verbatim", item)
    assert not host.store.jobs.get(job.id).ended
    scripted.complete(turn)
    await host.until(lambda: host.store.jobs.get(job.id).ended)
    assert not list(host.folder.rglob("ran"))


async def test_a_pause_and_a_missing_key_use_up_no_item(host, scripted):
    del host.environment["ANTHROPIC_API_KEY"]
    scripted.connect()
    job = await host.arm(f"{LINE} open=1 provider=openrouter")
    await listing(host, job, "a\nb\n")
    await host.settle()
    assert [run.cause for run in host.runs(job)] == [Cause.PROVIDER_NOT_READY]
    host.jobs.pause(job.id)
    host.jobs.resume(job.id)
    host.jobs.pause(job.id)
    await host.settle()
    await reach(host, a="queued", b="queued")
    host.jobs.remove(job.id)
    assert tasks(host) == {}


async def test_an_items_cost_is_that_of_all_its_own_runs(host, scripted):
    await listing(host, await host.arm(LINE), "a\nb\n")
    failure = Outcome.failed(Failure(FailureKind.REFUSED, "no"))
    for turn in (await turns(scripted, 2)).values():
        turn.outcome.set_result(evolve(failure, usage=Usage(1, 1, 0.5)))
    await reach(host, a="failed", b="failed")
    host.jobs.run_task(tasks(host)["a"])
    (await scripted.next_turn()).outcome.set_result(Outcome("completed", "", usage=Usage(1, 1, 1)))
    await reach(host, a="done", b="failed")
    shown = views.page(host.store, [*tasks(host).values()], host.time)
    assert {it.item: it.usage.cost for it in shown} == {"a": 1.5, "b": 0.5}


@pytest.mark.parametrize("is_backlog", [False, True])
async def test_work_over_the_budget_waits_for_the_next_day(host, scripted, is_backlog):
    (host.folder / "config.toml").write_text('[jobs]\nslots = 1\nbudget = "1usd"')
    if is_backlog:
        await listing(host, await host.arm(LINE), "a\nb\nc\n")
    else:
        for name in "abc":
            await host.arm(f"{name} spawn now worktree")
        host.move_clock(NOW)
    turn = await scripted.next_turn()
    turn.outcome.set_result(Outcome("completed", "done", usage=Usage(1, 1, 1.5)))
    limits = host.container[UsageLimits]
    await host.until(lambda: len(limits.waiting) == 2)
    await scripted.restart()
    limits, inbox = host.container[UsageLimits], host.container[Inbox]
    await host.until(lambda: len(limits.waiting) == 2)
    (told,) = [inbox.word(it).text for it in inbox.items() if it.kind == "stopped"]
    assert "waits for the next day" in told
    assert not scripted.turns

    host.time += timedelta(days=1)
    scripted.pass_limit()
    for _ in range(2):
        scripted.complete(await scripted.next_turn())
    await host.settle()
    assert sorted(it.state for it in tasks(host).values()) == ["done", "done", "failed"]
    assert not [it for it in inbox.items() if it.kind == "stopped"]


@pytest.mark.parametrize(
    ("is_backlog", "table"), [(True, "jobs"), (False, "jobs"), (False, 'tasks."/"')]
)
async def test_a_budget_that_is_raised_in_the_settings_ends_the_wait(
    host, scripted, monkeypatch, is_backlog, table
):
    def set_budget(amount):
        header = "" if table == "jobs" else f"[{table}]"
        (host.folder / "config.toml").write_text(
            f'[jobs]\nslots = 1\n{header}\nbudget = "{amount}"'
        )

    monkeypatch.setattr("kanna_ls.tasks.LONGEST_NAP_SECONDS", 0.02)
    set_budget("1usd")
    if is_backlog:
        await listing(host, await host.arm(LINE), "a\nb\n")
    else:
        for name in "ab":
            await host.arm(f"{name} spawn now worktree")
        host.move_clock(NOW)
    turn = await scripted.next_turn()
    turn.outcome.set_result(Outcome("completed", "done", usage=Usage(1, 1, 1.5)))
    await host.until(lambda: host.container[UsageLimits].waiting)
    host.time += timedelta(minutes=1)
    set_budget("10usd")
    scripted.complete(await scripted.next_turn())
    await host.settle()
    assert sorted(it.state for it in tasks(host).values()) == ["done", "failed"]
    assert not [it for it in host.container[Inbox].items() if it.kind == "stopped"]


async def test_pages_hold_every_task_once(host):
    job = type("Job", (), {"id": "cron-a", "project": "/p", "origin": TYPED})
    for number in range(7):
        host.store.tasks.put(job, str(number), "x")
    for number in (1, 4, 5):
        host.store.tasks.set_status(host.store.tasks.find(job.id, str(number)), "dismissed")
    seen, cursor = "", None
    for _ in range(3):
        page, cursor = host.store.tasks.page([*TaskState], cursor, 3, project="/p")
        seen += "".join(each.subject for each in page)
    assert (seen, cursor) == ("0236541", None)
