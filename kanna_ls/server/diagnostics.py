"""What a client is shown in its documents: a composer's faults, and the findings of jobs."""

import os
from collections import defaultdict
from pathlib import Path

from lsprotocol import types

from kanna_ls import composer
from kanna_ls.model.job import Finding
from kanna_ls.server.client import Client
from kanna_ls.server.documents import Composer, is_within
from kanna_ls.server.notes import notes

SOURCE = "kanna"
# Clients cut a position back to the end of its line.
_END_OF_LINE = 10_000
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
    "hint": types.DiagnosticSeverity.Hint,
}


def of_fault(fault: composer.Diagnostic, opened: Composer) -> types.Diagnostic:
    return types.Diagnostic(
        range=opened.positions.range(fault.span),
        message=fault.message,
        severity=_SEVERITIES[fault.severity],
        source=SOURCE,
    )


def findings_in(client: Client, uri: str) -> list[types.Diagnostic]:
    return [each for files in client.findings.values() for each in files.get(uri, ())]


def publish(client: Client, uri: str) -> None:
    found, version = findings_in(client, uri), None
    if opened := client.composers.get(uri):
        faults = composer.diagnose(opened.document, opened.surroundings(client.core))
        faults += notes(client, opened)
        found, version = [of_fault(fault, opened) for fault in faults] + found, opened.version
    params = types.PublishDiagnosticsParams(uri=uri, diagnostics=found, version=version)
    client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


def publish_findings(client: Client, project: str) -> None:
    files: defaultdict[str, list[types.Diagnostic]] = defaultdict(list)
    if client.is_ready and client.works_in(project):
        for job_id, findings in client.core.store.findings.of_project(project).items():
            for finding in findings:
                files[_uri(client, finding.path)].append(_of_finding(finding, job_id, project))
    before, client.findings[project] = client.findings.get(project, {}), dict(files)
    for uri in before.keys() | files.keys():
        if before.get(uri) != files.get(uri):
            publish(client, uri)


def _uri(client: Client, path: str) -> str:
    """By way of the symlink that the client opened, or it would not know the file."""
    for real, named in client.roots.items():
        if is_within(path, real):
            return Path(named, os.path.relpath(path, real)).as_uri()
    return Path(path).as_uri()


def _of_finding(finding: Finding, job_id: str, project: str) -> types.Diagnostic:
    line, column = min(finding.line, 2**31) - 1, min(max(finding.column or 1, 1), _END_OF_LINE) - 1
    return types.Diagnostic(
        range=types.Range(
            start=types.Position(line=line, character=column),
            end=types.Position(line=line, character=_END_OF_LINE),
        ),
        message=finding.message,
        severity=_SEVERITIES[finding.severity],
        source=SOURCE,
        code=job_id,
        data={
            "project": project,
            "path": finding.path,
            "line": finding.line,
            "message": finding.message,
        },
    )
