"""What can be done in a `.kanna` file, as code actions and as lenses."""

from collections.abc import Iterator
from itertools import islice, product

from attrs import evolve
from lsprotocol import types

from kanna_ls.composer import Standing, state_words
from kanna_ls.jobs import cards
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, Chat, ChatStatus, Entry
from kanna_ls.model.job import Job
from kanna_ls.model.limits import one_line
from kanna_ls.server.core import Core
from kanna_ls.server.documents import Composer
from kanna_ls.server.kanna_files import standing_of

MOST_ANSWERS = 64
_VERBS = {"plain": "Send", "unarmed": "Arm", "changed": "Update the job"}


def _of_message(opened: Composer, message: Standing) -> Iterator[Action]:
    if verb := _VERBS.get(message.state):
        yield Action(verb, actions.SEND_BLOCK, {"uri": opened.uri, "block": message.key})
    if message.job:
        yield from cards.controls(message.job)


def _of_orphans(orphans: list[Job]) -> Iterator[Action]:
    for job in orphans:
        yield evolve(actions.on_job(actions.REMOVE, job.id), title=f"Remove {job.id}")


def _waiting(core: Core, chat: Chat) -> Iterator[Entry]:
    """The open questions of the file's chat, and of the chats that its jobs have spawned."""
    job_ids = {job.id for job in core.store.jobs.of_chat(chat.id)}
    for entry in core.services.questions.open():
        asker = core.store.chats.find(entry.chat_id)
        if asker and (asker.id == chat.id or asker.job_id in job_ids):
            yield entry


def _answers(entry: Entry) -> Iterator[Action]:
    """One button for each way to answer all the items."""
    assert entry.question is not None
    items = entry.question.items
    about = one_line(items[0].text, 60)
    for choices in islice(product(*(item.choices for item in items)), MOST_ANSWERS):
        labels = [choice.label for choice in choices]
        answers = {item.id: [label] for item, label in zip(items, labels, strict=True)}
        yield actions.answer(f"{', '.join(labels)} — {about}", entry.chat_id, entry.id, answers)


def _urgent(core: Core, opened: Composer) -> Iterator[Action]:
    if chat := core.store.chats.find(opened.chat_id or ""):
        for entry in _waiting(core, chat):
            yield from _answers(entry)


def _of_chat(core: Core, opened: Composer) -> Iterator[Action]:
    if chat := core.store.chats.find(opened.chat_id or ""):
        yield evolve(actions.show_chat(chat.id), title="Show the chat")
        if chat.status is not ChatStatus.IDLE:
            yield Action("Stop the turn", actions.CANCEL, {"chatId": chat.id})


def at_lines(core: Core, opened: Composer, lines: types.Range) -> Iterator[Action]:
    found = standing_of(core, opened.file or "", opened.document)
    yield from _urgent(core, opened)
    # Helix's cursor is a selection, which ends on the next line when it is on a line end.
    start = types.Range(lines.start, lines.start)
    for message in found.messages:
        if opened.positions.meets(message.section, start):
            yield from _of_message(opened, message)
            break
    yield from _of_orphans(found.orphans)
    yield from _of_chat(core, opened)


def lenses(core: Core, opened: Composer) -> Iterator[tuple[int, Action]]:
    """Each with the offset that it stands above."""
    found = standing_of(core, opened.file or "", opened.document)
    around = opened.surroundings(core)
    for message in found.messages:
        for action in _of_message(opened, message):
            if action.command == actions.SHOW_RUNS and message.job:
                action = evolve(action, title=f"Show runs ({state_words(message.job, around)})")
            yield message.span.start, action
    for action in (*_urgent(core, opened), *_of_orphans(found.orphans), *_of_chat(core, opened)):
        yield 0, action
