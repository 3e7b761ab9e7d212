"""A composer or a `.kanna` file that a client has open."""

from attrs import define, field

from kanna_ls.composer import Document
from kanna_ls.server.documents.positions import Positions
from kanna_ls.syntax.message import CronManage, CronUpdate


@define
class OpenDocument:
    uri: str
    project: str | None = None
    chat_id: str | None = None
    # A `.kanna` file's real path. A draft has none.
    file: str | None = None
    version: int = 0
    document: Document = field(init=False)
    positions: Positions = field(init=False)

    def set_text(self, text: str, version: int, encoding: str) -> None:
        self.version = version
        self.document = Document(text, is_file=not self.uri.startswith("kanna:"))
        self.positions = Positions(text, encoding)

    @property
    def names_job(self) -> bool:
        return any(
            isinstance(part.message, CronManage | CronUpdate) for part in self.document.parts
        )
