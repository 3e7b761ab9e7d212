"""`kanna-ls run`, as CI uses it."""

import json
import signal

import psutil

from tests.cli.shell import git, run, spawn, started
from tests.cli.terminal import until
from tests.support.sandbox import has_ended

JOBS = """\
### fix
/cron [[shell printf '\\377\\0' > b.bin; echo new > a.txt]]
spawn every 1s worktree verify="grep new a.txt"
### quiet
/cron look spawn at 2020-01-01 09:00 trigger=true
### broken
/cron [[say my answer]] [[shell touch one scratch]] spawn @daily verify="sh ../check" rounds=2
### keyless
/cron look spawn @daily provider=openrouter
### misspelt
/cron look spwan @daily
### slow
/cron [[shell echo x > a.txt]] [[tool setup_loop {"verify_command": "false",
"goal": "[[shell touch looped; echo $$ > $PID_FILE; sleep 60]]"}]] spawn @daily worktree
"""


def patched(sandbox, patch):
    return git(sandbox, "apply", "--numstat", patch).split()[2::3]


def nothing_is_left(sandbox):
    assert git(sandbox, "for-each-ref", "refs/kanna") == ""
    assert list((sandbox.root / "tmp").glob("kanna-ls-run-*")) == []
    assert [each.name for each in sandbox.data.iterdir()] == ["config.toml"]


def test_a_job_runs_once_exits_by_its_result_and_leaves_only_its_patch(sandbox, repository):
    file, patch, pid = (sandbox.root / name for name in ("jobs.kanna", "fix.patch", "pid"))
    file.write_text(JOBS)
    (sandbox.root / "tmp").mkdir()
    sandbox.env |= {"TMPDIR": str(sandbox.root / "tmp"), "PID_FILE": str(pid)}
    sandbox.configure('providers.claude = {kind = "claude", model = "claude-mine"}')
    here = ("run", str(file), "--project", ".")

    assert "“fix”, “quiet”" in run(sandbox, *here, code=1).stderr
    assert "no job “nope”" in run(sandbox, *here, "nope", code=1).stderr
    assert "jobs.kanna:11:12: " in run(sandbox, *here, "misspelt", code=1).stderr
    assert "Cannot write" in run(sandbox, *here, "fix", "--patch", "no/such", code=1).stderr

    done = json.loads(spawn(sandbox, *here, "fix", "--patch", patch, "--json").stdout)
    assert (done["run"]["status"], done["change"]["verified"]) == ("completed", True)
    assert sandbox.anthropic.requests[-1]["body"]["model"] == "claude-mine"
    assert git(sandbox, "status", "--porcelain") == ""
    git(sandbox, "apply", patch)
    assert (repository / "b.bin").read_bytes() == b"\xff\0"

    quiet = spawn(sandbox, *here, "quiet", "--patch", patch)
    assert "skipped" in quiet.stdout
    assert patch.read_bytes() == b""
    (sandbox.root / "check").write_text("echo '[[shell touch two; rm scratch]]'; false")
    broken = spawn(sandbox, *here, "broken", "--patch", patch, code=1)
    assert patched(sandbox, patch) == ["one", "two"]
    assert broken.stdout.splitlines().count("my answer") == 1
    assert "failed" in broken.stdout
    assert "warning" not in broken.stderr
    del sandbox.env["OPENROUTER_API_KEY"]
    assert "OPENROUTER_API_KEY" in spawn(sandbox, *here, "keyless", code=1).stdout
    nothing_is_left(sandbox)

    with started(sandbox, *here, "slow", "--patch", patch) as running:
        shell = psutil.Process(int(until(lambda: pid.exists() and pid.read_text())))
        running.send_signal(signal.SIGTERM)
        assert running.wait() == 130
    assert has_ended(shell, timeout=5)
    assert patched(sandbox, patch) == ["a.txt", "looped"]
    nothing_is_left(sandbox)
