"""The service managers here only record. The tests start the host as the real ones would."""

import json
import os
import plistlib
import re
import shlex
import subprocess
from contextlib import contextmanager

import pytest

from tests.cli.shell import arm, ask, run, started
from tests.cli.terminal import until


@pytest.fixture
def calls(sandbox):
    """With no system folder on PATH, the machine's own service manager is out of reach."""
    sandbox.env["PATH"] = str(sandbox.bin)
    log = sandbox.root / "calls"
    log.touch()
    return log


def recorder(sandbox, name, then=""):
    program = sandbox.bin / name
    log = shlex.quote(str(sandbox.root / "calls"))
    program.write_text(f'#!/bin/sh\necho "{name} $*" >> {log}\n{then}\n')
    program.chmod(0o755)


def unit_file(sandbox):
    return sandbox.home / ".config/systemd/user/kanna-ls.service"


def read_unit(sandbox):
    def words(key):
        values = re.findall(rf"^{key}=(.*)", unit_file(sandbox).read_text(), re.MULTILINE)
        return shlex.split(" ".join(values).replace("%%", "%"))

    return words("ExecStart"), dict(each.split("=", 1) for each in words("Environment"))


@contextmanager
def booted(sandbox, command, environment):
    environment = {"HOME": str(sandbox.home), **environment}
    with subprocess.Popen(command, env=environment, cwd=sandbox.home) as host:
        try:
            yield host
        finally:
            host.terminate()


def test_a_job_that_needs_a_key_runs_after_a_restart_with_no_client(sandbox, calls):
    recorder(sandbox, "systemctl")
    recorder(sandbox, "loginctl", "echo Linger=no")
    job = arm(sandbox, "/cron [[say up again]] spawn @yearly")

    said = run(sandbox, "service", "install").stdout
    assert "loginctl enable-linger" in said
    assert re.search(rf"Warning: .*{job}", said)
    assert "sk-ant-dummy" not in unit_file(sandbox).read_text()

    kept = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
    (sandbox.data / "keys.env").write_text("".join(f"{k}={sandbox.env[k]}\n" for k in kept))
    sandbox.configure('env_file = "keys.env"')
    recorder(sandbox, "loginctl", "echo Linger=yes")
    said = run(sandbox, "service", "install").stdout
    assert "at boot, and survive logout" in said
    assert "Warning" not in said

    run(sandbox, "send", "--continue", f"/cron update {job} spawn every 1s")
    run(sandbox, "stop")
    sandbox.anthropic.requests.clear()
    with booted(sandbox, *read_unit(sandbox)) as host:
        request = until(lambda: sandbox.anthropic.requests)[0]
        assert request["auth"] == "x-api-key"
        assert "up again" in json.dumps(request["body"])
        assert ask(sandbox, "status")["pid"] == host.pid


def test_a_systemd_unit_is_installed_started_and_removed(sandbox, calls):
    recorder(sandbox, "systemctl")
    sandbox.data = sandbox.root / 'my "data" 100%h $HOME'
    sandbox.env["KANNA_LS_HOME"] = str(sandbox.data)
    marker = sandbox.data / "service.installed"

    with started(sandbox, "service", "install") as installing:
        until(lambda: "enable" in calls.read_text())
        with booted(sandbox, *read_unit(sandbox)) as host:
            said, warned = installing.communicate()
            assert (installing.returncode, warned) == (0, "")
            assert "do not survive logout" in said
            assert ask(sandbox, "status")["pid"] == host.pid
            armed = run(sandbox, "send", "/cron inline @yearly trigger=date").stdout
            assert "Armed" in armed
            assert "reboot" not in armed
    assert marker.exists()
    assert "100%%h" in unit_file(sandbox).read_text()

    assert f"jobs are in {sandbox.data}" in run(sandbox, "service", "uninstall").stdout
    assert not marker.exists()
    assert not unit_file(sandbox).exists()
    assert (sandbox.data / "kanna.db").exists()
    assert "not installed" in run(sandbox, "service", "uninstall").stdout
    assert calls.read_text().splitlines() == [
        "systemctl --user daemon-reload",
        "systemctl --user enable --now kanna-ls.service",
        "systemctl --user disable --now kanna-ls.service",
    ]


def test_a_launchd_agent_is_installed_started_and_removed(sandbox, calls):
    recorder(sandbox, "launchctl", '[ "$1" != print ]')
    file, domain = sandbox.home / "Library/LaunchAgents/kanna-ls.plist", f"gui/{os.getuid()}"

    with started(sandbox, "service", "install") as installing:
        until(lambda: f"launchctl bootstrap {domain} {file}" in calls.read_text())
        agent = plistlib.loads(file.read_bytes())
        with booted(sandbox, agent["ProgramArguments"], agent["EnvironmentVariables"]) as host:
            assert "do not survive logout" in installing.communicate()[0]
            assert sandbox.host().pid == host.pid

    recorder(sandbox, "launchctl")
    run(sandbox, "service", "uninstall")
    assert calls.read_text().endswith(f"launchctl bootout {domain}/kanna-ls\n")
    assert not file.exists()


def test_with_no_working_manager_nothing_is_installed(sandbox, calls):
    assert "host --if-absent" in run(sandbox, "service", "install", code=1).stderr

    recorder(sandbox, "systemctl", "echo Failed to connect to bus >&2; exit 1")
    assert "Failed to connect to bus" in run(sandbox, "service", "install", code=1).stderr
    assert not unit_file(sandbox).exists()
    assert list(sandbox.data.iterdir()) == []
