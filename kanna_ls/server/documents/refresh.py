"""Keeps diagnostics, hints and lenses current when something changes around a document."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from attrs import Factory, define
from lsprotocol import types

from kanna_ls.catalog.catalog import Catalog
from kanna_ls.events import (
    CHAT_CHANGED,
    COMMANDS_CHANGED,
    FINDINGS_CHANGED,
    JOB_CHANGED,
    TRUST_CHANGED,
    listens,
)
from kanna_ls.model.chat import Chat
from kanna_ls.model.job import Job
from kanna_ls.server.client import Client, Clients
from kanna_ls.server.documents.diagnostics import DiagnosticPublisher
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.tasks import first_of

# A burst of changes makes one refresh.
GATHER_SECONDS = 0.05
ANSWER_SECONDS = 5
_REFRESHES = {
    "workspace.inlay_hint.refresh_support": types.WORKSPACE_INLAY_HINT_REFRESH,
    "workspace.code_lens.refresh_support": types.WORKSPACE_CODE_LENS_REFRESH,
}


@define(eq=False, repr=False)
class DocumentRefresher:
    _catalog: Catalog
    _diagnostics: DiagnosticPublisher
    _clients: Clients
    _stale: dict[Client, set[str]] = Factory(dict)

    @listens(JOB_CHANGED)
    def _job_changed(self, job: Job) -> None:
        # Any prefix of an id may name the job, but only a few lines name one at all.
        # Every file of the project, since the job may have been taken over from one of them.
        self._mark(
            lambda each: (
                each.project == job.project and job.origin.file is not None
                if each.file
                else each.names_job
            )
        )

    @listens(CHAT_CHANGED)
    def _chat_changed(self, chat: Chat) -> None:
        if chat.file:
            for client in self._clients:
                for opened in client.documents.values():
                    if (opened.file, opened.project) == (chat.file, chat.project):
                        opened.chat_id = chat.id
            self._mark(lambda each: each.file == chat.file)

    @listens(COMMANDS_CHANGED)
    def _commands_changed(self, project: str) -> None:
        self._mark(lambda each: each.project == project)

    @listens(TRUST_CHANGED)
    def _trust_changed(self, project: str) -> None:
        if self._catalog.cached(Path(project)):
            for client in [each for each in self._clients if project in each.watched][:1]:
                client.tasks.start(client.list_commands(project))

    @listens(FINDINGS_CHANGED)
    def _findings_changed(self, project: str) -> None:
        for client in self._clients:
            self._diagnostics.publish_findings(client, project)

    def _mark(self, is_touched: Callable[[OpenDocument], bool]) -> None:
        for client in self._clients:
            for opened in filter(is_touched, client.documents.values()):
                if client not in self._stale:
                    self._stale[client] = set()
                    client.tasks.start(self._refresh(client))
                self._stale[client].add(opened.uri)

    async def _refresh(self, client: Client) -> None:
        try:
            await asyncio.sleep(GATHER_SECONDS)
        finally:
            uris = self._stale.pop(client)
        for uri in uris & client.documents.keys():
            self._diagnostics.publish(client, uri)
        for capability, method in _REFRESHES.items():
            if client.can(capability):
                # A client that does not answer just keeps its old hints.
                await first_of(client.ask(method), timeout=ANSWER_SECONDS)
