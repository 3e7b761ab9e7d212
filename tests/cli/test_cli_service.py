"""The service managers here only record. The tests start the host as the real ones would."""

import json
import os
import plistlib
import re
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from kanna_ls.clients.cli.service.managers import Systemd
from tests.cli.shell import arm, ask, run, started
from tests.cli.terminal import until
from tests.support.tools import tool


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


def systemctl_that_starts_the_unit(sandbox):
    """It starts what the unit says, as systemd would."""
    start = sandbox.root / "start.py"
    start.write_text(f"""
import os, re, shlex, subprocess
unit = open({str(unit_file(sandbox))!r}).read().replace("%%", "%")
words = lambda key: shlex.split(" ".join(re.findall(f"^{{key}}=(.*)", unit, re.M)))
environment = dict(each.split("=", 1) for each in words("Environment"))
quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
subprocess.Popen(words("ExecStart"), env={{"HOME": os.environ["HOME"], **environment}}, **quiet)
""")
    then = f'case "$2" in enable|start) {sys.executable} -S {start};; esac'
    recorder(sandbox, "systemctl", then)


def test_the_service_takes_over_and_runs_a_job_that_needs_a_key_with_no_client(sandbox, calls):
    systemctl_that_starts_the_unit(sandbox)
    recorder(sandbox, "loginctl", "echo Linger=no")
    job = arm(sandbox, "/cron [[say up again]] spawn @yearly")
    unsupervised = sandbox.host()

    said = run(sandbox, "service", "install").stdout
    assert sandbox.host() != unsupervised
    assert f"The service runs the host, pid {sandbox.host().pid}" in said
    assert "loginctl enable-linger" in said
    assert re.search(rf"Warning: .*{job}", said)
    assert "sk-ant-dummy" not in unit_file(sandbox).read_text()

    kept = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
    sandbox.configure(sandbox.keep_in_env_file(*kept))
    recorder(sandbox, "loginctl", "echo Linger=yes")
    recorder(sandbox, "systemctl")
    sandbox.env["LANG"] = "C"
    said = run(sandbox, "service", "install").stdout
    assert "try-restart" in calls.read_text()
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

        # A newer version asks it to make way. The manager restarts only what has failed.
        with socket.socket(socket.AF_UNIX) as newer:
            newer.connect(json.loads((sandbox.data / "host.address").read_text())["socket"])
            newer.sendall(b'{"version": "999.0.0", "environment": null}\n')
        assert host.wait() == os.EX_TEMPFAIL

    systemctl_that_starts_the_unit(sandbox)
    run(sandbox, "jobs", "remove", job)
    assert "start --no-block" in calls.read_text()
    until(
        lambda: (
            (status := sandbox.run("status", "--json")).returncode == 0
            and json.loads(status.stdout)["supervised"]
        )
    )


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
            run(sandbox, "send", "[[sleep 60]]")
            assert "1 turn under way" in run(sandbox, "service", "install", code=1).stderr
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

            # Loaded by now, and the first try to load it again comes too early.
            calls.write_text("")
            once = (
                f'[ "$1" != bootstrap ] || [ -e {sandbox.root}/once ] || ! : > {sandbox.root}/once'
            )
            recorder(sandbox, "launchctl", once)
            run(sandbox, "service", "install")
            verbs = [line.split()[1] for line in calls.read_text().splitlines()]
            assert verbs == ["print", "bootout", "bootstrap", "bootstrap"]

    run(sandbox, "service", "uninstall")
    assert calls.read_text().endswith(f"launchctl bootout {domain}/kanna-ls\n")
    assert not file.exists()


def test_with_no_working_manager_nothing_is_installed(sandbox, calls):
    assert "host --if-absent" in run(sandbox, "service", "install", code=1).stderr

    recorder(sandbox, "systemctl", "echo Failed to connect to bus >&2; exit 1")
    assert "Failed to connect to bus" in run(sandbox, "service", "install", code=1).stderr
    assert not unit_file(sandbox).exists()
    assert list(sandbox.data.iterdir()) == []


def test_the_service_reads_the_settings_of_the_command_that_installed_it(sandbox, calls):
    recorder(sandbox, "systemctl")
    folder = sandbox.home / "my-settings"
    folder.mkdir()
    (folder / "config.toml").write_text("no_such_setting = 1")
    sandbox.env["KANNA_LS_CONFIG"] = "~/my-settings"

    with started(sandbox, "service", "install") as installing:
        until(lambda: "enable" in calls.read_text())
        with booted(sandbox, *read_unit(sandbox)):
            assert f"Warning: {folder / 'config.toml'}" in installing.communicate()[0]


def test_systemd_finds_no_fault_in_the_unit(sandbox):
    unit = sandbox.root / "kanna-ls.service"
    unit.write_bytes(Systemd().definition([sys.executable, "-m", "a b"], {"A": 'my "data" 100%h'}))
    environment = {"HOME": str(sandbox.home), "XDG_RUNTIME_DIR": str(sandbox.root)}
    verify = [tool("/usr/bin/systemd-analyze"), "--user", "--man=no", "verify", unit]
    done = subprocess.run(verify, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr
