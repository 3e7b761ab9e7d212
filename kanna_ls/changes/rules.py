"""A change's life, as pure functions."""

from collections.abc import Container, Iterable
from datetime import datetime
from typing import Literal

from attrs import evolve

from kanna_ls.model.change import Change, ChangeOrigin, ChangeState, DiffStat, RunResult
from kanna_ls.model.errors import UserError

ChangeAction = Literal["apply", "revert", "discard"]

# What the user can do in each state, and where it leads.
_ACTIONS: dict[ChangeState, dict[ChangeAction, ChangeState]] = {
    ChangeState.OPEN: {"apply": ChangeState.APPLIED, "discard": ChangeState.DISCARDED},
    ChangeState.APPLIED: {"revert": ChangeState.REVERTED},
    ChangeState.REVERTED: {"apply": ChangeState.APPLIED, "discard": ChangeState.DISCARDED},
    ChangeState.DISCARDED: {},
    ChangeState.SUPERSEDED: {},
}


def allows(change: Change, action: ChangeAction) -> bool:
    return action in _ACTIONS[change.state]


def after(change: Change, action: ChangeAction, now: datetime) -> Change:
    """Return the change after the user's action, or raise `UserError` if it is not allowed."""
    check_current(change)
    if not allows(change, action):
        raise UserError("invalid", f"{change.id} {_why_not(change, action)}", field="changeId")
    state = _ACTIONS[change.state][action]
    is_undone_or_redone = action != "discard" and change.state is not ChangeState.OPEN
    return evolve(
        settled(change, state, now),
        awaits_base=state is ChangeState.APPLIED and change.isolation is not None,
        # An undo and a redo that the model has heard of neither cancel out.
        model_not_notified=change.model_not_notified
        ^ (is_undone_or_redone and change.isolation is None),
    )


def check_updatable(change: Change) -> None:
    check_current(change)
    if change.isolation is None or change.state is not ChangeState.OPEN:
        message = f"{change.id} is {change.state}, and only a change that awaits review is updated."
        raise UserError("invalid", message, field="changeId")


def carried_over(old: RunResult, new: RunResult) -> RunResult:
    """Return an update's result. It is the same work, and is no more finished than it was."""
    is_unfinished = old.failed and (old.check is None or old.check.passed)
    return evolve(old, failed=new.failed or is_unfinished, check=new.check)


def is_current(change: Change) -> bool:
    return bool(_ACTIONS[change.state])


def check_current(change: Change) -> None:
    if is_current(change):
        return
    if change.state is ChangeState.DISCARDED:
        cause = "was discarded. You can still make a branch of it."
    elif change.superseded_by:
        cause = f"was superseded by {change.superseded_by}. Review that one."
    else:
        cause = "was superseded: a later run took it back."
    raise UserError("invalid", f"{change.id} {cause}", field="changeId")


def _why_not(change: Change, action: ChangeAction) -> str:
    if change.state is ChangeState.APPLIED:
        return "is already applied." if action == "apply" else "is applied. Revert it first."
    return "is not applied, so there is nothing to revert."


def settled(change: Change, state: ChangeState, now: datetime) -> Change:
    return evolve(change, state=state, settled_at=now, conflicts=(), awaits_base=False)


def superseded(change: Change, by: Change | None, now: datetime) -> Change:
    return evolve(settled(change, ChangeState.SUPERSEDED, now), superseded_by=by.id if by else None)


def is_rejected(built_on: Change, origin: ChangeOrigin) -> bool:
    """Return whether a change is taken out of new work. A follow-up keeps a reverted one."""
    is_by_run = origin.run_id is not None
    return built_on.state is ChangeState.DISCARDED or (
        is_by_run and built_on.state is ChangeState.REVERTED
    )


def outdated(
    open_changes: Iterable[Change], included: Container[str], failed: bool
) -> list[Change]:
    """Return the open changes that a new one supersedes. It builds on those in `included`."""
    if failed:
        return [each for each in open_changes if each.run_result.failed]
    return [each for each in open_changes if each.id in included or each.run_result.failed]


def possible_duplicates(
    earlier: Iterable[Change], diff_stat: DiffStat, failed: bool
) -> list[Change]:
    """Return those of a job's open and discarded changes that a new one may repeat."""
    return [
        each
        for each in earlier
        if each.diff_stat == diff_stat
        # The same edit from a run that succeeded is news.
        and (failed or not each.run_result.failed or each.state is ChangeState.DISCARDED)
    ]
