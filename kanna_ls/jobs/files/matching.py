"""Match the messages of a `.kanna` file with the jobs that it has armed."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from operator import is_
from typing import Literal
from weakref import WeakKeyDictionary

from attrs import frozen

from kanna_ls.jobs.zones import as_written
from kanna_ls.model.job import Job
from kanna_ls.model.spec import JobSpec
from kanna_ls.syntax.blocks import Block
from kanna_ls.syntax.document import Document, Part
from kanna_ls.syntax.message import CronArm, CronError, Message
from kanna_ls.syntax.slash import built_in
from kanna_ls.syntax.words import Span

# plain: valid, and arms nothing. duplicate: an earlier message has its key or `name=`.
State = Literal["plain", "invalid", "unarmed", "armed", "changed", "duplicate"]


@frozen
class BlockStatus:
    block: Block
    message: Message
    state: State
    # Set when armed or changed, and for an invalid message that names a job. Its `block` is not
    # `key` if the message was renamed or its line edited, so an update should store `key` too.
    job: Job | None = None

    @property
    def key(self) -> str:
        """The name, or else the line: what `JobOrigin.block` holds."""
        return self.block.key

    @property
    def text(self) -> str:
        """What to send."""
        return self.block.text

    @property
    def span(self) -> Span:
        return Span(self.block.start, self.block.end)


@frozen
class FileComparison:
    messages: list[BlockStatus]
    # Jobs that have no message any more. One may belong to an invalid message, so remove none
    # while there is such a message.
    orphans: list[Job]

    def between(self, start: int, end: int) -> list[BlockStatus]:
        """The messages whose sections reach into these offsets."""
        first = bisect_left(self.messages, start, key=lambda each: each.block.section.end)
        last = bisect_right(self.messages, end, key=lambda each: each.block.section.start)
        return self.messages[first:last]


_KNOWN: WeakKeyDictionary[Document, tuple[list[Job], FileComparison]] = WeakKeyDictionary()


def compare_file(document: Document, jobs: Iterable[Job]) -> FileComparison:
    """Match a file's messages with the `jobs` that it armed. Cached until either changes."""
    jobs = list(jobs)
    known_jobs, known = _KNOWN.get(document, ([], None))
    if known is None or len(jobs) != len(known_jobs) or not all(map(is_, jobs, known_jobs)):
        known = _match(document.parts, jobs)
        _KNOWN[document] = jobs, known
    return known


def _match(parts: list[Part], jobs: list[Job]) -> FileComparison:
    duplicates = _duplicates(parts)
    spare = {job.id: job for job in jobs if job.ended is None}
    by_key = {job.origin.block: job for job in spare.values()}
    owned: dict[int, Job] = {}
    unmatched: dict[int, JobSpec] = {}
    for index, (block, message) in enumerate(parts):
        if index in duplicates or not isinstance(message, CronArm | CronError):
            continue
        if job := by_key.pop(block.key, None):
            owned[index] = spare.pop(job.id)
        elif isinstance(message, CronArm):
            unmatched[index] = message.spec
    owned |= _recognise(unmatched, spare)
    messages = [
        BlockStatus(*part, "duplicate")
        if index in duplicates
        else BlockStatus(*part, _state(part.message, owned.get(index)), owned.get(index))
        for index, part in enumerate(parts)
    ]
    return FileComparison(messages, list(spare.values()))


def _duplicates(parts: list[Part]) -> set[int]:
    first: dict[Hashable, int] = {}
    found = set()
    for index, (block, message) in enumerate(parts):
        keys: list[Hashable] = [block.key] if block.name or isinstance(message, CronArm) else []
        if isinstance(message, CronArm) and (name := _name(message.spec)):
            keys.append(("name", name))
        found |= {index for key in keys if first.setdefault(key, index) != index}
    return found


def _recognise(unmatched: dict[int, JobSpec], spare: dict[str, Job]) -> dict[int, Job]:
    """Find the jobs of messages whose key has changed, and take them out of `spare`.

    Editing a line with no name changes its key. It is still that job if nothing else could be.
    """
    found: dict[int, Job] = {}

    def pair(likeness: Callable[[JobSpec], Hashable], jobs: Iterable[Job]) -> None:
        alike: dict[Hashable, tuple[list[int], list[Job]]] = defaultdict(lambda: ([], []))
        for index in unmatched.keys() - found.keys():
            alike[likeness(unmatched[index])][0].append(index)
        for job in jobs:
            alike[likeness(as_written(job))][1].append(job)
        for indexes, candidates in alike.values():
            if len(indexes) == len(candidates) == 1:
                found[indexes[0]] = spare.pop(candidates[0].id)

    def nameless() -> list[Job]:
        return [job for job in spare.values() if built_in(job.origin.block or "") == "cron"]

    if unmatched and spare:
        pair(whole_line, spare.values())
        pair(_name, [job for job in spare.values() if "name" in job.spec.options])
        pair(_task, nameless())
        pair(_timing, nameless())
    return found


def whole_line(spec: JobSpec) -> Hashable:
    return _task(spec), _timing(spec), frozenset(spec.options.items())


def _name(spec: JobSpec) -> str:
    return str(spec.options.get("name", "")).lower()


def _task(spec: JobSpec) -> Hashable:
    return spec.instruction or spec.options.get("trigger")


def _timing(spec: JobSpec) -> Hashable:
    return spec.mode, spec.schedule


def _state(message: Message, job: Job | None) -> State:
    if not isinstance(message, CronArm):
        return "invalid" if isinstance(message, CronError) else "plain"
    if job is None:
        return "unarmed"
    return "armed" if message.spec in (job.spec, as_written(job)) else "changed"
