import asyncio
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from kanna_ls import guardian
from kanna_ls.model.limits import TRIGGER_OUTPUT_BYTES
from kanna_ls.model.workspace import Program, Workspace
from kanna_ls.processes import ProcessRunner, process_groups
from tests.support.sandbox import has_ended
from tests.support.tools import tool

ENVIRONMENT = {"PATH": "/usr/bin:/bin"}
# The `setsid` program is missing on macOS.
NEW_SESSION = (
    f"{sys.executable} -S -c 'import os,sys; os.setsid(); os.execvp(\"sh\", sys.argv[1:])'"
)


def sleeper(name):
    """A shell command that writes its id to the file `name` and sleeps."""
    return f"sh -c 'echo $$ > {name}.tmp; mv {name}.tmp {name}; exec sleep 100'"


# Each way in which a process can slip away from a shell that goes on running.
ESCAPES = {
    "child": f"{sleeper('child')} &",
    "orphan": f"({sleeper('orphan')} &);",
    "unmarked": f"(env -i {sleeper('unmarked')} &);",
    "daemon": f"({NEW_SESSION} {sleeper('daemon')} >/dev/null 2>&1 &);",
    "unmarked-session": f"env -i {NEW_SESSION} {sleeper('unmarked-session')} &",
    "stubborn": f"(trap '' TERM; {sleeper('stubborn')}) &",
}
ALL_ESCAPES = f"{' '.join(ESCAPES.values())} wait"


async def eventually(condition):
    async with asyncio.timeout(30):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


async def started(folder, *names):
    await eventually(lambda: all((folder / name).exists() for name in names))
    return {name: psutil.Process(int((folder / name).read_text())) for name in names}


def survivors(processes, timeout=10):
    return [name for name, process in processes.items() if not has_ended(process, timeout)]


def guardians(parent):
    def is_guardian(process):
        try:
            return "kanna-ls-guardian" in process.cmdline()
        except psutil.Error:
            return False

    return set(filter(is_guardian, parent.children()))


@pytest.fixture
async def children(monkeypatch):
    monkeypatch.setattr(guardian, "GRACE_SECONDS", 0.2)
    monkeypatch.setattr(process_groups, "_GUARDIAN_RESTART_SECONDS", 0.01)
    children = ProcessRunner()
    yield children
    await children.close()


@pytest.fixture
def run(children, tmp_path):
    def run(command, timeout=30, folder=tmp_path):
        return children.run_shell(command, Workspace(folder, ENVIRONMENT), timeout=timeout)

    return run


@pytest.fixture
def stream(children, tmp_path):
    return lambda command: children.stream_shell(command, Workspace(tmp_path, ENVIRONMENT))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo out; echo err >&2; exit 3", ("out\n", "err\n", 3)),
        ("cat", ("", "", 0)),
        (r"printf 'caf\303\251 \377'", ("café \ufffd", "", 0)),
        (r"printf '\033[1;31mred\033(B\033[m\033[K\033[2J'", ("red\x1b[2J", "", 0)),
        ("kill -9 $$", ("", "", 137)),
        ('echo "$HOME"', ("\n", "", 0)),
    ],
)
async def test_a_command_gives_its_output_and_code(run, command, expected):
    result = await run(command)
    assert (result.stdout, result.stderr, result.exit_code, result.timed_out) == (*expected, False)


async def test_a_command_runs_in_the_folder(run, tmp_path):
    assert Path((await run("pwd")).stdout.strip()).samefile(tmp_path)


async def test_a_command_that_cannot_start_raises(run, tmp_path):
    with pytest.raises(FileNotFoundError):
        await run("true", folder=tmp_path / "gone")
    with pytest.raises(OSError, match="null byte"):
        await run("echo \0")


async def test_output_is_cut_but_the_digest_covers_all_of_it(run):
    flood = f"yes | head -c {TRIGGER_OUTPUT_BYTES + 1_000_000}"
    first, again, other = [await run(f"{flood}; printf {last}") for last in "aab"]
    assert first.stdout == "y\n" * (TRIGGER_OUTPUT_BYTES // 2) + "\n[cut: 1,000,001 more bytes]"
    assert other.stdout == first.stdout
    assert other.tail.endswith("y\nb")
    assert first.digest == again.digest != other.digest


async def test_the_digest_tells_streams_and_codes_apart(run):
    commands = ["printf a", "printf a >&2", "printf a; exit 1", "true"]
    assert len({(await run(command)).digest for command in commands}) == len(commands)


async def test_a_command_that_simply_finishes_costs_no_search(run, monkeypatch):
    searches = []
    monkeypatch.setattr(guardian, "end_processes", lambda *arguments: searches.append(arguments))
    await run("echo a | cat")
    assert searches == []


async def test_a_timeout_ends_the_command_and_keeps_its_output(run):
    result = await run("echo $$; exec sleep 100", timeout=0.5)
    assert result.timed_out
    assert not psutil.pid_exists(int(result.stdout))


SUSPENDED_HOST = """
import asyncio, os
from pathlib import Path
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner

script = "sleep 0.05; kill -STOP $PPID; (sleep 0.6; kill -CONT $PPID) >&- 2>&- & echo done"
workspace = Workspace(Path.cwd(), os.environ)
result = asyncio.run(ProcessRunner().run_shell(script, workspace, timeout=0.5))
print(result.timed_out, result.exit_code, result.stdout, end="")
"""


def test_a_command_that_ended_while_the_host_was_suspended_did_not_time_out():
    said = subprocess.check_output([sys.executable, "-c", SUSPENDED_HOST], env=ENVIRONMENT)
    assert said == b"False 0 done\n"


async def test_cancelling_ends_every_process(run, tmp_path):
    running = asyncio.create_task(run(ALL_ESCAPES))
    processes = await started(tmp_path, *ESCAPES)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert survivors(processes, timeout=0.02) == []


@pytest.mark.parametrize("turns", range(1, 6))
async def test_cancelling_during_the_start_leaves_nothing(run, turns):
    before = set(psutil.Process().children())
    running = asyncio.create_task(run("sleep 100 & wait"))
    for _ in range(turns):
        await asyncio.sleep(0)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("redirect", ["", ">/dev/null 2>&1"])
async def test_a_background_child_ends_with_its_command(run, redirect):
    result = await run(f"sleep 100 {redirect} & echo $!")
    assert (result.exit_code, result.timed_out) == (0, False)
    pid = int(result.stdout)
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


async def test_a_tool_takes_and_gives_bytes(children, tmp_path):
    data = bytes(range(256)) * 4096
    program = Program(["sh", "-c", 'cat; echo "$WORD" >&2; exit 3'], {"WORD": "said"})
    output = await children.run(program, Workspace(tmp_path, ENVIRONMENT), stdin=data)
    assert (output.stdout, output.stderr, output.exit_code) == (data, "said\n", 3)


async def test_a_program_that_we_talk_with_ends_alone_and_with_its_daemons(children, tmp_path):
    def start(script):
        program = Program(["sh", "-c", script])
        return children.open(program, Workspace(tmp_path, ENVIRONMENT), line_bytes=100)

    one = await start(f"{ESCAPES['daemon']} cat")
    *_, ten = [await start("exec cat") for _ in range(9)]
    processes = await started(tmp_path, "daemon")
    one.write(b"hello\n")
    assert await one.stdout.readline() == b"hello\n"
    one.close_input()
    await one.supervisor
    one.write(b"too late\n")
    assert (await one.stdout.read(), one.exit_code) == (b"", 0)
    assert survivors(processes, timeout=0.02) == []
    assert not ten.exited.is_set()
    await children.close()
    await ten.supervisor
    assert ten.exit_code == 143


def test_a_session_id_that_went_to_a_later_process_is_left_alone():
    with subprocess.Popen(["sleep", "100"], start_new_session=True) as stranger:
        guardian.end_processes("nobody.", {stranger.pid: time.time() - 60}, host_session=-1)
        alive = stranger.poll() is None
        stranger.kill()
    assert alive


async def test_a_stream_gives_lines_then_its_result(stream):
    long_line = f"head -c {TRIGGER_OUTPUT_BYTES * 20} /dev/zero | tr '\\0' x"
    script = rf"printf 'a\r\n\n\377\n'; {long_line}; printf '\nlast'; seq 50000 >&2; exit 2"
    async with stream(script) as running:
        lines = [line async for line in running.lines()]
        result = await running.wait()
    cut = "x" * TRIGGER_OUTPUT_BYTES + " [cut: the line is longer than 65,536 bytes]"
    assert lines == ["a", "", "\ufffd", cut, "last"]
    assert result.exit_code == 2
    assert result.stderr.endswith("\n50000\n")
    assert len(result.stderr) == TRIGGER_OUTPUT_BYTES


async def test_a_stream_ends_when_its_shell_does(stream):
    async with stream("sleep 100 & echo bye") as running:
        assert [line async for line in running.lines()] == ["bye"]
        assert (await running.wait()).exit_code == 0


async def test_a_slow_reader_loses_no_line(stream):
    async with stream("seq 12000") as running:
        await running.wait()
        assert [int(line) async for line in running.lines()] == list(range(1, 12001))


async def test_a_flood_is_held_up_and_lets_other_tasks_run(stream, tmp_path):
    async with stream("yes | head -c 5000000; touch all-written") as running:
        lines = running.lines()
        for _ in range(50):
            other = asyncio.create_task(asyncio.sleep(0))
            for _ in range(500):
                assert await anext(lines) == "y"
            assert other.done()
        assert not (tmp_path / "all-written").exists()


async def test_leaving_a_stream_ends_every_process(stream, tmp_path):
    async with stream(ALL_ESCAPES):
        processes = await started(tmp_path, *ESCAPES)
    assert survivors(processes, timeout=0.02) == []


async def test_leaving_a_finished_stream_ends_its_daemon(stream, tmp_path):
    async with stream(f"{ESCAPES['daemon']} until [ -e daemon ]; do sleep 0.05; done") as running:
        processes = await started(tmp_path, "daemon")
        await running.wait()
    assert survivors(processes, timeout=0.02) == []


async def test_the_guardian_is_replaced_and_leaves_with_close(children):
    me = psutil.Process()
    before = guardians(me)
    await children.start()
    (first,) = await eventually(lambda: guardians(me) - before)
    first.kill()
    await eventually(lambda: guardians(me) - before - {first})
    await children.close()
    assert guardians(me) == before


HOST = """
import asyncio, os, subprocess, sys
from pathlib import Path
from kanna_ls.guardian import MARKER
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes import ProcessRunner

async def main(agent, *commands):
    children = ProcessRunner()
    await children.start()
    marker = {MARKER: children._groups.new().marker}
    subprocess.Popen(["sh", "-c", agent], env=os.environ | marker)
    options = {"workspace": Workspace(Path.cwd(), os.environ), "timeout": 100}
    running = [asyncio.create_task(children.run_shell(each, **options)) for each in commands]
    while len(children._groups._sessions) < len(commands) or children._groups._report:
        await asyncio.sleep(0.01)
    Path("ready").touch()
    await asyncio.wait(running)

asyncio.run(main(*sys.argv[1:]))
"""


async def test_nothing_outlives_a_killed_host(tmp_path):
    commands = [sleeper("agent"), ALL_ESCAPES, f"exec env -i {sleeper('invisible')}"]
    with (
        subprocess.Popen(["sleep", "100"]) as bystander,
        subprocess.Popen(
            [sys.executable, "-c", HOST, *commands], cwd=tmp_path, env=ENVIRONMENT
        ) as host,
    ):
        try:
            processes = await started(tmp_path, "agent", "invisible", *ESCAPES)
            await eventually((tmp_path / "ready").exists)
            (processes["guardian"],) = guardians(psutil.Process(host.pid))
            host.kill()
            assert survivors(processes) == []
            assert bystander.poll() is None
        finally:
            host.kill()
            bystander.kill()


IN_A_CONTAINER = """
import os, subprocess
from kanna_ls import guardian

pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
child = subprocess.Popen(["sh", "-c", "echo; read x"], env={guardian.MARKER: "1."}, **pipes)
child.stdout.readline()
guardian.end_processes("1.", {}, os.getsid(0))
print(os.getsid(0), child.poll())
"""


def test_a_child_is_found_where_the_leader_of_its_session_is_outside_the_container():
    container = [tool("bwrap"), "--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc"]
    printed = subprocess.check_output(
        [*container, sys.executable, "-c", IN_A_CONTAINER], env=ENVIRONMENT, text=True
    )
    assert printed == "0 -15\n"
