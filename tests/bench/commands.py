"""The everyday commands, from spawning to their end, with a host running."""

import subprocess
import sys
from collections import defaultdict
from statistics import median

from tests.bench.editing import timed
from tests.bench.tasks import make_repository
from tests.bench.wire import Wire
from tests.bench.year import JOBS, add_runs
from tests.support.sandbox import KANNA_LS

BARE_PYTHON = (sys.executable, "-c", "import json, socket")
# Each command's arguments, and some of what it must print.
COMMANDS = {
    ("inbox",): "attention",
    ("jobs",): "check ci",
    ("tasks",): f"{JOBS} queued",
    ("send", "hello"): "chat-",
}


def add_backlog(wire):
    """Add a paused backlog, whose items `tasks` lists."""
    options = {"worktree": True, "paused": True, "each": f"seq {JOBS}"}
    fields = {"instruction": "fix {item}", "mode": "spawn", "schedule": "@yearly"}
    job = wire.call("kanna/job/create", chatId=wire.new_chat(), **fields, options=options)["job"]
    wire.call("kanna/job/run", jobId=job["id"])
    wire.until(b"kanna/run/changed", b'"status":"skipped"')


def commands(sandbox):
    def run(command, name):
        with timed(samples[name]):
            # With a timeout, `run` would poll for the end, and so round the time up.
            return subprocess.check_output(
                command,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                env=sandbox.env,
                cwd=sandbox.project,
                text=True,
            )

    make_repository(sandbox)
    add_runs(sandbox, JOBS)
    samples = defaultdict(list)
    with Wire(sandbox) as wire:
        add_backlog(wire)
        for _ in range(21):
            for arguments, expected in COMMANDS.items():
                run(BARE_PYTHON, "bare")
                printed = run((KANNA_LS, *arguments), arguments[0])
                assert expected in printed, printed
            # The agent that `send` has started would slow the next round down.
            wire.until(b"kanna/chat/changed", b'"status":"running"')
            wire.until(b"kanna/chat/changed", b'"status":"idle"')
            wire.call("kanna/chat/delete", chatId=printed.strip())
            wire.unread.clear()
    bare = median(samples.pop("bare"))
    for name, ours in samples.items():
        yield f"`kanna-ls {name}`, ms", median(ours), bare, 5
