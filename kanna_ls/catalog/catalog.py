"""Keep the listings of projects current, and announce their changes."""

import asyncio
import logging
from collections import Counter, defaultdict
from pathlib import Path

from attrs import Factory, define

from kanna_ls.catalog.disk import RecordingFs
from kanna_ls.catalog.listing import Listing
from kanna_ls.catalog.scan import scan
from kanna_ls.catalog.watch import watching
from kanna_ls.events import COMMANDS_CHANGED, Events
from kanna_ls.projects.projects import Project
from kanna_ls.projects.trust import Environment
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


@define
class _Project:
    environment: Environment = Factory(dict)
    trusted: bool = False
    listing: Listing | None = None
    # Where the last scan looked.
    disk: RecordingFs = Factory(RecordingFs)
    # One scan at a time, so that an older result never replaces a newer one.
    scanning: asyncio.Lock = Factory(asyncio.Lock)
    # The watch has seen a change, or no longer covers `disk`.
    stale: asyncio.Event = Factory(asyncio.Event)


class Catalog:
    def __init__(self, events: Events, tasks: Tasks) -> None:
        self._events = events
        self._projects: defaultdict[Path, _Project] = defaultdict(_Project)
        self._watch_counts: Counter[Path] = Counter()
        self._watchers: dict[Path, asyncio.Task[None]] = {}
        self._tasks = tasks

    async def commands(self, project: Project) -> Listing:
        """What the picker offers in `project`, as the disk is now."""
        state = self._projects[project.folder]
        async with state.scanning:
            # Not `trusted`: the watch goes by this also for the first command that a pull brings.
            state.environment, state.trusted = project.environment, project.trusted_by_user
            return await self._scan(project.folder, state)

    def cached(self, project: Path) -> Listing | None:
        """The last listing, which is current while the project is watched."""
        return self._projects[project].listing if project in self._projects else None

    def watch(self, project: Path) -> None:
        """Add one watcher of the project. Watching starts once `commands` gives the environment."""
        self._watch_counts[project] += 1
        if project not in self._watchers:
            self._watchers[project] = self._tasks.start(self._watch_loop(project))

    def unwatch(self, project: Path) -> None:
        self._watch_counts -= Counter([project])
        if project not in self._watch_counts and project in self._watchers:
            self._watchers.pop(project).cancel()

    async def _watch_loop(self, project: Path) -> None:
        state = self._projects[project]
        if state.listing is None:
            await state.stale.wait()
        failing = False
        while True:
            state.stale.clear()
            try:
                async with watching(state.disk, state.stale.set):
                    # For what changed while the watch was being set up.
                    await self._rescan(project, state)
                    await state.stale.wait()
                    await self._rescan(project, state)
                failing = False
            except (OSError, RuntimeError, ValueError) as error:
                # A folder went away just now, or the system has no watches left. For as long as
                # that lasts, this loop polls.
                if not failing:
                    log.warning("Cannot watch the commands of %s: %s", project, error)
                failing = True
                await asyncio.sleep(_RETRY_SECONDS)

    async def _rescan(self, project: Path, state: _Project) -> None:
        async with state.scanning:
            await self._scan(project, state)

    async def _scan(self, project: Path, state: _Project) -> Listing:
        disk = RecordingFs()
        listing = await asyncio.to_thread(
            scan, project, state.environment, trusted=state.trusted, disk=disk
        )
        before, state.listing = state.listing, listing
        if disk != state.disk:
            state.disk = disk
            state.stale.set()
        if before is not None and before is not listing and before != listing:
            self._events.publish((COMMANDS_CHANGED, str(project)))
        return listing
