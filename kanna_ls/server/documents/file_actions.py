"""What can be done in a `.kanna` file, as code actions and as lenses."""

from collections.abc import Iterator
from itertools import islice

from attrs import evolve
from lsprotocol import types

from kanna_ls.composer.explain import MOST_MARKED
from kanna_ls.jobs.files.matching import BlockStatus
from kanna_ls.jobs.results import buttons
from kanna_ls.jobs.results.inbox.messages import summary
from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.model import actions
from kanna_ls.model.chat import Action, ChatStatus
from kanna_ls.model.job import Job
from kanna_ls.model.limits import one_line
from kanna_ls.model.turn import Answers
from kanna_ls.server.documents.answer_actions import ways_to_answer
from kanna_ls.server.documents.file_status import FileStatus
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.server.documents.setting_actions import SettingActions
from kanna_ls.server.views import changes
from kanna_ls.store.store import Store

MOST_ITEMS = 10
_VERBS = {"plain": "Send", "unarmed": "Arm", "changed": "Update the job"}


class FileActions:
    def __init__(
        self, store: Store, status: FileStatus, settings: SettingActions, inbox: Inbox
    ) -> None:
        self._store = store
        self._status = status
        self._settings = settings
        self._inbox = inbox
        # The question that is being answered item by item, and the answers so far.
        self._chosen: dict[str, Answers] = {}

    def remember(self, entry_id: str, answers: Answers) -> None:
        self._chosen = {entry_id: answers}

    def at_lines(self, opened: OpenDocument, lines: types.Range) -> Iterator[Action]:
        found = self._status.standing(opened)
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
        if typed:
            chat = self._store.chats.find(opened.chat_id or "")
            yield from self._settings.on_message(opened, chat, typed)

    def lenses(self, opened: OpenDocument) -> Iterator[tuple[int, Action]]:
        """Each with the offset that it stands above."""
        found = self._status.standing(opened)
        messages = found.messages[:MOST_MARKED]
        states = self._status.words(opened, [each.job for each in messages if each.job])
        for message in messages:
            for action in self._of_message(opened, message):
                if action.command == actions.SHOW_RUNS and message.job:
                    action = evolve(action, title=f"Show runs ({states[message.job.id]})")
                yield message.span.start, action
        for action in (*self._answers(opened), *_of_orphans(found.orphans), *self._of_chat(opened)):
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
        """A run in the file's own chat is shown and stopped with that chat."""
        if (run := self._store.runs.last_of(job)) and run.chat_id != job.chat_id:
            yield evolve(actions.show_chat(run.chat_id), title="Show the last run's chat")
            if run.message_id and run.status.is_live:
                yield actions.cancel("Stop the run", run.chat_id, run.message_id)

    def _answers(self, opened: OpenDocument) -> Iterator[Action]:
        for entry in self._status.open_questions(opened):
            yield from ways_to_answer(entry, self._chosen.get(entry.id, {}))

    def _of_inbox(self, opened: OpenDocument) -> Iterator[Action]:
        """The page first, and then each item's own buttons, since a page can hold none."""
        if not (items := self._inbox.items(opened.project)):
            return
        scope = {"project": opened.project}
        yield Action(f"Show the inbox ({summary(items)})", actions.SHOW_INBOX, scope)
        answered_above = {entry.id for entry in self._status.open_questions(opened)}
        for item in items[:MOST_ITEMS]:
            # Open changes have their buttons already.
            if item.entry_id not in answered_above and item.change_id is None:
                worded = self._inbox.word(item)
                about = one_line(worded.text, 70)
                for button in worded.actions:
                    yield evolve(button, title=f"Inbox: {button.title} — {about}")
        if len(items) > 1:
            yield Action("Inbox: Dismiss all", actions.DISMISS, scope)

    def _of_chat(self, opened: OpenDocument) -> Iterator[Action]:
        if chat := self._store.chats.find(opened.chat_id or ""):
            yield evolve(actions.show_chat(chat.id), title="Show the chat")
            if chat.status is not ChatStatus.IDLE:
                yield Action("Stop the turn", actions.CANCEL, {"chatId": chat.id})


def _of_orphans(orphans: list[Job]) -> Iterator[Action]:
    for job in orphans[:MOST_MARKED]:
        yield evolve(actions.on_job(actions.REMOVE, job.id), title=f"Remove {job.id}")
