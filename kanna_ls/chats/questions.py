"""Questions to the user: approvals, the agent's own, and trust."""

import asyncio
from collections.abc import Sequence

from attrs import evolve

from kanna_ls.chats.approvals import ALLOW_FOR_CHAT, DENY
from kanna_ls.chats.transcript import Transcripts
from kanna_ls.events import TRUST_CHANGED, listens
from kanna_ls.model import actions
from kanna_ls.model.chat import Question, QuestionEntry
from kanna_ls.model.errors import UserError
from kanna_ls.model.limits import MESSAGE_CHARS, one_line
from kanna_ls.model.turn import Answers, Choice, QuestionItem
from kanna_ls.projects.projects import Project
from kanna_ls.store.store import Store

TRUST, DISTRUST = "Trust", "Not now"


def trust(project: Project) -> Question:
    text = (
        f"Trust {project.folder}? It brings agent settings of its own, which can run commands as "
        f"you: {', '.join(project.own_settings[:6])}."
    )
    choices = (
        Choice(TRUST, "Load them, from now on"),
        Choice(DISTRUST, "Go on with your own settings alone"),
    )
    return Question("trust", (QuestionItem("trust", text, choices),))


def _question_text(question: Question) -> str:
    lines = []
    for item in question.items:
        lines.append(item.text)
        if question.state == "answered":
            lines.append(f"Answer: {', '.join(question.answers[item.id])}")
        elif question.state == "open" and question.type == "choice":
            lines += [f"- {each.label}: {each.description}".rstrip(": ") for each in item.choices]
    if question.reason:
        lines.append(f"Reason: {question.reason}")
    return "\n".join([*lines, "(withdrawn)"] if question.state == "withdrawn" else lines)


def _check(items: Sequence[QuestionItem], answers: Answers) -> None:
    for item in items:
        given = answers.get(item.id, [])
        labels = [choice.label for choice in item.choices]
        if not given or not all(text.strip() for text in given):
            problem = "needs an answer"
        elif len(given) > 1 and not item.multi_select:
            problem = "takes one answer"
        elif not item.free_text and not set(given) <= set(labels):
            problem = f"takes {' or '.join(labels)}"
        elif sum(map(len, given)) > MESSAGE_CHARS:
            problem = f"takes at most {MESSAGE_CHARS:,} characters"
        else:
            continue
        raise UserError("invalid", f"answers: “{one_line(item.id)}” {problem}.", field="answers")


def _check_reason(question: Question, answers: Answers, reason: str) -> None:
    if reason.strip() and not (question.type == "approval" and answers["approval"] == [DENY]):
        raise UserError("invalid", f"A reason goes only with the answer {DENY}.", field="reason")
    if len(reason) > MESSAGE_CHARS:
        message = f"A reason takes at most {MESSAGE_CHARS:,} characters."
        raise UserError("tooLarge", message, field="reason")


class Questions:
    def __init__(self, store: Store, transcripts: Transcripts) -> None:
        self._store = store
        self._transcripts = transcripts
        self._awaited: dict[str, asyncio.Future[Question]] = {}
        # Chats whose user said "not now": asking again at every turn would be nagging.
        self.declined_trust: set[str] = set()

    def card(
        self, chat_id: str, question: Question, reply_to: str | None, entry_id: str = ""
    ) -> QuestionEntry:
        """Make a question's entry, which is not stored yet."""
        entry = QuestionEntry(
            chat_id, _question_text(question), question=question, reply_to=reply_to
        )
        entry, item = evolve(entry, id=entry_id or entry.id), question.items[0]
        buttons = tuple(
            actions.answer(choice.label, chat_id, entry.id, {item.id: [choice.label]})
            for choice in (item.choices if len(question.items) == 1 else ())
        )
        return evolve(entry, actions=buttons)

    def post(
        self, chat_id: str, question: Question, reply_to: str | None, entry_id: str = ""
    ) -> QuestionEntry:
        """Ask a question that no turn waits for."""
        with self._store.transaction():
            self._transcripts.mark_unread(chat_id)
            return self._transcripts.add(self.card(chat_id, question, reply_to, entry_id))

    def expect(self, entry_id: str) -> asyncio.Future[Question]:
        answered = self._awaited[entry_id] = asyncio.Future[Question]()
        answered.add_done_callback(lambda _: self._awaited.pop(entry_id))
        return answered

    def withdraw(self, entry_id: str) -> None:
        entry = self._store.entries.find(entry_id)
        if isinstance(entry, QuestionEntry) and entry.is_unfinished:
            self._close(entry, evolve(entry.question, state="withdrawn"))

    def open(self) -> list[QuestionEntry]:
        unfinished = self._store.entries.unfinished()
        return [entry for entry in unfinished if isinstance(entry, QuestionEntry)]

    def answer(self, chat_id: str, entry_id: str, answers: Answers, reason: str = "") -> bool:
        """Store an answer, and wake whoever waits. False if the question was no longer open."""
        chat = self._store.chats.get(chat_id)
        entry = self._store.entries.find(entry_id)
        if not isinstance(entry, QuestionEntry) or entry.chat_id != chat_id:
            message = f"This chat has no question {one_line(entry_id)}."
            raise UserError("notFound", message, field="entryId")
        if entry.question.state != "open":
            return False
        _check(entry.question.items, answers)
        answers = {item.id: answers[item.id] for item in entry.question.items}
        _check_reason(entry.question, answers, reason)
        answered = evolve(entry.question, state="answered", answers=answers, reason=reason.strip())
        with self._store.transaction():
            self._close(entry, answered)
            if answered.grant and answers["approval"] == [ALLOW_FOR_CHAT]:
                grants = tuple(dict.fromkeys([*chat.grants, answered.grant]))
                self._store.chats.save(evolve(chat, grants=grants))
            if entry.question.type == "trust" and answers["trust"] == [TRUST]:
                self._store.projects.set_trusted(chat.project, True)
            elif entry.question.type == "trust":
                self.declined_trust.add(chat_id)
        if (awaited := self._awaited.get(entry_id)) and not awaited.done():
            awaited.set_result(answered)
        return True

    def _close(self, entry: QuestionEntry, question: Question) -> None:
        self._transcripts.save(
            evolve(entry, question=question, text=_question_text(question), actions=())
        )

    @listens(TRUST_CHANGED)
    def _settle_trust(self, project: str) -> None:
        """Answer the question of trust in all the project's chats, once it is given anywhere."""
        for entry in self.open() if self._store.projects.trusted(project) else ():
            chat = self._store.chats.find(entry.chat_id)
            if entry.question.type == "trust" and chat and chat.project == project:
                self.answer(chat.id, entry.id, {"trust": [TRUST]})
