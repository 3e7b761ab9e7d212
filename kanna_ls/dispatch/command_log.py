"""Storing a message that the host carries out itself, with its reply, its error or its question."""

from collections.abc import Sequence

from attrs import evolve, frozen

from kanna_ls.agents.interface import Attachment
from kanna_ls.chats import attachments
from kanna_ls.chats.chats import Chats
from kanna_ls.chats.questions import Questions
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.model import actions
from kanna_ls.model.chat import Correction, CronErrorEntry, Entry, Question, TurnState, UserEntry
from kanna_ls.model.limits import clip
from kanna_ls.store.store import Store
from kanna_ls.syntax.errors import CronError
from kanna_ls.syntax.task_line import is_task

SHOWN_LINE_CHARS = 2_000


@frozen
class CommandLog:
    _store: Store
    _transcripts: Transcripts
    _chats: Chats
    _questions: Questions

    def record(
        self,
        message: UserEntry,
        topic: str = "",
        attached: Sequence[Attachment] = (),
        state: TurnState = "completed",
    ) -> UserEntry:
        """Store a message, in the caller's transaction. `topic` names a chat that has no title."""
        self._chats.written_in(message.chat_id, topic)
        if message.seq:  # it was stored when it got its question
            return self._transcripts.save(evolve(message, state=state))
        message = attachments.keep(self._store, message, attached)
        return self._transcripts.add(evolve(message, state=state))

    def reply(self, message: UserEntry, answer: Entry) -> None:
        self._transcripts.add(evolve(answer, reply_to=message.id))

    def reject(self, message: UserEntry, error: CronError) -> UserEntry:
        with self._store.transaction():
            message = self.record(message, state="failed")
            self._transcripts.add(error_card(message, error))
        return message

    def ask(
        self,
        message: UserEntry,
        question: Question,
        topic: str = "",
        attached: Sequence[Attachment] = (),
    ) -> UserEntry:
        """Ask what a line means, which needs no model."""
        with self._store.transaction():
            message = self.record(message, topic, attached)
            self._transcripts.add(self._questions.card(message.chat_id, question, message.id))
        return message

    def withdraw_questions(self, chat_id: str) -> None:
        """Withdraw what was asked about earlier lines: the next message may be their correction."""
        for entry in self._questions.open():
            if entry.chat_id == chat_id and entry.question.is_of_line:
                self._questions.withdraw(entry.id)


def error_card(message: UserEntry, error: CronError) -> CronErrorEntry:
    line = clip(message.text.strip(), SHOWN_LINE_CHARS)
    fixes = (Correction("Use the fix", error.fix),) if error.fix else error.fixes
    ways_on = [f"{'Or' if n else 'Fix'}: {each.line}" for n, each in enumerate(fixes)]
    is_cron = not is_task(line)
    lines = [
        "Invalid /cron command" if is_cron else "The task was not started",
        line,
        error.message,
    ]
    card = CronErrorEntry(
        message.chat_id,
        "\n".join([*lines, *(ways_on or ["/cron alone shows the grammar."] * is_cron)]),
        reply_to=message.id,
        line=line,
        cause=error.message,
        fix=error.fix,
        fixes=fixes,
    )
    buttons = [
        evolve(actions.use_fix(card.chat_id, each.line, card.id), title=each.title)
        for each in fixes
    ]
    return evolve(card, actions=tuple(buttons))
