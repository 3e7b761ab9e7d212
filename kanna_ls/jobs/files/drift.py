"""Whether the file that armed a job still says what the job does."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from kanna_ls.catalog.disk import read_start, to_text
from kanna_ls.jobs.files.matching import standing
from kanna_ls.model.job import Job
from kanna_ls.model.limits import DOCUMENT_CHARS
from kanna_ls.syntax.document import Document

# UTF-8 takes up to four bytes for a character.
_FILE_BYTES = 4 * DOCUMENT_CHARS + 1


def drifted(jobs: Iterable[Job]) -> set[str]:
    """The ids of those whose line has changed or gone, or whose file has. Blocks."""
    by_file: defaultdict[tuple[str, str], list[Job]] = defaultdict(list)
    for job in jobs:
        if job.origin.file and not job.ended:
            by_file[job.origin.file, job.project].append(job)
    found: set[str] = set()
    for (file, _), own in by_file.items():
        lines = standing(_on_disk(file), own).messages
        found |= {job.id for job in own} - {e.job.id for e in lines if e.job and e.state == "armed"}
    return found


def _on_disk(file: str) -> Document:
    try:
        status = os.stat(file)
        return _read(file, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return Document("", is_file=True)  # it says nothing any more


@lru_cache(maxsize=8)
def _read(file: str, _stamp: tuple[int, ...]) -> Document:
    return Document(to_text(read_start(file, _FILE_BYTES)), is_file=True)
