"""Telling a host that is frozen from one that is only busy, and ending it."""

import json
import os
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import psutil

from kanna_ls import paths
from kanna_ls.clients.output import ClientError

_LOOK_SECONDS = 0.5
# The clock that dates a process is coarser than the one that dates a file.
_CLOCK_SLACK_SECONDS = 2


class HostFrozen(ClientError):
    def __init__(self, host: psutil.Process, symptom: str) -> None:
        super().__init__(
            f"The host, pid {host.pid}, is frozen: {symptom}. No job fires. "
            "`kanna-ls stop` ends it."
        )
        self.host = host


def watch(future: Future[Any], timeout: float) -> None:
    """Wait for `future`. Raises `HostFrozen` if the host is suspended, or outlasts `timeout`."""
    waited = 0.0
    while not wait([future], _LOOK_SECONDS).done:
        waited += _LOOK_SECONDS
        if host := _host_process():
            with suppress(psutil.Error):
                if host.status() == psutil.STATUS_STOPPED:
                    raise HostFrozen(host, "it was suspended, and does not answer")
            if waited >= timeout:
                raise HostFrozen(host, f"it does not answer within {timeout:g} seconds")


def has_ended(host: psutil.Process, seconds: float) -> bool:

    deadline = time.monotonic() + seconds
    with suppress(psutil.NoSuchProcess):
        # Not `wait`: in a container nobody may ever reap it.
        while host.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True


def _host_process() -> psutil.Process | None:

    with suppress(OSError, ValueError, LookupError, TypeError, psutil.Error):
        with open(paths.address_file(), "rb") as file:
            host, written = psutil.Process(json.load(file)["pid"]), os.fstat(file.fileno()).st_mtime
        # The address outlives its host, whose pid may be another program's by now.
        is_older = host.create_time() < written + _CLOCK_SLACK_SECONDS
        if is_older and any("kanna" in word for word in host.cmdline()):
            return host
    return None
