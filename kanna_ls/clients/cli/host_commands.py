"""`host`, `status` and `stop`."""

import os
from contextlib import suppress
from pathlib import Path

import click
import psutil

from kanna_ls import paths, relay
from kanna_ls.clients import options
from kanna_ls.clients.client import HostLost, connect
from kanna_ls.clients.conversion import json_fields, to_json
from kanna_ls.clients.output import ClientError, Exit, remark, say, short_path, when
from kanna_ls.clients.tables import table
from kanna_ls.clients.watchdog import HostFrozen, has_ended
from kanna_ls.server.wire.host import HostStatus
from kanna_ls.store.backup import settle
from kanna_ls.syntax.messages import plural

NO_HOST = "No host is running."
_STOP_SECONDS = 30
_THAW_SECONDS = 5


def host_status() -> HostStatus | None:
    """The running host's status, or None. It starts no host."""
    try:
        with connect(start=False) as client:
            return client.request("kanna/host/status", HostStatus)
    except relay.NoHost:
        return None


@click.command()
@click.option("--if-absent", is_flag=True, help="Exit 0 if another host is running.")
@click.option(
    "--service",
    is_flag=True,
    help="Under a supervisor: take over from a host that has none, and exit 75 after an upgrade.",
)
def host(if_absent: bool, service: bool) -> None:
    """Run the host in the foreground, until it is stopped.

    You rarely need this: every client starts a host in the background when there is none.
    """
    from kanna_ls.host import run

    reason = run(stay=True, supervised=service)
    if service and reason == "upgrade":
        # A supervisor restarts only what has failed, and the restart runs the new version.
        raise click.exceptions.Exit(os.EX_TEMPFAIL)
    if reason:
        return
    if not if_absent:
        raise ClientError("Another host is running. `kanna-ls stop` ends it.")
    remark("Another host is running.")


@click.command()
@options.as_json
def status(as_json: bool) -> None:
    """Say whether a host is running. Exits 1 if not, and starts none."""
    found = host_status()
    if as_json:
        say(to_json({"running": found is not None, **(json_fields(found) if found else {})}))
    else:
        say(_described(found) if found else NO_HOST)
    if found is None:
        Exit.FAILED.now()


def _described(found: HostStatus) -> str:
    rows = [
        ("Host", f"running since {when(found.started_at)}, pid {found.pid}"),
        ("Supervised", "yes" if found.supervised else "no"),
        ("Version", found.version),
        ("Jobs", f"{found.jobs:,} active"),
        ("Turns", f"{found.turns:,} running"),
        ("Other clients", f"{found.clients - 1:,}"),
        ("Time zone", found.timezone),
        ("Database", short_path(found.database)),
        ("Log", short_path(paths.log_file())),
        *(("Problem", problem) for problem in found.problems),
    ]
    return table(rows[0], rows[1:])


@click.command()
def stop() -> None:
    """End the host and its turns. No job fires until a client starts it again."""
    say(end_host())
    # After a kill the latest commits are only in the WAL, which a copy of kanna.db would lack.
    settle(Path(paths.database_file()))


def end_host() -> str:
    """Stop the host, wait until it has gone, and return what to tell the user."""
    try:
        with connect(start=False) as client:
            # Untyped, since only what is read below is sure to come from a host of any version.
            found = client.request("kanna/host/status", dict)
            with suppress(HostLost):  # It may leave before it answers.
                client.request("kanna/host/stop", object)
    except relay.NoHost:
        return NO_HOST
    except HostFrozen as frozen:
        _end_frozen(frozen.host)
        return "The host was frozen, and is now stopped. No job fires until a client starts it."
    _await_end(found["pid"])
    lines = ["Stopped the host."]
    if turns := found["turns"]:
        lines.append(f"{plural(turns, 'turn')} cut short.")
    if jobs := found["jobs"]:
        lines.append(f"{plural(jobs, 'job')} will not fire until an editor or a command starts it.")
    return "\n".join(lines)


def _end_frozen(host: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        # Woken with the signal already pending, it ends its agents and records their turns.
        host.terminate()
        host.resume()
        if not has_ended(host, _THAW_SECONDS):
            host.kill()
    _await_end(host.pid)


def _await_end(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        if not has_ended(psutil.Process(pid), _STOP_SECONDS):
            raise ClientError(f"The host, pid {pid}, has not ended. Its log is {paths.log_file()}.")
