"""A composer or a `.kanna` file that a client has open."""

import asyncio
from collections.abc import Callable
from functools import cached_property

from attrs import Factory, define, frozen

from kanna_ls.composer.diagnostics import DiagnosticCache
from kanna_ls.jobs.zones import Zones
from kanna_ls.server.documents.positions import Positions
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.message import CronManage, CronUpdate
from kanna_ls.syntax.slash import slash_word

# A longer text may take long enough to hold up other clients, so a thread analyses it.
QUICK_CHARS = 2_000


@frozen
class TextVersion:
    """One version of a document."""

    document: Document
    version: int
    encoding: str

    @cached_property
    def positions(self) -> Positions:
        return Positions(self.document.text, self.encoding)

    @property
    def is_long(self) -> bool:
        text = self.document.text
        return len(text) > QUICK_CHARS and (self.document.is_file or slash_word(text) is not None)


@define
class OpenDocument:
    uri: str
    # The zones of its client, as they are when it is asked.
    zones: Callable[[], Zones]
    project: str | None = None
    chat_id: str | None = None
    # A `.kanna` file's real path. A draft has none.
    file: str | None = None
    text: TextVersion = Factory(lambda: TextVersion(Document(""), 0, "utf-16"))
    diagnostic_cache: DiagnosticCache = Factory(DiagnosticCache)
    # Held while a thread analyses it, so that the edits made meanwhile get one analysis.
    analysing: asyncio.Lock = Factory(asyncio.Lock)
    awaits_diagnostics: bool = False
    # The project's files, as listed when the latest `@` was typed.
    project_files: list[str] | None = None

    def set_text(self, text: str, version: int, encoding: str) -> None:
        is_file = not self.uri.startswith("kanna:")
        self.text = TextVersion(Document(text, is_file, self.document.parsed), version, encoding)

    @property
    def document(self) -> Document:
        return self.text.document

    @property
    def positions(self) -> Positions:
        return self.text.positions

    @property
    def version(self) -> int:
        return self.text.version

    @property
    def names_job(self) -> bool:
        return not self.text.is_long and any(
            isinstance(part.message, CronManage | CronUpdate) for part in self.document.parts
        )
