"""Wait for a change to anything that a scan looked at.

No watch is recursive: session logs churn beside the user's skills, and a skill may hold a whole
`node_modules`. Each folder that matters is watched by itself, for the names that matter in it.
"""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing

from attrs import frozen

from kanna_ls.catalog.disk import RecordingFs

# A change is reported within three steps. A shorter step means more waking while idle.
_STEP_MS = 150
_MOST_LINKS = 40


@frozen
class WatchSet:
    """The paths to watch. Each is free of symbolic links, but for its last part."""

    # Any change directly in one of these counts.
    listed: frozenset[str]
    # So does a change to one of these, seen from its parent.
    sought: frozenset[str]
    folders: frozenset[str]

    def concerns(self, path: str) -> bool:
        return path in self.sought or path in self.folders or os.path.dirname(path) in self.listed


def plan_watch(disk: RecordingFs) -> WatchSet:
    listed = frozenset(map(os.path.realpath, disk.listed))
    sought = frozenset(step for path in set(disk.sought) for step in _trail(path))
    folders = listed | {os.path.dirname(path) for path in sought}
    return WatchSet(listed, sought, frozenset(each for each in folders if os.access(each, os.R_OK)))


def _trail(path: str) -> Iterator[str]:
    """Each link on the way to `path`, then its end, or the first part that is missing."""
    folder, parts, links = "/", path.split("/"), 0
    while parts and links < _MOST_LINKS:
        step = os.path.normpath(os.path.join(folder, parts.pop(0)))
        try:
            target = os.readlink(step)
        except (OSError, ValueError):
            if parts and os.path.isdir(step):
                folder = step
                continue
            yield step
            return
        yield step
        links += 1
        folder, parts = "/" if os.path.isabs(target) else folder, target.split("/") + parts


@asynccontextmanager
async def watching(disk: RecordingFs, on_change: Callable[[], None]) -> AsyncIterator[None]:
    """Call `on_change` once, at the first change after entering.

    A watch is cheap to start, and would go silent on a folder that is replaced.
    """
    loop = asyncio.get_running_loop()
    ready, stop = asyncio.Event(), threading.Event()

    def finished(_: object) -> None:
        ready.set()
        on_change()

    # A thread of its own, since it would hold one of the loop's few for hours.
    executor = ThreadPoolExecutor(1, thread_name_prefix="catalog-watch")
    waiting = loop.run_in_executor(
        executor, _wait, disk, stop, lambda: loop.call_soon_threadsafe(ready.set)
    )
    executor.shutdown(wait=False)
    waiting.add_done_callback(finished)
    try:
        await ready.wait()
        yield
    finally:
        stop.set()
        waiting.remove_done_callback(finished)
        await asyncio.wait([waiting])
        # Raised here, it would take the place of a cancellation, and the caller would go on.
        failure = waiting.exception()
    if failure:
        raise failure


def _wait(disk: RecordingFs, stop: threading.Event, on_ready: Callable[[], object]) -> None:
    import watchfiles

    plan = plan_watch(disk)
    batches = watchfiles.watch(
        *plan.folders,
        watch_filter=None,
        recursive=False,
        step=_STEP_MS,
        debounce=_STEP_MS,
        # The first batch, empty or not, is the only sign that the watch is in place.
        rust_timeout=_STEP_MS,
        yield_on_timeout=True,
        stop_event=stop,
    )
    with closing(batches):
        for number, changes in enumerate(batches):
            if any(plan.concerns(path) for _, path in changes):
                return
            if number == 0:
                if plan_watch(disk) != plan:
                    return
                on_ready()
