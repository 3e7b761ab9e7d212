"""Where the results of runs go."""

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.host.wiring.parts import Parts
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results.announcer import Announcer
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.results.inbox.alerts import Alerts
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.results.webhooks.service import Webhooks
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


def wire(parts: Parts, clock: Clock) -> None:
    store, config, events = parts[Store], parts[Config], parts[Events]
    inbox = parts.add(Inbox(store, config, clock.now, events))
    parts.add(Alerts(store, parts[Transcripts], inbox, clock.now, events))
    parts.add(Announcer(store, parts[Transcripts], inbox))
    webhooks = Webhooks(store, config, parts[Projects], inbox, events)
    parts.on_close(webhooks.close)
    parts.add(Delivery(store, webhooks))
