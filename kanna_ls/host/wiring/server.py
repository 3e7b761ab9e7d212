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
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.files.reconcile import FileJobs
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.results.overview import Overview
from kanna_ls.jobs.service import Jobs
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
from kanna_ls.server.documents.setting_actions import SettingActions
from kanna_ls.server.lifetime import Lifetime
from kanna_ls.server.plain_lsp_progress import PlainLspProgress
from kanna_ls.server.popups import Popups
from kanna_ls.server.routes import Router
from kanna_ls.server.server import Server
from kanna_ls.server.views.jobs import JobViews
from kanna_ls.store.store import Store


def wire(parts: Parts, clock: Clock) -> None:
    store, config, events = parts[Store], parts[Config], parts[Events]
    projects, providers, catalog = parts[Projects], parts[Providers], parts[Catalog]
    transcripts, chats, jobs = parts[Transcripts], parts[Chats], parts[Jobs]
    parts.add(FileJobs(store, projects, chats, jobs))
    dispatcher = Dispatcher(store, transcripts, chats, parts[Turns], projects, providers, jobs)
    parts.on_close(parts.add(dispatcher).close)

    clients = parts.add(Clients())
    parts.add(Lifetime(clock.now()))
    parts.add(JobViews(store, config, clock, parts[Overview]))
    context = parts.add(DocumentContext(store, config, clock, catalog, providers, parts[Overview]))
    status = FileStatus(store, parts[Questions], context)
    parts.add(FileActions(store, status, SettingActions(providers, context), parts[Inbox]))
    diagnostics = parts.add(Diagnostics(store, context, status))
    parts.on_close(parts.add(Popups(store, projects, parts[Children], clients, events)).close)
    DocumentRefresher(catalog, diagnostics, clients, events)
    PlainLspProgress(store, clients, events)
    handlers.load()
    router = Router(store, events, parts.by_type)
    parts.add(Server(clients, router, partial(Client, projects, catalog, transcripts)))
