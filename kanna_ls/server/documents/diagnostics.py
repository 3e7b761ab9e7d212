"""What a client is shown in its documents: a composer's errors, and the findings of jobs."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from attrs import evolve, frozen
from lsprotocol import types

from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.diagnostics import Diagnostic, DiagnosticCache, iter_diagnostics
from kanna_ls.composer.messages import state_words
from kanna_ls.model.job import Finding
from kanna_ls.model.limits import one_line
from kanna_ls.server.client import Client
from kanna_ls.server.documents.context import DocumentContext
from kanna_ls.server.documents.open_document import OpenDocument, TextVersion
from kanna_ls.server.documents.positions import Positions, is_within
from kanna_ls.store.store import Store
from kanna_ls.syntax.words import Span

MOST_DIAGNOSTICS = 200
SOURCE = "kanna"
SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "info": types.DiagnosticSeverity.Information,
    "hint": types.DiagnosticSeverity.Hint,
}
# Clients cut a position back to the end of its line.
_END_OF_LINE = 10_000

ByJob = Mapping[str, list[Finding]]
# The start of a line, by path and line number.
Lines = Mapping[tuple[str, int], str]


def to_lsp(diagnostic: Diagnostic, opened: OpenDocument) -> types.Diagnostic:
    return types.Diagnostic(
        range=opened.positions.range(diagnostic.span),
        message=diagnostic.message,
        severity=SEVERITIES[diagnostic.severity],
        source=SOURCE,
    )


def findings_in(client: Client, uri: str) -> list[types.Diagnostic]:
    return [each for files in client.findings.values() for each in files.get(uri, ())]


def keeps_old_hints(client: Client, opened: OpenDocument) -> bool:
    """Whether the editor asks for hints only after an edit, as Helix and eglot do."""
    return (
        opened.file is not None
        and client.can("text_document.inlay_hint")
        and not client.can("workspace.inlay_hint.refresh_support")
    )


def _diagnose(
    text: TextVersion, composing: ComposerContext, known: DiagnosticCache
) -> list[Diagnostic]:
    _ = text.positions  # kept with the text, for whoever sends these
    found = list(islice(iter_diagnostics(text.document, composing, known), MOST_DIAGNOSTICS + 1))
    if len(found) > MOST_DIAGNOSTICS:
        line = text.positions.line(found[-1].span.start) + 1
        message = f"only {MOST_DIAGNOSTICS} faults are shown, and more follow from line {line:,}"
        found[-1] = Diagnostic(found[-1].span, "warning", message)
    return found


def _notify(client: Client, uri: str, found: list[types.Diagnostic], version: int | None) -> None:
    params = types.PublishDiagnosticsParams(uri, found + findings_in(client, uri), version)
    client.notify(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)


@frozen
class DiagnosticPublisher:
    _store: Store
    _context: DocumentContext

    def publish(self, client: Client, uri: str) -> None:
        opened = client.documents.get(uri)
        if opened is None:
            _notify(client, uri, [], None)
        elif not (opened.text.is_long or opened.analysing.locked()):
            found = _diagnose(
                opened.text, self._context.composer_context(opened), opened.diagnostic_cache
            )
            self._send(client, opened, found)
        elif not opened.awaits_diagnostics:
            opened.awaits_diagnostics = True
            client.tasks.start(self._publish_later(client, opened))

    async def _publish_later(self, client: Client, opened: OpenDocument) -> None:
        async with opened.analysing:
            opened.awaits_diagnostics = False
            text, composing = opened.text, self._context.composer_context(opened)
            # A thread must not go through the live jobs while they change.
            composing = evolve(composing, jobs=list(composing.jobs or ()))
            found = await asyncio.to_thread(_diagnose, text, composing, opened.diagnostic_cache)
        if client.documents.get(opened.uri) is opened and opened.text is text:
            self._send(client, opened, found)

    def _send(self, client: Client, opened: OpenDocument, found: list[Diagnostic]) -> None:
        found += islice(self._of_state(client, opened), MOST_DIAGNOSTICS)
        _notify(client, opened.uri, [to_lsp(each, opened) for each in found], opened.version)

    def _of_state(self, client: Client, opened: OpenDocument) -> Iterator[Diagnostic]:
        """Yield the state of a file's questions and jobs.

        Diagnostics are the only thing that Helix and eglot let a server keep current.
        """
        if opened.file and not client.is_native:
            # A pop-up is gone with the next key, and the question is not.
            first_line = Span(0, len(opened.document.text.partition("\n")[0].rstrip()))
            for entry in self._context.open_questions(opened):
                # A text that the user is to approve is shown whole.
                asked = entry.text if entry.question.job_id else one_line(entry.text, 160)
                text = f"waiting for your answer, in the code actions: {asked}"
                yield Diagnostic(first_line, "warning", text)
        if keeps_old_hints(client, opened):
            composing = self._context.composer_context(opened)
            for message in composing.compare(opened.document).messages:
                if message.state == "armed" and message.job:
                    command = Span(message.span.start, message.span.start + len("/cron"))
                    yield Diagnostic(command, "hint", state_words(message.job, composing))

    def publish_all_findings(self, client: Client) -> None:
        for project in self._store.findings.projects():
            self.publish_findings(client, project)

    def publish_findings(self, client: Client, project: str) -> None:
        client.tasks.start(self._publish_findings(client, project))

    async def _publish_findings(self, client: Client, project: str) -> None:
        by_job, lines = self._findings_for(client, project), {}
        # The text of a line decides where a column is.
        if in_columns := [it for found in by_job.values() for it in found if (it.column or 1) > 1]:
            lines = await asyncio.to_thread(read_lines, in_columns)
            if by_job != self._findings_for(client, project):
                return  # the newer ones have a task of their own
        files = by_uri(client, project, by_job, lines)
        before, client.findings[project] = client.findings.get(project, {}), files
        for uri in before.keys() | files.keys():
            if before.get(uri) != files.get(uri):
                self.publish(client, uri)

    def _findings_for(self, client: Client, project: str) -> Mapping[str, list[Finding]]:
        is_wanted = client.is_ready and client.works_in(project)
        return self._store.findings.of_project(project) if is_wanted else {}


def read_lines(findings: list[Finding]) -> dict[tuple[str, int], str]:
    """Read their lines. Blocks. A file that has gone has none, and its columns stay as they are."""
    places: defaultdict[str, set[int]] = defaultdict(set)
    for finding in findings:
        places[finding.path].add(finding.line)
    lines = {}
    for path, numbers in places.items():
        with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(islice(file, max(numbers)), start=1):
                if number in numbers:
                    lines[path, number] = line[:_END_OF_LINE].rstrip("\n")
    return lines


def by_uri(
    client: Client, project: str, by_job: ByJob, lines: Lines
) -> dict[str, list[types.Diagnostic]]:
    files: defaultdict[str, list[types.Diagnostic]] = defaultdict(list)
    for job_id, findings in by_job.items():
        for finding in findings:
            text = lines.get((finding.path, finding.line), "")
            files[_uri(client, finding.path)].append(
                types.Diagnostic(
                    range=_range(finding, text, client.position_encoding),
                    message=finding.message,
                    severity=SEVERITIES[finding.severity],
                    source=SOURCE,
                    code=job_id,
                    data={
                        "project": project,
                        "path": finding.path,
                        "line": finding.line,
                        "message": finding.message,
                    },
                )
            )
    return dict(files)


def _range(finding: Finding, text: str, encoding: str) -> types.Range:
    """Convert a finding's place, whose column counts characters, to the client's encoding."""
    line, column = min(finding.line, 2**31) - 1, min(max(finding.column or 1, 1), _END_OF_LINE) - 1
    start = Positions(text.ljust(column), encoding).position(column).character
    return types.Range(types.Position(line, start), types.Position(line, max(start, _END_OF_LINE)))


def _uri(client: Client, path: str) -> str:
    """Return a path's URI by way of the symlink that the client opened, which is all it knows."""
    for real, named in client.roots.items():
        if is_within(path, real):
            return Path(named, os.path.relpath(path, real)).as_uri()
    return Path(path).as_uri()
