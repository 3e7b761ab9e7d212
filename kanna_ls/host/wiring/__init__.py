"""The one place where the parts are made and joined, lowest package first.

Listeners hear an event in the order in which their parts were made.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from functools import partial
from pathlib import Path

from kanna_ls import paths
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.changes.service import Changes
from kanna_ls.changes.turn_changes import TurnChanges
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.retention import ChatRetention
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_workspace import TurnWorkspaces
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.dispatch import Dispatcher
from kanna_ls.events import CHAT_REMOVED, RUN_REMOVED, Events
from kanna_ls.forges.remotes import Forges
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results.inbox.alerts import Alerts
from kanna_ls.jobs.results.webhooks.service import Webhooks
from kanna_ls.jobs.retention import RunRetention
from kanna_ls.jobs.runs.dispatcher import RunDispatcher
from kanna_ls.jobs.runs.workspaces import RunWorkspaces
from kanna_ls.jobs.sources.after_run import AfterRunSource
from kanna_ls.jobs.sources.monitors import Monitors
from kanna_ls.jobs.sources.pull_requests import PullRequestSource
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.jobs.tools.toolbox import JobTools
from kanna_ls.jobs.trials import Trials
from kanna_ls.jobs.writer import JobWriter
from kanna_ls.model.popup import Popup
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.publishing.service import Publisher
from kanna_ls.server import handlers
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.documents.refresh import DocumentRefresher
from kanna_ls.server.plain_lsp_progress import PlainLspProgress
from kanna_ls.server.popups import Popups
from kanna_ls.server.routes import Router
from kanna_ls.server.server import Server
from kanna_ls.server.shutdown import ShutdownSignal
from kanna_ls.store.store import Store
from kanna_ls.worktrees.service import Worktrees


@asynccontextmanager
async def wired(clock: Clock, *, handed_over: bool = False) -> AsyncIterator[Container]:
    async with AsyncExitStack() as stack:
        container = Container(stack, {Clock: clock, Callable[[], datetime]: clock.now})
        store = container.make(Store, path=Path(paths.database_file()))
        stack.callback(store.close)
        config = Config(Path(paths.config_file()), lambda text: store.pop_up(Popup("error", text)))
        container.add(config)
        await container.open(ProcessRunner, limits=lambda: config.settings.limits).start()
        container.make(Projects, host_environment=os.environ)
        container.make(Catalog)
        _wire_changes(container)
        _wire_chats(container)
        _wire_jobs(container, handed_over)
        _wire_server(container, clock)
        container.maintenance += [store.shrink, partial(asyncio.to_thread, store.reserve.refill)]
        yield container


def _wire_changes(container: Container) -> None:
    store, config, events = container[Store], container[Config], container[Events]
    changes = container.open(Changes)
    home = Path(paths.state_folder(), "worktrees")
    worktrees = container.open(Worktrees, home=home, slots=lambda: config.settings.jobs.slots)
    turn_changes = container.open(TurnChanges)
    container.make(TurnWorkspaces)
    events.on(CHAT_REMOVED, lambda chat: store.worktrees.unbind(chat.id))
    events.on(RUN_REMOVED, lambda run: store.worktrees.unbind(run.id))
    container.recoveries += [changes.recover, turn_changes.recover]
    container.maintenance += [worktrees.prune, changes.prune]
    container.open(Forges)
    container.maintenance.insert(0, container.open(Publisher).retry)


def _wire_chats(container: Container) -> None:
    container.make(Chats)
    container.recoveries.append(container.make(Turns).recover)
    container.maintenance.append(container.open(ChatRetention).maintain)


def _wire_jobs(container: Container, handed_over: bool) -> None:
    container.make(Alerts)
    container.open(Webhooks)
    container.make(JobWriter)
    dispatcher = container.make(RunDispatcher)
    container[Turns].toolbox = container.make(JobTools)
    container.make(Scheduler)
    monitors = container.make(Monitors)
    container.sources += [
        monitors,
        container.make(AfterRunSource),
        container.make(PullRequestSource),
    ]
    retention, trials = container.make(RunRetention), container.make(Trials)
    container.recoveries += [
        monitors.recover,
        partial(dispatcher.recover, handed_over=handed_over),
        container[RunWorkspaces].recover,
        trials.recover,
    ]
    container.maintenance.append(retention.prune_runs)


def _wire_server(container: Container, clock: Clock) -> None:
    container.make(Dispatcher)
    container[Transcripts].is_open = container.add(Clients()).has_open
    container.add(ShutdownSignal(clock.now()))
    container.make(Popups)
    container.make(DocumentRefresher)
    container.make(PlainLspProgress)
    handlers.load()
    container.make(Router, part_of=container.__getitem__)
    new_client = partial(Client, container[Projects], container[Catalog], clock)
    container.make(Server, new_client=new_client)
