"""The state of a `.kanna` file as diagnostics: all that some editors let a server keep current."""

from collections.abc import Iterator

from kanna_ls.composer import Diagnostic, state_words
from kanna_ls.model.limits import one_line
from kanna_ls.server.client import Client
from kanna_ls.server.documents import Composer
from kanna_ls.server.kanna_files import open_questions, standing_of
from kanna_ls.syntax.words import Span


def keeps_old_hints(client: Client, opened: Composer) -> bool:
    """Helix and eglot ask for hints only after an edit, so "not armed" would outlast arming."""
    return (
        opened.file is not None
        and client.can("text_document.inlay_hint")
        and not client.can("workspace.inlay_hint.refresh_support")
    )


def notes(client: Client, opened: Composer) -> Iterator[Diagnostic]:
    core = client.core
    if opened.file and not client.is_native:
        # A pop-up is gone with the next key, and the question is not.
        first_line = Span(0, len(opened.document.text.partition("\n")[0].rstrip()))
        for entry in open_questions(core, opened.chat_id):
            text = f"waiting for your answer, in the code actions: {one_line(entry.text, 160)}"
            yield Diagnostic(first_line, "warning", text)
    if opened.file and keeps_old_hints(client, opened):
        around = opened.surroundings(core)
        for message in standing_of(core, opened.file, opened.document).messages:
            if message.state == "armed" and message.job:
                command = Span(message.span.start, message.span.start + len("/cron"))
                yield Diagnostic(command, "hint", state_words(message.job, around))
