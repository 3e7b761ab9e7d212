"""Stopping a command or an agent before it exhausts the machine's memory, processes or disk."""

import asyncio
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from attrs import Factory, define

from kanna_ls import paths
from kanna_ls.config import LimitSettings
from kanna_ls.model.sizes import size_words
from kanna_ls.model.workspace import Workspace
from kanna_ls.processes.child import Child
from kanna_ls.processes.process_groups import ProcessGroup, members_of
from kanna_ls.processes.usage import Disk, Machine, Usage
from kanna_ls.tasks import Tasks

LOOK_SECONDS = 0.25
# Each process is measured once the machine has changed by this much, or else this seldom.
_MEMORY_STEP = 32 << 20
_PROCESS_STEP = 8
_MEASURE_SECONDS = 5
# Less than this is a full disk, or nothing written.
_LITTLE = 1 << 20
_SETTING = "`{}` under [limits] in config.toml sets that."


@define(eq=False)
class Watched:
    child: Child
    group: ProcessGroup
    # Where it is likely to write.
    folders: tuple[Path, ...]
    # By device: the most free space since it began, or since another filled that disk.
    free_before: dict[int, int] = Factory(dict)


class ResourceLimits:
    """Watches groups of processes, and kills one that goes too far. With none, it has no timer."""

    def __init__(self, settings: Callable[[], LimitSettings]) -> None:
        self._settings = settings
        self._watched: set[Watched] = set()
        self._tasks = Tasks()
        self._looking: asyncio.Task[None] | None = None

    @contextmanager
    def watching(self, child: Child, group: ProcessGroup, workspace: Workspace) -> Iterator[None]:
        folders = [paths.data_folder()]
        if not workspace.sandbox:
            variables = workspace.environment
            folders += [variables.get("TMPDIR") or tempfile.gettempdir(), variables.get("HOME", "")]
        watched = Watched(child, group, (workspace.folder, *map(Path, filter(None, folders))))
        self._watched.add(watched)
        child.on_wake = lambda: self._begin(watched)
        self._begin(watched)
        try:
            yield
        finally:
            self._watched.discard(watched)

    def _begin(self, watched: Watched) -> None:
        watched.free_before.clear()
        if self._looking is None or self._looking.done():
            self._looking = self._tasks.start(self._keep_looking())

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _keep_looking(self) -> None:
        last, measured_at = None, 0.0
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            if not (watched := [each for each in self._watched if not each.child.is_idle]):
                return
            folders = {folder for each in watched for folder in each.folders}
            machine, limits = await asyncio.to_thread(Machine.measure, folders), self._settings()
            for each in watched:
                for _, disk in _disks_of(each, machine):
                    each.free_before[disk.device] = max(
                        disk.free, each.free_before.get(disk.device, 0)
                    )
            is_due = last is None or time.monotonic() - measured_at > _MEASURE_SECONDS
            if (
                is_due
                or _has_grown(last or machine, machine)
                or _is_short(watched, machine, limits)
            ):
                usage = await asyncio.to_thread(_measure, watched, machine, limits)
                last, measured_at = machine, time.monotonic()
                await self._stop(excesses(usage, machine, limits))
            elif last and machine.free_memory > last.free_memory + _MEMORY_STEP:
                last = None  # What another program has freed would hide a group's growth.

    async def _stop(self, causes: Mapping[Watched, str]) -> None:
        for watched, cause in causes.items():
            if watched in self._watched:
                self._watched.remove(watched)
                watched.child.excess = cause
                await watched.group.kill()
                watched.child.over.set()


def _has_grown(before: Machine, now: Machine) -> bool:
    return (
        now.free_memory < before.free_memory - _MEMORY_STEP
        or now.processes > before.processes + _PROCESS_STEP
    )


def _is_short(watched: list[Watched], machine: Machine, limits: LimitSettings) -> bool:
    return machine.free_memory < limits.free_memory.of(machine.total_memory) or any(
        disk.free < _least_space(each, disk, limits, writes=True)
        for each in watched
        for _, disk in _disks_of(each, machine)
    )


def _measure(
    watched: list[Watched], machine: Machine, limits: LimitSettings
) -> dict[Watched, Usage]:
    is_short = machine.free_memory < limits.free_memory.of(machine.total_memory)
    most = 0 if is_short else limits.memory.of(machine.total_memory) or machine.total_memory
    members = members_of([each.group for each in watched])
    return {each: Usage.measure(found, most) for each, found in zip(watched, members, strict=True)}


def _disks_of(watched: Watched, machine: Machine) -> Iterator[tuple[Path, Disk]]:
    return ((each, machine.disks[each]) for each in watched.folders if each in machine.disks)


def _least_space(watched: Watched, disk: Disk, limits: LimitSettings, *, writes: bool) -> int:
    """Return the free space below which the group is stopped.

    On a disk that is small or low already it may use three quarters, so that a clean-up can run.
    One that is not seen to write is given longer, since another program may be at fault.
    """
    limit = limits.free_disk.of(disk.total)
    least = min(limit, watched.free_before.get(disk.device, disk.free) // 4)
    return max(least, min(limit, _LITTLE)) if writes else least // 4


def excesses(
    usage: Mapping[Watched, Usage], machine: Machine, limits: LimitSettings
) -> dict[Watched, str]:
    """Return the groups to stop, each with the cause. Of those that share a want, one is."""
    causes = {}
    most = limits.memory.of(machine.total_memory)
    for watched, used in usage.items():
        if used.processes > limits.processes:
            cause = f"it had {used.processes:,} processes, and may have {int(limits.processes):,}"
            causes[watched] = f"{cause}. {_SETTING.format('processes')}"
        elif 0 < most < used.memory:
            cause = f"it took {size_words(used.memory)} of memory, and may take {size_words(most)}"
            causes[watched] = f"{cause}. {_SETTING.format('memory')}"
    return (
        causes or _short_of_memory(usage, machine, limits) or _short_of_disk(usage, machine, limits)
    )


def _short_of_memory(
    usage: Mapping[Watched, Usage], machine: Machine, limits: LimitSettings
) -> dict[Watched, str]:
    least = limits.free_memory.of(machine.total_memory)
    largest = max(usage, key=lambda each: usage[each].memory)
    # Stopping a small one would not help.
    if machine.free_memory >= least or (taken := usage[largest].memory) < least:
        return {}
    cause = f"it took {size_words(taken)} of memory, and the machine had less than"
    return {largest: f"{cause} {size_words(least)} left. {_SETTING.format('free_memory')}"}


def _short_of_disk(
    usage: Mapping[Watched, Usage], machine: Machine, limits: LimitSettings
) -> dict[Watched, str]:
    for watched in sorted(usage, key=lambda each: -(usage[each].written or 0)):
        writes = (written := usage[watched].written) is None or written >= _LITTLE
        for folder, disk in _disks_of(watched, machine):
            if disk.free < _least_space(watched, disk, limits, writes=writes):
                for other in usage:
                    other.free_before[disk.device] = disk.free
                cause = f"the disk of {folder} was filling up, and had {size_words(disk.free)} left"
                return {watched: f"{cause}. {_SETTING.format('free_disk')}"}
    return {}
