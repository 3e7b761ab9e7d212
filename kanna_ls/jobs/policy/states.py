"""The states of a run: what can happen in each, and where that can lead.

A run is born `queued`. It stays `tentative`, which no client sees, for as long as it may yet join
a stretch of skips. One with no agent goes from `queued` straight to its end, and one that meets a
usage limit goes back to `queued`. A state that is not in the table is final.
"""

from kanna_ls.jobs.policy import events
from kanna_ls.model.job import RunStatus

QUEUED, RUNNING, WAITING = RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.WAITING
COMPLETED, FAILED = RunStatus.COMPLETED, RunStatus.FAILED
CANCELLED, SKIPPED = RunStatus.CANCELLED, RunStatus.SKIPPED

_AT_WORK: dict[type, set[RunStatus]] = {
    events.Began: {RUNNING},
    events.StatusNoteSet: {RUNNING, WAITING},
    events.UsageLimitHit: {QUEUED},
    events.Asked: {WAITING},
    events.Answered: {RUNNING},
    events.Finished: {COMPLETED, FAILED, CANCELLED},
    events.HostStopped: {FAILED},
}

STATES: dict[RunStatus, dict[type, set[RunStatus]]] = {
    QUEUED: {
        events.Fired: {QUEUED, SKIPPED},
        events.TickSuperseded: {SKIPPED},
        events.Queued: {QUEUED},
        events.Began: {RUNNING},
        events.UsageLimitHit: {QUEUED},
        events.Skipped: {SKIPPED},
        events.JobDone: {SKIPPED},
        events.Finished: {COMPLETED, FAILED, CANCELLED, SKIPPED},
        events.HostStopped: {QUEUED, FAILED, CANCELLED},
    },
    RUNNING: _AT_WORK,
    WAITING: _AT_WORK,
}


class ImpossibleMove(Exception):
    """A fault of ours: the table has no such way."""


def check_move(before: RunStatus, event: events.RunEvent, after: RunStatus | None) -> None:
    """`after` is None for a run that is forgotten."""
    ways = STATES.get(before, {}).get(type(event))
    if ways is None or (after is not None and after not in ways):
        raise ImpossibleMove(f"{type(event).__name__} cannot take a {before} run to {after}")
