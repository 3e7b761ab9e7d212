"""What isolation costs, on a generated repository."""

import asyncio
import os
import random
import time
from statistics import median
from unittest.mock import patch

from tests.bench.wire import Wire
from tests.changes.rig import COMMIT, INIT, Rig, shell

FILES, FILE_BYTES, EDITED = 50_000, 4_000, 40
RUNS, FIRES = 7, 41


def path_of(number):
    return f"part{number % 50}/module{number // 50 % 40}/file{number}.txt"


def generate(folder, environment):
    chance = random.Random(1)
    for number in range(FILES):
        file = folder / path_of(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(chance.randbytes(FILE_BYTES // 2).hex("\n", 30) + "\n")
    # Straight into a pack, as in a clone.
    add = "git -c core.bigFileThreshold=1 add -A; git commit -qm all; git repack -dq --window=0"
    shell(f"{INIT}; git config gc.auto 0; {add}", folder, environment)


def edits(first):
    return "; ".join(f"echo more >> {path_of(first + each * 997)}" for each in range(EDITED))


def worktrees(sandbox):
    """Before each run the base moves by 40 files, and each run edits 40 others."""

    async def later_runs(rig):
        samples = []
        for number in range(RUNS + 1):
            rig.user(f"{edits(number)}; {COMMIT}; sync")
            began = time.perf_counter()
            await rig.begin()
            prepared = time.perf_counter()
            await rig.agent(edits(100), rig.tree.workspace)
            worked = time.perf_counter()
            assert (await rig.end()).diff_stat.count == EDITED
            samples.append(prepared - began + time.perf_counter() - worked)
        await rig.close()
        return median(samples[1:])

    def added(rig, number):
        rig.user("sync")
        began = time.perf_counter()
        rig.user(f"git worktree add -q --detach ../added{number}")
        return time.perf_counter() - began

    with patch.dict(os.environ, KANNA_LS_HOME=str(sandbox.data)):
        rig = Rig(sandbox.root)
        generate(rig.root, rig.environment)
        ours = asyncio.run(later_runs(rig))
    baseline = median(added(rig, number) for number in range(3))
    yield "Prepare and collect a later run, against `git worktree add`, s", ours, baseline, 0.25


class Arrivals(list):
    """Stands in for the API's list of requests, and notes the time of each."""

    def append(self, request):
        if "/messages" in request["path"]:
            super().append(time.perf_counter())


def sandboxed(sandbox):
    generate(sandbox.project, sandbox.env)
    arrivals = sandbox.anthropic.requests = Arrivals()

    def fire(wire, job):
        time.sleep(0.5)
        arrivals.clear()
        began = time.perf_counter()
        run = wire.call("kanna/job/run", jobId=job["id"])["run"]
        wire.until(b"kanna/run/changed", run["id"].encode(), b'"status":"completed"')
        return (arrivals[0] - began) * 1000

    with Wire(sandbox) as wire:
        fields = {"chatId": wire.new_chat(), "instruction": "hello", "mode": "spawn"}
        jobs = [
            wire.call("kanna/job/create", **fields, schedule="@yearly", options={each: True})["job"]
            for each in ("sandbox", "worktree")
        ]
        for job in jobs:
            fire(wire, job)  # The first makes its worktree.
        os.sync()
        rounds = [[fire(wire, job) for job in jobs] for _ in range(FIRES)]
    sides = map(median, zip(*rounds, strict=True))
    yield "Fire to the API request, `sandbox` against `worktree`, ms", *sides, 1.1
