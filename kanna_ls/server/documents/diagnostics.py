"""What a client is shown in its documents: a composer's faults, and the findings of jobs."""

import asyncio
from collections.abc import Mapping
from itertools import islice

from attrs import evolve
from lsprotocol import types

from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.diagnostics import Diagnostic, DiagnosticCache, faults
from kanna_ls.model.job import Finding
from kanna_ls.server.client import Client
from kanna_ls.server.documents import findings
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.file_status import FileStatus
from kanna_ls.server.documents.findings import SEVERITIES, SOURCE
from kanna_ls.server.documents.open_document import OpenDocument, Text
from kanna_ls.store.store import Store

MOST_FAULTS = 200


def of_fault(fault: Diagnostic, opened: OpenDocument) -> types.Diagnostic:
    return types.Diagnostic(
        range=opened.positions.range(fault.span),
        message=fault.message,
        severity=SEVERITIES[fault.severity],
        source=SOURCE,
    )


def findings_in(client: Client, uri: str) -> list[types.Diagnostic]:
    return [each for files in client.findings.values() for each in files.get(uri, ())]


def _faults(text: Text, around: ComposerContext, known: DiagnosticCache) -> list[Diagnostic]:
    _ = text.positions  # kept with the text, for whoever sends these
    found = list(islice(faults(text.document, around, known), MOST_FAULTS + 1))
    if len(found) > MOST_FAULTS:
        line = text.positions.line(found[-1].span.start) + 1
        message = f"only {MOST_FAULTS} faults are shown, and more follow from line {line:,}"
        found[-1] = Diagnostic(found[-1].span, "warning", message)
    return found


def _notify(client: Client, uri: str, found: list[types.Diagnostic], version: int | None) -> None:
    params = types.PublishDiagnosticsParams(uri, found + findings_in(client, uri), version)
    client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


class Diagnostics:
    def __init__(self, store: Store, context: DocumentContext, status: FileStatus) -> None:
        self._store = store
        self._context = context
        self._status = status

    def publish(self, client: Client, uri: str) -> None:
        opened = client.documents.get(uri)
        if opened is None:
            _notify(client, uri, [], None)
        elif not (opened.text.is_long or opened.analysing.locked()):
            found = _faults(opened.text, self._context.surroundings(opened), opened.known_faults)
            self._send(client, opened, found)
        elif not opened.awaits_diagnostics:
            opened.awaits_diagnostics = True
            client.tasks.start(self._publish_later(client, opened))

    async def _publish_later(self, client: Client, opened: OpenDocument) -> None:
        async with opened.analysing:
            opened.awaits_diagnostics = False
            text, around = opened.text, self._context.surroundings(opened)
            # A thread must not go through the live jobs while they change.
            around = evolve(around, jobs=list(around.jobs or ()))
            found = await asyncio.to_thread(_faults, text, around, opened.known_faults)
        if client.documents.get(opened.uri) is opened and opened.text is text:
            self._send(client, opened, found)

    def _send(self, client: Client, opened: OpenDocument, found: list[Diagnostic]) -> None:
        found += islice(self._status.as_diagnostics(client, opened), MOST_FAULTS)
        _notify(client, opened.uri, [of_fault(each, opened) for each in found], opened.version)

    def publish_all_findings(self, client: Client) -> None:
        for project in self._store.findings.projects():
            self.publish_findings(client, project)

    def publish_findings(self, client: Client, project: str) -> None:
        client.tasks.start(self._publish_findings(client, project))

    async def _publish_findings(self, client: Client, project: str) -> None:
        by_job, lines = self._findings_for(client, project), {}
        if places := findings.places_with_columns(by_job):
            lines = await asyncio.to_thread(findings.read_lines, places)
            if by_job != self._findings_for(client, project):
                return  # the newer ones have a task of their own
        files = findings.by_uri(client, project, by_job, lines)
        before, client.findings[project] = client.findings.get(project, {}), files
        for uri in before.keys() | files.keys():
            if before.get(uri) != files.get(uri):
                self.publish(client, uri)

    def _findings_for(self, client: Client, project: str) -> Mapping[str, list[Finding]]:
        is_wanted = client.is_ready and client.works_in(project)
        return self._store.findings.of_project(project) if is_wanted else {}
