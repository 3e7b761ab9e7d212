"""Who is host: whoever holds the lock beside the database."""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

from kanna_ls import __version__, handshake, paths
from kanna_ls.model.errors import UserError

POLL_SECONDS = 0.05
# A host that holds the lock and does not answer is starting or leaving.
SILENCE_SECONDS = 30
# An older host with no turn leaves at once. If it takes longer, it serves our client meanwhile.
HANDOVER_SECONDS = 2


class HostLock:
    """A host's hold on the lock."""

    def __init__(self, *, is_supervised: bool) -> None:
        self.is_supervised = is_supervised
        # When an older host was asked to make way, if one was. No job has fired since.
        self.handover: datetime | None = None
        self._descriptors: list[int] = []

    def hold(self) -> bool:
        """Take the lock, or take it again if its file was deleted. False if another has it."""
        with suppress(FileNotFoundError):
            held = map(os.fstat, self._descriptors)
            if any(os.path.samestat(it, os.stat(paths.lock_file())) for it in held):
                return True
        descriptor = os.open(paths.lock_file(), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return False
        self._descriptors.append(descriptor)
        return self.hold()  # The last host may have deleted the file as it left.

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)


@contextmanager
def elected(ready: Callable[[], None], *, is_supervised: bool) -> Iterator[HostLock | None]:
    """Become the host, and hold its lock. Yields None if one answers that should stay."""
    with closing(HostLock(is_supervised=is_supervised)) as host_lock:
        try:
            os.makedirs(paths.data_folder(), mode=0o700, exist_ok=True)
            has_won = _compete(host_lock, ready)
        except OSError as error:
            advice = "Fix its permissions, or set KANNA_LS_HOME to another folder."
            raise UserError(
                "storage", f"Cannot use {paths.data_folder()}: {error}. {advice}"
            ) from error
        yield host_lock if has_won else None


def _outranks(host_lock: HostLock, version: str) -> bool:
    """Whether to replace that host: an older one, or for the service an unsupervised equal."""
    if version != __version__ or not host_lock.is_supervised:
        return handshake.is_newer(__version__, version)
    with open(paths.address_file(), "rb") as file:
        return not json.load(file).get("supervised")


def _compete(host_lock: HostLock, ready: Callable[[], None]) -> bool:
    began = heard = time.monotonic()
    while time.monotonic() - heard < SILENCE_SECONDS:
        # Asked before the lock is tried, since its file may have been deleted under a host.
        if found := handshake.dial():
            with found[0] as connection, suppress(ConnectionError):
                if not _outranks(host_lock, found[1]):
                    ready()
                    return False
                handshake.greet(connection, None)
            host_lock.handover, heard = host_lock.handover or datetime.now(UTC), time.monotonic()
            if heard - began > HANDOVER_SECONDS:
                ready()
        elif host_lock.hold():
            # Or a rival would take our socket for the older host's, and ask us to make way.
            with suppress(FileNotFoundError):
                os.unlink(paths.address_file())
            return True
        time.sleep(POLL_SECONDS)
    raise UserError(
        "busy",
        f"A host holds {paths.lock_file()} and does not answer. "
        f"End the process whose pid is in {paths.address_file()}.",
    )
