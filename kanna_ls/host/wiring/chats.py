"""Chats and their turns."""

from kanna_ls.agents.registry import Providers
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.changes.workplaces import Workplaces
from kanna_ls.changes.worktrees import Worktrees
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.housekeeping import Housekeeping
from kanna_ls.chats.launcher import Launcher
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.session_files import SessionFiles
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.chats.turns import Turns
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.clock import Clock
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


def wire(parts: Parts, clock: Clock) -> None:
    store, config, events = parts[Store], parts[Config], parts[Events]
    projects, providers = parts[Projects], parts[Providers]
    transcripts = parts.add(Transcripts(store, clock.now))
    questions = parts.add(Questions(store, transcripts, events))
    parts.add(Chats(store, transcripts, config, projects, providers, parts[Workplaces]))
    launcher = Launcher(projects, providers, parts[Catalog], questions, parts[Workplaces])
    turns = parts.add(Turns(store, transcripts, questions, launcher, config))
    parts.on_close(turns.close)
    parts.recoveries.append(turns.recover)
    session_files = SessionFiles(store, turns, projects, providers, parts[Worktrees])
    housekeeping = parts.add(Housekeeping(store, config, transcripts, turns, session_files, events))
    parts.on_close(housekeeping.close)
    parts.tidyings.append(housekeeping.tidy)
