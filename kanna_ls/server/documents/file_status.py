"""The state of a `.kanna` file's jobs and questions, and that state as diagnostics.

Diagnostics are the only thing that Helix and eglot let a server keep current.
"""

from collections.abc import Iterator

from attrs import frozen

from kanna_ls.chats.questions import Questions
from kanna_ls.composer.diagnostics import Diagnostic
from kanna_ls.composer.messages import state_words
from kanna_ls.jobs.files.matching import FileComparison, compare_file
from kanna_ls.model.chat import QuestionEntry
from kanna_ls.model.job import Job
from kanna_ls.model.limits import one_line
from kanna_ls.server.client import Client
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.store.store import Store
from kanna_ls.syntax.words import Span


def keeps_old_hints(client: Client, opened: OpenDocument) -> bool:
    """Whether the editor asks for hints only after an edit, as Helix and eglot do."""
    return (
        opened.file is not None
        and client.can("text_document.inlay_hint")
        and not client.can("workspace.inlay_hint.refresh_support")
    )


@frozen
class FileStatus:
    _store: Store
    _questions: Questions
    _context: DocumentContext

    def comparison(self, opened: OpenDocument) -> FileComparison:
        return compare_file(opened.document, self._context.composer_context(opened).jobs_of_file())

    def words(self, opened: OpenDocument, jobs: list[Job]) -> dict[str, str]:
        """The state of each job, by its id."""
        composing = self._context.composer_context(opened)
        return {job.id: state_words(job, composing) for job in jobs}

    def open_questions(self, opened: OpenDocument) -> list[QuestionEntry]:
        """Return the open questions of the file's chat, and of the chats where its jobs run."""
        if opened.chat_id is None or not (questions := self._questions.open()):
            return []
        runs = map(self._store.runs.last_of, self._context.composer_context(opened).jobs_of_file())
        askers = {opened.chat_id, *(run.chat_id for run in runs if run and run.status.is_live)}
        return [entry for entry in questions if entry.chat_id in askers]

    def as_diagnostics(self, client: Client, opened: OpenDocument) -> Iterator[Diagnostic]:
        if opened.file and not client.is_native:
            # A pop-up is gone with the next key, and the question is not.
            first_line = Span(0, len(opened.document.text.partition("\n")[0].rstrip()))
            for entry in self.open_questions(opened):
                # A text that the user is to approve is shown whole.
                asked = entry.text if entry.question.job_id else one_line(entry.text, 160)
                text = f"waiting for your answer, in the code actions: {asked}"
                yield Diagnostic(first_line, "warning", text)
        if keeps_old_hints(client, opened):
            composing = self._context.composer_context(opened)
            for message in self.comparison(opened).messages:
                if message.state == "armed" and message.job:
                    command = Span(message.span.start, message.span.start + len("/cron"))
                    yield Diagnostic(command, "hint", state_words(message.job, composing))
