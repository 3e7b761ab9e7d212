"""Who is host: whoever holds the lock beside the database."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple

from filelock import FileLock, Timeout

from kanna_ls import __version__, contact, paths
from kanna_ls.model.errors import Refusal

POLL_SECONDS = 0.05
# A host that holds the lock and does not answer is starting or leaving.
SILENCE_SECONDS = 30
# An older host with no turn leaves at once. If it takes longer, it serves our client meanwhile.
HANDOVER_SECONDS = 2


class Term(NamedTuple):
    # When an older host was asked to make way, if one was. No job has fired since.
    handover: datetime | None


@contextmanager
def elected(ready: Callable[[], None]) -> Iterator[Term | None]:
    """None if a host answers that is no older than this one."""
    lock = FileLock(paths.lock_file(), mode=0o600)
    try:
        try:
            os.makedirs(paths.data_folder(), mode=0o700, exist_ok=True)
            term = _stand(lock, ready)
        except OSError as error:
            advice = "Mend its permissions, or set KANNA_LS_HOME to another folder."
            raise Refusal(
                "storage", f"Cannot use {paths.data_folder()}: {error}. {advice}"
            ) from error
        yield term
    finally:
        lock.release()


def _stand(lock: FileLock, ready: Callable[[], None]) -> Term | None:
    handover, began, heard = None, time.monotonic(), time.monotonic()
    while time.monotonic() - heard < SILENCE_SECONDS:
        # Asked before the lock is tried, since its file may have been deleted under a host.
        if found := contact.dial():
            with found[0] as connection, suppress(ConnectionError):
                if not contact.is_newer(__version__, found[1]):
                    ready()
                    return None
                contact.greet(connection, None)
            handover, heard = handover or datetime.now(UTC), time.monotonic()
            if heard - began > HANDOVER_SECONDS:
                ready()
        else:
            with suppress(Timeout):
                lock.acquire(blocking=False)
                return Term(handover)
        time.sleep(POLL_SECONDS)
    raise Refusal(
        "busy",
        f"A host holds {paths.lock_file()} and does not answer. "
        f"End the process whose pid is in {paths.address_file()}.",
    )
