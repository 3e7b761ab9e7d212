"""What can be done in a `.kanna` file, as code actions and as lenses."""

from collections.abc import Iterator
from itertools import islice, product

from attrs import evolve
from lsprotocol import types

from kanna_ls.composer import Standing, state_words
from kanna_ls.jobs import cards
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, ChatStatus, Entry
from kanna_ls.model.job import Job
from kanna_ls.model.limits import one_line
from kanna_ls.server.core import Core
from kanna_ls.server.documents import Composer
from kanna_ls.server.kanna_files import open_questions, standing_of

MOST_ANSWERS = 64
_VERBS = {"plain": "Send", "unarmed": "Arm", "changed": "Update the job"}


def _of_message(opened: Composer, message: Standing) -> Iterator[Action]:
    if verb := _VERBS.get(message.state):
        yield Action(verb, actions.SEND_BLOCK, {"uri": opened.uri, "block": message.key})
    if message.job:
        yield from cards.controls(message.job)
        yield from _of_last_run(message.job)


def _of_last_run(job: Job) -> Iterator[Action]:
    """A run in the file's own chat is shown and stopped with that chat."""
    if (run := job.last_run) and run.chat_id != job.chat_id:
        yield evolve(actions.show_chat(run.chat_id), title="Show the last run's chat")
        if run.message_id and run.status.is_live:
            yield actions.cancel("Stop the run", run.chat_id, run.message_id)


def _of_orphans(orphans: list[Job]) -> Iterator[Action]:
    for job in orphans:
        yield evolve(actions.on_job(actions.REMOVE, job.id), title=f"Remove {job.id}")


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
    for entry in open_questions(core, opened.chat_id):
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
