"""Isolated runs with checks, limits, applies, crashes and upgrades in a seeded order, on real git.

The host settles after each step, so that a seed always gives the same order. Only an apply races.
"""

import asyncio
import itertools
import random

import pytest

from kanna_ls.changes.service import Changes
from kanna_ls.chats.turns import Turns
from kanna_ls.jobs.results.inbox import derived_items
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.model.errors import UserError
from kanna_ls.model.inbox import InboxKind
from kanna_ls.model.job import Cause, RunStatus
from kanna_ls.model.spec import JobPatch
from kanna_ls.model.turn import Outcome
from kanna_ls.worktrees.service import Worktrees

LINES = [
    "work spawn @yearly worktree verify='test ! -e broken' rounds=9",
    "work spawn @yearly worktree verify='test ! -e broken' rounds=9 trigger='mktemp -p .'",
]


class Chaos:
    def __init__(self, host, scripted, rng):
        self.host, self.scripted, self.rng = host, scripted, rng
        self.numbers = itertools.count()
        # By run: the files that its trigger and its turns have written.
        self.written = {}
        self.seen = set()

    async def settle(self):
        host, turns = self.host, self.scripted.turns

        def is_settled():
            runs = host.store.runs.unfinished()
            waiting = len(turns) + len(host.container[UsageLimits].waiting)
            return host.container[RunDispatcher].count_at_work() == len(turns) and (
                waiting == len(runs) or host.container[Turns].is_draining
            )

        await asyncio.sleep(0)
        await host.until(is_settled)
        turns.sort(key=lambda turn: self.jobs.index(turn.request.job_id))

    async def fire(self):
        self.host.jobs.run(self.rng.choice(self.jobs))

    async def end_turn(self, ways=("fix", "fix", "fix", "break", "limit")):
        if not self.scripted.turns:
            return
        turn, way = self.scripted.turns.pop(0), self.rng.choice(ways)
        self.seen.add(way)
        if way == "limit":
            self.scripted.meet_limit(turn)
            return
        name, folder = f"file{next(self.numbers)}", turn.request.workspace.folder
        made = {name, *(each.name for each in folder.glob("tmp.*"))}
        assert turn.request.job_id == self.jobs[0] or len(made) > 1, "the trigger's edit is gone"
        self.written.setdefault(turn.request.run_id, set()).update(made)
        script = "touch broken" if way == "break" else "rm -f broken"
        self.scripted.complete(turn, f"echo {name} > {name}; {script}")

    async def pass_limit(self):
        self.scripted.pass_limit()

    async def edit(self):
        patch = JobPatch(instruction=f"work {next(self.numbers)}")
        self.host.jobs.update(await self.host.jobs.plan_update(self.rng.choice(self.jobs), patch))

    async def apply(self):
        """At the very moment when a run may supersede the change."""
        good = [each for each in self.host.store.changes.open() if not each.run_result.failed]
        await self.end_turn(["fix"])
        for change in good:
            try:
                await self.host.container[Changes].apply(change.id)
                self.seen.add("apply")
            except UserError as error:
                if "superseded" not in error.message:
                    raise

    async def stop(self):
        if self.scripted.turns:
            turn = self.scripted.turns.pop(0)
            self.host.jobs.stop(turn.request.job_id)
            assert turn.stopping.is_set()
            turn.outcome.set_result(Outcome("cancelled"))

    async def upgrade(self):
        self.host.container[Turns].is_draining = True
        cut_off = self.count(Cause.CUT_OFF)
        while self.scripted.turns:
            await self.end_turn()
            await self.settle()
        await self.scripted.restart(handed_over=True)
        assert self.count(Cause.CUT_OFF) == cut_off
        self.seen.add("upgrade")

    async def crash(self):
        await self.scripted.restart()
        await self.host.container[Worktrees].prune()

    def runs(self):
        return [run for job in self.host.jobs.select() for run in self.host.runs(job)]

    def count(self, cause):
        return sum(run.cause is cause for run in self.runs())


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 9))]
)
async def test_no_completed_work_is_lost_and_no_run_hangs(host, scripted, seed):
    chaos = Chaos(host, scripted, random.Random(seed))
    chaos.jobs = [(await host.arm(f"{line} failures=99")).id for line in LINES]
    steps = [chaos.fire] * 16 + [chaos.end_turn] * 16 + [chaos.apply, chaos.pass_limit] * 5
    steps += [chaos.edit, chaos.upgrade] * 3 + [chaos.stop, chaos.crash]
    chaos.rng.shuffle(steps)
    for step in steps:
        await step()
        await chaos.settle()
        listed = [it for it in host.container[Inbox].items() if it.kind is InboxKind.CHANGE]
        assert set(listed) == set(derived_items.changes(host.store))
    while host.store.runs.unfinished():
        await chaos.pass_limit()
        await chaos.settle()
        await chaos.end_turn(["fix"])
        await chaos.settle()
    await chaos.apply()

    completed = [run for run in chaos.runs() if run.status is RunStatus.COMPLETED]
    assert all(run.check.passed for run in completed)
    wanted = {name for run in completed for name in chaos.written[run.id]}
    assert wanted <= set(scripted.user("ls").split())
    assert "broken" not in scripted.user("ls")
    assert (chaos.count(Cause.OWN_FAULT), chaos.count(Cause.STEP_FAILED)) == (0, 0)
    assert host.container[RunLimiter].slots.count() == 0
    assert host.store.value("SELECT count(*) FROM fires") == 0
    assert seed > 1 or chaos.seen == {"fix", "break", "limit", "apply", "upgrade"}
