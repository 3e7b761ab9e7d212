"""Problems that a run has found in files."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from attrs import evolve

from kanna_ls.model.job import Finding
from kanna_ls.model.limits import FINDINGS, one_line

MESSAGE_CHARS = 1_000
_LOCATED = re.compile(r"([^:\0]++):(\d{1,9})(?::(\d{1,9}))?:\s*+(.+)")


def read_findings(output: str) -> Iterator[Finding]:
    """The `path:line[:col]: message` lines."""
    for line in output.splitlines():
        if match := _LOCATED.fullmatch(line.strip()):
            path, number, column, message = match.groups()
            finding = Finding(path, int(number), message, int(column) if column else None)
            if message.lower().startswith(("error", "fatal")):
                finding = evolve(finding, severity="error")
            yield finding


def gather(reported: Iterable[Finding], output: str, project: str) -> tuple[Finding, ...]:
    """Collect the findings in files that exist, unlike `12:30:45: done`. Blocks."""
    placed = dict.fromkeys(
        evolve(
            finding,
            path=os.path.normpath(os.path.join(project, finding.path)),
            line=max(finding.line, 1),
            message=one_line(finding.message, MESSAGE_CHARS),
        )
        for finding in (*reported, *read_findings(output))
    )
    return tuple(islice((each for each in placed if os.path.isfile(each.path)), FINDINGS))
