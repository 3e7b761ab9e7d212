"""The one place where the parts are made and joined."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from kanna_ls import paths
from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.launcher import Launcher
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.dispatch import Dispatcher
from kanna_ls.events import Events
from kanna_ls.jobs.admission import Admission
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.commit import Committer
from kanna_ls.jobs.files.reconcile import FileJobs
from kanna_ls.jobs.results.announcer import Announcer
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.running.agent import AgentStep
from kanna_ls.jobs.running.course import Course
from kanna_ls.jobs.running.gate import Gates
from kanna_ls.jobs.running.runner import Runner
from kanna_ls.jobs.running.seats import Seats
from kanna_ls.jobs.service import Jobs
from kanna_ls.jobs.sources.monitors import Monitors
from kanna_ls.jobs.sources.rounds import Rounds
from kanna_ls.jobs.sources.scheduler import Scheduler
from kanna_ls.jobs.tools.toolbox import JobTools
from kanna_ls.model.popup import Popup
from kanna_ls.processes import Children
from kanna_ls.projects.projects import Projects
from kanna_ls.server import handlers
from kanna_ls.server.client import Client
from kanna_ls.server.clients import Clients
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.diagnostics import Diagnostics
from kanna_ls.server.documents.file_actions import FileActions
from kanna_ls.server.documents.file_status import FileStatus
from kanna_ls.server.documents.refresh import DocumentRefresher
from kanna_ls.server.lifetime import Lifetime
from kanna_ls.server.plain_lsp_progress import PlainLspProgress
from kanna_ls.server.popups import Popups
from kanna_ls.server.routes import Router
from kanna_ls.server.server import Server
from kanna_ls.server.views.jobs import JobViews
from kanna_ls.store.store import Store

Part = TypeVar("Part")


class Parts:
    """One object of each type. Nothing outside `host/` is ever given the collection."""

    def __init__(self) -> None:
        self.by_type: dict[type, object] = {}

    def add(self, part: Part) -> Part:
        self.by_type[type(part)] = part
        return part

    def __getitem__(self, kind: type[Part]) -> Part:
        return cast(Part, self.by_type[kind])


@asynccontextmanager
async def wired(clock: Clock) -> AsyncIterator[Parts]:
    """Parts close in the reverse order of `closes`: what starts work goes before what does it."""
    parts = Parts()
    add = parts.add
    parts.by_type[Clock] = clock
    async with AsyncExitStack() as stack:
        closes = stack.push_async_callback

        # What every room stands on.
        events = Events()
        store = add(Store(Path(paths.database_file()), events))
        stack.callback(store.close)
        config = add(
            Config(Path(paths.config_file()), lambda text: store.pop_up(Popup("error", text)))
        )
        children = add(Children())
        await children.start()
        closes(children.close)
        projects = add(Projects(store, config, os.environ))
        providers = add(Providers(config, children))
        catalog = add(Catalog(events))
        closes(catalog.close)

        # Chats.
        transcripts = add(Transcripts(store, clock.now))
        questions = add(Questions(store, transcripts, events))
        chats = add(Chats(store, transcripts, config, projects, providers))
        launcher = Launcher(projects, providers, catalog, questions)
        turns = add(Turns(store, transcripts, questions, launcher, config))
        closes(turns.close)

        # Jobs.
        committer = Committer(store, config, clock, transcripts, Announcer(store, transcripts))
        seats = Seats(store, config, turns)
        gates = Gates(children, config)
        agent = AgentStep(store, config, chats, turns, transcripts, committer, seats)
        delivery = Delivery(store, config, projects)
        course = Course(store, projects, providers, catalog, gates, agent, delivery, clock)
        runner = add(Runner(store, committer, seats, course, events))
        closes(runner.close)
        admission = Admission(store, config, projects, providers, catalog, questions)
        jobs = add(Jobs(store, config, clock, committer, admission, runner, events))
        add(Scheduler(store, clock, committer, runner, events))
        closes(add(Monitors(store, projects, children, committer, runner, events)).close)
        closes(add(Rounds(store, turns, runner, events)).close)
        turns.toolbox = JobTools(store, config, clock, jobs, runner, gates)
        file_jobs = add(FileJobs(store, projects, chats, jobs))
        closes(add(Dispatcher(store, transcripts, chats, turns, projects, providers, jobs)).close)

        # The server.
        clients = add(Clients())
        add(Lifetime(clock.now()))
        add(JobViews(store, clock))
        context = add(DocumentContext(store, config, clock, catalog, providers))
        status = FileStatus(store, questions, file_jobs, context)
        add(FileActions(store, status))
        diagnostics = add(Diagnostics(store, context, status))
        closes(add(Popups(store, projects, children, clients, events)).close)
        DocumentRefresher(catalog, diagnostics, clients, events)
        PlainLspProgress(store, clients, events)
        handlers.load()
        router = Router(store, events, parts.by_type)
        add(Server(clients, router, partial(Client, projects, catalog, transcripts)))
        yield parts


def recover(parts: Parts, *, handed_over: bool) -> None:
    """Pick up where the last host left off."""
    parts[Turns].recover()
    parts[Runner].recover(handed_over=handed_over)
    parts[Rounds].recover()
    parts[Monitors].recover()
