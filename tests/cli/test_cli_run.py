"""`kanna-ls run`, as CI uses it."""

import json
import signal

import psutil
import pytest

from tests.cli.shell import git, run, spawn, started
from tests.cli.terminal import until
from tests.support.sandbox import has_ended

JOBS = """\
### fix
/cron [[shell printf '\\377\\0' > b.bin; echo new > a.txt]]
spawn every 1s worktree verify="grep new a.txt" permissions=auto
### quiet
/cron look spawn at 2020-01-01 09:00 trigger=true
### broken
/cron [[say my answer]] [[shell touch one scratch]] spawn @daily verify="sh ../check" rounds=2
permissions=auto
### unproven
/cron [[shell touch test_a.py]] spawn @daily worktree permissions=auto verify="ls test_a.py"
### keyless
/cron look spawn @daily provider=openrouter
### misspelt
/cron look spwan @daily
### slow
/cron [[shell echo x > a.txt]] [[tool setup_loop {"verify_command": "false",
"goal": "[[shell touch looped; echo $$ > $PID_FILE; sleep 60]]"}]] spawn @daily worktree
permissions=auto
"""


def patched(sandbox, patch):
    return git(sandbox, "apply", "--numstat", patch).split()[2::3]


def nothing_is_left(sandbox):
    assert git(sandbox, "for-each-ref", "refs/kanna") == ""
    assert list((sandbox.root / "tmp").glob("kanna-ls-run-*")) == []
    assert [each.name for each in sandbox.data.iterdir()] == ["config.toml"]


@pytest.fixture
def patch(sandbox):
    return sandbox.root / "fix.patch"


@pytest.fixture
def here(sandbox, repository):
    """The start of a command that runs one of `JOBS` in the repository."""
    file, pid = sandbox.root / "jobs.kanna", sandbox.root / "pid"
    file.write_text(JOBS)
    (sandbox.root / "tmp").mkdir()
    sandbox.env |= {"TMPDIR": str(sandbox.root / "tmp"), "PID_FILE": str(pid)}
    sandbox.configure('providers.claude = {kind = "claude", model = "claude-mine"}')
    return "run", str(file), "--project", "."


def test_a_job_that_cannot_be_chosen_or_kept_is_refused_before_it_runs(sandbox, here):
    assert "“fix”, “quiet”" in run(sandbox, *here, code=1).stderr
    assert "no job “nope”" in run(sandbox, *here, "nope", code=1).stderr
    assert "jobs.kanna:14:12: " in run(sandbox, *here, "misspelt", code=1).stderr
    assert "Cannot write" in run(sandbox, *here, "fix", "--patch", "no/such", code=1).stderr


def test_a_job_runs_once_and_leaves_only_its_patch(sandbox, repository, here, patch):
    done = json.loads(spawn(sandbox, *here, "fix", "--patch", patch, "--json").stdout)
    assert (done["run"]["status"], done["change"]["verified"]) == ("completed", True)
    assert sandbox.anthropic.requests[-1]["body"]["model"] == "claude-mine"
    assert git(sandbox, "status", "--porcelain") == ""
    git(sandbox, "apply", patch)
    assert (repository / "b.bin").read_bytes() == b"\xff\0"
    nothing_is_left(sandbox)


def test_a_skipped_run_exits_0_and_empties_an_older_patch(sandbox, here, patch):
    patch.write_text("older")
    quiet = spawn(sandbox, *here, "quiet", "--patch", patch)
    assert "skipped" in quiet.stdout
    assert patch.read_bytes() == b""


def test_a_failed_run_exits_1_and_its_patch_holds_every_round(sandbox, here, patch):
    (sandbox.root / "check").write_text("echo '[[shell touch two; rm scratch]]'; false")
    broken = spawn(sandbox, *here, "broken", "--patch", patch, code=1)
    assert patched(sandbox, patch) == ["one", "two"]
    assert broken.stdout.splitlines().count("my answer") == 1
    assert "failed" in broken.stdout
    assert "warning" not in broken.stderr
    nothing_is_left(sandbox)


def test_an_unproven_run_exits_4(sandbox, here):
    assert "its own version of test_a.py" in spawn(sandbox, *here, "unproven", code=4).stdout


def test_a_missing_key_exits_1(sandbox, here):
    del sandbox.env["OPENROUTER_API_KEY"]
    assert "OPENROUTER_API_KEY" in spawn(sandbox, *here, "keyless", code=1).stdout
    nothing_is_left(sandbox)


def test_sigterm_ends_the_agents_commands_and_keeps_their_work(sandbox, here, patch):
    pid = sandbox.root / "pid"
    with started(sandbox, *here, "slow", "--patch", patch) as running:
        shell = psutil.Process(int(until(lambda: pid.exists() and pid.read_text())))
        running.send_signal(signal.SIGTERM)
        assert running.wait() == 130
    assert has_ended(shell, timeout=5)
    assert patched(sandbox, patch) == ["a.txt", "looped"]
    nothing_is_left(sandbox)
