"""The one background process that owns the data, the timers and the agents."""

import gc
import importlib
import linecache
import os
import resource
from collections.abc import Callable

from kanna_ls import handshake
from kanna_ls.host.election import elected

# OPEN_MAX on macOS, which refuses more even when the hard limit is infinite.
OPEN_FILES = 10_240


def run(
    *, stay: bool = False, supervised: bool = False, ready: Callable[[], None] = lambda: None
) -> str | None:
    """Be the host, and return the reason for leaving. None if another one is. Raises `UserError`.

    `stay` keeps it from leaving when idle. `supervised` says that a service manager started it.
    `ready` is called once some host answers.
    """
    kept = handshake.host_environment()
    if stay and (ssh_agent := os.environ.get("SSH_AUTH_SOCK")):
        # A service manager's lasts as long as the login. A client's may end with its lockinal.
        kept["SSH_AUTH_SOCK"] = ssh_agent
    os.environ.clear()
    os.environ.update(kept)
    os.chdir("/")
    _allow_more_open_files()
    # Each attrs class leaves a discarded twin, 12 MB in all, which a look at the young objects
    # frees for reuse. Full collections would find no more, and take a fifth of the time.
    gc.set_threshold(2_000, 1_000)
    with elected(ready, is_supervised=supervised) as lock:
        if lock is None:
            return None
        # Only now, so that the nine who lose a race of ten do not slow the winner down.
        _load_protocol_types()
        from kanna_ls.host.main import serve

        return serve(lock, stay=stay, ready=ready)


def _load_protocol_types() -> None:
    """Import lsprotocol first, so that the host reuses the megabytes that this leaves behind."""
    importlib.import_module("kanna_ls.server.codec")
    linecache.clearcache()  # the source of the methods that attrs has generated
    gc.collect(1)


def _allow_more_open_files() -> None:
    """Raise the limit on open files. macOS starts at 256, too few for dozens of agents."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
