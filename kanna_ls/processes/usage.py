"""Measuring what the machine has left, and what a group of processes takes. All of it blocks."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from attrs import frozen

# A container's limit, under version 2 and version 1 of control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# In a sandbox these are file systems of its own, in memory.
_MEMORY_FOLDERS = ("/var/tmp", "/dev/shm")


@frozen
class Disk:
    device: int
    free: int
    total: int


@frozen
class Machine:
    """One look at the whole machine, which is far cheaper than one at each process."""

    total_memory: int
    free_memory: int
    processes: int
    # By each folder that was asked about, and that exists.
    disks: Mapping[Path, Disk]

    @classmethod
    def measure(cls, folders: Iterable[Path]) -> "Machine":
        memory, disks = psutil.virtual_memory(), {}
        for folder in folders:
            with suppress(OSError):
                space = shutil.disk_usage(folder)
                disks[folder] = Disk(folder.stat().st_dev, space.free, space.total)
        total = min([memory.total, *_container_limits()])
        return cls(total, memory.available, len(psutil.pids()), disks)


@cache
def _container_limits() -> list[int]:
    limits = []
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no container, or it says `max`.
            limits.append(int(Path(file).read_text()))
    return limits


@frozen
class Usage:
    """What one group of processes takes."""

    processes: int
    memory: int
    # None: the system does not count it.
    written: int | None

    @classmethod
    def measure(cls, members: Sequence[psutil.Process], exact_above: int) -> "Usage":
        """Measure them. Dividing shared pages fairly is slow, so small groups go without."""
        in_files = _memory_in_files(members)
        memory = in_files + sum(map(_resident, members))
        if memory > exact_above:
            memory = in_files + sum(map(_proportional, members))
        written = sum(map(_written, members)) if psutil.LINUX else None
        return cls(len(members), memory, written)


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _proportional(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        memory = process.memory_full_info()
        return int(memory.pss + memory.swap if psutil.LINUX else memory.uss)
    return _resident(process)


def _written(process: psutil.Process) -> int:
    """Return the bytes that a process has written, with those of its children that have ended."""
    with suppress(psutil.Error):
        counters = process.io_counters()
        return int(max(counters.write_chars, counters.write_bytes))
    return 0


def _memory_in_files(members: Sequence[psutil.Process]) -> int:
    """Return the size of a sandbox's files in memory. Its first three processes set it up."""
    used: dict[int, int] = {}
    for process in members[:3]:
        for folder in _MEMORY_FOLDERS:
            with suppress(OSError):
                inside = f"/proc/{process.pid}/root{folder}"
                if (device := os.stat(inside).st_dev) != os.stat(folder).st_dev:
                    used[device] = shutil.disk_usage(inside).used
    return sum(used.values())
