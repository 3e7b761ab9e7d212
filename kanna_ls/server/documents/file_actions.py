"""What can be done in a `.kanna` file, as code actions and as lenses."""

from collections.abc import Collection, Iterator
from itertools import combinations, islice, product
from math import prod

from attrs import Factory, define, evolve
from lsprotocol import types

from kanna_ls.catalog.listing import Listing
from kanna_ls.composer.explain import MOST_MARKED
from kanna_ls.composer.messages import state_words
from kanna_ls.dispatch.choices import CommandChoices
from kanna_ls.jobs.files.matching import BlockStatus
from kanna_ls.jobs.results import buttons
from kanna_ls.jobs.results.inbox.messages import summary
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, Chat, ChatStatus, QuestionEntry
from kanna_ls.model.command import SETTINGS
from kanna_ls.model.inbox import InboxKind
from kanna_ls.model.job import Job
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Answers, QuestionItem
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.server.views import changes
from kanna_ls.store.store import Store
from kanna_ls.syntax.chat_commands import DEFAULT

MOST_MODELS = 13  # with the default
MOST_ITEMS = 10
_VERBS = {"plain": "Send", "unarmed": "Arm", "changed": "Update the job"}
MOST_ANSWERS = 64


@define(eq=False, repr=False)
class FileActions:
    _store: Store
    _context: DocumentContext
    _choices: CommandChoices
    _inbox: Inbox
    # The question that is being answered item by item, and the answers so far.
    _chosen: dict[str, Answers] = Factory(dict)

    def remember(self, entry_id: str, answers: Answers) -> None:
        self._chosen = {entry_id: answers}

    def at_lines(self, opened: OpenDocument, lines: types.Range) -> Iterator[Action]:
        found = self._context.composer_context(opened).compare(opened.document)
        yield from self._answers(opened)
        # Helix's cursor is a selection, which ends on the next line when it is on a line end.
        start = types.Range(lines.start, lines.start)
        here = next(iter(found.between(*opened.positions.whole_lines(start))), None)
        typed = here.text if here and here.state == "plain" else None
        if here:
            yield from self._of_message(opened, here)
        yield from _of_orphans(found.orphans)
        yield from self._of_chat(opened)
        yield from changes.menu(self._store, opened.project or "", opened.chat_id, typed)
        yield from self._of_inbox(opened)
        if typed and (chat := self._store.chats.find(opened.chat_id or "")):
            yield from self._settings(opened, chat)

    def lenses(self, opened: OpenDocument) -> Iterator[tuple[int, Action]]:
        """Yield each lens with the offset that it stands above."""
        composing = self._context.composer_context(opened)
        found = composing.compare(opened.document)
        for message in found.messages[:MOST_MARKED]:
            for action in self._of_message(opened, message):
                if action.command == actions.SHOW_RUNS and message.job:
                    state = state_words(message.job, composing)
                    action = evolve(action, title=f"Show runs ({state})")
                yield message.span.start, action
        # A second click on a lens would meet the next approval. A menu has to be opened again.
        answers = self._answers(opened, ("choice",))
        for action in (*answers, *_of_orphans(found.orphans), *self._of_chat(opened)):
            yield 0, action
        for action in islice(self._of_inbox(opened), 1):
            yield 0, action

    def _of_message(self, opened: OpenDocument, message: BlockStatus) -> Iterator[Action]:
        if verb := _VERBS.get(message.state):
            yield Action(verb, actions.SEND_BLOCK, {"uri": opened.uri, "block": message.key})
        if message.job:
            yield from buttons.in_list(message.job)
            yield from self._of_last_run(message.job)

    def _of_last_run(self, job: Job) -> Iterator[Action]:
        """Offer to show and stop the last run, unless it is in the file's own chat."""
        if (run := self._store.runs.last_of(job)) and run.chat_id != job.chat_id:
            yield evolve(actions.show_chat(run.chat_id), title="Show the last run's chat")
            if run.message_id and run.status.is_live:
                yield actions.cancel("Stop the run", run.chat_id, run.message_id)

    def _answers(self, opened: OpenDocument, types: Collection[str] = ()) -> Iterator[Action]:
        """Yield the answers to the open questions, or only to those of these types."""
        for entry in self._context.open_questions(opened):
            if not types or entry.question.type in types:
                yield from ways_to_answer(entry, self._chosen.get(entry.id, {}))

    def _of_inbox(self, opened: OpenDocument) -> Iterator[Action]:
        """Offer the inbox's page, and then each item's own buttons, since a page can hold none."""
        if not (items := self._inbox.items(opened.project)):
            return
        scope = {"project": opened.project}
        yield Action(f"Show the inbox ({summary(items)})", actions.SHOW_INBOX, scope)
        answered_above = {entry.id for entry in self._context.open_questions(opened)}
        for item in items[:MOST_ITEMS]:
            # Open changes have their buttons already.
            if item.entry_id not in answered_above and item.kind is not InboxKind.CHANGE:
                view = self._inbox.word(item)
                about = one_line(view.text, 70)
                for button in view.actions:
                    yield evolve(button, title=f"Inbox: {button.title} — {about}")
        if len(items) > 1:
            yield Action("Inbox: Dismiss all", actions.DISMISS, scope)

    def _of_chat(self, opened: OpenDocument) -> Iterator[Action]:
        if chat := self._store.chats.find(opened.chat_id or ""):
            yield evolve(actions.show_chat(chat.id), title="Show the chat")
            if chat.status is not ChatStatus.IDLE:
                yield Action("Stop the turn", actions.CANCEL, {"chatId": chat.id})

    def _settings(self, opened: OpenDocument, chat: Chat) -> Iterator[Action]:
        for setting in SETTINGS:
            choices = self._choices.of(setting, chat, Listing())
            for value in islice(choices.values, MOST_MODELS if setting == "model" else None):
                if value != choices.current:
                    given = "" if value == DEFAULT else value
                    title = f"Set the chat's {setting} to {one_line(given, 60) or 'the default'}"
                    yield Action(title, actions.CONFIGURE, {"uri": opened.uri, setting: given})
        if not self._choices.models.get(chat.provider):
            yield Action("List the chat's models", actions.CONFIGURE, {"uri": opened.uri})


def _of_orphans(orphans: list[Job]) -> Iterator[Action]:
    for job in orphans[:MOST_MARKED]:
        yield evolve(actions.on_job(actions.REMOVE, job.id), title=f"Remove {job.id}")


def ways_to_answer(entry: QuestionEntry, chosen: Answers) -> Iterator[Action]:
    """A button for each way to answer all the items. Where those are too many, item by item.

    `chosen` has the items that have been answered that way.
    """
    left = [item for item in entry.question.items if item.id not in chosen]
    picks = [list(islice(_picks(item), MOST_ANSWERS)) for item in left]
    if not left:
        return
    about = one_line(left[0].text, 60)
    is_last_step = prod(map(len, picks)) <= MOST_ANSWERS
    for way in product(*(picks if is_last_step else picks[:1])):
        title = f"{', '.join(' + '.join(labels) for labels in way)} — {about}"
        answers = chosen | {item.id: labels for item, labels in zip(left, way, strict=False)}
        button = actions.answer(title, entry.chat_id, entry.id, answers)
        yield button if is_last_step else Action(title, actions.CHOOSE, button.argument)
    if chosen:
        start = {"chatId": entry.chat_id, "entryId": entry.id, "answers": {}}
        yield Action("Answer from the start", actions.CHOOSE, start)


def _picks(item: QuestionItem) -> Iterator[list[str]]:
    labels = [choice.label for choice in item.choices]
    for size in range(1, (len(labels) if item.multi_select else 1) + 1):
        yield from map(list, combinations(labels, size))
