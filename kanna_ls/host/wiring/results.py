"""Where the results of runs go."""

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results.announcer import Announcer
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


def wire(parts: Parts, clock: Clock) -> None:
    store = parts[Store]
    parts.add(Announcer(store, parts[Transcripts]))
    parts.add(Delivery(store, parts[Config], parts[Projects]))
