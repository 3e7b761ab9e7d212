"""The time and the zone. Everything that schedules takes a `Clock`, so a test can be one."""

import io
import os
import struct
import warnings
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import Protocol
from zoneinfo import ZoneInfo

import tzlocal
from attrs import frozen

from kanna_ls.syntax.zones import zone_names

# A zone file with no transitions, whose footer is then the rule for all time.
_EMPTY_ZONE_FILE = 2 * (b"TZif2" + bytes(15) + struct.pack(">6l", 0, 0, 0, 0, 0, 0))


@cache
def zone_named(name: str) -> tzinfo:
    """Return the zone of an IANA name or a POSIX rule such as `CET-1CEST`. Raises `ValueError`."""
    if known := zone_names().get(name.lower()):
        return ZoneInfo(known)
    return ZoneInfo.from_file(io.BytesIO(b"%b\n%b\n" % (_EMPTY_ZONE_FILE, name.encode())), name)


@frozen
class Zone:
    name: str
    # Why this is UTC, and not what the user meant.
    problem: str | None = None

    @property
    def tzinfo(self) -> tzinfo:
        return zone_named(self.name)


def local_zone() -> Zone:
    name = os.environ.get("TZ", "").removeprefix(":")
    try:
        if not name or name.startswith("/"):
            with warnings.catch_warnings(action="ignore"):
                name = str(tzlocal.reload_localzone())
        zone_named(name)
    except (ValueError, LookupError, OSError):
        what = f"The time zone “{name}” is unknown" if name else "The time zone is not set up"
        return Zone("UTC", f"{what}, so schedules use UTC. Set TZ to a name like Europe/Berlin.")
    return Zone(name)


class Clock(Protocol):
    def now(self) -> datetime: ...

    def zone(self) -> Zone: ...


class SystemClock:
    def __init__(self) -> None:
        self._zone, self._stamp = local_zone(), _zone_stamp()

    def now(self) -> datetime:
        return datetime.now(UTC)

    def zone(self) -> Zone:
        if (stamp := _zone_stamp()) != self._stamp:
            self._zone, self._stamp = local_zone(), stamp
        return self._zone


def _zone_stamp() -> tuple[int, int] | None:
    try:
        status = os.stat("/etc/localtime")
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns
