"""Whose text from a forge may reach an agent: a writer's, and what the user has approved."""

import hashlib
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from kanna_ls.chats.questions import Questions
from kanna_ls.events import (
    ENTRY_SAVED,
    JOB_CHANGED,
    TEXT_VETTED,
    listens,
)
from kanna_ls.forges.base import Refused
from kanna_ls.forges.forge import Forge
from kanna_ls.jobs.policy import traits
from kanna_ls.jobs.policy.follow_ups import has_run_its_course
from kanna_ls.model.chat import Entry, Question, QuestionEntry
from kanna_ls.model.job import Job
from kanna_ls.model.turn import Choice, QuestionItem
from kanna_ls.store.store import Store

APPROVE, IGNORE = "Approve", "Ignore"
_CHOICES = (
    Choice(APPROVE, "The agent gets exactly this text"),
    Choice(IGNORE, "No agent gets it"),
)


def _id_for(*parts: str) -> str:
    return f"entry-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}"


class Vetting:
    def __init__(self, store: Store, questions: Questions) -> None:
        self._store = store
        self._questions = questions
        # By job: how many of its questions this host has seen answered.
        self.answers = Counter[str]()

    @listens(ENTRY_SAVED)
    def _entry_saved(self, entry: Entry) -> None:
        if isinstance(entry, QuestionEntry) and entry.question.answers and entry.question.job_id:
            self.answers[entry.question.job_id] += 1
            self._store.announce(TEXT_VETTED, entry.question.job_id)

    @listens(JOB_CHANGED)
    def _job_changed(self, job: Job) -> None:
        # Only the pull requests of a job that has run its course are still followed up.
        if job.ended and traits.options_of(job).is_isolated:
            self.withdraw(job.id, lambda key: key[0] == "#" or not has_run_its_course(job))

    async def is_writer(self, forge: Forge, login: str) -> bool | None:
        """None if the forge will not tell. The user counts also where they only have a fork."""
        with suppress(Refused):  # The token of a CI job is no user's.
            if login == await forge.user():
                return True
        return await forge.is_writer(login)

    async def is_approved(self, job: Job, key: str, about: str, text: str) -> bool:
        """Whether the user has approved this very text. If it is new to them, they are asked."""
        # The question is the record: its id follows from the text, so an edit needs a new one.
        entry_id = _id_for(job.id, key, about, text)
        while isinstance(entry := self._store.entries.find(entry_id), QuestionEntry):
            if entry.question.state == "withdrawn":  # The text was gone, and has come back.
                entry_id = _id_for(entry_id)
                continue
            return APPROVE in entry.question.answers.get(key, ())
        item = QuestionItem(key, f"{about}\n\n{text}", _CHOICES)

        def ask() -> None:
            self.withdraw(job.id, lambda other: other == key)
            self._questions.post(
                job.chat_id, Question("choice", (item,), job_id=job.id), None, entry_id
            )

        await self._store.write(ask)
        return False

    def withdraw(self, job_id: str, is_outdated: Callable[[str], bool]) -> None:
        for entry in self._questions.open():
            if entry.question.job_id == job_id and is_outdated(entry.question.items[0].id):
                self._questions.withdraw(entry.id)
