import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress

import psutil
import pytest

from kanna_ls import __version__
from kanna_ls.clients import client
from kanna_ls.clients.cli import host_commands
from tests.cli.shell import arm, ask, run, spawn, started
from tests.cli.terminal import until
from tests.support.sandbox import has_ended


def test_asking_about_the_host_starts_none(sandbox):
    assert spawn(sandbox, "--version").stdout == f"kanna-ls {__version__}\n"
    assert "chat" in run(sandbox, "--help").stdout
    assert ask(sandbox, "status", code=1) == {"running": False}
    assert run(sandbox, "stop").stdout == "No host is running.\n"
    assert sandbox.host() is None


def test_a_host_in_the_foreground_is_the_only_one_until_it_is_stopped(sandbox):
    with started(sandbox, "host") as host:
        until(sandbox.host)
        arm(sandbox, "/cron inline @daily trigger=date")
        status = ask(sandbox, "status")
        assert (status["running"], status["pid"], status["jobs"]) == (True, host.pid, 1)
        assert f"pid {host.pid}" in run(sandbox, "status").stdout

        (sandbox.data / "worktrees/one").mkdir(parents=True)
        (sandbox.data / "worktrees/one/big").write_bytes(bytes(2_500_000))
        report = run(sandbox, "doctor").stdout
        assert re.search(r"Database: [0-9.]+ .B \(.*\n.*Worktrees: 2.5 MB", report)

        assert "Another host" in spawn(sandbox, "host", code=1).stderr
        spawn(sandbox, "host", "--if-absent")

        assert "1 job will not fire" in run(sandbox, "stop").stdout
        assert host.poll() == 0
    run(sandbox, "status", code=1)


def test_ctrl_c_ends_a_host_in_the_foreground(sandbox):
    with started(sandbox, "host") as host:
        until(sandbox.host)
        run(sandbox, "status")
        host.send_signal(signal.SIGINT)
        assert "Traceback" not in host.communicate()[1]


@pytest.mark.long
def test_a_frozen_host_is_named_and_ended(sandbox):
    job = arm(sandbox, "/cron inline @daily trigger=date")
    host = sandbox.host()
    host.suspend()
    try:
        for command in ("status", "jobs"):
            assert f"pid {host.pid}, is frozen" in run(sandbox, command, code=1).stderr
        assert "`kanna-ls stop`" in findings(sandbox, code=1)["host"][1]
        assert "frozen, and is now stopped" in run(sandbox, "stop").stdout
        assert has_ended(host, timeout=0.1)
    finally:
        with suppress(psutil.NoSuchProcess):
            host.resume()
    assert job.encode() in (sandbox.data / "kanna.db").read_bytes()


DEAF_HOST = """
import json, os, signal, socket
signal.signal(signal.SIGTERM, signal.SIG_IGN)
door = socket.socket(socket.AF_UNIX)
door.bind(path := os.path.abspath("kanna.socket"))
door.listen()
with open(os.environ["KANNA_LS_HOME"] + "/host.address", "w") as file:
    json.dump({"socket": path, "pid": os.getpid(), "version": "999"}, file)
print(flush=True)
signal.pause()
"""


def test_a_host_that_runs_and_never_answers_is_killed(sandbox, monkeypatch):
    monkeypatch.setattr(client, "_GREETING_SECONDS", 0.5)
    monkeypatch.setattr(host_commands, "_THAW_SECONDS", 0.1)
    command = [sys.executable, "-c", DEAF_HOST]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=sandbox.env, stdout=subprocess.PIPE) as deaf,
    ):
        try:
            deaf.stdout.readline()
            assert "does not answer" in run(sandbox, "status", code=1).stderr
            run(sandbox, "stop")
            assert deaf.poll() == -signal.SIGKILL
        finally:
            deaf.kill()


def findings(sandbox, code):
    found = ask(sandbox, "doctor", code=code)["findings"]
    return {each["subject"]: (each["state"], each["text"]) for each in found}


def test_doctor_passes_a_sound_machine_and_starts_no_host(sandbox):
    states = {subject: state for subject, (state, _) in findings(sandbox, code=0).items()}
    assert states == {
        **dict.fromkeys(["settings", "database", "sandbox", "time zone", "watching"], "ok"),
        **dict.fromkeys(["claude", "openrouter", "codex"], "ok"),
        **dict.fromkeys(["host", "service"], "note"),
    }
    assert list(sandbox.data.iterdir()) == []


def test_doctor_names_each_fault_and_the_way_out(sandbox, no_login):
    damaged = b"no database" * 500
    (sandbox.data / "kanna.db").write_bytes(damaged)
    sandbox.configure('env_file = "keys.env"')
    sandbox.env["PATH"] = str(sandbox.bin)
    (sandbox.home / ".claude/skills/wide").mkdir(parents=True)
    (sandbox.home / ".claude/skills/wide/SKILL.md").write_text("Do it.", encoding="utf-16")
    sandbox.env["TZ"] = "Europe/Atlantis"

    found = findings(sandbox, code=1)
    for subject, advice in [
        ("database", "restore a backup"),
        ("env_file", "keys.env"),
        ("claude", "kanna-ls login"),
        ("time zone", "TZ"),
        ("/wide", "SKILL.md"),
    ]:
        assert found[subject][0] == "problem"
        assert advice in found[subject][1]
    assert found["codex"][0] == "note"
    assert "bubblewrap" in found["sandbox"][1]

    (sandbox.data / "keys.env").write_text('A="open\nB=2\n')
    assert findings(sandbox, code=1)["env_file"][0] == "problem"

    sandbox.configure("jobs.slot = 1")
    assert "✗ settings" in run(sandbox, "doctor", code=1).stdout
    for arguments in (["jobs"], ["host"]):
        assert "damaged" in spawn(sandbox, *arguments, code=1).stderr
    assert (sandbox.data / "kanna.db").read_bytes() == damaged


def test_login_runs_the_providers_own(sandbox):
    assert "claude auth login" in spawn(sandbox, "login", "claude", "--help").stdout

    sandbox.configure('provider = "codex"\nenv_file = "keys.env"')
    (sandbox.data / "keys.env").write_text("")
    spawn(sandbox, "login", "codex", "--with-api-key", input="sk-dummy")
    assert "sk-dummy" in (sandbox.home / ".codex/auth.json").read_text()

    sandbox.configure('provider = "openrouter"')
    assert "OPENROUTER_API_KEY" in run(sandbox, "login", code=1).stderr
    assert "claude, openrouter, codex" in run(sandbox, "login", "gpt", code=1).stderr
    assert sandbox.host() is None


def test_a_backup_and_a_copy_after_stop_both_hold_every_job(sandbox):
    def jobs_in(file):
        alone = shutil.copy(file, tempfile.mkdtemp(dir=sandbox.root))
        with closing(sqlite3.connect(alone)) as connection:
            return {each for (each,) in connection.execute("SELECT id FROM jobs")}

    assert "nothing to back up" in run(sandbox, "backup", "b.db", code=1).stderr
    jobs = {arm(sandbox, "/cron inline @daily trigger=date") for _ in range(3)}
    database, backup = sandbox.data / "kanna.db", sandbox.project / "b.db"
    run(sandbox, "backup", "b.db")
    assert jobs_in(backup) == jobs
    assert backup.stat().st_mode & 0o077 == 0
    assert "--force" in run(sandbox, "backup", "b.db", code=1).stderr
    assert "itself" in run(sandbox, "backup", "--force", database, code=1).stderr

    jobs.add(arm(sandbox, "/cron inline @daily trigger=date"))
    sandbox.kill_host()
    run(sandbox, "backup", "--force", "b.db")
    assert jobs_in(backup) == jobs
    run(sandbox, "stop")
    assert jobs_in(database) == jobs
