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
from kanna_ls.worktrees.service import Worktrees
from tests.changes.rig import COMMIT, INIT, shell
from tests.jobs.story import HOUR, checked


@pytest.fixture
def host(host):
    """The key is a client's, so a restart loses it."""
    environment = host.environment | {"ANTHROPIC_API_KEY": "dummy"}
    host.container[Projects].record_environment(str(host.folder), environment)
    account = host.container[Providers].get("claude").account(environment)
    host.store.usage_limits.hold(account, host.time + HOUR)
    return host


async def held_run(host, job):
    run = host.container[RunDispatcher].submit(job, Fire(job.id, "key", host.time))
    await host.until(lambda: host.store.runs.get(run.id).resumes_at)
    return run


async def test_a_restart_with_no_client_does_not_end_the_wait(host):
    job = await host.arm("work spawn @yearly")
    run = await held_run(host, job)
    await host.stop()
    await host.start()
    await host.until(lambda: not host.container[RunDispatcher].count_at_work())
    assert host.store.runs.get(run.id).resumes_at == host.time + HOUR
    assert host.jobs.run(job.id).id == run.id
    await host.settle()
    assert "not logged in" in host.store.runs.get(run.id).reason


async def test_a_round_that_waits_for_the_worktree_keeps_no_slot(host):
    (host.folder / ".gitignore").write_text("/*\n!/.gitignore\n")
    shell(f"{INIT}; {COMMIT}", host.folder, host.environment)
    job = await host.arm("work spawn @yearly worktree trigger=date")
    await held_run(host, job)
    origin = evolve(inheritance.origin_of(job, None, Permissions.AUTO), folder_of=job.id)
    spec = checked("loop")
    spec = evolve(spec, spec=evolve(spec.spec, options={**spec.spec.options, "worktree": True}))
    loop = host.jobs.arm(await host.jobs.plan(host.chat, spec, origin))
    other = await host.arm("more spawn @yearly worktree")
    await held_run(host, other)
    assert host.store.runs.open_of(host.store.jobs.get(loop.id)).status is RunStatus.QUEUED
    assert host.container[Worktrees].slots.count() == 0


async def test_the_run_of_a_removed_job_begins_no_loop(host):
    job = await host.arm("work spawn @yearly")
    origin = inheritance.origin_of(job, "run-left-running", Permissions.AUTO)
    plan = await host.jobs.plan(host.chat, checked("loop"), origin)
    host.jobs.remove(job.id)
    with pytest.raises(UserError, match="has been removed"):
        host.jobs.arm(plan)
