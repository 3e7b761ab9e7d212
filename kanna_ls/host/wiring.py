"""The one place where the rooms are put together."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from attrs import frozen

from kanna_ls import paths
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.services import Services
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.dispatch import Dispatcher
from kanna_ls.events import Events
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.jobs import Jobs
from kanna_ls.jobs.machinery import Machinery
from kanna_ls.jobs.monitors import Monitors
from kanna_ls.jobs.runner import Runner
from kanna_ls.jobs.scheduler import Scheduler
from kanna_ls.jobs.tools.toolbox import JobTools
from kanna_ls.model.popup import Popup
from kanna_ls.processes import Children
from kanna_ls.projects.projects import Projects
from kanna_ls.server.core import Core
from kanna_ls.store.store import Store


@frozen
class Rooms:
    core: Core
    runner: Runner
    monitors: Monitors
    scheduler: Scheduler

    def recover(self, *, handed_over: bool) -> None:
        """Pick up where the last host left off."""
        self.core.machinery.turns.recover()
        self.runner.recover(handed_over=handed_over)
        self.monitors.recover()


@asynccontextmanager
async def wired(clock: Clock) -> AsyncIterator[Rooms]:
    async with AsyncExitStack() as stack:
        events = Events()
        store = Store(Path(paths.database_file()), events)
        stack.callback(store.close)
        config = Config(Path(paths.config_file()), lambda text: store.pop_up(Popup("error", text)))
        children = Children()
        await children.start()
        stack.push_async_callback(children.close)

        transcripts = Transcripts(store, clock.now)
        services = Services(
            store,
            config,
            Projects(store, config, os.environ),
            Providers(config, children),
            Catalog(events),
            transcripts,
            Questions(store, transcripts, events),
        )
        turns = Turns(services)
        machinery = Machinery(services, Chats(services), turns, children, clock)
        runner = Runner(machinery, events)
        jobs = Jobs(machinery, runner, events)
        monitors = Monitors(machinery, runner, events)
        turns.toolbox = JobTools(machinery, jobs, runner)
        dispatcher = Dispatcher(machinery, jobs)
        # They close last to first: what starts work goes before what does it.
        for part in (services.catalog, turns, runner, monitors, dispatcher):
            stack.push_async_callback(part.close)

        core = Core(events, services, machinery, jobs, dispatcher, clock.now())
        yield Rooms(core, runner, monitors, Scheduler(machinery, runner, events))
