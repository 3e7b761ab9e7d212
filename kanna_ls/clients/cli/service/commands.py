"""`service install` and `service uninstall`."""

import json
import shlex
import sys
import time
from contextlib import suppress
from pathlib import Path

import click

from kanna_ls import handshake, paths
from kanna_ls.clients.cli.host_commands import host_status
from kanna_ls.clients.cli.service.managers import Manager, find_manager
from kanna_ls.clients.client import HostLost
from kanna_ls.clients.output import ClientError, remark, say, short_path
from kanna_ls.server.wire.host import HostStatus
from kanna_ls.syntax.messages import plural

# -P: a folder named kanna_ls in the service's working directory is not the package.
_COMMAND = (sys.executable, "-P", "-m", "kanna_ls", "host", "--if-absent", "--service")
# What the host needs to find the same files and clock as this command. Never a key.
_VARIABLES = (
    *("PATH", "LANG", "TZ", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("KANNA_LS_HOME", "KANNA_LS_CONFIG"),
)
_START_SECONDS = 15


@click.group()
def service() -> None:
    """Keep jobs running after a reboot, with no editor open."""


@service.command()
def install() -> None:
    """Install and start a systemd user unit or a launchd agent."""
    if (running := host_status()) and running.supervised and running.turns:
        raise ClientError(
            f"Installing again can restart the host, which has {plural(running.turns, 'turn')} "
            "under way. Wait for that, or end it with `kanna-ls stop`."
        )
    try:
        manager = find_manager()
        _install(manager)
    except ClientError as failure:
        words = ["env", *map("=".join, _environment().items()), *_COMMAND]
        advice = "Nothing was installed. To start the host at boot in another way, run:"
        raise ClientError(f"{failure}\n{advice}\n  {shlex.join(words)}") from failure
    marker = Path(paths.service_marker_file())
    marker.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    marker.write_text(json.dumps(manager.start_command()))
    say(f"Installed {short_path(str(manager.file))}.")
    say(manager.lifetime())
    found = _await_takeover()
    if found is None:
        remark(f"Warning: the service has not started a host. See why: {manager.where_to_look()}")
    elif found.supervised:
        say(f"The service runs the host, pid {found.pid}.")
    elif found.turns:
        say("The service takes over from the running host once no turn is under way.")
    else:
        remark(f"Warning: the service has not taken over. See why: {manager.where_to_look()}")
    for problem in found.problems if found else ():
        say(f"Warning: {problem}")


def _environment() -> dict[str, str]:
    kept = handshake.host_environment()
    return {name: kept[name] for name in _VARIABLES if kept.get(name)}


def _install(manager: Manager) -> None:
    before = manager.file.read_bytes() if manager.file.exists() else None
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    definition = manager.definition(_COMMAND, _environment())
    manager.file.write_bytes(definition)
    try:
        manager.enable(changed=before not in (None, definition))
    except ClientError:
        if before is None:
            manager.file.unlink()
        else:
            manager.file.write_bytes(before)
        raise


def _await_takeover() -> HostStatus | None:
    """The service's host or, if that has not come in time, whichever one runs."""
    deadline, found = time.monotonic() + _START_SECONDS, None
    while time.monotonic() < deadline:
        with suppress(HostLost):  # It is making way.
            found = host_status()
            if found and (found.supervised or found.turns):
                break
        time.sleep(0.1)
    return found


@service.command()
def uninstall() -> None:
    """Stop and remove the service. Chats and jobs are kept."""
    manager = find_manager()
    if manager.file.exists():
        try:
            manager.disable()
        except ClientError as failure:
            remark(f"Warning: {failure}")  # Without its file it cannot start again.
        manager.file.unlink()
        say(f"Removed {short_path(str(manager.file))}.")
    else:
        say("The service is not installed.")
    Path(paths.service_marker_file()).unlink(missing_ok=True)
    if host_status():
        say("A host is still running, and firing jobs. `kanna-ls stop` ends it.")
    else:
        say("No job fires until an editor or a command starts the host.")
    say(f"Chats and jobs are in {short_path(paths.data_folder())}")
    say(f"Settings are in {short_path(paths.config_folder())}")
    say(f"Logs are in {short_path(paths.state_folder())}")
