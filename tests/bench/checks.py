"""What a check costs beyond its command, on the generated repository."""

import asyncio
import os
import time
from datetime import timedelta
from statistics import median
from unittest.mock import patch

from kanna_ls.checks.command import CheckCommand
from kanna_ls.model.check import Baseline
from tests.bench.worktrees import RUNS, edits, generate
from tests.changes.rig import Rig


def checks(sandbox):
    """Each run edits 40 other files. A run's files are read once, with or without a check."""

    async def later_checks(rig):
        command, samples = CheckCommand(":", str(rig.project), timedelta(minutes=1)), []
        for number in range(RUNS + 1):
            await rig.begin(edits(number))
            await rig.worktrees.capture(rig.tree)
            rig.user("sync")
            began = time.perf_counter()
            await rig.checks.baseline(command, rig.tree)
            checked = await rig.checks.check_lease(command, rig.tree, Baseline(False, ""))
            samples.append(time.perf_counter() - began)
            assert checked.check.is_verified
            await rig.changes.discard((await rig.end()).id)
        await rig.close()
        return median(samples[1:])

    def added(number):
        rig.user("sync")
        began = time.perf_counter()
        rig.user(f"git worktree add -q --detach ../added{number}")
        return time.perf_counter() - began

    with patch.dict(os.environ, KANNA_LS_HOME=str(sandbox.data)):
        rig = Rig(sandbox.root)
        generate(rig.root, rig.environment)
        ours = asyncio.run(later_checks(rig))
    yield "A later check, against `git worktree add`, s", ours, median(map(added, range(3))), 0.2
