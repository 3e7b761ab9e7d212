"""A run is stopped before it exhausts the machine. Every load here is small and bounded."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from kanna_ls.config import LimitSettings
from kanna_ls.model.sizes import Size
from kanna_ls.processes import ProcessRunner
from kanna_ls.processes.limits import Watched, excesses
from kanna_ls.processes.usage import Disk, Machine, Usage
from tests.agents.rig import Rig
from tests.support.sandbox import has_ended
from tests.support.tools import tool

MB, GB = 10**6, 10**9
PYTHON = os.path.realpath(sys.executable)
HOG = f"{PYTHON} -ISc 'import time; x = b\"x\" * 500_000_000; time.sleep(50)'"
CROWD = "for n in $(seq 60); do sleep 50 & done; wait"


@pytest.mark.parametrize(
    ("text", "of_200"),
    [("8GB", 8 * GB), (" 1.5 gib ", 3 << 29), ("500M", 500 * MB), ("75%", 150), ("None", 0)],
)
def test_sizes_are_read_as_people_write_them(text, of_200):
    assert Size.parse(text).of(200) == of_200


@pytest.mark.parametrize("text", ["8", "0GB", "101%", "-1GB", "lots"])
def test_a_size_needs_its_unit(text):
    with pytest.raises(ValueError, match="such as"):
        Size.parse(text)


@pytest.mark.parametrize(
    ("free_memory", "disk_before", "disk_now", "used", "stopped"),
    [
        (1 * GB, 50 * GB, 2 * GB, [Usage(900, 5 * GB, 48 * GB)], {}),
        (1 * GB, 50 * GB, 50 * GB, [Usage(1001, GB, 0), Usage(1, GB, 0)], {0: "`processes`"}),
        (1 * GB, 50 * GB, 50 * GB, [Usage(1, 7 * GB, 0)], {0: "`memory`"}),
        # Together they take too much, and the largest goes.
        (100 * MB, GB, GB, [Usage(1, 3 * GB, 0), Usage(1, 4 * GB, 0)], {1: "`free_memory`"}),
        (100 * MB, GB, GB, [Usage(1, 100 * MB, 0)], {}),
        (GB, 50 * GB, 900 * MB, [Usage(1, MB, 5 * MB), Usage(1, MB, GB)], {1: "`free_disk`"}),
        (GB, 50 * GB, 900 * MB, [Usage(1, MB, None)], {0: "`free_disk`"}),
        # It writes nothing that is counted: another program, or `fallocate`.
        (GB, 50 * GB, 900 * MB, [Usage(1, MB, 0)], {}),
        (GB, 50 * GB, 200 * MB, [Usage(1, MB, 0)], {0: "`free_disk`"}),
        # The disk was low already.
        (GB, 800 * MB, 300 * MB, [Usage(1, MB, 500 * MB)], {}),
        (GB, 800 * MB, 100 * MB, [Usage(1, MB, 700 * MB)], {0: "`free_disk`"}),
        (GB, 0, 0, [Usage(1, MB, 100)], {}),
    ],
)
def test_the_defaults_stop_only_what_is_at_fault(free_memory, disk_before, disk_now, used, stopped):
    folder = Path("/project")
    machine = Machine(8 * GB, free_memory, 300, {folder: Disk(1, disk_now, 100 * GB)})
    groups = [Watched(None, None, (folder,), {1: disk_before}) for _ in used]
    causes = excesses(dict(zip(groups, used, strict=True)), machine, LimitSettings())
    assert [groups.index(each) for each in causes] == list(stopped)
    assert all(words in causes[groups[number]] for number, words in stopped.items())


def commit(sandbox, **scripts):
    for name, script in scripts.items():
        (sandbox.project / name).write_text(script)
    (sandbox.project / ".gitignore").write_text("big\n")
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm one"
    subprocess.run(git, shell=True, check=True, cwd=sandbox.project, env=sandbox.env)


@pytest.mark.long
async def test_each_step_of_a_run_is_held_to_the_limits(client, sandbox):
    tool("bwrap")
    sandbox.configure('[limits]\nmemory = "400MB"\nprocesses = 40')
    commit(sandbox, hog=HOG, crowd=CROWD, files="head -c 450000000 /dev/zero >/dev/shm/x; sleep 50")
    chat = await client.new_chat()
    for line, cause in [
        ('inline @yearly trigger="sh hog"', "`sh hog` was stopped: it took"),
        ('inline @yearly sandbox trigger="sh files"', "may take 400.0 MB. `memory` under"),
        ('inline @yearly worktree setup="sh crowd" trigger=date', "and may have 40."),
        ("[[shell sh hog]] spawn @yearly permissions=auto", "Claude Code was stopped"),
        ("[[shell sh crowd]] spawn @yearly sandbox provider=codex", "`processes` under [limits]"),
    ]:
        run = await client.run_now(await chat.arm(line))
        assert (run["status"], cause in run["reason"]) == ("failed", True), run["reason"]
        # One that was killed may take a moment to go. Left alone, it would sleep for longer.
        left = [each for each in _with_home(sandbox) if each.info["name"] == "sleep"]
        assert all(has_ended(each, timeout=10) for each in left)
    # As with a check that hangs, the agent may be at fault, so it is told.
    line = '[[shell touch x]] spawn @yearly sandbox verify="test ! -e x || sh crowd"'
    assert (await client.run_now(await chat.arm(line)))["status"] == "failed"
    assert "and may have 40." in sandbox.last_request()


async def test_an_idle_agent_costs_no_look_and_its_next_turn_is_watched(sandbox, provider):
    children = ProcessRunner(lambda: LimitSettings(processes=40))
    agents = Rig(sandbox, children)
    (sandbox.project / "crowd").write_text(CROWD)
    try:
        talk = await agents.open(provider)
        await talk.say("hi")
        await sandbox.until(lambda: children._limits._looking.done())
        assert "and may have 40" in (await talk.say("[[shell sh crowd]]", "auto")).error
    finally:
        await agents.close()
        await children.close()


def _with_home(sandbox):
    return [
        each
        for each in psutil.process_iter(["name", "environ"])
        if (each.info["environ"] or {}).get("HOME") == str(sandbox.home)
    ]


@pytest.fixture
def small_disk(sandbox):
    """kanna-ls's folder, on a disk of 48 MB."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", sandbox.data]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield sandbox.data
    try:
        sandbox.stop_host()
    finally:
        subprocess.run(["umount", "--lazy", sandbox.data], check=True)


async def test_what_filled_the_disk_is_not_copied_into_a_change(small_disk, client, sandbox):
    commit(sandbox, fill="for n in $(seq 60); do head -c 1000000 /dev/urandom >>x; sleep .05; done")
    job = await (await client.new_chat()).arm('inline @yearly worktree trigger="sh fill"')
    run = await client.run_now(job)
    assert run["status"] == "failed"
    assert f"left. Its files are in {small_disk}/worktrees/{job['id']}" in run["reason"]


async def test_a_full_disk_is_foreseen_named_and_freed(small_disk, connect, sandbox):
    commit(sandbox, fill="for n in $(seq 60); do head -c 1000000 /dev/zero >>big; sleep .05; done")
    client = await connect()
    job = await (await client.new_chat()).arm('inline @yearly worktree trigger="sh fill"')
    run = await client.run_now(job)
    assert "was filling up" in run["reason"]
    assert shutil.disk_usage(small_disk).free > 0
    await client.close()
    sandbox.stop_host()

    def fill():
        (big,) = small_disk.glob(f"worktrees/{job['id']}/*/big")
        with suppress(OSError), big.open("ab", buffering=0) as file:
            for _ in range(48 * 256):
                file.write(bytes(4096))
        assert shutil.disk_usage(small_disk).free == 0

    fill()
    remedy = f"kanna-ls jobs remove {job['id']}"
    assert remedy in " ".join(sandbox.run("doctor").stdout.split())
    client = await connect()
    await client.until(lambda: client.popups(remedy))
    fill()
    removed = sandbox.run("jobs", "remove", job["id"])
    assert removed.returncode == 0, removed.stderr
    await sandbox.until(lambda: shutil.disk_usage(small_disk).free > 30 * MB)
