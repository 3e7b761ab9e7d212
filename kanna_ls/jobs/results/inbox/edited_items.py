"""The `edited` item of a job that works in the user's checkout. Pure."""

from datetime import datetime

from attrs import evolve

from kanna_ls.changes import messages as change_messages
from kanna_ls.model.change import Change, ChangeState, CheckoutEdited
from kanna_ls.model.ids import new_id
from kanna_ls.model.inbox import InboxItem, InboxKind

KEPT_LATER_LOSSES = 4


def raised(old: InboxItem | None, edit: CheckoutEdited, now: datetime) -> InboxItem:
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
