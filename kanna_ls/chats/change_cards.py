"""Each change has one card, in the chat that made it, which follows what becomes of it."""

from attrs import evolve

from kanna_ls.changes import messages
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.model.change import Change
from kanna_ls.model.chat import ChangeEntry
from kanna_ls.store.store import Store


def _card_id(change_id: str) -> str:
    return f"entry-{change_id}"


def draw(store: Store, transcripts: Transcripts, change: Change) -> None:
    origin, text, actions = change.origin, messages.text(change), messages.actions(change)
    if card := store.entries.find(_card_id(change.id)):
        if (card.text, card.actions) != (text, actions):
            transcripts.save(evolve(card, text=text, actions=actions))
    elif store.chats.find(origin.chat_id):
        new = ChangeEntry(
            origin.chat_id, text, actions=actions, reply_to=origin.reply_to, change_id=change.id
        )
        transcripts.add(evolve(new, id=_card_id(change.id)))


def disarm(store: Store, transcripts: Transcripts, change_id: str) -> None:
    """Take the buttons off the card of a change that is no longer kept."""
    if card := store.entries.find(_card_id(change_id)):
        transcripts.save(evolve(card, actions=()))
