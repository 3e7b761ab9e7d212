"""Reasons, and the groups of causes. Rules read the cause, and people read the words."""

from typing import Self

from attrs import frozen

from kanna_ls.model.job import Cause

# A skip for one of these is the job at work, and no news: it gets no card.
_QUIET = frozenset({Cause.UNMET, Cause.STILL_GATING, Cause.STOPPED_FIRST, Cause.LISTED})
# A fire that is skipped for one of these shows that the job cannot run.
OBSTACLES = frozenset({Cause.BUDGET_SPENT, Cause.PROVIDER_NOT_READY, Cause.BAD_CONFIG})
# A run that fails for one of these is no reason to pause its job.
EXCUSED = frozenset({Cause.OUTAGE, Cause.LIMIT_TOO_LONG})
# The user has ended the job, directly or with what held it.
REMOVALS = frozenset(
    {Cause.REMOVED, Cause.REMOVED_FROM_FILE, Cause.CHAT_DELETED, Cause.SESSION_ENDED}
)


@frozen
class Reason:
    cause: Cause
    words: str

    @property
    def is_quiet(self) -> bool:
        return self.cause in _QUIET

    @classmethod
    def of(cls, cause: Cause, *facts: object) -> Self:
        """Return the reason for a cause. `facts` fill the gaps in its words."""
        return cls(cause, cause.words.format(*facts))
