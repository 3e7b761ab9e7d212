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

from kanna_ls import __version__, handshake, paths
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.host.election import HostLock
from kanna_ls.host.listener import Listener
from kanna_ls.host.logs import start_logging
from kanna_ls.host.maintenance import keep_tidy
from kanna_ls.host.wiring import wired
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import SystemClock
from kanna_ls.jobs.runs.runner import Runner
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.model.errors import UserError
from kanna_ls.server.server import Server
from kanna_ls.server.shutdown import ShutdownSignal, StopReason
from kanna_ls.store.store import Store
from kanna_ls.tasks import Tasks

log = logging.getLogger(__name__)

ROUND_SECONDS = 2
DRAIN_POLL_SECONDS = 0.05
# How long an upgrade waits for turns that only wait for an answer.
ANSWER_SECONDS = 600
# At the default of 700 young objects, a burst of fires is held up by hundreds of collections.
# The middle generation is kept small, since collecting it stalls every client.
GC_THRESHOLDS = (20_000, 2, 50)


def live(term: HostLock, *, stay: bool, ready: Callable[[], None]) -> StopReason:
    async def main() -> StopReason:
        async with wired(SystemClock(), handed_over=term.handover is not None) as container:
            return await _Life(container, term, stay=stay).run(ready)

    try:
        start_logging()
        return asyncio.run(main())
    except OSError as error:
        advice = "Check the disk's free space and the folder's permissions."
        raise UserError(
            "storage", f"Cannot write in {paths.data_folder()}: {error}. {advice}"
        ) from error


class _Life:
    def __init__(self, container: Container, term: HostLock, *, stay: bool) -> None:
        self._container = container
        self._term, self._stay = term, stay
        self._store, self._lifetime = container[Store], container[ShutdownSignal]
        self._turns, self._runner, self._server = (
            container[Turns],
            container[Runner],
            container[Server],
        )
        self._lifetime.is_supervised = term.is_supervised
        self._door = Listener(self._admit, is_supervised=term.is_supervised)
        self._is_service_waiting = False
        self._chores = Tasks()
        self._timer = Tasks()

    async def run(self, ready: Callable[[], None]) -> StopReason:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, self._lifetime.stop, "stopped")
        log.info("Host %s started, pid %d", __version__, os.getpid())
        with closing(self._door):
            await self._door.keep_open()
            self._container.recover()
            # What exists by now lives for good, so the collector need not keep looking at it.
            gc.collect(1)
            gc.freeze()
            linecache.clearcache()  # megabytes of source, of the methods that attrs generated
            gc.set_threshold(*GC_THRESHOLDS)
            ready()
            self._timer.start(self._container[Scheduler].run(self._term.handover))
            self._chores.start(self._store.keep_durable())
            self._chores.start(self._watch_for_reasons_to_leave())
            self._chores.start(keep_tidy(self._container.maintenance))
            reason = await self._lifetime.stopping
            log.info("Leaving: %s", reason)
            await self._timer.cancel()
            await self._chores.cancel()
        await self._server.close(reason)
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
                self._chores.start(self._make_way())
            elif version == __version__ and not (
                self._term.is_supervised or self._is_service_waiting
            ):
                # Of our own version, only the service's host asks.
                log.info("Making way for the service")
                self._is_service_waiting = True
                self._chores.start(self._make_way_when_idle())

    def _count_at_work(self) -> int:
        return max(self._turns.count(), self._runner.count_at_work())

    async def _make_way_when_idle(self) -> None:
        """Nothing is gained by hurrying, so turns and fires go on until there is a gap."""
        while self._count_at_work():  # noqa: ASYNC110
            await asyncio.sleep(DRAIN_POLL_SECONDS)
        self._turns.is_draining = True
        await self._make_way()

    async def _make_way(self) -> None:
        await self._timer.cancel()
        give_up_at = time.monotonic() + ANSWER_SECONDS
        while busy := self._count_at_work():
            if busy == self._turns.count_waiting() and time.monotonic() > give_up_at:
                break
            await asyncio.sleep(DRAIN_POLL_SECONDS)
        self._lifetime.stop("upgrade")

    async def _watch_for_reasons_to_leave(self) -> None:
        needed_at, gone_rounds = time.monotonic(), 0
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            is_working = self._count_at_work()
            is_awaited = self._store.jobs.any_active() or self._turns.count_scheduled()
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
                self._lifetime.stop("exit")
            else:
                await self._restore_lock_and_socket()

    async def _restore_lock_and_socket(self) -> None:
        try:
            if self._term.hold():
                await self._door.keep_open()
            else:
                self._lifetime.stop("exit")
        except OSError as error:
            log.error("Cannot restore the lock or the socket: %s", error)


def _is_installed() -> bool:
    return os.path.exists(__file__) and os.path.exists(sys.executable)


def _has_database() -> bool:
    return os.path.exists(paths.database_file())
