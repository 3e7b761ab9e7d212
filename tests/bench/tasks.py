"""A night's list of tasks against a shell script, and a long list of items against a short one."""

import shlex
import subprocess
import time
from statistics import median

from kanna_ls.agents.claude.account import find_binary
from tests.bench.files import LIMIT_MS, waits_of
from tests.bench.wire import Wire
from tests.changes.rig import COMMIT, INIT, shell

TASKS, SLOTS = 100, 4
ITEMS, FEW_ITEMS, OPENINGS = 10_000, 100, 51
CHECK = "test -f file0.txt"


def make_repository(sandbox, files=1_000):
    for number in range(files):
        (sandbox.project / f"file{number}.txt").write_text(f"line {number}\n" * 100)
    shell(f"{INIT}; {COMMIT}", sandbox.project, sandbox.env)


def prompt(number):
    return f"[[shell echo done > task{number}.txt]]"


def by_script(sandbox):
    """Return how long `xargs` takes to give each task a worktree, the agent's CLI and the check."""
    agent = shlex.quote(str(find_binary(sandbox.env)))
    add = 'git worktree add -q --detach "../by-script/$0"'
    one = (
        # git can trip over the half-made folder of another `worktree add`.
        f'{{ {add} || {add}; }} && cd "../by-script/$0" &&'
        f' {agent} -p "{prompt("$0")}" --allowedTools Bash </dev/null >/dev/null && {CHECK}'
    )
    script = f"seq {TASKS} | xargs -P {SLOTS} -n 1 sh -c {shlex.quote(one)}"
    began = time.perf_counter()
    subprocess.run(["sh", "-c", script], cwd=sandbox.project, env=sandbox.env, check=True)
    seconds = time.perf_counter() - began
    assert len([*sandbox.project.parent.glob("by-script/*/task*.txt")]) == TASKS
    return seconds


def by_tasks(wire, first):
    """Return how long a list of tasks takes. Giving the same ones again would start nothing."""
    listed = "".join(f'- {prompt(first + n)} verify="{CHECK}"\n' for n in range(TASKS))
    began = time.perf_counter()
    wire.call("kanna/task/create", project=wire.project, file="list.md", list=listed)
    for _ in range(TASKS):
        wire.until(b"kanna/job/removed")
    return time.perf_counter() - began


def tasks(sandbox, files=1_000):
    make_repository(sandbox, files)
    sandbox.configure(f'[jobs]\nslots = {SLOTS}\nbudget = "none"')
    with Wire(sandbox) as wire:
        ours = by_tasks(wire, 0)
        # On a second list, since answering 500 questions a second would slow the first.
        with Wire(sandbox) as second, waits_of(second) as waits:
            by_tasks(wire, TASKS)
        assert wire.call("kanna/task/list")["summary"] == f"{2 * TASKS} to review"
    # A pool's folder stays for a day, so these are all that there have been.
    folders = len([*sandbox.data.glob("worktrees/pool-*")])
    name = f"{TASKS} tasks on {SLOTS} slots and {files:,} files, against a shell script, s"
    yield name, ours, by_script(sandbox), 1.25
    yield "Their folders, against twice the slots", folders, 2 * SLOTS, 1
    yield "A second client's longest wait meanwhile, against 100 ms", max(waits), LIMIT_MS, 1


def tasks_large(sandbox):
    return tasks(sandbox, 10_000)


def task_list(sandbox):
    make_repository(sandbox)

    def opening(wire, count):
        """List the items of a paused backlog, which runs none of them."""
        options = {"worktree": True, "paused": True, "each": f"seq {count}"}
        fields = {"instruction": "fix {item}", "mode": "spawn", "schedule": "@yearly"}
        job = wire.call("kanna/job/create", chatId=wire.new_chat(), **fields, options=options)[
            "job"
        ]
        wire.call("kanna/job/run", jobId=job["id"])
        wire.until(b"kanna/run/changed", b'"status":"skipped"')
        samples = []
        for _ in range(OPENINGS):
            began = time.perf_counter()
            page = wire.call("kanna/task/list", project=wire.project)
            samples.append((time.perf_counter() - began) * 1000)
        assert page["summary"] == f"{count:,} queued"
        wire.call("kanna/job/remove", jobId=job["id"])
        wire.unread.clear()
        return median(samples)

    with Wire(sandbox) as wire:
        few, many = opening(wire, FEW_ITEMS), opening(wire, ITEMS)
    yield f"Open the task list at {ITEMS:,} items, against {FEW_ITEMS}, ms", many, few, 2
