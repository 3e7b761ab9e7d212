"""The one place where the parts are made and joined: a module for each room, lowest first."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from kanna_ls import paths
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.host.wiring import changes, chats, jobs, results, server
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import Clock
from kanna_ls.model.popup import Popup
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store


@asynccontextmanager
async def wired(clock: Clock, *, handed_over: bool = False) -> AsyncIterator[Container]:
    async with AsyncExitStack() as stack:
        container = Container(stack, handed_over=handed_over)
        container.by_type[Clock] = clock
        events = container.add(Events())
        store = container.add(Store(Path(paths.database_file()), events))
        stack.callback(store.close)
        config = Config(Path(paths.config_file()), lambda text: store.pop_up(Popup("error", text)))
        container.add(config)
        processes = container.add(ProcessRunner())
        await processes.start()
        container.on_close(processes.close)
        container.add(Projects(store, config, os.environ))
        container.add(Sandboxes(processes, config))
        container.add(Providers(config, processes))
        container.on_close(container.add(Catalog(events)).close)
        for room in (changes, chats, results, jobs, server):
            room.wire(container, clock)
        container.maintenance.append(store.shrink)
        yield container
