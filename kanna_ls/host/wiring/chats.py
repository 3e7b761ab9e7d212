"""Chats and their turns."""

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.retention import ChatRetention
from kanna_ls.chats.session_files import SessionFiles
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turn_setup import TurnSetup
from kanna_ls.chats.turn_workspace import TurnWorkspaces
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import Clock
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store
from kanna_ls.worktrees.service import Worktrees


def wire(container: Container, clock: Clock) -> None:
    store, config, events = container[Store], container[Config], container[Events]
    projects, providers = container[Projects], container[Providers]
    transcripts = container.add(Transcripts(store, clock.now))
    questions = container.add(Questions(store, transcripts, events))
    container.add(Chats(store, transcripts, config, projects, providers))
    setup = TurnSetup(projects, providers, container[Catalog], questions, container[TurnWorkspaces])
    turns = container.add(Turns(store, transcripts, questions, setup, config))
    container.on_close(turns.close)
    container.recoveries.append(turns.recover)
    session_files = SessionFiles(store, turns, projects, providers, container[Worktrees])
    housekeeping = container.add(
        ChatRetention(store, config, transcripts, turns, session_files, events)
    )
    container.on_close(housekeeping.close)
    container.maintenance.append(housekeeping.tidy)
