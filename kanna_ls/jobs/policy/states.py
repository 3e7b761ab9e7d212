"""The states of a run: what can happen in each, and where that can lead.

A run is born `queued`. It stays `tentative`, which no client sees, for as long as it may yet join
a stretch of skips. One with no agent goes from `queued` straight to its end, and one that meets a
usage limit goes back to `queued`. A state that is not in the table is final.
"""

from kanna_ls.jobs.policy import events
from kanna_ls.model.job import Run, RunStatus, Step

QUEUED, RUNNING, WAITING = RunStatus.QUEUED, RunStatus.RUNNING, RunStatus.WAITING
COMPLETED, FAILED = RunStatus.COMPLETED, RunStatus.FAILED
CANCELLED, SKIPPED = RunStatus.CANCELLED, RunStatus.SKIPPED

_AT_WORK: dict[type, set[RunStatus]] = {
    events.Began: {RUNNING},
    events.Progressed: {RUNNING, WAITING},
    events.UsageLimitHit: {QUEUED},
    events.Finished: {COMPLETED, FAILED, CANCELLED},
    events.HostStopped: {FAILED, RUNNING},
}

STATES: dict[RunStatus, dict[type, set[RunStatus]]] = {
    QUEUED: {
        events.Fired: {QUEUED, SKIPPED},
        events.Progressed: {QUEUED},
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
    """A move that the table of states does not have, and so a fault of ours."""


def check_move(before: Run, event: events.RunEvent, after: Run | None) -> None:
    """Raise unless the table allows the move, and it goes forward. None: the run is deleted."""
    ways = STATES.get(before.status, {}).get(type(event))
    if ways is None or (
        after and (after.status not in ways or _position(after) < _position(before))
    ):
        goal = after and after.status
        raise ImpossibleMove(f"{type(event).__name__} cannot take a {before.status} run to {goal}")


def _position(run: Run) -> tuple[bool, int, int]:
    saved = run.checkpoint
    return not run.status.is_live, *((saved.round, [*Step].index(saved.step)) if saved else (0, 0))
