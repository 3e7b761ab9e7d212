"""A host from its start to its end, and the reasons that it has to leave."""

import asyncio
import gc
import json
import linecache
import logging
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from kanna_ls import __version__, handshake, paths
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.host.election import HostLock
from kanna_ls.host.listener import Listener
from kanna_ls.host.logs import start_logging
from kanna_ls.host.maintenance import report_full_disk, run_maintenance
from kanna_ls.host.wiring import wired
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import SystemClock
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.sources.pull_requests import PullRequestSource
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.model.errors import OWN_FAULT, UserError
from kanna_ls.model.popup import Popup
from kanna_ls.processes.child import watch_children_without_threads
from kanna_ls.server.server import Server
from kanna_ls.server.shutdown import ShutdownSignal, StopReason
from kanna_ls.store.reserve import Reserve
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

ROUND_SECONDS = 2
DRAIN_POLL_SECONDS = 0.05
# Between hosts, if a vital task dies again and again.
LONGEST_PAUSE_SECONDS = 30
# How long an upgrade waits for turns that only wait for an answer.
ANSWER_SECONDS = 600
# At the default of 700 young objects, a burst of fires is held up by hundreds of collections.
# The generations are still kept small, since collecting one stalls every client.
GC_THRESHOLDS = (5_000, 2, 200)


def serve(lock: HostLock, *, stay: bool, ready: Callable[[], None]) -> StopReason:
    """Be the host until there is a reason to leave. One whose vital task dies is replaced."""

    async def main() -> StopReason | None:
        async with wired(SystemClock(), handed_over=lock.handover is not None) as container:
            return await _Host(container, lock, stay=stay).run(ready)

    try:
        Reserve(Path(paths.database_file())).draw()
        start_logging()
        watch_children_without_threads()
        pause = 0
        while (reason := asyncio.run(main())) is None:
            time.sleep(pause)
            pause, ready = min(2 * pause + 1, LONGEST_PAUSE_SECONDS), lambda: None
        return reason
    except OSError as error:
        advice = "Check the disk's free space and the folder's permissions."
        raise UserError(
            "storage", f"Cannot write in {paths.data_folder()}: {error}. {advice}"
        ) from error


class _Host:
    def __init__(self, container: Container, lock: HostLock, *, stay: bool) -> None:
        self._container = container
        self._lock, self._stay = lock, stay
        self._store, self._shutdown = container[Store], container[ShutdownSignal]
        self._turns, self._server = container[Turns], container[Server]
        self._shutdown.is_supervised = lock.is_supervised
        self._listener = Listener(self._admit, is_supervised=lock.is_supervised)
        self._is_service_waiting = False
        self._tasks = Tasks()

    async def run(self, ready: Callable[[], None]) -> StopReason | None:
        """Serve, and return the reason for leaving. None if a vital task has died."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._shutdown.stop, "stopped")
        log.info("Host %s started, pid %d", __version__, os.getpid())
        with closing(self._listener):
            await self._listener.keep_open()
            self._container.recover()
            # What exists by now lives for good, so the collector need not keep looking at it.
            gc.collect(1)
            gc.freeze()
            linecache.clearcache()  # megabytes of source, of the methods that attrs generated
            gc.set_threshold(*GC_THRESHOLDS)
            ready()
            reason = None
            try:
                reason = await self._run_vital_tasks()
                log.info("Leaving: %s", reason)
            except* Exception:
                log.exception("A vital task has died, so the host starts anew")
                self._store.pop_up(Popup("error", f"{OWN_FAULT} It has started anew."))
            await self._tasks.cancel()
        await self._server.close(reason or "exit")
        return reason

    async def _run_vital_tasks(self) -> StopReason:
        """Run the tasks without which the host would serve, and yet fire or store nothing."""
        scheduler = self._container[Scheduler]
        scheduler.handover = self._lock.handover
        async with asyncio.TaskGroup() as group:
            self._timer = group.create_task(scheduler.run())
            others = (
                *(source.run() for source in self._container.sources),
                self._store.keep_durable(),
                self._watch_for_reasons_to_leave(),
                report_full_disk(self._store),
                run_maintenance(self._container.maintenance),
            )
            tasks = [self._timer, *map(group.create_task, others)]
            reason = await asyncio.shield(self._shutdown.stopping)
            for task in tasks:
                task.cancel()
        return reason

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                greeting = json.loads(await reader.readline())
                version, environment = str(greeting["version"]), greeting["environment"]
            except (OSError, ValueError, LookupError, TypeError):
                return  # only a look at whether we answer
            if isinstance(environment, dict):
                await self._server.serve(reader, writer, environment)
            elif handshake.is_newer(version, __version__) and not self._turns.is_draining:
                log.info("Making way for version %s", version)
                self._turns.is_draining = True
                self._tasks.start(self._make_way())
            elif version == __version__ and not (
                self._lock.is_supervised or self._is_service_waiting
            ):
                # Of our own version, only the service's host asks.
                log.info("Making way for the service")
                self._is_service_waiting = True
                self._tasks.start(self._make_way_when_idle())

    def _count_at_work(self) -> int:
        return max(self._turns.count(), self._container[RunDispatcher].count_at_work())

    async def _make_way_when_idle(self) -> None:
        """Make way at the first gap between turns, since nothing is gained by hurrying."""
        while self._count_at_work():  # noqa: ASYNC110
            await asyncio.sleep(DRAIN_POLL_SECONDS)
        self._turns.is_draining = True
        await self._make_way()

    async def _make_way(self) -> None:
        self._timer.cancel()
        give_up_at = time.monotonic() + ANSWER_SECONDS
        while busy := self._count_at_work():
            if busy == self._turns.count_waiting() and time.monotonic() > give_up_at:
                break
            await asyncio.sleep(DRAIN_POLL_SECONDS)
        self._shutdown.stop("upgrade")

    async def _watch_for_reasons_to_leave(self) -> None:
        needed_at, gone_rounds = time.monotonic(), 0
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            is_working = self._count_at_work()
            is_awaited = self._store.jobs.any_active() or bool(self._turns.resumes.waiting)
            is_awaited = is_awaited or self._container[PullRequestSource].is_following
            if self._stay or is_working or is_awaited or self._server.clients:
                needed_at = time.monotonic()
            idle_exit = self._container[Config].settings.host.idle_exit
            # An installer takes the files away for a moment, so once is not enough.
            gone_rounds = 0 if _is_installed() or is_working else gone_rounds + 1
            if (
                gone_rounds > 2
                or time.monotonic() - needed_at > idle_exit.total_seconds()
                or not _has_database()
            ):
                self._shutdown.stop("exit")
            else:
                await self._restore_lock_and_socket()

    async def _restore_lock_and_socket(self) -> None:
        try:
            if self._lock.hold():
                await self._listener.keep_open()
            else:
                self._shutdown.stop("exit")
        except OSError as error:
            log.error("Cannot restore the lock or the socket: %s", error)


def _is_installed() -> bool:
    return os.path.exists(__file__) and os.path.exists(sys.executable)


def _has_database() -> bool:
    return os.path.exists(paths.database_file())
