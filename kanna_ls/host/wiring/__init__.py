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
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.clock import Clock
from kanna_ls.model.popup import Popup
from kanna_ls.processes import Children
from kanna_ls.projects.projects import Projects
from kanna_ls.sandbox import Sandboxes
from kanna_ls.store.store import Store


@asynccontextmanager
async def wired(clock: Clock, *, handed_over: bool = False) -> AsyncIterator[Parts]:
    async with AsyncExitStack() as stack:
        parts = Parts(stack, handed_over=handed_over)
        parts.by_type[Clock] = clock
        events = parts.add(Events())
        store = parts.add(Store(Path(paths.database_file()), events))
        stack.callback(store.close)
        config = Config(Path(paths.config_file()), lambda text: store.pop_up(Popup("error", text)))
        parts.add(config)
        children = parts.add(Children())
        await children.start()
        parts.on_close(children.close)
        parts.add(Projects(store, config, os.environ))
        parts.add(Sandboxes(children, config))
        parts.add(Providers(config, children))
        parts.on_close(parts.add(Catalog(events)).close)
        for room in (changes, chats, results, jobs, server):
            room.wire(parts, clock)
        parts.tidyings.append(store.shrink)
        yield parts
