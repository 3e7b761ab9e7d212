"""Fires, pauses, edits, timeouts, limits and crashes in a seeded order, on the real host.

Turns and shell commands end when the test says, and nothing waits in a thread, so that a seed
always gives the same order.
"""

import asyncio
import random
from collections import Counter

import pytest

from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config, JobSettings, Settings
from kanna_ls.jobs.runs.commands import JobCommands
from kanna_ls.jobs.runs.concurrency import RunLimiter
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.model.job import Cause
from kanna_ls.model.spec import JobPatch
from kanna_ls.model.turn import Failure, FailureKind, Outcome
from kanna_ls.processes import ProcessRunner, ShellResult
from tests.jobs.story import HOUR, MINUTE, SECOND, START

LINES = [
    "work spawn every 1m",
    "work spawn every 1m trigger=check",
    "work inline every 1m",
    "work inline every 1m trigger=check failures=2",
    "work inline every 1m context=keep catchup=1h",
    "inline every 1m trigger=check",
]
OUTCOMES = [
    Outcome("completed", "done"),
    Outcome("cancelled"),
    Outcome.failed(Failure(FailureKind.REFUSED, "no")),
]


class Chaos:
    def __init__(self, host, rng, monkeypatch):
        self.host, self.rng = host, rng
        self.turns, self.commands, self.timeout = [], [], HOUR
        self.due, self.has_limits, self.held = Counter(), True, []
        monkeypatch.setattr(UsageLimits, "wait", self.waking(UsageLimits.wait))
        # No real process starts, so none needs a guardian.
        monkeypatch.setattr(ProcessRunner, "start", nothing)
        monkeypatch.setattr(ProcessRunner, "close", nothing)
        monkeypatch.setattr(Turns, "can_continue", lambda *_: True)
        monkeypatch.setattr(Turns, "start", lambda _, *given: self.start_turn(*given))
        monkeypatch.setattr(
            ProcessRunner, "run_shell", lambda _, command, *__, **___: self.run_shell(command)
        )
        monkeypatch.setattr(Config, "settings", property(lambda _: self.settings))
        monkeypatch.setattr(asyncio, "to_thread", at_once)

    @property
    def settings(self):
        return Settings(jobs=JobSettings(slots=2, timeout=self.timeout))

    def waking(self, wait):
        """A held run looks at the clock when the test moves it, and not on a real timer."""

        def noted(limits, until, wake, *more):
            self.held.append(wake)
            return wait(limits, until, wake, *more)

        return noted

    def start_turn(self, request, message, _):
        self.turns.append(turn := LiveTurn(request, message))
        return turn

    async def run_shell(self, command):
        if command != "check":
            return shell_result("", 0)  # a notification on the desktop
        self.commands.append(result := asyncio.get_running_loop().create_future())
        return await result

    def some_job(self):
        return self.rng.choice(self.host.jobs.select())

    def pass_time(self, step=None):
        step = step or self.rng.choice([20 * SECOND, MINUTE, MINUTE, 5 * MINUTE])
        ticks = (self.host.time + step - START) // MINUTE - (self.host.time - START) // MINUTE
        self.due.update({job.id: ticks for job in self.host.jobs.select() if job.is_active})
        self.host.move_clock(step)
        while self.held:
            self.held.pop(0).set()

    def run_by_hand(self):
        job = self.some_job()
        # On a run that waits for a limit it is no new fire.
        self.due[job.id] += self.host.jobs.run(job.id).id != job.stats.open_run_id

    def stop(self):
        if (job := self.some_job()).stats.open_run_id:
            self.host.jobs.stop(job.id)

    def pause_or_resume(self):
        job = self.some_job()
        (self.host.jobs.resume if job.paused else self.host.jobs.pause)(job.id)

    async def edit(self):
        patch = JobPatch(options={"model": f"model-{self.rng.randrange(9)}"})
        if (job := self.some_job()).spec.instruction:
            self.host.jobs.update(await self.host.jobs.plan_update(job.id, patch))

    def change_timeout(self):
        self.timeout = self.rng.choice([HOUR, HOUR, 0 * SECOND])

    def ask(self):
        if self.turns:
            self.rng.choice(self.turns).request.on_waiting(self.rng.random() < 0.5)

    def end_turn(self):
        if self.turns:
            turn = self.turns.pop(self.rng.randrange(len(self.turns)))
            is_stopped = turn.stopping.is_set()
            limit = Failure(FailureKind.LIMIT, "limit", self.host.time + MINUTE)
            outcomes = [*OUTCOMES * 2, Outcome.failed(limit)] if self.has_limits else OUTCOMES
            turn.outcome.set_result(
                Outcome("cancelled") if is_stopped else self.rng.choice(outcomes)
            )

    def end_command(self):
        self.commands = [each for each in self.commands if not each.done()]
        if self.commands:
            output, code = self.rng.choice([("", 0), ("found", 0), ("found", 0), ("", 127)])
            self.rng.choice(self.commands).set_result(shell_result(output, code))

    async def crash(self):
        await self.host.stop()
        self.turns, self.commands = [], []
        await self.host.start(handed_over=self.rng.random() < 0.5)

    async def step(self):
        weights = {
            self.pass_time: 12,
            self.end_turn: 24,
            self.end_command: 24,
            self.pause_or_resume: 8,
            self.edit: 5,
            self.run_by_hand: 5,
            self.stop: 2,
            self.ask: 4,
            self.change_timeout: 4,
        }
        if waiting := self.rng.choices(list(weights), list(weights.values()))[0]():
            await waiting
        for _ in range(self.rng.choice([0, 1, 10, 10])):
            await asyncio.sleep(0)


async def nothing(_):
    pass


async def at_once(function, *given):
    return function(*given)


def shell_result(output, code):
    return ShellResult(stdout=output, stderr="", exit_code=code, timed_out=False, digest=output)


@pytest.mark.parametrize("seed", range(3))
async def test_every_tick_counts_once_and_every_slot_is_freed(host, monkeypatch, seed):
    host.environment["ANTHROPIC_API_KEY"] = "dummy"
    await host.stop()
    chaos = Chaos(host, random.Random(seed), monkeypatch)
    await chaos.crash()
    jobs = [await host.arm(line) for line in LINES]
    for _ in range(8):
        for _ in range(chaos.rng.randrange(100)):
            await chaos.step()
        await chaos.crash()
    chaos.has_limits = False
    chaos.pass_time(2 * MINUTE)
    for _ in range(300):
        chaos.end_turn()
        chaos.end_command()
        await asyncio.sleep(0)

    assert host.store.runs.unfinished() == []
    for job in jobs:
        missed = sum(card.count for card in host.cards("missed") if card.job_id == job.id)
        assert sum(run.count for run in host.runs(job)) + missed == chaos.due[job.id]
        assert host.store.jobs.get(job.id).stats.open_run_id is None
    seats, gates = host.container[RunLimiter], host.container[JobCommands]
    assert (seats.slots.count(), seats.reserved, gates.slots.count()) == (0, {}, 0)
    causes = {run.cause for job in jobs for run in host.runs(job)}
    assert {None, Cause.OVERLAP, Cause.UNMET, Cause.TIMED_OUT, Cause.HELD, Cause.CUT_OFF} <= causes
    assert Cause.OWN_FAULT not in causes
