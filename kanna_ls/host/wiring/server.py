"""The server, and what it hands messages and files to."""

from functools import partial

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.dispatch import Dispatcher
from kanna_ls.events import Events
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.files.reconcile import FileJobs
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.results.job_status import JobStatus
from kanna_ls.jobs.service import Jobs
from kanna_ls.processes import ProcessRunner
from kanna_ls.projects.projects import Projects
from kanna_ls.server import handlers
from kanna_ls.server.client import Client
from kanna_ls.server.clients import Clients
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.diagnostics import Diagnostics
from kanna_ls.server.documents.file_actions import FileActions
from kanna_ls.server.documents.file_status import FileStatus
from kanna_ls.server.documents.refresh import DocumentRefresher
from kanna_ls.server.documents.setting_actions import SettingActions
from kanna_ls.server.plain_lsp_progress import PlainLspProgress
from kanna_ls.server.popups import Popups
from kanna_ls.server.routes import Router
from kanna_ls.server.server import Server
from kanna_ls.server.shutdown import ShutdownSignal
from kanna_ls.server.views.jobs import JobViews
from kanna_ls.store.store import Store


def wire(container: Container, clock: Clock) -> None:
    store, config, events = container[Store], container[Config], container[Events]
    projects, providers, catalog = container[Projects], container[Providers], container[Catalog]
    transcripts, chats, jobs = container[Transcripts], container[Chats], container[Jobs]
    container.add(FileJobs(store, projects, chats, jobs))
    dispatcher = Dispatcher(store, transcripts, chats, container[Turns], projects, providers, jobs)
    container.on_close(container.add(dispatcher).close)

    clients = container.add(Clients())
    container.add(ShutdownSignal(clock.now()))
    container.add(JobViews(store, config, clock, container[JobStatus]))
    context = container.add(
        DocumentContext(store, config, clock, catalog, providers, container[JobStatus])
    )
    status = FileStatus(store, container[Questions], context)
    container.add(FileActions(store, status, SettingActions(providers, context), container[Inbox]))
    diagnostics = container.add(Diagnostics(store, context, status))
    container.on_close(
        container.add(Popups(store, projects, container[ProcessRunner], clients, events)).close
    )
    DocumentRefresher(catalog, diagnostics, clients, events)
    PlainLspProgress(store, clients, events)
    handlers.load()
    router = Router(store, events, container.by_type)
    container.add(Server(clients, router, partial(Client, projects, catalog, transcripts)))
