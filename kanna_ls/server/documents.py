"""An open composer: where it belongs, and what it knows beyond its text."""

import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from attrs import define, field

from kanna_ls.composer import Document, Surroundings
from kanna_ls.server.core import Core
from kanna_ls.server.positions import Positions
from kanna_ls.syntax.message import CronManage, CronUpdate

OFFERED_CHATS = 30


def path_of(uri: str) -> str | None:
    """With its symlinks, as the client knows it."""
    scheme, _, rest = uri.partition(":")
    path = unquote("/" + rest.removeprefix("//").partition("/")[2], errors="surrogateescape")
    return os.path.normpath(path) if scheme == "file" and "\0" not in path else None


def is_within(path: str, folder: str) -> bool:
    return Path(path).is_relative_to(folder)


def project_of_file(core: Core, file: str, roots: Iterable[str]) -> str:
    if chat := core.store.chats.of_file(file):
        return chat.project
    for folder in Path(file).parents:
        if os.path.exists(folder / ".git"):
            return str(folder)
    around = [root for root in roots if is_within(file, root)]
    return max(around, key=len, default=os.path.dirname(file))


@define
class Composer:
    uri: str
    project: str | None = None
    chat_id: str | None = None
    # A `.kanna` file's real path. A draft has none.
    file: str | None = None
    version: int = 0
    document: Document = field(init=False)
    positions: Positions = field(init=False)

    @classmethod
    def at(cls, core: Core, uri: str, roots: Iterable[str]) -> "Composer":
        if path := path_of(uri):
            file = os.path.realpath(path)
            chat = core.store.chats.of_file(file)
            return cls(uri, project_of_file(core, file, roots), chat.id if chat else None, file)
        if uri.startswith("kanna://chat/"):
            chat = core.store.chats.find(unquote(urlsplit(uri).path[1:]))
            return cls(uri, chat.project, chat.id) if chat else cls(uri)
        query = uri.partition("?")[2]
        # VS Code encodes the whole query once more.
        named = parse_qs(query if "=" in query else unquote(query)).get("project", [])
        folders = (each for each in (*named, *roots) if os.path.isabs(each) and os.path.isdir(each))
        return cls(uri, next(map(os.path.realpath, folders), None))

    def set_text(self, text: str, version: int, encoding: str) -> None:
        self.version = version
        self.document = Document(text, is_file=not self.uri.startswith("kanna:"))
        self.positions = Positions(text, encoding)

    @property
    def names_job(self) -> bool:
        return any(
            isinstance(part.message, CronManage | CronUpdate) for part in self.document.parts
        )

    def surroundings(self, core: Core) -> Surroundings:
        services, text = core.services, self.document.text
        offers_chats = "to=" in text.lower()
        return Surroundings(
            core.now(),
            core.machinery.clock.zone().tzinfo,
            commands=services.catalog.cached(Path(self.project)) if self.project else None,
            jobs=core.store.jobs.view(),
            providers=services.providers.names(),
            models=core.models,
            webhooks=services.config.settings.webhooks,
            chats=core.store.chats.page(self.project, False, None, OFFERED_CHATS)[0]
            if offers_chats
            else None,
            file=self.file,
            chat_id=self.chat_id,
        )
