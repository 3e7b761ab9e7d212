"""The connected clients: what each can do and has open, and notifying several at once."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from kanna_ls import __version__
from kanna_ls.catalog.catalog import Catalog
from kanna_ls.jobs.clock import Clock
from kanna_ls.jobs.zones import Zones, with_zone
from kanna_ls.model.errors import UserError
from kanna_ls.projects.projects import Project, Projects
from kanna_ls.server import codec
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.server.documents.positions import is_within, path_of
from kanna_ls.server.framing import Outbox
from kanna_ls.server.protocol import Protocol
from kanna_ls.tasks import Tasks


class Client(LanguageServer):
    protocol: Protocol

    def __init__(
        self,
        projects: Projects,
        catalog: Catalog,
        clock: Clock,
        environment: Mapping[str, str],
        outbox: Outbox,
    ) -> None:
        super().__init__(
            "kanna-ls",
            __version__,
            types.TextDocumentSyncKind.Full,
            protocol_cls=Protocol,
            converter_factory=lambda: codec.CONVERTER,
        )
        self._projects = projects
        self._catalog = catalog
        self._clock = clock
        self._relay_environment = environment
        self.environment: Mapping[str, str] = with_zone(environment, None, clock.zone().name)
        self.outbox = self.protocol.outbox = outbox
        # What it declared as `experimental.kanna`. None for a plain LSP client.
        self.kanna: Mapping[str, Any] | None = None
        self.editor_name = ""
        self.is_ready = False
        # Its folders, by their real path, as it names them.
        self.roots: dict[str, str] = {}
        self.open_chats: set[str] = set()
        self.documents: dict[str, OpenDocument] = {}
        # The findings that it has been sent, by project and then by URI.
        self.findings: dict[str, dict[str, list[types.Diagnostic]]] = {}
        self.tasks = Tasks()
        # The projects whose commands it has the catalog watch.
        self.watched: set[str] = set()

    @property
    def is_native(self) -> bool:
        return self.kanna is not None

    @property
    def zones(self) -> Zones:
        return Zones.of(self.environment, self._clock)

    def set_zone(self, name: str) -> None:
        """Take the time zone that the client declares for its user."""
        self.environment = with_zone(self._relay_environment, name, self._clock.zone().name)

    @property
    def shows_popups(self) -> bool:
        return self.is_ready and (self.kanna or {}).get("popups") is not False

    @property
    def position_encoding(self) -> str:
        return self.workspace.position_encoding or types.PositionEncodingKind.Utf16

    def capability(self, path: str) -> Any:
        """What it has declared at a dotted path, or None."""
        found: object = self.client_capabilities
        for name in path.split("."):
            found = getattr(found, name, None)
        return found

    def can(self, capability: str) -> bool:
        return bool(self.capability(capability))

    def lacks(self, capability: str) -> bool:
        """Whether a plain editor lacks this. A script that declares no features lacks none."""
        features = ("synchronization", "completion", "code_action")
        is_editor = any(self.can(f"text_document.{each}") for each in features)
        return is_editor and not (self.is_native or self.can(capability))

    def notify(self, method: str, params: object) -> None:
        self.outbox.write(codec.notification(method, params))

    async def ask(self, method: str, params: object = None) -> dict[str, object] | None:
        """Send a request, and return the fields of its result. None if the client refuses."""
        try:
            result = await asyncio.wrap_future(self.protocol.send_request(method, params))
        except JsonRpcException:
            return None
        return result if isinstance(result, dict) else {}

    def find_roots(self) -> None:
        uris = [folder.uri for folder in self.workspace.folders.values()]
        folders = filter(None, map(path_of, uris or [self.workspace.root_uri or ""]))
        self.roots = {os.path.realpath(folder): folder for folder in folders}
        for root in self.roots:
            self.offer_environment(root)

    def works_in(self, project: str) -> bool:
        """Whether its folders overlap the project. One that names none may be working anywhere."""
        near = (is_within(project, root) or is_within(root, project) for root in self.roots)
        return not self.roots or any(near)

    def offer_environment(self, project: str) -> None:
        """Offer its environment to a project that it works in, and to no other."""
        if self.works_in(project):
            self._projects.offer_environment(project, self.environment)

    async def look(self, project: str) -> Project:
        """The project as it would be if this client sent something."""
        return await self._projects.look(project, self.environment)

    async def list_commands(self, project: str) -> None:
        """Read the project's commands afresh. The catalog announces any change."""
        with suppress(UserError):  # a folder that has gone has none, and sending says so
            await self._catalog.commands(await self.look(project))

    def watch_commands(self, project: str) -> None:
        if project not in self.watched:
            self.watched.add(project)
            self._catalog.watch(Path(project))

    async def release(self) -> None:
        """Release its requests and watches."""
        self.is_ready = False
        self.protocol.cancel_requests()
        for project in self.watched:
            self._catalog.unwatch(Path(project))
        await self.tasks.cancel()


class Clients(list[Client]):
    """The clients in the order of connecting. `params` is called once, if somebody listens."""

    def notify_all(self, method: str, params: Callable[[], object]) -> None:
        _notify_each((each for each in self if each.is_native), method, params)

    def has_open(self, chat_id: str) -> bool:
        return any(chat_id in each.open_chats for each in self)

    def notify_readers(self, chat_id: str, method: str, params: Callable[[], object]) -> None:
        _notify_each((each for each in self if chat_id in each.open_chats), method, params)


def _notify_each(clients: Iterable[Client], method: str, params: Callable[[], object]) -> None:
    data = b""
    for client in clients:
        data = data or codec.notification(method, params())
        client.outbox.write(data)
