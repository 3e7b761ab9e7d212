"""Where the results of runs go."""

from kanna_ls.chats.transcript import Transcripts
from kanna_ls.config import Config
from kanna_ls.events import Events
from kanna_ls.host.wiring.container import Container
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.results.delivery import Delivery
from kanna_ls.jobs.results.inbox.alerts import Alerts
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.jobs.results.notifier import Notifier
from kanna_ls.jobs.results.webhooks.service import Webhooks
from kanna_ls.projects.projects import Projects
from kanna_ls.store.store import Store


def wire(container: Container, clock: Clock) -> None:
    store, config, events = container[Store], container[Config], container[Events]
    inbox = container.add(Inbox(store, config, clock.now, events))
    container.add(Alerts(store, container[Transcripts], inbox, clock.now, events))
    container.add(Notifier(store, container[Transcripts], inbox))
    webhooks = Webhooks(store, config, container[Projects], inbox, events)
    container.on_close(webhooks.close)
    container.add(Delivery(store, webhooks))
