"""The one background process that owns the data, the timers and the agents."""

import gc
import importlib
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
        # A service manager's lasts as long as the login. A client's may end with its terminal.
        kept["SSH_AUTH_SOCK"] = ssh_agent
    os.environ.clear()
    os.environ.update(kept)
    os.chdir("/")
    _allow_more_open_files()
    with elected(ready, is_supervised=supervised) as lock:
        if lock is None:
            return None
        # Only now, so that the nine who lose a race of ten do not slow the winner down.
        _import_the_rest()
        from kanna_ls.host.main import serve

        return serve(lock, stay=stay, ready=ready)


def _import_the_rest() -> None:
    """Import the host's code, which is most of a start, with as little work as possible."""
    from kanna_ls import lazy_attrs
    from kanna_ls.server import lsp_types

    # What imports make lives for good, so looking through it for garbage is time lost.
    gc.disable()
    lazy_attrs.enable("kanna_ls")
    lsp_types.load_lazily()
    importlib.import_module("kanna_ls.host.main")
    gc.freeze()
    gc.enable()


def _allow_more_open_files() -> None:
    """Raise the limit on open files. macOS starts at 256, too few for dozens of agents."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
