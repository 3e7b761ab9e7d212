"""The words for every cause. Rules read the cause, and people read the words."""

from typing import Self

from attrs import frozen

from kanna_ls.model.errors import OWN_FAULT
from kanna_ls.model.job import Cause

WORDS = {
    Cause.CHAT_BUSY: "chat was busy",
    Cause.OVERLAP: "the previous run was still going",
    Cause.STILL_GATING: "the trigger was still running",
    Cause.UNMET: "the trigger's condition was not met",
    Cause.OVERTAKEN: "the host fell behind",
    Cause.BUDGET_SPENT: "its budget of {} is spent",
    Cause.PROVIDER_NOT_READY: "{}",
    Cause.BAD_CONFIG: "{}",
    Cause.GOAL_IN_HAND: "its goal was still being worked on",
    Cause.HELD: "the previous run was waiting for a usage limit",
    Cause.FOLDER_TAKEN: "another turn was working in its worktree",
    Cause.STOPPED_FIRST: "the job was stopped first",
    Cause.LISTED: "{} listed, {:,} new",
    Cause.AWAITS_BUDGET: "the budget of {} is spent, so the rest waits for the next day",
    Cause.UNLISTED: "It has left the list.",
    Cause.PAUSED_FIRST: "The job was paused before it began.",
    Cause.ENDED_FIRST: "The job ended before it began.",
    Cause.HOST_STOPPED_FIRST: "The kanna-ls host stopped before it began.",
    Cause.CUT_OFF: "It was cut off when the kanna-ls host stopped.",
    Cause.TIMED_OUT: "It timed out after {}. `timeout=` gives it longer.",
    Cause.UNANSWERED: "It waited for {}, and nobody answered this question: {}",
    Cause.CAPPED: "It was stopped at its cap of {}. `cap=` sets that.",
    Cause.BUDGET_REACHED: "It was stopped at the budget of {}. `budget=` sets that.",
    Cause.LIMIT_TOO_LONG: (
        "The usage limit lasts until {}, and a run waits for at most {}. "
        "Add `fallback=`, or raise `hold_for` under [jobs] in config.toml."
    ),
    Cause.SESSION_CLEARED: "Its session was cleared while it waited for the usage limit.",
    Cause.CHAT_TAKEN_OVER: "You wrote in its chat, so it left the worktree to your message.",
    Cause.ENDED_WHILE_HELD: "The job ended while it waited for the usage limit.",
    Cause.VERIFY_FAILED: "`{}` still fails after {}.",
    Cause.NO_PROGRESS: "`{}` still fails after {}, and the last one changed nothing.",
    Cause.BLOCKED: "The agent gave up: {}",
    Cause.TURN_FAILED: "{}",
    Cause.OUTAGE: "{}",
    Cause.STEP_FAILED: "{}",
    Cause.NOT_DELIVERED: "{}",
    Cause.BASE_GONE: "Its base, {}, no longer exists. `base=` names another.",
    Cause.UNRESOLVED: "The agent left conflict markers in {}, so {} stays as it was.",
    Cause.MERGE_FAILS: "The change merges with today's base, but `{}` then fails.",
    Cause.OWN_FAULT: OWN_FAULT,
    Cause.FAILURES: "{} in a row failed",
    Cause.TURN_STOPPED: "its turn was stopped",
    Cause.STOPPED: "you stopped it",
    Cause.TOO_MANY_EVENTS: (
        "its script has started {} turns within an hour, which is the limit. "
        "Have it print only what needs action"
    ),
    Cause.CHAT_ARCHIVED: "its chat was archived",
    Cause.SCRIPT_EXITED: "its script exited with {}",
    Cause.SCRIPT_NOT_STARTED: "its script could not be started: {}",
    Cause.NOT_PERSISTENT: "the kanna-ls host stopped, and it was not persistent",
    Cause.REMOVED: "it was removed",
    Cause.REMOVED_FROM_FILE: "it was removed from its file",
    Cause.CHAT_DELETED: "its chat was deleted",
    Cause.MAKER_REMOVED: "{}, which began it, was removed",
    Cause.SESSION_ENDED: "its session ended",
    Cause.USER_WROTE: "you sent a message",
    Cause.EXPIRED: "it has expired",
    Cause.HAD_ITS_RUNS: "it has had its {}",
    Cause.HAD_ITS_ONE_RUN: "it has had its one run",
    Cause.ONE_FIRE_SKIPPED: "its one fire was skipped: {}",
    Cause.LOOP_PASSES: "the verify command passes after {}",
    Cause.LOOP_UNPROVEN: "the verify command passes after {}, but that is unproven. {}",
    Cause.LOOP_STILL_FAILS: "the verify command still fails after {}",
    Cause.GOAL_MET: "the goal is met: {}",
    Cause.GOAL_BLOCKED: "the goal is blocked: {}",
    Cause.GOAL_NOT_MET: "the goal was not met in {}",
    Cause.GOAL_REPLACED: "{} has set a new goal",
}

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
        return cls(cause, WORDS[cause].format(*facts))
