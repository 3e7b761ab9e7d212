"""What every run works with."""

from attrs import define, field

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.services import Services
from kanna_ls.chats.turns import Turns
from kanna_ls.config import JobSettings
from kanna_ls.jobs.cards import Cards
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.delivery import Delivery
from kanna_ls.jobs.ledger import Ledger
from kanna_ls.jobs.slots import Slots
from kanna_ls.processes import Children

# So that a thousand triggers due at midnight are not a thousand processes.
TRIGGERS_AT_ONCE = 32


@define
class Machinery:
    services: Services
    chats: Chats
    turns: Turns
    children: Children
    clock: Clock
    cards: Cards = field(init=False)
    ledger: Ledger = field(init=False)
    delivery: Delivery = field(init=False)
    agent_slots: Slots = field(init=False)
    trigger_slots: Slots = field(init=False)
    # By chat: the inline run that has it next.
    reserved: dict[str, str] = field(init=False, factory=dict)

    def __attrs_post_init__(self) -> None:
        self.cards = Cards(self.services)
        self.ledger = Ledger(self.services, self.clock, self.cards)
        self.delivery = Delivery(self.services, self.cards)
        self.agent_slots = Slots(lambda: self.settings.slots)
        self.trigger_slots = Slots(lambda: TRIGGERS_AT_ONCE)

    @property
    def settings(self) -> JobSettings:
        return self.services.config.settings.jobs
