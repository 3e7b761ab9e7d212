"""What a client is shown in its documents: a composer's faults, and the findings of jobs."""

import asyncio
from collections.abc import Mapping

from lsprotocol import types

from kanna_ls import composer
from kanna_ls.model.job import Finding
from kanna_ls.server.client import Client
from kanna_ls.server.documents import findings
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.file_status import FileStatus
from kanna_ls.server.documents.findings import SEVERITIES, SOURCE
from kanna_ls.server.documents.open_document import OpenDocument
from kanna_ls.store.store import Store


def of_fault(fault: composer.Diagnostic, opened: OpenDocument) -> types.Diagnostic:
    return types.Diagnostic(
        range=opened.positions.range(fault.span),
        message=fault.message,
        severity=SEVERITIES[fault.severity],
        source=SOURCE,
    )


def findings_in(client: Client, uri: str) -> list[types.Diagnostic]:
    return [each for files in client.findings.values() for each in files.get(uri, ())]


class Diagnostics:
    def __init__(self, store: Store, context: DocumentContext, status: FileStatus) -> None:
        self._store = store
        self._context = context
        self._status = status

    def publish(self, client: Client, uri: str) -> None:
        found, version = findings_in(client, uri), None
        if opened := client.documents.get(uri):
            faults = composer.diagnose(opened.document, self._context.surroundings(opened))
            faults += self._status.as_diagnostics(client, opened)
            found, version = [of_fault(fault, opened) for fault in faults] + found, opened.version
        params = types.PublishDiagnosticsParams(uri=uri, diagnostics=found, version=version)
        client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)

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
