"""What it costs to give a worktree the checkout's dependencies."""

import asyncio
import os
import random
import time
from statistics import median
from unittest.mock import patch

from tests.changes.rig import COMMIT, INIT, Rig

FILES, SOURCES = 30_000, 500
JOBS, RUNS = 5, 7
# As running the tests does, and as an agent might.
WORK = "mkdir node_modules/.cache; echo >> node_modules/package7/part2/file7.js; echo >> src/1.js"


def generate(rig):
    """Packages of 50 files in 5 folders. Sizes vary as in npm's: a median of 2 kB, a mean of 6."""
    chance = random.Random(1)
    names = [f"src/{number}.js" for number in range(SOURCES)]
    for number in range(FILES):
        names.append(f"node_modules/package{number // 50}/part{number % 5}/file{number % 50}.js")
    for name in names:
        (rig.root / name).parent.mkdir(parents=True, exist_ok=True)
        size = int(chance.lognormvariate(7.6, 1.5))
        (rig.root / name).write_text(chance.randbytes(size // 2).hex())
    rig.user(f"{INIT}; echo node_modules > .gitignore; {COMMIT}")


def dependencies(sandbox):
    async def prepared(rig, job):
        os.sync()
        began = time.perf_counter()
        await rig.begin(job=job)
        seconds = time.perf_counter() - began
        await rig.agent(
            f"test -s node_modules/package599/part4/file49.js; {WORK}", rig.tree.workspace
        )
        await rig.end()
        return seconds

    def by_hand(rig, number):
        os.sync()
        began = time.perf_counter()
        rig.user(f"git worktree add -q --detach ../by{number}; cp -a node_modules ../by{number}/")
        return time.perf_counter() - began

    async def measure(rig):
        first = [(await prepared(rig, f"cron-{it}"), by_hand(rig, it)) for it in range(JOBS)]
        later = [await prepared(rig, "cron-0") for _ in range(RUNS)]
        await rig.close()
        return *map(median, zip(*first, strict=True)), median(later)

    with patch.dict(os.environ, KANNA_LS_HOME=str(sandbox.data)):
        rig = Rig(sandbox.root)
        generate(rig)
        first, baseline, later = asyncio.run(measure(rig))
    against = "against `git worktree add` and `cp -a`, s"
    yield f"A first preparation with 30,000 files of dependencies, {against}", first, baseline, 1.2
    yield "A later one, against the same, s", later, baseline, 0.15
