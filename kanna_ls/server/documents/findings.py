"""The findings of jobs, as diagnostics in a client's own URIs and encoding."""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lsprotocol import types

from kanna_ls.model.job import Finding
from kanna_ls.server.client import Client
from kanna_ls.server.documents.positions import Positions
from kanna_ls.server.documents.uris import is_within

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


def places_with_columns(by_job: ByJob) -> dict[str, set[int]]:
    """The lines whose text decides where a column is."""
    places: defaultdict[str, set[int]] = defaultdict(set)
    for findings in by_job.values():
        for finding in findings:
            if (finding.column or 1) > 1:
                places[finding.path].add(finding.line)
    return places


def read_lines(places: Mapping[str, set[int]]) -> dict[tuple[str, int], str]:
    """Blocks. A file that has gone has no lines, and its columns stay as they are."""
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
    """A finding's column counts characters."""
    line, column = min(finding.line, 2**31) - 1, min(max(finding.column or 1, 1), _END_OF_LINE) - 1
    start = Positions(text.ljust(column), encoding).position(column).character
    return types.Range(types.Position(line, start), types.Position(line, max(start, _END_OF_LINE)))


def _uri(client: Client, path: str) -> str:
    """By way of the symlink that the client opened, or it would not know the file."""
    for real, named in client.roots.items():
        if is_within(path, real):
            return Path(named, os.path.relpath(path, real)).as_uri()
    return Path(path).as_uri()
