"""Which items a decision or an edit of the checkout raises, and which it clears. Pure."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from attrs import evolve, frozen

from kanna_ls.changes import messages as change_messages
from kanna_ls.jobs.policy.causes import OBSTACLES
from kanna_ls.jobs.policy.decision import Decision
from kanna_ls.model.change import Change, ChangeState, CheckoutEdited
from kanna_ls.model.ids import new_id
from kanna_ls.model.inbox import InboxItem, InboxKind
from kanna_ls.model.job import Cause, Job, Run, RunStatus

# How many summaries an `attention` item keeps, so that a later one hides no earlier alarm.
KEPT_SUMMARIES = 5

GAVE_UP = frozenset(
    {
        Cause.LOOP_STILL_FAILS,
        Cause.BLOCKED,
        Cause.GOAL_BLOCKED,
        Cause.GOAL_NOT_MET,
        Cause.FAILURES,
        Cause.NOT_PERSISTENT,
        Cause.SCRIPT_EXITED,
        Cause.SCRIPT_NOT_STARTED,
    }
)
SUCCEEDED = frozenset({Cause.LOOP_PASSES, Cause.GOAL_MET})
KEPT_LATER_LOSSES = 4


@frozen
class AddItem:
    kind: InboxKind
    detail: str = ""
    cause: Cause | None = None
    run: Run | None = None
    # What it adds to an item that is there already.
    count: int = 1
    since: datetime | None = None
    # news: the user is told, even if the item is there already. more: only if it is not.
    # echo: it is counted on an item that is there, and does not bring a dismissed one back.
    weight: Literal["news", "more", "echo"] = "more"
    # The job whose item it is, if not the decision's.
    on_job: str | None = None


@frozen
class RemoveItem:
    kind: InboxKind
    # False where the job has merely ended or changed.
    is_resolved: bool = True


def steps(decision: Decision, stopped: InboxItem | None) -> Iterator[AddItem | RemoveItem]:
    """Yield what a decision adds and removes. `stopped` is the job's item of that kind, if any."""
    run = decision.run
    if stopped and (clear := _no_longer_stopped(decision, stopped)):
        yield clear
    if run and not run.status.is_live:
        yield from _of_run(decision, run)
    elif run and run.cause is Cause.AWAITS_BUDGET:
        yield AddItem(InboxKind.STOPPED, run.reason or "", run.cause, count=0)
    if missed := decision.missed:
        yield AddItem(InboxKind.MISSED, count=missed.count, since=missed.since)
    if decision.recovered:
        yield RemoveItem(InboxKind.FAILED)
    # The user who has stopped a turn knows that its loop waits.
    if (why := decision.auto_paused) and why.cause not in (Cause.TURN_STOPPED, Cause.STOPPED):
        yield AddItem(InboxKind.STOPPED, why.words, why.cause, run, count=0, weight="news")
    if (why := decision.ended) and why.cause in GAVE_UP:
        ending = AddItem(InboxKind.FAILED, why.words, why.cause, run, count=0, weight="news")
        yield from _on_its_maker(decision.job, ending)
    elif why and why.cause is Cause.LOOP_UNPROVEN:
        yield RemoveItem(InboxKind.FAILED)
        ending = AddItem(InboxKind.ATTENTION, why.words, why.cause, weight="news")
        yield from _on_its_maker(decision.job, ending)
    elif why and why.cause in SUCCEEDED:
        yield RemoveItem(InboxKind.FAILED)


def _on_its_maker(job: Job, ending: AddItem) -> Iterator[AddItem | RemoveItem]:
    """Report the ending of a job that a run has made on that run's job."""
    if maker_id := job.origin.maker_id:
        yield RemoveItem(InboxKind.FAILED, is_resolved=False)
        yield evolve(ending, detail=f"its {job.kind} ended: {ending.detail}", on_job=maker_id)
    else:
        yield ending


def _of_run(decision: Decision, run: Run) -> Iterator[AddItem | RemoveItem]:
    if run.attention:
        yield AddItem(InboxKind.ATTENTION, run.summary or "", run=run, weight="news")
    if run.status is RunStatus.FAILED:
        failure = AddItem(InboxKind.FAILED, run.reason or "", run.cause, run)
        yield evolve(failure, weight="news") if decision.started_failing else failure
    elif run.status is RunStatus.COMPLETED:
        yield RemoveItem(InboxKind.FAILED)
    elif run.cause in OBSTACLES and not decision.job.ended:
        obstacle = AddItem(InboxKind.STOPPED, run.reason or "", run.cause, run)
        yield evolve(obstacle, weight="echo") if decision.joined_run_id else obstacle


def _no_longer_stopped(decision: Decision, stopped: InboxItem) -> RemoveItem | None:
    job, run = decision.job, decision.run
    if job.ended:
        return RemoveItem(InboxKind.STOPPED, is_resolved=False)
    if stopped.cause is Cause.AWAITS_BUDGET:
        has_begun = run and run.started_at and run.started_at > stopped.at
        return RemoveItem(InboxKind.STOPPED, is_resolved=False) if has_begun else None
    if stopped.cause not in OBSTACLES:
        return None if job.paused else RemoveItem(InboxKind.STOPPED, is_resolved=False)
    if run and run.started_at:
        return RemoveItem(InboxKind.STOPPED)
    return None


def subject_of(kind: InboxKind, run: Run | None) -> str:
    """Return the backlog's item that this is about. What stops one of them stops the job."""
    return run.subject if run and kind in (InboxKind.FAILED, InboxKind.ATTENTION) else ""


def raised(old: InboxItem | None, job: Job, step: AddItem, now: datetime) -> InboxItem:
    """The job's item of that kind, with this event counted in."""
    run = step.run
    item = InboxItem(
        old.id if old else new_id("inbox"),
        step.kind,
        job.project,
        run.chat_id if run else job.chat_id,
        job.id,
        old.since if old else step.since or now,
        now,
        step.detail,
        old.count + step.count if old else max(step.count, 1),
        step.cause,
        run.id if run else None,
        subject=subject_of(step.kind, run),
    )
    if old and step.kind is InboxKind.ATTENTION:
        summaries = dict.fromkeys([step.detail, *old.detail.splitlines()])
        return evolve(item, detail="\n".join(list(summaries)[:KEPT_SUMMARIES]))
    return item


def edited(old: InboxItem | None, edit: CheckoutEdited, now: datetime) -> InboxItem:
    """Return the job's item with this edit counted in.

    It shows the latest edit, but stays on the first that took the user's work, so that a job's
    next run can neither hide that one nor take over its Undo.
    """
    origin, change = edit.origin, edit.change
    detail = change_messages.edit_summary(change, edit.lost)
    item = InboxItem(
        *(new_id("inbox"), InboxKind.EDITED, edit.project, origin.chat_id, origin.job_id),
        *(now, now, detail),
        run_id=origin.run_id,
        change_id=change.id if change else None,
        is_loss=bool(edit.lost or (change and change.took_users_work)),
    )
    if old is None:
        return item
    is_same_run = origin.run_id is not None and old.run_id == origin.run_id
    item = evolve(item, id=old.id, since=old.since, count=old.count + (not is_same_run))
    if not old.is_loss:
        return item
    if is_same_run and change and change.took_users_work:
        return item
    first, *later = old.detail.splitlines()
    if item.is_loss:
        later.append(f"Later, in {change.id}: {detail}" if change else f"Later: {detail}")
    detail = "\n".join([first, *later[-KEPT_LATER_LOSSES:]])
    return evolve(old, at=now, count=item.count, detail=detail)


def is_settled_by(item: InboxItem, change: Change) -> bool:
    """Return whether the item's change has been undone, by the user or by its own run."""
    is_undone = change.state is not ChangeState.APPLIED and change.superseded_by is None
    return item.change_id == change.id and is_undone
