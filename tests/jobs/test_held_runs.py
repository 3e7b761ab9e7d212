"""Runs that wait for a usage limit, with no agent: the hold is there before they fire."""

import pytest
from attrs import evolve

from kanna_ls.agents.registry import Providers
from kanna_ls.jobs.policy import inheritance
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.model.errors import UserError
from kanna_ls.model.job import Fire, RunStatus
from kanna_ls.model.turn import Permissions
from kanna_ls.projects.projects import Projects
from kanna_ls.store.usage_limits import UsageLimitTable
from kanna_ls.worktrees.service import Worktrees
from tests.changes.rig import COMMIT, INIT, shell
from tests.jobs.story import HOUR, checked


@pytest.fixture
def rooms(rooms):
    """The key is a client's, so a restart loses it."""
    environment = rooms.environment | {"ANTHROPIC_API_KEY": "dummy"}
    rooms.parts[Projects].record_environment(str(rooms.folder), environment)
    account = rooms.parts[Providers].get("claude").account(environment)
    UsageLimitTable(rooms.store).hold_account(account, rooms.time + HOUR)
    return rooms


async def held_run(rooms, job):
    run = rooms.parts[RunDispatcher].submit(job, Fire(job.id, "key", rooms.time))
    await rooms.until(lambda: rooms.store.runs.get(run.id).resumes_at)
    return run


async def test_a_restart_with_no_client_does_not_end_the_wait(rooms):
    job = await rooms.arm("work spawn @yearly")
    run = await held_run(rooms, job)
    await rooms.stop()
    await rooms.start()
    await rooms.until(lambda: not rooms.parts[RunDispatcher].count_at_work())
    assert rooms.store.runs.get(run.id).resumes_at == rooms.time + HOUR
    assert rooms.jobs.run(job.id).id == run.id
    await rooms.settle()
    assert "not logged in" in rooms.store.runs.get(run.id).reason


async def test_a_round_that_waits_for_the_worktree_keeps_no_slot(rooms):
    (rooms.folder / ".gitignore").write_text("/*\n!/.gitignore\n")
    shell(f"{INIT}; {COMMIT}", rooms.folder, rooms.environment)
    job = await rooms.arm("work spawn @yearly worktree trigger=date")
    await held_run(rooms, job)
    origin = evolve(inheritance.origin_of(job, None, Permissions.AUTO), folder_of=job.id)
    spec = checked("loop")
    spec = evolve(spec, spec=evolve(spec.spec, options={**spec.spec.options, "worktree": True}))
    loop = rooms.jobs.arm(await rooms.jobs.plan(rooms.chat.id, spec, origin))
    other = await rooms.arm("more spawn @yearly worktree")
    await held_run(rooms, other)
    assert rooms.store.runs.open_of(rooms.store.jobs.get(loop.id)).status is RunStatus.QUEUED
    assert rooms.parts[Worktrees].slots.count() == 0


async def test_the_run_of_a_removed_job_begins_no_loop(rooms):
    job = await rooms.arm("work spawn @yearly")
    origin = inheritance.origin_of(job, "run-left-running", Permissions.AUTO)
    plan = await rooms.jobs.plan(rooms.chat.id, checked("loop"), origin)
    rooms.jobs.remove(job.id)
    with pytest.raises(UserError, match="has been removed"):
        rooms.jobs.arm(plan)
